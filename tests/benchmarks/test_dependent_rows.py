"""A false-alarm rate must hold on later rows and on new subjects."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from occbench.benchmarks.training.threshold_calibration import carried_over
from occbench.benchmarks.training.train import train
from occbench.datasets.dataset import RowMetadata
from occbench.datasets.preprocessing import Preprocessor, Recipe
from occbench.datasets.preprocessing.drift import Drift
from occbench.detectors import create
from occbench.detectors.thresholds import Calibration

ROBUST = Recipe(("robust",), is_table=True)
N = 800
TIME = np.arange(2 * N) / N


def noise(width=5):
    return np.random.default_rng(0).normal(size=(2 * N, width))


def alarms_after(X, name="knn", dependence="ordered", metadata=RowMetadata(), recipe=ROBUST):
    """Train on the first half, and return a function that gives the rate of alarms."""
    trained = train(create(name, random_state=0), X[:N], recipe, metadata, dependence)
    return lambda rows: np.mean(trained.score_samples(rows) < trained.detector.offset_)


def drift_of(X, recipe=ROBUST):
    return Preprocessor.fit(X, recipe, in_time_order=True)[0].validator.drift


@pytest.mark.parametrize("name", ["knn", "ebfdd", "rbfdd", "kde"])
def test_independent_rows_keep_their_rate_although_they_are_taken_in_order(name):
    X = noise()
    assert 0.02 < alarms_after(X, name)(X[N:]) < 0.08


@pytest.mark.parametrize("name", ["knn", "ebfdd", "ocsvm"])
def test_a_drifting_column_neither_raises_alarms_nor_hides_them(name):
    X = noise()
    X[:, 0] += 20 * TIME
    alarms = alarms_after(X, name)
    assert alarms(X[N:]) < 0.1
    assert alarms(X[N:] + np.array([0, 6, 0, 0, 0])) > 0.9
    assert alarms(X[N:] + np.array([100, 0, 0, 0, 0])) == 1


def test_columns_that_drift_together_are_judged_by_each_other():
    X = noise(3)
    X += 30 * np.sin(8 * TIME)[:, None] * [1, 2, -1]
    alarms = alarms_after(X)
    assert alarms(X[N:]) < 0.1
    assert alarms(X[N:] + np.array([0, 0, 8])) > 0.9


def test_trends_that_only_look_related_are_not():
    X = noise(3)
    X[:, :2] += 20 * np.column_stack([TIME, np.minimum(TIME, 1.9)])
    assert (drift_of(X).dropped, drift_of(X).relations) == ((0, 1), ())


def test_a_cycle_that_has_been_seen_often_is_no_drift():
    assert drift_of(noise() + 5 * np.sin(60 * TIME)[:, None]).columns == ()


@pytest.mark.parametrize("name", ["rbfdd", "svdd"])
def test_the_rate_holds_when_a_lone_column_drifts_beyond_every_kernel(name):
    X = 0.01 * noise(1) + TIME[:, None]
    alarms = alarms_after(X, name)
    assert alarms(X[N:]) < 0.1
    assert alarms(X[N:] + 10) == 1


def test_a_category_that_is_new_in_each_period_is_no_alarm():
    X, recipe = np.column_stack([noise(), TIME // 0.1]), Recipe(("robust",), True, (5,))
    alarms = alarms_after(X, recipe=recipe)
    assert alarms(X[N:]) < 0.08
    assert alarms(X[N:] + np.array([6, 0, 0, 0, 0, 0])) > 0.9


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
    scores = carried_over(
        np.array([-4.0, -8]), Calibration(-4, 2, none), Calibration(-1, 0.5, none)
    )
    assert_allclose(scores, [-1, -2])
    source, target = Calibration(4, 1, none, remote=0), Calibration(2, 1, none, remote=0)
    assert_allclose(carried_over(np.array([4.0, 2, 0]), source, target), [2, 0.5, 0])


def test_the_threshold_is_ready_for_drift_that_goes_on():
    walks = np.random.default_rng(2).normal(size=(6, 2 * N, 5)).cumsum(axis=1) / N**0.5
    assert np.mean([alarms_after(X)(X[N:]) for X in noise() + 2 * walks]) < 0.12


def test_drift_is_tripled_but_busy_spells_are_not():
    earlier, later = np.zeros((15, 2)), np.zeros((15, 2))
    later[:, 0], later[::3, 1] = 3, 9
    assert_allclose(Drift(kept=(0, 1)).extrapolated(earlier, later), later * [3, 1])


def test_a_measurement_that_one_subject_lacks_shows_that_others_may_lack_theirs():
    X, subjects = noise()[:300], np.arange(300) // 15
    X[subjects == 3, 0] = np.nan
    fresh = np.array([[0, np.nan, 0, 0, 0]])
    assert Preprocessor.fit(X, ROBUST)[0].breaks_a_rule(fresh).all()
    assert not Preprocessor.fit(X, ROBUST, subjects=subjects)[0].breaks_a_rule(fresh).any()
