"""Clocks, series and counters are known by their values, and trials see a log as a model does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import occbench
from occbench.datasets.dataset import RowMetadata
from occbench.datasets.preprocessing.dynamics import SHORT_MEAN, Dynamics
from occbench.datasets.preprocessing.series import Series
from occbench.datasets.tables.features import read_features

CLOCKS = {
    "seconds": lambda t: {"opgeslagen": t.astype("datetime64[s]").astype(int)},
    "milliseconds": lambda t: {"created_at": t.astype("datetime64[ms]").astype(int)},
    "a zone's name": lambda t: {"Zeit": t.dt.strftime("%Y-%m-%d %H:%M:%S CEST")},
    "an offset": lambda t: {"at": t.dt.strftime("%Y-%m-%dT%H:%M:%S+02:00")},
    "an offset and a name": lambda t: {"at": t.dt.strftime("%Y-%m-%d %H:%M:%S +0100 CET")},
    "Java's": lambda t: {"at": t.dt.strftime("%Y-%m-%dT%H:%M+01:00[Europe/Berlin]")},
    "Apache's": lambda t: {"at": t.dt.strftime("[%d/%b/%Y:%H:%M:%S -0700]")},
    "spaces": lambda t: {"Date/Time": t.dt.strftime("%d %m %Y %H:%M")},
    "dots": lambda t: {"Date": t.dt.strftime("%d.%m.%y"), "Time": t.dt.strftime("%H.%M.%S")},
    "digits": lambda t: {"date": t.dt.strftime("%Y%m%d%H%M").astype(int)},
    "two columns": lambda t: {"Date": t.dt.strftime("%d/%m/%Y"), "Time": t.dt.strftime("%H:%M")},
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_time_is_a_time(history, clock):
    rows = history[["load", "room"]].assign(**CLOCKS[clock](history.time))[::-1]
    dataset = read_features(rows)
    assert dataset.column_names == ("load", "room")
    assert_allclose(dataset.metadata.time[::-1], 1767571200 + 1800 * np.arange(len(rows)))


@pytest.mark.parametrize(("name", "centre"), [("cycle time", 30), ("step", 30), ("bytes", 1.5e9)])
def test_a_measurement_that_the_file_is_sorted_by_is_no_clock(name, centre):
    values = np.random.default_rng(0).normal(centre, centre / 20, (2, 500))
    rows = pd.DataFrame({name: np.sort(values[0]), "other": values[1]})
    assert name in read_features(rows).column_names


def test_a_cycle_that_restarts_for_each_engine_is_no_measurement(history):
    engine, cycle = np.divmod(np.arange(len(history)), 200)
    offsets = np.random.default_rng(0).normal(0, 30, 15)[engine]
    rows = pd.DataFrame({"moteur": engine, "cycle": cycle, "load": history.load + offsets})
    roles = [field.role for field in read_features(rows).schema.fields]
    assert roles == ["group", "time", "feature"]
    assert read_features(rows.drop(columns="moteur")).metadata.time is None


def test_a_series_may_take_two_columns_to_name(fleet):
    long = fleet(60, 0).melt(["time", "machine"], var_name="tag")
    assert {field.name for field in read_features(long).schema.with_role("group")} == {
        "machine",
        "tag",
    }


@pytest.mark.parametrize(("are_in_turn", "n_series"), [(True, 0), (False, 3)])
def test_files_are_series_only_if_they_do_not_follow_each_other(
    history, tmp_path, are_in_turn, n_series
):
    for number in range(3):
        part = history[1000 * number * are_in_turn :][:1000]
        part.assign(load=part.load + 40 * number).to_csv(tmp_path / f"{number}.csv", index=False)
    assert len(read_features(tmp_path).schema.subjects) == n_series


def test_steps_are_those_of_pandas():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=200), "group": rng.integers(3, size=200)})
    rows["time"] = rng.permutation(200).astype(float)
    series = Series(RowMetadata(rows.time.to_numpy(), rows.group.to_numpy()), 200)
    by_group, X = rows.sort_values("time").groupby("group").x, rows[["x"]].to_numpy()
    assert_allclose(series.steps(X)[:, 0], by_group.diff().sort_index())


def test_a_mean_is_over_a_length_of_time_as_in_pandas():
    rng = np.random.default_rng(0)
    X, seconds = (
        rng.normal(size=(500, 1)),
        np.cumsum(rng.choice([10.0, 10, 10, 1.37, 2.91, 30.43], 500)),
    )
    dynamics = Dynamics.fit([(X, seconds)])
    readings = pd.Series((X[:, 0] - X.mean()) / X.std(), pd.to_datetime(seconds, unit="s"))
    expected = readings.rolling(3, min_periods=1).median().rolling("75s", closed="both").mean()
    found = dynamics.points(X, seconds)[0].features[:, SHORT_MEAN, 0]
    assert_allclose(found[80:], expected[80:], atol=1e-9)


def test_a_trial_scores_a_test_file_as_a_model_does(fleet, tmp_path):
    history, later = fleet(60, 0), fleet(40, 1).replace("M3", "new")
    later["bad"] = np.random.default_rng(0).random(len(later)) < 0.1
    later.loc[later.bad, "heat"] += 3
    options = {"normal": False, "test": later, "repeats": 1, "report": False}
    results = occbench.compare(history, "bad", out=tmp_path, detectors="chi-square", **options)
    scores = results.scores()
    is_known = later.machine != "new"  # A newcomer's scale rests on folds that the seed draws.
    expected = -occbench.fit(history).score_samples(later)
    for is_bad in (False, True):
        found = scores.anomaly_score[scores.is_anomalous == is_bad].to_numpy()
        wanted = expected[is_known & (later.bad == is_bad)]
        assert np.abs(wanted[:, None] - found).min(axis=1).max() < 1e-9


def test_rows_of_one_time_keep_their_order_whatever_their_class(history, tmp_path):
    """Otherwise an anomaly's history would be other anomalies, which would give it away."""
    rows = history[["load", "pressure"]].assign(day=history.time.dt.date)
    rows["bad"] = (np.random.default_rng(0).random(len(rows)) < 0.1) & (rows.index > 2000)
    options = {"normal": False, "repeats": 1, "report": False, "detectors": "chi-square"}
    results = occbench.compare(rows, "bad", time="day", out=tmp_path, **options)
    assert results.runs.roc_auc[0] == pytest.approx(0.5, abs=0.08)
