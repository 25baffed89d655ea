"""The rules that turn scores into alarms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from occbench.detectors import KNN, OCSVM, Detector
from occbench.detectors.adapter import Adapter
from occbench.detectors.thresholds import Calibration, check_rule, rate_shortfall

seeded = settings(derandomize=True, deadline=None, database=None)
rates = st.floats(0.001, 0.999)
distinct_scores = st.lists(st.integers(-10_000, 10_000), min_size=2, max_size=60, unique=True)


def cut(held_out, rate, **fields):
    return Calibration(0.0, 1.0, np.array(held_out, dtype=float), **fields).threshold(rate)


@seeded
@given(distinct_scores, rates)
def test_the_false_alarm_rate_is_the_closest_that_does_not_exceed_the_request(scores, rate):
    # Each score is equally likely to be the fresh one, so this mean is the exact probability.
    actual = np.mean([s < cut(np.delete(scores, i), rate) for i, s in enumerate(scores)])
    step = 1 / len(scores)
    if rate_shortfall(rate, len(scores) - 1):
        assert actual == pytest.approx(step)
        assert actual > rate
    else:
        assert rate - step < actual <= rate + 1e-8


@seeded
@given(st.lists(st.integers(-3, 3), min_size=1, max_size=60), rates, rates)
def test_ties_add_no_alarms_and_a_higher_rate_never_lowers_the_cut(scores, one, other):
    low, high = sorted([one, other])
    assert cut(scores, low) <= cut(scores, high)
    assert np.sum(np.array(scores) < cut(scores, high)) <= high * (len(scores) + 1)


def test_remote_rows_are_flagged_even_if_held_out_rows_are_remote():
    assert 0 < cut([0] * 10 + [1] * 10, 0.05, remote=0.0) < 1


def test_a_rule_that_the_fit_cannot_serve_says_what_is_needed():
    with pytest.raises(ValueError, match=r"run with threshold 0\.05"):
        cut([], 0.05)
    with pytest.raises(ValueError, match="no boundary of its own"):
        KNN(threshold="native").fit([[0], [1], [3], [7]])


@pytest.mark.parametrize("rule", [0, 1, -0.1, True, None, "mean", "0.05", np.nan])
def test_other_rules_are_refused(rule):
    with pytest.raises(ValueError, match="threshold must be"):
        check_rule(rule)


def test_held_out_rows_are_not_trained_on():
    model = KNN(n_neighbors=1, random_state=0).fit(np.arange(200.0)[:, None])
    assert (len(model.rows_), len(model.calibration_.held_out)) == (160, 40)
    assert model.calibration_.held_out.max() == -1  # A training row would be 0 from itself.


def test_the_order_of_the_rows_does_not_move_the_cut():
    X = np.random.default_rng(0).normal(size=(300, 3))
    forwards, backwards = (OCSVM(random_state=0).fit(rows).offset_ for rows in (X, X[::-1]))
    assert forwards == pytest.approx(backwards)


class FirstColumn(Detector):
    def __init__(self, threshold="mean-std", random_state=None):
        self.threshold = threshold
        self.random_state = random_state

    def _train(self, X, weights, rng):
        pass

    def _score(self, X):
        return np.where(X[:, 0] < 0, np.nan, X[:, 0])


def test_mean_std_worked_by_hand():
    model = FirstColumn().fit([[2], [4], [4], [4], [5], [5], [7], [9]])  # Mean 5, deviation 2.
    assert model.predict([[2.999], [3], [100]]).tolist() == [-1, 1, 1]


def test_scores_that_mean_nothing_are_an_error():
    model = FirstColumn().fit([[1, 0], [2, 0]])
    with pytest.raises(ValueError, match="not finite"):
        model.predict([[-1, 0]])
    with pytest.raises(ValueError, match="same score"):
        model.fit([[1, 1], [1, 2], [1, 3]])
    with pytest.raises(NotFittedError):
        model.predict([[1, 0]])


class Nearest(BaseEstimator):
    def fit(self, X):
        self.rows_ = X
        return self

    def score_samples(self, X):
        return -cdist(X, self.rows_).min(axis=1)


def test_a_nearest_neighbour_has_learned_something_though_its_training_rows_tie():
    train, fresh = np.random.default_rng(0).normal(size=(2, 2000, 4))
    model = Adapter(estimator=Nearest(), random_state=0).fit(train)
    assert (model.predict(fresh) == -1).mean() == pytest.approx(0.05, abs=0.025)
    assert (model.predict(fresh + 5) == -1).all()
    with pytest.warns(UserWarning, match="Use a false-alarm rate"):
        Adapter(estimator=Nearest(), threshold="mean-std").fit(train)


class Narrow(Nearest):
    def score_samples(self, X):
        return np.exp(-1000 * super().score_samples(X) ** 2)


def test_kernels_that_reach_no_other_row_have_learned_nothing():
    with pytest.raises(ValueError, match="same score"):
        Adapter(estimator=Narrow()).fit(np.random.default_rng(0).normal(size=(500, 8)))
    with pytest.raises(ValueError, match="same score"):
        OCSVM(gamma=64, nu=1, threshold="mean-std").fit(np.eye(16))
