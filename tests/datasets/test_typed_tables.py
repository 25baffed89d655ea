"""Formats whose columns have types: DataFrames, Parquet, ARFF and arrays."""

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_array_equal

import occbench
from occbench.datasets import load_file
from occbench.datasets.tables.features import read_features
from occbench.datasets.tables.opening import open_table

ROWS = np.random.default_rng(0).normal(size=(4, 3))
TIMES = pd.date_range("2024-03-01", periods=120, freq="D")


@pytest.fixture(params=["in memory", "as Parquet"])
def given(request, tmp_path):
    def given(frame):
        if request.param == "in memory":
            return frame
        frame.to_parquet(tmp_path / "table.parquet")
        return tmp_path / "table.parquet"

    return given


@pytest.fixture
def log():
    rng = np.random.default_rng(0)
    wave = np.sin(np.arange(120) / 5)
    return pd.DataFrame({"flow": wave + rng.normal(0, 0.1, 120), "temp": rng.normal(size=120)})


@pytest.mark.parametrize("values", [[1, 2], [10, 20, 30], [0.5, 1.5, None], range(0, 80, 2)])
def test_a_categorical_of_numbers_is_a_category(given, log, values):
    gears = pd.Categorical(np.resize(np.array(values), 120))
    dataset = read_features(given(log.assign(gear=gears)), keep=["gear"])
    gear = dataset.schema.features[1]
    assert set(gear.categories) == {str(value) for value in values if value is not None}
    assert_array_equal(np.isnan(dataset.X[:, 1]), gears.isna())


def test_levels_that_no_row_has_change_nothing_but_for_a_pipeline(log):
    names = [f"P{n:02}" for n in range(6)]
    rows = log.sample(frac=1, random_state=0) + 9 * (np.arange(120) % 6)[:, None]
    patients = pd.Categorical(names * 20, [*names, "unknown", *map(str, range(2000))])
    assert read_features(rows.assign(patient=patients)).dependence == "grouped"
    model = occbench.fit(rows.assign(patient=patients), "pca", keep="patient", threshold=0.25)
    with pytest.warns(UserWarning, match="new category"):
        model.score_samples(rows.assign(patient="unknown"))


@pytest.mark.parametrize(
    ("index", "name"),
    [
        (TIMES, "time"),
        (TIMES.rename("read at"), "read at"),
        (TIMES.tz_localize("Europe/Oslo"), "time"),
        (TIMES.to_period(), "time"),
        (pd.period_range("2001-01", periods=120, freq="M", name="month"), "month"),
        (pd.Index(TIMES.date), "time"),
    ],
)
def test_an_index_of_times_gives_the_order(given, log, index, name):
    shuffled = log.set_axis(index).sample(frac=1, random_state=0)
    dataset = read_features(given(shuffled))
    assert (dataset.dependence, dataset.schema.with_role("time")[0].name) == ("ordered", name)
    assert_array_equal(dataset.X[dataset.metadata.time.argsort()], log)


def test_named_levels_are_read_as_if_they_were_columns(given, log):
    flat = log.assign(machine=["a", "b", "c"] * 40, time=TIMES[:40].repeat(3))
    expected = read_features(flat)
    for levels in ["machine", "time"], ["machine"]:
        dataset = read_features(given(flat.set_index(levels)))
        assert set(dataset.schema.fields) == set(expected.schema.fields)
        assert_array_equal(dataset.X, expected.X)


@pytest.mark.parametrize("name", [None, "row"])
def test_a_repeating_index_of_numbers_is_no_feature(given, log, name):
    joined = pd.concat([log[:4]] * 30).rename_axis(name)
    assert read_features(given(joined)).column_names == ("flow", "temp")


def test_an_index_never_hides_a_column_of_its_name(given, log):
    timed = log.rename(columns={"temp": "time"}).set_axis(TIMES)
    assert read_features(given(timed)).column_names == ("flow", "time")
    twice = log.set_index("temp", drop=False)
    assert read_features(given(twice)).column_names == ("flow", "temp")


def test_scores_have_the_frames_own_index_and_an_array_needs_none(log):
    frame = log.set_axis(TIMES)
    model = occbench.fit(frame, "knn", split="random", threshold=0.25)
    scores = occbench.score(model, frame)
    assert scores.index.equals(TIMES) and list(scores) == ["anomaly_score", "is_anomaly"]
    assert_array_equal(model.score_samples(frame.to_numpy()), -scores.anomaly_score)


@pytest.mark.parametrize(
    ("pattern", "cell", "read"),
    [
        ('"yyyy-MM-dd HH:mm"', '"2024-03-01 10:15"', "2024-03-01 10:15"),
        ("'dd/MM/yyyy HH'", "'01/03/2024 10'", "2024-03-01 10:00"),
        ("yyyy-MM", "2024-03", "2024-03-01"),
        ("", "2024-03-01T10:15:30", "2024-03-01 10:15:30"),
        ("\"yyyy-MM-dd'T'HH:mm:ss.SSS\"", "2024-03-01T10:15:30.000", "2024-03-01 10:15:30"),
        ("dd-MMM-yyyy", "01-Mar-2024", "2024-03-01"),
    ],
)
def test_an_arff_date_is_read_in_its_declared_format(tmp_path, pattern, cell, read):
    top = f"@relation r\n@attribute 'the date' DATE {pattern}\n@attribute date real\n@data\n"
    (tmp_path / "table.arff").write_text(f"{top}{cell},1.5\n?,2\n", newline="\r\n")
    times, numbers = open_table(tmp_path / "table.arff").whole().columns
    assert (times.to_pylist(), numbers.to_pylist()) == ([pd.Timestamp(read), None], [1.5, 2])


@pytest.mark.parametrize("kind", [">i4", ">f8", ">U1"])
def test_big_endian_arrays_are_read(tmp_path, kind):
    X, y = ROWS.astype(">f8"), np.array([0, 1, 0, 0]).astype(kind)
    np.savez(tmp_path / "table.npz", X=X, y=y)
    for source in tmp_path / "table.npz", (X, y):
        assert_array_equal(load_file(source).scenario([0]).anomalous, ROWS[[1]])


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["ok", "fault", "ok", "ok"], ["ok", "fault", "ok", "ok"]),
        (["ok", "", "fault", []], ["ok", "fault"]),
        ([0, 1.0, 0, 0], ["0", "1", "0", "0"]),
    ],
)
def test_labels_may_be_in_a_matlab_cell_array(tmp_path, cells, labels):
    scipy.io.savemat(tmp_path / "table.mat", {"X": ROWS, "y": np.array(cells, dtype=object)})
    assert load_file(tmp_path / "table.mat").labels.tolist() == labels


def test_a_cell_with_several_labels_is_refused(tmp_path):
    y = np.array([[0, 1], 0, 0, 1], dtype=object)
    scipy.io.savemat(tmp_path / "table.mat", {"X": ROWS, "y": y})
    with pytest.raises(ValueError, match="one number or word for each row"):
        load_file(tmp_path / "table.mat")
