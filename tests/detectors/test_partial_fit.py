"""RBFDD on streams."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from occbench.detectors import RBFDD
from occbench.detectors._rbf import adaptation
from occbench.detectors._rbf.adaptation import Kernels


def cloud(n, centre=0.0, seed=0, columns=2):
    return centre + np.random.default_rng(seed).normal(size=(n, columns))


def line_kernels(centres, spreads, weights, usage):
    return Kernels(np.array(centres, float)[:, None], *map(np.array, (spreads, weights, usage)))


def alarm_rate(model, X):
    return np.mean(model.predict(X) < 0)


def test_a_move_worked_by_hand():
    kernels = line_kernels([0, 10], [2.0, 2.0], [1.0, 3.0], [0.5, 0.5])
    moved = adaptation.adapted(kernels, np.array([[1.0], [2.0]]), 0.5, 2, 6)
    # The first kernel wins both rows, which are 0.5 of the 0.75 that it then remembers.
    assert_allclose(moved.usage, [0.75, 0.25])
    assert_allclose(moved.centres, [[2 / 3 * 1.5], [10]])
    assert_allclose(moved.spreads, [2 + 2 / 3 * (1 - 2), 2])
    assert_allclose(moved.weights, [0.5 * 1 + 0.5 * 4, 0.5 * 3])


def test_a_kernel_is_added_and_another_dropped_by_hand():
    kernels = line_kernels([0, 10], [1.0, 1.0], [1.0, 1.0], [0.92, 0.08])
    X = np.array([[-2.0], [2.0], [48.0], [52.0]])
    changed = adaptation.adapted(kernels, X, 0.5, 2, 6)
    assert_allclose(changed.centres, [[0], [50]])
    assert_allclose(changed.spreads, [1, 1])
    assert_allclose(changed.usage, [0.71, 0.25])
    assert_allclose(changed.weights, [1, 0.5])


def test_descent_follows_the_numerical_gradient():
    X, start = cloud(8, columns=1), np.array([[-1.0, 0.5], [0.8, 1.2], [0.3, 0.6]])

    def loss(values):
        centres, spreads, weights = values
        y = 1.7159 * np.tanh(2 / 3 * np.exp(-((X - centres) ** 2) / (2 * spreads**2)) @ weights)
        return np.mean((1 - y) ** 2) / 2 + (0.2 * spreads @ spreads + 0.3 * weights @ weights) / 16

    nudges = 1e-6 * np.eye(6).reshape(6, 3, 2)
    gradient = np.reshape([(loss(start + d) - loss(start - d)) / 2e-6 for d in nudges], (3, 2))
    after = adaptation.descended(line_kernels(*start, [0.5, 0.5]), X, 8, 0.1, 0.2, 0.3)
    found = [after.centres[:, 0], after.spreads, after.weights]
    assert_allclose(found, start - 0.1 * gradient, atol=1e-6)


def test_the_past_counts_a_tenth_after_memory_rows():
    assert (1 - adaptation.fading(100, 500)) ** 5 == pytest.approx(0.1)


def test_the_first_call_is_a_fit_and_a_fit_forgets_the_stream():
    X = cloud(300)
    fitted = RBFDD(random_state=0).fit(X).decision_function(X)
    model = RBFDD(random_state=0).partial_fit(X)
    assert_array_equal(model.decision_function(X), fitted)
    model.partial_fit(cloud(250, 9)).fit(X)
    assert_array_equal(model.decision_function(X), fitted)
    assert len(model.pending_) == len(model.held_out_) == 0


def test_it_does_not_matter_how_the_stream_is_cut():
    whole = RBFDD(random_state=0).fit(cloud(200))
    by_rows, X = deepcopy(whole), cloud(330, 3, seed=1)
    whole.partial_fit(X)
    for row in X:
        by_rows.partial_fit([row])
    assert_array_equal(whole.decision_function(X), by_rows.decision_function(X))
    assert_array_equal(whole.pending_, X[300:])


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_an_abrupt_change_swaps_normal_and_anomalous(scale):
    old, new = (scale * cloud(500, centre, seed=9) for centre in (0, 30))
    model = RBFDD(random_state=0).fit(scale * cloud(500))
    model.partial_fit(scale * cloud(100, 30, seed=1))
    assert len(model.centres_) == 20
    assert alarm_rate(model, new) < 0.3
    model.partial_fit(scale * cloud(600, 30, seed=2))
    assert model.centres_.min() > 25 * scale
    assert alarm_rate(model, old) == 1
    assert alarm_rate(model, new) < 0.15


def test_kernels_follow_a_slow_drift():
    model = RBFDD(random_state=0).fit(cloud(500))
    model.partial_fit(cloud(5000, np.linspace(0, 5, 5000)[:, None], seed=1))
    assert_allclose(model.usage_ @ model.centres_, 5, atol=0.5)


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.2])
def test_the_false_alarm_rate_holds(rate):
    model, rates = RBFDD(threshold=rate, random_state=0).fit(cloud(1000)), []
    for batch in cloud(15_000, seed=1).reshape(-1, 100, 2):
        rates.append(alarm_rate(model, batch))
        model.partial_fit(batch)
    assert np.mean(rates) == pytest.approx(rate, rel=0.35)


def test_no_burst_of_alarms_when_a_long_fit_meets_its_first_updates():
    fitted, fresh, rates = RBFDD(random_state=0).fit(cloud(5000)), cloud(2000, seed=1), []
    for seed in range(2, 14):  # The 20 rows that one update holds out set a noisy cut.
        model, batches = deepcopy(fitted), cloud(300, seed=seed).reshape(-1, 100, 2)
        rates += [alarm_rate(model.partial_fit(batch), fresh) for batch in batches]
    assert np.mean(rates) < 0.08


def test_mean_std_follows_the_held_out_rows():
    model = RBFDD(threshold="mean-std", random_state=0).fit(cloud(300))
    scores = model.partial_fit(cloud(900, 4)).score_samples(model.held_out_)
    assert model.offset_ == pytest.approx(scores.mean() - scores.std())


def test_memory_is_bounded_when_every_batch_is_new():
    model, sizes = RBFDD(max_kernels=12, random_state=0).fit(cloud(200)), []
    for step in range(1, 25):
        model.partial_fit(cloud(100, 50 * step, seed=step))
        assert len(model.centres_) <= 12
        sizes.append(len(pickle.dumps(model)))
    assert max(sizes[12:]) <= max(sizes[:12])


def test_identical_rows_stay_normal():
    model = RBFDD(random_state=0).fit(np.ones((200, 3))).partial_fit(np.ones((1000, 3)))
    assert model.predict([[1, 1, 1], [2, 2, 2]]).tolist() == [1, -1]
    assert len(model.centres_) == 1


def test_a_start_from_two_rows_grows_to_full_size():
    with pytest.warns(UserWarning, match="held-out"):
        model = RBFDD(random_state=0).partial_fit(cloud(2))
    assert len(model.partial_fit(cloud(300, seed=1)).centres_) >= 10


@pytest.mark.parametrize(
    "params", [{"memory": 0}, {"update_size": 1}, {"update_size": 2.5}, {"max_kernels": 0}]
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        RBFDD(**params).partial_fit(cloud(200))
