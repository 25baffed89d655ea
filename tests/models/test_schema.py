"""A schema is printed, edited and given back, and every command reads by it."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

import occbench

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def plant():
    rng, n = np.random.default_rng(0), 600
    return pd.DataFrame(
        {
            "id": np.arange(n),
            "temp": rng.normal(20, 1, n).round(2),
            "load": rng.normal(50, 5, n).round(1),
            "site": rng.choice(["Oslo", "Bern"], n),
        }
    )


def declared(*fields, **keys):
    return {"fields": list(fields), **keys}


def roles(schema):
    return {field.name: (field.role, field.type) for field in schema.fields}


def alarms(model, rows):
    return occbench.score(model, pd.DataFrame(rows)).is_anomaly.tolist()


def test_the_command_prints_yaml_that_changes_nothing_when_it_is_given_back(
    command, tmp_path, plant
):
    plant.rename(columns={"site": "NO", "load": "a: b #c"}).to_csv(tmp_path / "p.csv", index=False)
    printed = command("schema", "p.csv").stdout
    fields = yaml.safe_load(printed)["fields"]
    assert [(each["name"], each["role"], each["type"]) for each in fields] == [
        ("id", "ignore", "number"),
        ("temp", "feature", "number"),
        ("a: b #c", "feature", "number"),
        ("NO", "feature", "string"),
    ]
    (tmp_path / "s.yaml").write_text(printed)
    assert command("schema", "p.csv", "--schema", "s.yaml").stdout == printed
    command("fit", "p.csv", "--out", "plain.model")
    command("fit", "p.csv", "--schema", "s.yaml", "--out", "given.model")
    for name in "plain", "given":
        command("score", f"{name}.model", "p.csv", "--out", f"{name}.csv")
    assert (tmp_path / "plain.csv").read_text() == (tmp_path / "given.csv").read_text()


def test_an_edited_role_reaches_the_model_and_its_file(tmp_path, plant):
    text = str(occbench.schema(plant)).replace("load, role: feature", "load, role: ignore")
    (tmp_path / "s.yaml").write_text(text)
    occbench.fit(plant, schema=tmp_path / "s.yaml").save(tmp_path / "m")
    model = occbench.load(tmp_path / "m")
    assert roles(model.schema)["load"][0] == "ignore"
    rows = {"temp": [20, 99], "load": [9e9, 50], "site": "Oslo"}
    assert alarms(model, rows) == [0, 1]


def test_an_option_comes_before_the_schema(plant):
    schema = declared({"name": "load", "role": "ignore"})
    assert roles(occbench.schema(plant, schema=schema, keep="load"))["load"][0] == "feature"


def test_an_angle_wraps_round(plant):
    plant["wind"] = np.random.default_rng(1).normal(0, 8, len(plant)).round(1) % 360
    model = occbench.fit(plant, schema=declared({"name": "wind", "type": "angle"}))
    rows = pd.DataFrame({"temp": 20, "load": 50, "site": "Oslo", "wind": [1, 359, -1, 361, 180]})
    scored = occbench.score(model, rows, explain=True)
    assert scored.is_anomaly.tolist() == [0, 0, 0, 0, 1]
    assert scored.anomaly_score[1] == pytest.approx(scored.anomaly_score[2])
    assert "wind" in scored.explanation[4]


def test_a_declared_counter_is_judged_by_its_rate():
    n, alarms = 1200, []
    for rng in np.random.default_rng(0).spawn(10):
        rate = np.where(np.arange(n) < 1100, 10, 40) + rng.normal(size=n)
        log = pd.DataFrame({"time": pd.date_range("2026-01-01", periods=n, freq="min")})
        log["litres"], log["temp"] = rate.cumsum(), rng.normal(size=n)
        model = occbench.fit(log[:800], schema=declared({"name": "litres", "type": "counter"}))
        alarms.append(occbench.score(model, log[800:]).is_anomaly)
    assert np.array(alarms)[:, :300].mean() < 0.08 and np.array(alarms)[:, 300:].all()


def test_a_rising_column_that_is_declared_a_number_is_no_counter():
    log = pd.DataFrame({"time": pd.date_range("2026-01-01", periods=300, freq="min")})
    log["wear"] = np.random.default_rng(0).uniform(1, 2, 300).cumsum()
    assert roles(occbench.schema(log))["wear"][1] == "counter"
    as_number = occbench.schema(log, schema=declared({"name": "wear", "type": "number"}))
    assert roles(as_number)["wear"][1] == "number"


@pytest.mark.parametrize("for_all", [False, True])
def test_missing_values_are_blanks_in_any_spelling(plant, for_all):
    keys = {"missingValues": [0, "off"]}
    schema = declared(**keys) if for_all else declared({"name": "load", **keys})
    blank = plant.assign(load=plant.load.mask(plant.id % 3 == 0))
    spelt = blank.astype({"load": object})
    spelt.loc[blank.load.isna(), "load"] = np.resize(["0", "0.0", "OFF"], 200)
    expected = occbench.score(occbench.fit(blank), blank).anomaly_score
    assert occbench.score(occbench.fit(spelt, schema=schema), spelt).anomaly_score.equals(expected)


def test_a_format_and_a_zone_give_the_right_instants():
    from occbench.datasets.tables.features import read_features

    moments = pd.date_range("2026-03-01", periods=200, freq="h")
    log = pd.DataFrame({"when": moments.strftime("%H|%y|%j"), "x": np.sin(np.arange(200))})
    dataset = read_features(log, schema=declared({"name": "when", "format": "%H|%y|%j"}))
    assert dataset.schema.log
    assert dataset.metadata.time.tolist() == [each.timestamp() for each in moments]

    in_utc = pd.date_range("2026-03-28", periods=200, freq="h", tz="UTC")
    log["when"] = in_utc.strftime("%Y-%m-%dT%H:%MZ")
    dataset = read_features(log, schema=declared({"name": "when", "timeZone": "Europe/Oslo"}))
    wall = in_utc.tz_convert("Europe/Oslo").tz_localize(None)
    assert dataset.metadata.time.tolist() == [each.timestamp() for each in wall]


@pytest.mark.parametrize("detector", [None, "knn"])
def test_a_hard_limit_is_an_alarm_even_inside_the_training_range(tmp_path, plant, detector):
    schema = declared({"name": "temp", "constraints": {"minimum": 17, "maximum": 20.5}})
    occbench.fit(plant[plant.temp < 20.5], detector, schema=schema).save(tmp_path / "m")
    rows = pd.DataFrame({"temp": [20, 20.5, 20.51], "load": 50, "site": "Oslo"})
    scored = occbench.score(occbench.load(tmp_path / "m"), rows, explain=True)
    assert scored.is_anomaly.tolist()[::2] == [0, 1]
    assert "temp is past its limit of 20.5" in scored.explanation[2]
    assert "limit" not in scored.explanation[1]
    assert alarms(occbench.fit(plant, detector, schema=schema), rows)[::2] == [0, 1]


def test_limits_make_a_feature_of_a_column_that_would_be_left_out(plant):
    schema = declared({"name": "id", "constraints": {"maximum": 1000}})
    assert "id" in occbench.schema(plant, schema=schema).order


def test_rows_that_only_trend_are_no_log_when_their_schema_is_given_back(plant):
    days = np.sort(np.random.default_rng(1).integers(10**7, size=600))
    plant = plant.assign(at=pd.to_datetime(days, unit="s"), load=plant.load + plant.id / 9)
    schema = occbench.schema(plant)
    assert (schema.dependence, schema.log) == ("ordered", False)
    assert occbench.fit(plant, schema=schema).name == "ensemble"


def test_scan_takes_a_schema(plant):
    limit = {"name": "temp", "constraints": {"minimum": 18}}
    schema = declared(limit, {"name": "site", "role": "label"})
    assert occbench.scan(plant, schema=schema).is_anomaly[plant.temp < 18].all()
    assert not occbench.scan(plant, threshold=0.01).is_anomaly[plant.temp < 18].all()


def test_a_comparison_keeps_its_schema_for_the_model(command, tmp_path, plant):
    plant["state"] = np.where(plant.id % 20 == 0, "bad", "ok")
    plant.loc[plant.state == "bad", "temp"] += 8
    plant.to_csv(tmp_path / "p.csv", index=False)
    (tmp_path / "s.yaml").write_text(
        "fields:\n- {name: state, role: label}\n- {name: load, constraints: {maximum: 55}}\n"
    )
    options = "--normal", "ok", "--detectors", "knn", "--repeats", 2, "--schema", "s.yaml"
    assert command("compare", "p.csv", *options, "--out", "compared").returncode == 0
    assert '"maximum": 55' in json.dumps(json.loads((tmp_path / "compared/run.json").read_text()))
    (tmp_path / "s.yaml").unlink()
    assert command("fit", "p.csv", "--from", "compared", "--out", "m").returncode == 0
    rows = {"temp": 20, "load": [50, 55.1], "site": "Oslo"}
    assert alarms(occbench.load(tmp_path / "m"), rows) == [0, 1]


def test_a_scenario_takes_a_schema_beside_its_suite(command, tmp_path, plant):
    plant["state"] = np.where(plant.id % 20 == 0, "bad", "ok")
    plant.loc[plant.state == "bad", "temp"] += 8
    (folder := tmp_path / "study").mkdir()
    plant.to_csv(folder / "p.csv", index=False)
    scenario = {"file": "p.csv", "label": "state", "normal": ["ok"]}
    scenarios = {"all": scenario, "blind": scenario | {"schema": "s.yaml"}}
    suite = {"name": "s", "scenarios": scenarios, "detectors": ["knn"], "repeats": 2}
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite))
    (folder / "s.yaml").write_text("fields:\n- {name: temp, role: ignore}\n")
    assert command("run", "study/suite.yaml", "--out", "out").returncode == 0
    auc = pd.read_csv(tmp_path / "out/runs.csv").groupby("scenario").roc_auc.mean()
    assert auc["all"] > 0.99 and auc["blind"] < 0.7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fields:\n- {name: tmp, role: ignore}", "tmp"),
        ("fields:\n- {name: temp, role: featur}", "featur"),
        ("fields:\n- {name: temp, typ: angle}", "typ"),
        ("fields:\n- {role: ignore}", "needs a name"),
        ("fields:\n- {name: temp}\n- {name: temp}", "twice"),
        ("fields:\n- {name: temp, timeZone: Mars/Olympus}", "no time zone"),
        ("fields:\n- {name: temp, constraints: {minimum: 5, maximum: 1}}", "minimum"),
        ("fields:\n- {name: temp, constraints: {minimum: low}}", "low"),
        ("fields:\n- {name: site, constraints: {minimum: 1}}", "no limits"),
        ("fields:\n- {name: site, type: number}", "site"),
        ("fields:\n- {name: site, role: time}", "site"),
        ("fields:\n- {name: temp, type: counter}", "log"),
        ("fields:\n- {name: site, role: time, format: '%d.%m'}", "format"),
        ("fields:\n- {name: temp, role: ignore, constraints: {minimum: 1}}", "limits"),
        ("fields: {temp: angle}", "list"),
        ("fields: [", "not YAML"),
    ],
)
def test_a_faulty_schema_gets_one_message(command, tmp_path, plant, text, cause):
    plant.to_csv(tmp_path / "p.csv", index=False)
    (tmp_path / "s.yaml").write_text(text)
    done = command("fit", "p.csv", "--schema", "s.yaml", "--out", "m")
    assert done.returncode and cause in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "m").exists()
