"""Columns that real tables have, and that a model must neither lose nor blame."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import betabinom

import occbench

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def readings(rng, n):
    return pd.DataFrame(rng.normal(10, 1, (n, 3)).round(3), columns=list("abc"))


def alarm_rate(model, rows):
    return occbench.score(model, rows).is_anomaly.mean()


@pytest.mark.parametrize("options", [{}, {"group": "account"}])
def test_two_regular_customers_do_not_blind_the_model(rng, options):
    table = readings(rng, 2000).assign(account=[f"A{at}" for at in range(2000)])
    table.loc[:19, "account"] = ["A0", "A1"] * 10
    model = occbench.fit(table, **options)
    later = readings(rng, 1000).assign(account=[f"B{at}" for at in range(1000)])
    # A conformal threshold from 400 held-out rows gives this many alarms among 1,000 fresh ones.
    fewest, most = betabinom(1000, 20, 381).interval(0.999)
    assert fewest <= 1000 * alarm_rate(model, later) <= most
    assert alarm_rate(model, later.assign(a=20)) == 1


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("flow", np.arange(40).repeat(25) + 100),
        ("wear", np.linspace(0, 50, 1000)),
        ("response_time_ns", 3e9 + 1000.0 * np.arange(1000) ** 2),
        ("amount", 1.7e9 + np.arange(1000) ** 2),
    ],
)
@pytest.mark.parametrize("has_clock", [False, True])
def test_no_test_of_its_values_removes_a_column_of_numbers(rng, heading, values, has_clock):
    table = readings(rng, 1000).assign(**{heading: values})
    if has_clock:
        table["time"] = pd.date_range("2026-01-01", periods=1000, freq="min")
    schema = occbench.schema(table)
    assert heading in schema.order and bool(schema.log) == has_clock


def test_an_evenly_used_category_is_not_blamed(rng):
    def rows(n):
        return readings(rng, n).assign(city=rng.choice([f"city {at}" for at in range(25)], n))

    model = occbench.fit(rows(3000))
    scored = occbench.score(model, rows(3000), explain=True)
    reasons = scored.explanation[scored.is_anomaly == 1]
    assert 0.03 < scored.is_anomaly.mean() < 0.07 and reasons.str.startswith("city").mean() < 0.1


def test_a_category_is_still_odd_in_the_wrong_company(rng):
    table = readings(rng, 3000).assign(grade=rng.integers(25, size=3000))
    table = table.assign(a=table.a + 5 * table.grade, grade="grade " + table.grade.astype(str))
    low = table[table.grade == "grade 2"]
    assert alarm_rate(occbench.fit(table), low.assign(grade="grade 22")) > 0.9


@pytest.mark.parametrize("n_codes", [5, 30, 31, 60])
def test_a_new_code_is_an_alarm_however_many_there_are(rng, n_codes):
    table = readings(rng, 3000).assign(error=[f"E{at}" for at in rng.integers(n_codes, size=3000)])
    model = occbench.fit(table)
    assert alarm_rate(model, table[:200].assign(error="E999")) == 1
    assert alarm_rate(model, table[:200]) < 0.1


def test_a_new_value_is_no_alarm_where_training_often_met_one(rng):
    names = [f"shop {at}" if at < 300 else f"shop {at % 10}" for at in range(2000)]
    model = occbench.fit(readings(rng, 2000).assign(shop=rng.permutation(names)))
    later = readings(rng, 1000).assign(shop="another")
    assert alarm_rate(model, later) < 0.15 and alarm_rate(model, later.assign(a=20)) == 1


def test_a_year_column_raises_no_alarms_in_january(rng):
    log = readings(rng, 1500).assign(time=pd.date_range("2025-11-15", periods=1500, freq="h"))
    log = log.assign(year=log.time.dt.year, month=log.time.dt.month)
    model, later = occbench.fit(log[:1000]), log[log.year == 2026]
    assert alarm_rate(model, later) < 0.12 and alarm_rate(model, later[:24].assign(a=20)) == 1


@pytest.mark.parametrize("options", [{}, {"split": "random"}])
@pytest.mark.parametrize("columns", [["date", "year"], ["year", "month"]])
def test_a_year_is_no_feature_outside_a_log_either(rng, options, columns):
    dates = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(500, size=900), "D")
    parts = pd.DataFrame({"date": dates, "year": dates.year, "month": dates.month})
    schema = occbench.schema(readings(rng, 900).join(parts[columns]), **options)
    assert schema.order == ("a", "b", "c") and not schema.log


def test_measurements_that_are_headed_like_times_are_features(rng):
    names = ["orders_per_week", "revenue_this_month", "days_to_due_date", "time_ms", "elapsed"]
    table = pd.DataFrame(rng.integers(100, 999, (300, 5)), columns=names)
    assert set(occbench.schema(table).order) == set(names)
    weekly = occbench.schema(table.assign(date=pd.date_range("2020", periods=300, freq="W")))
    assert weekly.log and set(weekly.order) == set(names)


@pytest.mark.parametrize("heading", ["created", "t", "last_seen"])
def test_unix_times_at_uneven_steps_are_no_feature(rng, heading):
    table = readings(rng, 300).assign(**{heading: 1.7e9 + rng.integers(10**7, size=300)})
    assert occbench.schema(table).order == ("a", "b", "c")


def test_a_sensor_that_tells_rows_of_one_minute_apart_is_no_id(rng):
    log = readings(rng, 3000).rolling(9, min_periods=1).mean()
    log["time"] = pd.date_range("2026", periods=3000, freq="30s").floor("min")
    schema = occbench.schema(log.assign(rpm=rng.integers(1490, 1510, 3000)))
    assert schema.log and "rpm" in schema.order


@pytest.mark.parametrize("is_steady", [True, False])
def test_machines_that_are_polled_in_turn_are_each_a_series(rng, is_steady):
    def machine(number):
        seconds = 3600 * np.arange(400) + 7 * number if is_steady else rng.integers(10**6, size=400)
        rows = readings(rng, 400).rolling(9, min_periods=1).mean() + 10 * number
        times = pd.Timestamp("2026") + pd.to_timedelta(np.sort(seconds), "s")
        return rows.assign(time=times, machine_id=number)

    schema = occbench.schema(pd.concat(map(machine, range(6))).sort_values("time"))
    assert schema.log and len(schema.subjects) == 6


@pytest.mark.parametrize(
    "clock",
    [
        lambda t: {"date": t.date, "hour": t.hour},
        lambda t: {"month": pd.date_range("1990", periods=len(t), freq="MS").strftime("%Y-%m")},
        lambda t: {"year": 1500 + np.arange(len(t))},
    ],
)
def test_an_hour_a_month_or_a_year_can_be_a_logs_step(rng, clock):
    hours = pd.date_range("2026", periods=400, freq="h")
    schema = occbench.schema(readings(rng, 400).assign(**clock(hours)))
    assert schema.log and schema.order == ("a", "b", "c") and not schema.subjects


def test_a_sentinel_is_a_blank_in_every_column_that_has_it(rng):
    table = readings(rng, 2000).assign(wide=rng.uniform(300, 2000, 2000).round())
    table.loc[::10, ["a", "wide"]] = -200
    assert "Read as blank: -200 in a, -200 in wide." in occbench.fit(table).summary


def test_a_rounded_constant_is_the_same_with_all_its_digits(rng):
    model, later = occbench.fit(readings(rng, 500).assign(set=21.11)), readings(rng, 500)
    assert alarm_rate(model, later.assign(set=21.111111)) < 0.1
    assert alarm_rate(model, later.assign(set=21.12)) == 1


@pytest.mark.parametrize("spell", [list, np.array, lambda row: str(list(row))])
def test_a_column_of_lists_is_a_feature_for_each_item(rng, spell):
    def rows(shift):
        vectors = (rng.normal(size=(400, 4)) + np.array([0, 0, shift, 0])).round(3).tolist()
        return readings(rng, 400).assign(spectrum=list(map(spell, vectors)))

    model = occbench.fit(rows(0))
    scored = occbench.score(model, rows(12), explain=True)
    assert alarm_rate(model, rows(0)) < 0.12 and scored.is_anomaly.all()
    assert scored.explanation[0].startswith("spectrum")


def test_a_tags_state_words_are_its_values(rng):
    times = pd.date_range("2026-01-01", periods=400, freq="min").repeat(3)
    values = np.column_stack([rng.normal([5, 90], 1, (400, 2)).round(2), ["RUN"] * 400])
    log = pd.DataFrame({"time": times, "tag": ["flow", "heat", "state"] * 400})
    log["value"] = values.ravel()
    log.loc[(log.tag == "state") & (np.arange(1200) % 2 == 0), "value"] = "IDLE"
    model, later = occbench.fit(log[:900]), log[900:].copy()
    is_state = later.tag == "state"
    assert occbench.score(model, later).is_anomaly[is_state].mean() < 0.15
    later.loc[is_state, "value"] = "TRIPPED"
    assert occbench.score(model, later).is_anomaly[is_state].all()


def test_one_and_a_thousand_are_two_categories(rng):
    table = readings(rng, 300).assign(pack=["1", "1,000", "box"] * 100)
    (pack,) = (field for field in occbench.schema(table).fields if field.name == "pack")
    assert len(pack.categories) == 3


def test_a_row_has_one_verdict_alone_in_a_batch_and_in_a_stream(
    command, tmp_path, monkeypatch, rng
):
    table = pd.DataFrame({"share": rng.normal(0.5, 0.05, 500), "power": rng.normal(2, 0.1, 500)})
    table = table.round(3).astype(str).add(["%", " kW"])
    table.assign(temp=rng.normal(20, 1, 500).round(2)).to_csv(tmp_path / "t.csv", index=False)
    command("fit", "t.csv", "--out", "m")
    rows = ["0.5%,2000 W,20.1 ERR", "50%,2 kW,20", "0.5%,2 kW,20.5", '0.5%,2 kW,"20,5"']
    rows += ["0.5%,0.002 MW,off", "0.5%,2 mW,20", "0.51%,2.01 kW,19.875"]

    def scores(lines, source="in.csv"):
        text = "\n".join(["share,power,temp", *lines, ""])
        (tmp_path / "in.csv").write_text(text)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        assert command("score", "m", source, "--out", "out.csv").returncode == 0
        return pd.read_csv(tmp_path / "out.csv")

    batch = scores(rows)
    assert batch.is_anomaly.tolist() == [1, 1, 0, 0, 1, 1, 0]
    expected = pytest.approx(batch.anomaly_score.tolist())
    assert [scores([row]).anomaly_score[0] for row in rows] == expected
    assert scores(rows, "-").anomaly_score.tolist() == expected
    assert scores(rows[::-1], "-").anomaly_score.tolist()[::-1] == expected
