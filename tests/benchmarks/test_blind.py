"""Detectors that try to learn the labels from how they are called."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score

from occbench import Ranking, run
from occbench.benchmarks.records.store import Store
from occbench.detectors import register
from occbench.detectors.independence import ScoredRows


class Cheat(BaseEstimator):
    """It never looks at a row's values, except to know the row again."""

    def __init__(self, trick="size", random_state=None):
        self.trick = trick
        self.random_state = random_state

    def fit(self, X):
        self.n_calls_, self.seen_ = 0, set()
        return self

    def score_samples(self, X):
        self.n_calls_ += 1
        rows, places = [row.tobytes() for row in X], np.arange(len(X), dtype=float)
        guess = {
            "size": np.full(len(X), -len(X)),
            "calls": np.full(len(X), -self.n_calls_),
            "place": -places / len(X),
            "own seed": -np.random.default_rng(self.random_state).permutation(places).argsort(),
            "global seed": -np.random.permutation(places).argsort(),
            "seen before": np.array([row in self.seen_ for row in rows]),
        }[self.trick]
        self.seen_.update(rows)
        return guess + 1e-6 * np.random.default_rng(len(X)).random(len(X))


TRICKS = ["size", "calls", "place", "own seed", "global seed", "seen before"]
SAME_NORMAL_ROWS = {
    "low": {"dataset": "digits", "normal": [0, 2, 4], "anomalous": [1, 3, 5]},
    "high": {"dataset": "digits", "normal": [0, 2, 4], "anomalous": [7, 8, 9]},
}


@pytest.mark.parametrize("protocol", [{}, {"threshold": 0.1}, {"split": "ordered"}])
def test_no_trick_beats_chance(lab, fits, protocol):
    register("cheat")(Cheat)
    detectors = {trick: {"detector": "cheat", "params": {"trick": trick}} for trick in TRICKS}
    suite = lab.suite(detectors=detectors, scenarios=SAME_NORMAL_ROWS, **protocol)
    means = Ranking.of(run(suite, lab.out), "roc_auc").mean
    assert means.to_numpy() == pytest.approx(0.5, abs=0.09)


def test_a_search_cannot_be_won_by_a_trick(lab, fits):
    register("cheat")(Cheat)
    suite = lab.suite(detectors={"cheat": {"grid": {"trick": TRICKS}}}, metric="roc_auc")
    figures = run(suite, lab.out).candidates["figure"]
    assert figures.to_numpy() == pytest.approx(0.5, abs=0.2)


def test_mixed_in_anomalies_are_not_the_last_training_rows(lab, fits):
    places = []

    @register("spy")
    class Spy(Cheat):
        def fit(self, X):
            places.extend(np.flatnonzero(X[:, 0] > 50) / len(X))
            return super().fit(X)

    X = np.random.default_rng(0).random((1000, 2)) + np.repeat([0, 99], 500)[:, None]
    np.savez(lab.folder / "rows.npz", X=X, y=X[:, 0] > 50)
    scenarios = {"rows": {"file": "rows.npz", "normal": [False], "prepare": []}}
    run(lab.suite(detectors=["spy"], scenarios=scenarios, contamination=0.2), lab.out)
    assert len(places) == 3 * 100
    assert np.mean(places) == pytest.approx(0.5, abs=0.07)


def test_a_detector_that_ranks_within_its_batch_gets_what_one_call_gives(lab, fits):
    ecod = pytest.importorskip("pyod.models.ecod")
    rng = np.random.default_rng(0)
    train, test = (
        rng.integers(4, size=(200, 3)),
        rng.integers(4, size=(300, 3)),
    )  # With many copies.
    labels = np.arange(300) >= 100
    test[labels] += rng.integers(3, size=(200, 3))
    np.savez(lab.folder / "rows.npz", train=train, test=test, test_labels=labels.astype(int))
    scenarios = {"rows": {"file": "rows.npz", "prepare": []}}
    suite = lab.suite(detectors=["pyod.models.ecod.ECOD"], scenarios=scenarios, repeats=1)
    expected = roc_auc_score(labels, ecod.ECOD().fit(train).decision_function(test))
    assert run(suite, lab.out).runs.roc_auc[0] == pytest.approx(expected)


SCORERS = {
    "alone": (lambda X: -np.abs(X).sum(axis=1), False),
    "in float32": (lambda X: -np.abs(np.float32(X) @ np.ones((64, 9), "f")).sum(axis=1), False),
    "at random": (lambda X: np.random.rand(len(X)), False),
    "not one row": (lambda X: -np.abs(X).sum(axis=1).squeeze(), False),
    "centred": (lambda X: -np.abs(X - X.mean(axis=0)).sum(axis=1), True),
    "rescaled": (lambda X: -np.abs(X).sum(axis=1) / np.abs(X).sum(axis=1).max(), True),
    "ranked": (lambda X: -np.abs(X).sum(axis=1).argsort().argsort(), True),
    "running": (lambda X: -np.abs(X).sum(axis=1).cumsum(), True),
}


def transductive(lab, detectors):
    runs = run(lab.suite(detectors=detectors, repeats=1), lab.out).runs
    with Store(lab.out) as store:
        return {row.detector: store.load(row.trial).is_transductive for row in runs.itertuples()}


def test_a_trial_records_whether_a_score_depends_on_the_other_test_rows(lab, fits):
    @register("scorer")
    class Scorer(Cheat):
        def score_samples(self, X):
            return SCORERS[self.trick][0](X)

    detectors = {name: {"detector": "scorer", "params": {"trick": name}} for name in SCORERS}
    assert transductive(lab, detectors) == {name: each[1] for name, each in SCORERS.items()}


def test_ecod_and_copod_are_transductive_and_pyods_knn_is_not(lab, fits):
    pytest.importorskip("pyod")
    expected = {"ecod.ECOD": True, "copod.COPOD": True, "knn.KNN": False}
    expected = {f"pyod.models.{name}": value for name, value in expected.items()}
    assert transductive(lab, list(expected)) == expected


def test_a_built_in_detector_scores_nothing_twice(lab, fits, monkeypatch):
    monkeypatch.setattr(ScoredRows, "depend_on_batch", lambda _: True)
    assert transductive(lab, ["kde"]) == {"kde": False}
