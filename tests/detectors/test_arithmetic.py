"""The building blocks against NumPy."""

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from occbench.detectors._numerics import jit, rows
from occbench.detectors._numerics.products import multiply
from occbench.detectors._svm.svm_steps import add_exponentials


@pytest.mark.parametrize(
    ("m", "k", "n"), [(1, 1, 1), (3, 9, 100), (100, 9, 5), (8, 1, 32), (37, 50, 71)]
)
def test_multiply_fills_its_output_and_nothing_else(m, k, n):
    rng = np.random.default_rng(0)
    A, B = rng.normal(size=(k, m + 2)).astype("f4")[:, 1:-1].T, rng.normal(size=(k, n)).astype("f4")
    padded = np.full((m + 2, n), np.nan, dtype="f4")
    multiply(A, B, padded[1:-1])
    assert padded[1:-1] == pytest.approx(A @ B, abs=1e-4)
    assert np.isnan(padded[[0, -1]]).all()


def test_float32_exponentials_are_right_to_a_few_roundings():
    both = numba.njit(lambda values: [(jit.exp(x), jit.expm1(x)) for x in values])
    x = -np.geomspace(1e-20, 49, 2000).astype(np.float32)
    exact = np.column_stack([np.exp(x.astype(float)), np.expm1(x.astype(float))])
    np.testing.assert_allclose(both(x), exact, rtol=4e-7)
    assert both(np.float32([0, -1e30])) == [(1, 0), (0, -1)]


def test_float64_exponentials_are_right_down_to_the_denormal_numbers():
    x = np.r_[np.linspace(-750, 1, 20_001), -np.inf, np.nan]
    found = np.zeros(len(x))
    add_exponentials(x[:, None], np.ones(1), found)
    np.testing.assert_allclose(found, np.exp(x), rtol=1e-15, atol=1e-323)


@pytest.mark.parametrize("collide", [False, True])
def test_distinct_rows(monkeypatch, collide):
    if collide:
        monkeypatch.setattr(rows, "row_hashes", lambda X: np.zeros(len(X), dtype=np.uint64))
    X = np.random.default_rng(0).choice([-1.0, -0.0, 0.0, 1.0, 2.0], size=(2000, 4))
    first, inverse = rows.distinct_rows(X)
    assert np.array_equal(X[first][inverse], X)
    assert len(first) == len(np.unique(X + 0.0, axis=0))


def test_blocks_on_two_threads_keep_their_order():
    X = np.arange(3000.0)[:, None]
    with threadpool_limits(2):
        assert np.array_equal(rows.map_blocks(lambda block: 2 * block, X, width=10**6), 2 * X)
