"""Arrays are taken as given: every column, a random split, standardised."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import occbench
from occbench.datasets import load_file

N = 400
RNG = np.random.default_rng(0)
Y = np.arange(N) % 10 == 0
SUBJECT = np.arange(N) // 10
# In a table these would be a row number, a clock, a subject, a leak, a drift and an empty column.
X = np.column_stack(
    [
        np.arange(N),
        1.7e9 + 60 * np.arange(N),
        SUBJECT,
        Y,
        RNG.normal(size=N).cumsum() + 9 * RNG.normal(size=40)[SUBJECT],
        np.full(N, np.nan),
    ]
)


@pytest.mark.parametrize("form", ["array", "frame", "named", "npz", "mat"])
def test_no_test_of_the_values_removes_a_column_or_orders_the_rows(form, tmp_path):
    np.savez(tmp_path / "rows.npz", X=X, y=Y.astype(int))
    savemat(tmp_path / "rows.mat", {"X": X, "y": Y.astype(int)})
    frames = {"array": X, "frame": pd.DataFrame(X), "named": pd.DataFrame(X).add_prefix("f")}
    source = (frames[form], Y) if form in frames else tmp_path / f"rows.{form}"
    dataset = load_file(source, normal=0)
    assert np.array_equal(dataset.X, X, equal_nan=True)
    assert (dataset.split, dataset.prepare) == ("random", ("standardise",))


def test_a_model_of_an_array_has_every_column_and_is_a_log_only_if_asked():
    model = occbench.fit(X[~Y])
    assert (model.name, len(model.schema.names)) == ("ensemble", X.shape[1])
    assert occbench.fit(X[~Y], split="ordered").name == "chi-square"


def test_a_pairs_dates_and_headings_still_count():
    frame = pd.DataFrame({"id": np.arange(N), "level": RNG.normal(size=N).cumsum()})
    dataset = load_file((frame.set_index(pd.date_range("2024", periods=N)), Y), normal=0)
    assert (dataset.column_names, dataset.split) == (("level",), "ordered")


def test_a_comparison_of_arrays_measures_what_a_model_does(tmp_path):
    results = occbench.compare(X, Y, out=tmp_path, detectors="knn", repeats=1, jobs=1, report=False)
    assert results.record.configs[0].prepare == ["robust"]


def test_the_split_that_run_advises_is_one_of_its_options(command, tmp_path):
    np.savez(tmp_path / "rows.npz", X=X, y=Y.astype(int))
    (tmp_path / "suite.yaml").write_text(
        "{repeats: 1, detectors: [knn], scenarios: {a: {file: rows.npz, normal: 0}}}"
    )
    assert "--split ordered" in command("run", "suite.yaml", "--debug").stderr
    assert (
        command("run", "suite.yaml", "--debug", "--split", "ordered", "--out", "o").returncode == 0
    )
    assert occbench.Results.load(tmp_path / "o").record.scenarios["a"].split == "ordered"


@pytest.mark.parametrize(
    "name", ["46_WPBC", "6_cardio", "12_fault", "31_satimage-2", "35_SpamBase", "40_vowels"]
)
def test_a_real_set_gets_scikit_learns_scores(name, real_data, tmp_path):
    with np.load(real_data / "adbench" / f"{name}.npz") as arrays:
        rows, y = arrays["X"].astype(float), arrays["y"]
    seen = []

    class Spy:
        def fit(self, X):
            seen.append(X)
            return self

        def score_samples(self, X):
            return -X.sum(axis=1)

    options = {"repeats": 10, "threshold": "mean-std", "debug": True}
    runs = occbench.run((rows, y), tmp_path, detectors=["knn", Spy()], **options).runs
    assert seen[-1].shape == (int(0.8 * (y == 0).sum()), rows.shape[1])
    assert StandardScaler().fit_transform(seen[-1]) == pytest.approx(seen[-1], abs=1e-9)

    def by_hand(seed):
        normal = np.random.default_rng(seed).permutation(np.flatnonzero(y == 0))
        train, held_out = np.split(normal, [int(0.8 * len(normal))])
        test, Z = (
            np.r_[held_out, np.flatnonzero(y)],
            StandardScaler().fit(rows[train]).transform(rows),
        )
        distances, _ = NearestNeighbors().fit(Z[train]).kneighbors(Z[test])
        return roc_auc_score(y[test], distances.mean(axis=1))

    theirs = [by_hand(seed) for seed in range(10)]
    standard_error = np.std(theirs, ddof=1) * np.sqrt(2 / 10)
    ours = runs.loc[runs["detector"] == "knn", "roc_auc"].mean()
    assert ours == pytest.approx(np.mean(theirs), abs=3 * standard_error)


def test_the_same_rows_under_another_name_get_a_folder_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = np.random.default_rng(0).normal(size=(100, 2)), np.arange(100) < 10
    options = {"detectors": "pca", "repeats": 1, "threshold": "mean-std", "debug": True}
    first, second = (occbench.run(each, **options) for each in (data, {"mine": data}))
    assert first.folder != second.folder
    assert list(occbench.Results.load(first.folder).record.scenarios) == ["data"]
