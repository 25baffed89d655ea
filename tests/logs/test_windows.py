"""The step window, for methods that work on sequences."""

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score

import occbench
from occbench.datasets.dataset import RowMetadata
from occbench.datasets.preprocessing import Preprocessor, Recipe
from occbench.models import scoring

STEPS = ["standardise", {"window": 10}]


class Mahalanobis(BaseEstimator):
    def __init__(self, window_shape=None):
        self.window_shape = window_shape

    def fit(self, X, y=None):
        X = self.features(X)
        self.mean_ = X.mean(axis=0)
        self.precision_ = np.linalg.inv(np.cov(X.T) + 0.01 * np.eye(X.shape[1]))
        return self

    def features(self, X):
        return X.reshape(len(X), *self.window_shape).reshape(X.shape)

    def score_samples(self, X):
        gaps = self.features(X) - self.mean_
        return -(gaps @ self.precision_ * gaps).sum(axis=1)


class Sliding(Mahalanobis):
    """It makes its own windows, from the rows before each in its batch."""

    def features(self, X):
        padded = np.pad(X, ((9, 0), (0, 0)), mode="edge")
        return sliding_window_view(padded, 10, axis=0).transpose(0, 2, 1).reshape(len(X), -1)


class Centring(Mahalanobis):
    """It is transductive, but the rows' order is nothing to it."""

    def features(self, X):
        return X - X.mean(axis=0)


class Sampling(Sliding):
    def score_samples(self, X):
        return super().score_samples(X) + np.random.default_rng().normal(0, 0.1, len(X))


class MonteCarlo(Centring):
    """Its draws depend on a row's place in the batch, and not on the rows around it."""

    def score_samples(self, X):
        return super().score_samples(X) + np.random.default_rng(0).normal(size=len(X))


def log(n=900):
    rng = np.random.default_rng(0)
    wave = np.sin(np.arange(n) / 3)
    is_faulty = np.arange(n) % 300 >= 280
    level = np.where(is_faulty, rng.permutation(wave), wave) + 0.05 * rng.normal(size=n)
    when = pd.date_range("2024", periods=n, freq="min")
    return pd.DataFrame({"when": when, "level": level, "load": rng.normal(size=n), "y": is_faulty})


def run(out, detector, **keys):
    scenarios = {"log": {"data": log(), "label": "y", "normal": 0, "time": "when"}}
    suite = {"scenarios": scenarios, "repeats": 1, "metric": "roc_auc"} | keys
    return occbench.run(suite, out, detectors=detector, debug=True)


def test_a_row_gets_its_own_series_last_rows_oldest_first_however_the_rows_are_listed():
    X = np.array([[21.0], [12], [10], [20], [11]])
    known = RowMetadata(time=X[:, 0] % 10, group=(X[:, 0] // 10).astype(int))
    preprocessor, rows = Preprocessor.fit(X, Recipe(({"window": 3},)), known)
    expected = [[20, 20, 21], [10, 11, 12], [10, 10, 10], [20, 20, 20], [10, 10, 11]]
    assert rows.tolist() == preprocessor.transform(X, known).tolist() == expected
    assert preprocessor.window_shape == (3, 1)


def test_a_benchmark_on_windows_is_the_method_run_in_time_order(real_data, tmp_path):
    table = pd.read_csv(real_data / "skab/valve1/12.csv", sep=";")
    X = table.drop(columns=["datetime", "anomaly", "changepoint"]).to_numpy()
    X = (X - X[:400].mean(axis=0)) / X[:400].std(axis=0)
    expected = roc_auc_score(table["anomaly"][400:], -Sliding().fit(X[:400]).score_samples(X[400:]))
    suite = {"scenarios": "skab-valve1-12", "prepare": STEPS, "repeats": 1}
    runs = occbench.run(suite, tmp_path, detectors=Mahalanobis(), debug=True).runs
    assert runs["roc_auc"][0] == pytest.approx(expected, abs=1e-6)


def test_only_a_detector_that_looks_along_its_batch_is_refused(tmp_path):
    for detector in Sliding(), Sampling():
        with pytest.raises(ValueError, match=r"looks along its batch.*{window: N}"):
            run(tmp_path, detector, prepare=["standardise"])
    assert not run(tmp_path, [Centring(), MonteCarlo()], prepare=["standardise"]).problems()


def test_windows_need_rows_in_order_and_a_length(tmp_path):
    with pytest.raises(ValueError, match="window needs the rows in their order"):
        run(tmp_path, "knn", prepare=STEPS, split="random")
    with pytest.raises(ValueError, match="window needs a number of rows"):
        run(tmp_path, "knn", prepare=[{"window": 0.5}])
    with pytest.raises(ValueError, match="take one of them"):
        run(tmp_path, "knn", prepare=[{"window": 5}, "history"])
    with pytest.raises(ValueError, match="too large"):
        run(tmp_path, "knn", prepare=[{"window": 10**7}])


def test_a_model_of_windows_is_saved_and_scores_batches_as_the_whole(tmp_path, monkeypatch):
    results = run(tmp_path / "run", "knn", prepare=["standardise", {"window": 50}])
    occbench.fit(log(), comparison=results).save(tmp_path / "model")
    whole = occbench.score(tmp_path / "model", log(), explain=True)
    reasons = whole["explanation"][whole["is_anomaly"] == 1]
    assert len(reasons)
    assert reasons.str.match("level|load").all()
    monkeypatch.setattr(scoring, "BATCH_VALUES", 700)
    in_batches = occbench.score(tmp_path / "model", log())
    assert in_batches["anomaly_score"].to_numpy() == pytest.approx(whole["anomaly_score"])
