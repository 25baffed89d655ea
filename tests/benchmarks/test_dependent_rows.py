"""A false-alarm rate must hold on later rows and on new subjects."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from occbench.datasets.dataset import RowMetadata
from occbench.datasets.preprocessing import Preprocessor, Recipe
from occbench.detectors import create
from occbench.detectors.thresholds import Calibration
from occbench.training.threshold_calibration import rescaled_to
from occbench.training.train import train

ROBUST = Recipe(("robust",), is_table=True)
N = 800


def noise(width=5):
    return np.random.default_rng(0).normal(size=(2 * N, width))


def alarms_after(X, name="knn", dependence="ordered", metadata=RowMetadata(), recipe=ROBUST):
    """Train on the first half, and return a function that gives the rate of alarms."""
    trained = train(create(name, random_state=0), X[:N], recipe, metadata, dependence)
    return lambda rows: np.mean(trained.score_samples(rows) < trained.detector.offset_)


@pytest.mark.parametrize("name", ["knn", "ebfdd", "rbfdd", "kde"])
def test_independent_rows_keep_their_rate_although_they_are_taken_in_order(name):
    X = noise()
    assert 0.02 < alarms_after(X, name)(X[N:]) < 0.08


def test_rows_that_tie_are_not_all_flagged():
    X = np.random.default_rng(0).poisson(1, size=(2 * N, 2)).astype(float)
    assert alarms_after(X)(X[N:]) < 0.08


def test_new_subjects_keep_the_rate():
    subject = np.arange(2 * N) // 10
    metadata, rates = RowMetadata(group=subject[:N]), []
    for seed in range(8):
        X = 0.2 * noise() + np.random.default_rng(seed).normal(size=(2 * N, 5))[subject]
        rates.append(
            [alarms_after(X, "knn", how, metadata)(X[N:]) for how in ("random", "grouped")]
        )
    at_random, by_subject = np.mean(rates, axis=0)
    assert at_random > 0.5
    assert 0.025 < by_subject < 0.08


def test_scores_are_carried_between_models():
    none = np.empty(0)
    scores = rescaled_to(np.array([-4.0, -8]), Calibration(-4, 2, none), Calibration(-1, 0.5, none))
    assert_allclose(scores, [-1, -2])
    source, target = Calibration(4, 1, none, remote=0), Calibration(2, 1, none, remote=0)
    assert_allclose(rescaled_to(np.array([4.0, 2, 0]), source, target), [2, 0.5, 0])


def test_a_measurement_that_one_subject_lacks_shows_that_others_may_lack_theirs():
    X, subjects = noise()[:300], np.arange(300) // 15
    X[subjects == 3, 0] = np.nan
    fresh = np.array([[0, np.nan, 0, 0, 0]])
    assert Preprocessor.fit(X, ROBUST)[0].validator.breaks_a_rule(fresh).all()
    assert (
        not Preprocessor.fit(X, ROBUST, RowMetadata(group=subjects))[0]
        .validator.breaks_a_rule(fresh)
        .any()
    )
