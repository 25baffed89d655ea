"""Kernel density estimation with a Gaussian kernel."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.rows import (
    TILE,
    distinct_rows,
    map_blocks,
    squared_distances,
    squared_norms,
    tiles,
)
from occbench.detectors.base import Detector, SearchSpace
from occbench.detectors.registry import register

SAMPLE_ROWS, SAMPLE_PAIRS = 500, 2**23  # Limits on the sample that a bandwidth is fitted on.
TOLERANCE = 0.01  # The relative change in h² at which its iteration stops.


@register("kde")
@dataclass(kw_only=True, eq=False, repr=False)
class KDE(Detector):
    """The log density of an even mixture of Gaussians, one on each training row.

    With n rows of d columns, and the bandwidth h::

        score = log (1/n) Σ_i exp(−‖x − x_i‖² / 2h²) − (d/2)·log 2πh²

    Parameters
    ----------
    bandwidth : float or "likelihood"
        h, in the columns' units. "likelihood" makes each training row likeliest under the others.
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    bandwidth_ : float

    Examples
    --------
    >>> model = KDE(bandwidth=1, threshold="mean-std").fit([[-1], [1]])
    >>> np.exp(model.score_samples([[0]])).round(3).tolist()
    [0.242]
    """

    bandwidth: float | str = "likelihood"
    search_space: ClassVar[SearchSpace] = {
        "bandwidth": ["likelihood", 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5]
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array | None:
        first, inverse = distinct_rows(X)
        self.origin_ = np.median(X, axis=0).astype(np.float64)
        self.rows_, self.counts_ = X[first] - self.origin_, np.bincount(inverse)
        if isinstance(self.bandwidth, str):
            self._require_choice("bandwidth", "likelihood")
            self.bandwidth_ = likeliest_bandwidth(self.rows_, rng)
        else:
            self._require_positive("bandwidth")
            self.bandwidth_ = float(self.bandwidth)
        if len(first) == 1:
            return None
        # A fresh row has no kernel of its own, so a training row must not count its own either.
        return self._log_densities(self.rows_, leave_out=True)[inverse]

    def _score(self, X: Array) -> Array:
        return self._log_densities(X - self.origin_)

    def _log_densities(self, X: Array, *, leave_out: bool = False) -> Array:
        variance, counts = self.bandwidth_**2, self.counts_
        # With one more column, one product gives each exponent but for −‖x‖² / 2h², added last.
        own_parts = np.log(counts) - squared_norms(self.rows_) / (2 * variance)
        kernels = np.column_stack([self.rows_ / variance, own_parts])

        def log_sums(chosen: Array) -> Array:
            rows = np.column_stack([X[chosen], np.ones(len(chosen))])
            total = np.full(len(rows), -np.inf)
            for tile in tiles(len(kernels), TILE // 2):
                exponents = rows @ kernels[tile].T
                if leave_out:
                    own = chosen[(tile.start <= chosen) & (chosen < tile.stop)]
                    with np.errstate(divide="ignore"):
                        exponents[own - chosen[0], own - tile.start] += np.log1p(-1 / counts[own])
                total = np.logaddexp(total, _log_sum_exp(exponents))
            return total

        sums = map_blocks(log_sums, np.arange(len(X)), TILE) - squared_norms(X) / (2 * variance)
        n_rows = counts.sum() - leave_out
        return sums - math.log(n_rows) - X.shape[1] / 2 * math.log(2 * math.pi * variance)


def likeliest_bandwidth(rows: Array, rng: np.random.Generator) -> float:
    """Maximise the leave-one-out likelihood by expectation-maximisation, from wide to narrow.

    The rows must be centred and distinct: copies would pull the bandwidth to zero.
    """
    if len(rows) == 1:
        return 1.0
    sample = rng.permutation(len(rows))[: min(SAMPLE_ROWS, math.ceil(SAMPLE_PAIRS / len(rows)))]
    distances = squared_distances(rows[sample], rows)
    is_other = sample[:, None] != np.arange(len(rows))
    distances = distances[is_other].reshape(len(sample), -1)
    excess = distances - distances.min(axis=1, keepdims=True)
    n_columns = np.count_nonzero(np.ptp(rows, axis=0))

    before, variance = math.inf, distances.mean() / n_columns
    narrowest = 1e-10 * variance  # Below this, distances are lost in rounding.
    while narrowest < variance < (1 - TOLERANCE) * before:
        shares = np.exp(excess / (-2 * variance), dtype=np.float32)
        expected = np.einsum("ij,ij->i", shares, distances) / shares.sum(axis=1)
        before, variance = variance, expected.mean() / n_columns
    return math.sqrt(max(variance, narrowest))


def _log_sum_exp(exponents: Array) -> Array:
    """Along each row. Once the largest is taken out, single precision is enough, and quicker."""
    largest = exponents.max(axis=1, initial=np.finfo(np.float64).min)
    exponents -= largest[:, None]
    with np.errstate(divide="ignore", over="ignore"):
        return largest + np.log(np.exp(exponents, dtype=np.float32).sum(axis=1), dtype=np.float64)
