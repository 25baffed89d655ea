"""Empirical p-values: the share of normal rows whose anomaly score is at least as high."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from occbench.detectors._numerics.rows import Array

KNOTS = 96
BULK = -np.log([0.5, 0.1])  # −log p at the median and at the 90th percentile.
MIN_SCALE = 0.1  # For scores on which the normal rows tie. No score has a column's unit.


@dataclass(frozen=True)
class TailProbability:
    """Turns each of several series of anomaly scores into −log p, by interpolation."""

    knots: Array
    """For each series, some of its normal rows' scores, ascending and densest at the top."""
    levels: Array
    """−log p at each knot."""
    scales: Array
    """Each series' standard deviation, the unit of a score's excess over the last knot."""

    @classmethod
    def of(cls, normal: Array) -> Self:
        """``normal`` has a row per series: the normal rows' leave-one-out scores."""
        ordered, count = np.sort(normal, axis=1), normal.shape[1]
        from_top = np.unique(np.geomspace(1, count, KNOTS).round().astype(int))
        knots = ordered[:, count - from_top[::-1]]
        # Tied rows count as half above.
        below = [
            (np.searchsorted(scores, own) + np.searchsorted(scores, own, side="right")) / 2
            for scores, own in zip(ordered, knots, strict=True)
        ]
        levels = -np.log((count - np.array(below) + 0.5) / (count + 1))
        return cls(knots, levels, np.maximum(ordered.std(axis=1), MIN_SCALE))

    def with_light_tails(self) -> Self:
        """Let no tail be heavier than the exponential one that continues the bulk of the scores.

        Anomalies among the normal rows would otherwise give high scores large p-values.
        """
        middle, high = np.array(
            [np.interp(BULK, *each) for each in zip(self.levels, self.knots, strict=True)]
        ).T[..., None]
        slope = np.ptp(BULK) / np.maximum(high - middle, self.scales[:, None] / 3)
        line = np.where(self.knots > high, BULK[1] + slope * (self.knots - high), 0)
        return replace(self, levels=np.maximum(self.levels, line))

    def __call__(self, scores: Array, *, log_excess: bool = False) -> Array:
        """Past the highest normal score, add the excess, or its log if ``log_excess``."""
        within = [np.interp(*each) for each in zip(scores, self.knots, self.levels, strict=True)]
        excess = (scores - self.knots[:, -1:]).clip(min=0) / self.scales[:, None]
        return np.array(within) + (np.log1p(excess) if log_excess else excess)


def log_mean_exp(series: Array) -> Array:
    """A smooth maximum over the series."""
    top = series.max(axis=0)
    # Unlike NumPy's, this sum adds in the same order for a batch of any size.
    return top + np.log(sum(np.exp(series - top)) / len(series))


def softmax_shares(series: Array) -> Array:
    """Each series' share in `log_mean_exp`, which is its derivative."""
    return np.exp(series - log_mean_exp(series)) / len(series)
