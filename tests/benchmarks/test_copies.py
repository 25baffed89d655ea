"""How many rows tell as much as one independent row."""

import numpy as np
import pytest

from occbench.benchmarks.statistics.jackknife import mean_copies

ZIPF = np.ceil(100 / np.arange(1, 501)).astype(int)


def measured(n, seed=0):
    return np.random.default_rng(seed).normal(size=(n, 6)).astype(np.float32)


def modes(n, rng):
    """Twelve status columns, all set by one of three operating modes."""
    return rng.permuted(np.tile([0, 1, 2], (12, 1)), axis=1).T[rng.integers(3, size=n)]


def one_hot(n, rng):
    return np.hstack([np.eye(12)[rng.integers(12, size=n)] for _ in range(2)])


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([1] * 500, 1),
        ([10] * 500, 10),
        ([100] * 5 + [1] * 495, (5 * 100**2 + 495) / 995),
        (ZIPF, ZIPF @ ZIPF / ZIPF.sum()),
        ([501] + [1] * 499, 2),
    ],
    ids=["none", "equal", "a few rows many times", "Zipf", "one dominant row"],
)
def test_copies_count_by_kishs_design_effect_in_either_class(counts, expected):
    copied, others = measured(500).repeat(counts, axis=0), measured(100, seed=1)
    assert mean_copies(copied, others) == pytest.approx((expected, 1), rel=0.03)
    assert mean_copies(others, copied) == pytest.approx((1, expected), rel=0.03)


@pytest.mark.parametrize(
    "rows",
    [
        modes,
        one_hot,
        lambda n, rng: rng.poisson(2, (n, 3)),
        lambda n, rng: rng.poisson(50, (n, 2)),
        lambda n, rng: np.zeros((n, 2)),
    ],
    ids=["modes", "one-hot", "small counts", "large counts", "constant"],
)
def test_independent_rows_that_tie_are_no_copies(rows):
    X = rows(20_300, np.random.default_rng(0)).astype(np.float32)
    assert mean_copies(X[300:], X[:300]) == pytest.approx((1, 1), abs=0.1)


def test_chance_ties_of_many_normal_rows_hide_no_copies_of_a_few_anomalies():
    normal = np.random.default_rng(0).poisson(2, (5000, 3)).astype(np.float32)
    anomalous = np.array([[9, 2, 1], [2, 1, 2]], np.float32).repeat(15, axis=0)
    of_normal, of_anomalous = mean_copies(normal, anomalous)
    assert of_normal == 1
    assert 10 < of_anomalous <= 15
