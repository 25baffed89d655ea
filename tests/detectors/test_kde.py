import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.neighbors import KernelDensity

from occbench.detectors import KDE

RNG = np.random.default_rng(0)
DISTINCT = RNG.normal(size=(700, 3))  # More than one block of rows, and one tile of kernels.
X = np.vstack([DISTINCT, DISTINCT[:40], DISTINCT[:5]])


def fitted(rows, **params):
    return KDE(threshold="mean-std", random_state=0, **params).fit(rows)


def leave_one_out(rows, bandwidth):
    exponents = -cdist(rows, rows, "sqeuclidean") / (2 * bandwidth**2)
    np.fill_diagonal(exponents, -np.inf)
    volume = (2 * np.pi * bandwidth**2) ** (rows.shape[1] / 2)
    return logsumexp(exponents, axis=1) - np.log((len(rows) - 1) * volume)


def test_scores_are_scikit_learns_log_densities():
    rows = RNG.normal(size=(300, 3))
    expected = KernelDensity(bandwidth=0.7).fit(X).score_samples(rows)
    assert_allclose(fitted(X, bandwidth=0.7).score_samples(rows), expected, atol=1e-6)


def test_rows_where_the_density_underflows_are_still_ranked():
    rows = np.array([[100.0, 0, 0], [200, 0, 0]])
    exponents = -cdist(rows, X, "sqeuclidean") / 2
    expected = logsumexp(exponents, axis=1) - np.log(len(X) * (2 * np.pi) ** 1.5)
    assert_allclose(fitted(X, bandwidth=1).score_samples(rows), expected)


@pytest.mark.parametrize("rows", [X, DISTINCT[:513]], ids=["copies", "alone in its tile"])
def test_a_training_row_does_not_count_its_own_kernel(rows):
    calibration, expected = fitted(rows, bandwidth=0.2).calibration_, leave_one_out(rows, 0.2)
    assert (calibration.mean, calibration.std) == pytest.approx((expected.mean(), expected.std()))


def test_the_default_bandwidth_is_the_likeliest():
    rows, grid = DISTINCT[:300], np.geomspace(0.1, 2, 100)
    best = max(grid, key=lambda bandwidth: leave_one_out(rows, bandwidth).mean())
    assert fitted(rows).bandwidth_ == pytest.approx(best, rel=0.04)


def test_copies_and_constant_columns_do_not_narrow_the_bandwidth():
    rows = DISTINCT[:300]
    padded = np.pad(np.tile(rows, (3, 1)), ((0, 0), (0, 5)))
    assert fitted(padded).bandwidth_ == pytest.approx(fitted(rows).bandwidth_)


@pytest.mark.parametrize("bandwidth", [0, -1, "scott", None])
def test_a_bad_bandwidth_is_named(bandwidth):
    with pytest.raises(ValueError, match="bandwidth must be"):
        fitted(X, bandwidth=bandwidth)
