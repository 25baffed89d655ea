"""Find a second operating mode in a training log, such as a shutdown, and chart it by itself.

Pooled with the usual mode, it would pass for the sensors' spread, and hide their faults.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from occbench.common.arrays import Array
from occbench.datasets.preprocessing.charts import LEAST_SPREAD, Charts, Neighbours, Whitener
from occbench.datasets.preprocessing.dynamics import LONG_MEAN, READING, SHORT_MEAN, Points

# In the usual mode's standard deviations: where it ends, and the least distance to another.
EDGE, APART = 5, 7
SHARES = 0.02, 1 / 3  # Of the rows. A rarer mode is an outlier, and a commoner one is usual.
WIDEST = 0.15  # A mode's median deviation, over its distance. Anything wider is a long tail.
RESTING_SHARE = 0.3  # A sensor with this many equal readings has no spread to measure by.
# A row stays out of the usual mode for as long as its long mean remembers the other.
BOTH_MEANS = SHORT_MEAN, LONG_MEAN


def find_usual_mode(points: Points) -> Whitener | None:
    """Standardise the sensors that have a second mode, and give the others no weight."""
    readings, means = points.features[:, READING], points.features[:, SHORT_MEAN]
    is_resting = (readings == np.median(readings, axis=0)).mean(axis=0) >= RESTING_SHARE
    usual = _sigma_clipped(means)
    is_bimodal = [*map(_has_second_mode, usual.transform(means).T)] & ~is_resting
    usual = replace(usual, weights=usual.weights * is_bimodal)
    return usual if 0 < _are_far(usual, points).mean() < 1 / 2 else None


@dataclass(frozen=True)
class Modes:
    """Tells which of training's two modes a row is in."""

    usual: Whitener
    training: Points
    noise: Array

    def are_other(self, points: Points, means: Sequence[int] = BOTH_MEANS) -> Array:
        """A far row is a fault of the usual mode, unless its nearest training row is far too."""
        found = _are_far(self.usual, points, means)
        if found.any():
            far = points[found]
            places = self._neighbours.nearest(far.features, far.fullness)
            nearest = self.training[Neighbours.chosen(len(self.training))[places]]
            found[found] = _are_far(self.usual, nearest, means)
        return found

    def are_displaced(self, points: Points) -> Array:
        """Rows × sensors: whether the other mode sets the reading. After a restart it does not."""
        return np.outer(self.are_other(points, [SHORT_MEAN]), self.usual.weights > 0)

    @cached_property
    def other_rows(self) -> Array:
        """Their places in training. They may be few, so they are never held out or forgotten."""
        return np.flatnonzero(self.are_other(self.training))

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours.fit(self.training.features, self.noise)


@dataclass(frozen=True)
class ChartsByMode:
    usual: Charts
    other: tuple[Modes, Charts] | None = None

    @classmethod
    def fit(cls, points: Points, chosen: Array, noise: Array, modes: Modes | None) -> Self:
        """Fit the chosen rows. The ``points`` are training's, and then any later ones."""
        if not modes:
            return cls(Charts.fit(points[chosen], noise))
        is_other = modes.are_other(points[chosen])
        # A long stop must not outweigh the few rows that show how the mode starts and ends.
        latest = chosen[is_other][-len(modes.other_rows) :]
        rows = chosen[~is_other], np.union1d(latest, modes.other_rows)
        if not all(map(len, rows)):
            return cls(Charts.fit(points[chosen], noise))
        usual, other = (Charts.fit(points[each], noise) for each in rows)
        return cls(usual, (modes, other))

    def residuals(self, points: Points) -> Array:
        found = self.usual.residuals(points)
        if self.other:
            modes, charts = self.other
            if (is_other := modes.are_other(points)).any():
                found[is_other] = charts.residuals(points[is_other])
        return found

    def expected(self, points: Points) -> Array:
        """After a restart the usual readings are expected, though the long mean lags."""
        found = self.usual.expected(points)
        if self.other:
            modes, charts = self.other
            is_other = modes.are_other(points, [SHORT_MEAN])
            found[is_other] = charts.expected(points[is_other])
        return found


def _sigma_clipped(X: Array) -> Whitener:
    """Each column's mean and spread, among its values within three standard deviations."""
    centre = np.median(X, axis=0)
    spread = 1.48 * np.median(np.abs(X - centre), axis=0)
    for _ in range(3):
        is_near = np.abs(X - centre) <= 3 * np.hypot(spread, LEAST_SPREAD[READING])
        centre, spread = X.mean(axis=0, where=is_near), X.std(axis=0, where=is_near)
    return Whitener(centre, 1 / np.hypot(spread, LEAST_SPREAD[READING]))


def _has_second_mode(standardised: Array) -> bool:
    far = standardised[np.abs(standardised) > EDGE]
    if not SHARES[0] <= len(far) / len(standardised) <= SHARES[1]:
        return False
    level = np.median(far)
    return bool(abs(level) >= APART and np.median(np.abs(far - level)) <= WIDEST * abs(level))


def _are_far(usual: Whitener, points: Points, means: Sequence[int] = BOTH_MEANS) -> Array:
    offsets = usual.transform(points.features[:, means])
    return np.asarray(np.abs(offsets).max(axis=(1, 2)) > EDGE)
