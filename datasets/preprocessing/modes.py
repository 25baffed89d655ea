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
from occbench.datasets.preprocessing.dynamics import (
    LONG_MEAN,
    READING,
    ROUGHNESS,
    SHORT_MEAN,
    Points,
)

# In the usual mode's standard deviations: where it ends, and the least distance to another.
EDGE, APART = 5, 7
SHARES = 0.02, 1 / 3  # Of the rows. A rarer mode is an outlier, and a commoner one is usual.
WIDEST = 0.15  # A mode's median deviation, over its distance. Anything wider is a long tail.
RESTING_SHARE = 0.3  # A sensor with this many equal readings has no spread to measure by.
# A row stays out of the usual mode for as long as its long mean remembers the other.
BOTH_MEANS = SHORT_MEAN, LONG_MEAN
SLOW_FEATURES = [SHORT_MEAN, ROUGHNESS]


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
    """Tells which of training's modes a row is in. With only one, every row is in that."""

    usual: Whitener | None
    training: Points
    noise: Array

    def are_other(self, points: Points, means: Sequence[int] = BOTH_MEANS) -> Array:
        """A far row is a fault of the usual mode, unless its nearest training row is far too."""
        if not self.usual:
            return np.zeros(len(points), bool)
        found = _are_far(self.usual, points, means)
        if found.any():
            places = self._neighbours.nearest(points.features[found], points.fullness[found])
            nearest = self.training[Neighbours.chosen(len(self.training))[places]]
            found[found] = _are_far(self.usual, nearest, means)
        return found

    def are_displaced(self, points: Points) -> Array:
        """Rows × sensors: whether the other mode sets the reading. After a restart it does not."""
        is_bimodal = self.usual.weights > 0 if self.usual else False
        return np.outer(self.are_other(points, [SHORT_MEAN]), is_bimodal)

    def slow_features(self, points: Points) -> Array:
        """They are blank where the other mode sets them, or a shutdown would pass for a step."""
        features = points.features[:, SLOW_FEATURES]
        return np.where(self.are_displaced(points)[:, None], np.nan, features)

    @cached_property
    def other_rows(self) -> Array:
        """Their places in training. They may be few, so they are never held out or forgotten."""
        return np.flatnonzero(self.are_other(self.training))

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours.fit(self.training.features, self.noise)


@dataclass(frozen=True)
class ChartsByMode:
    modes: Modes
    usual: Charts
    other: Charts | None = None

    @classmethod
    def fit(cls, points: Points, chosen: Array, modes: Modes) -> Self:
        """Fit the chosen rows. The ``points`` are training's, and then any later ones."""
        rows = points[chosen]
        is_other = modes.are_other(rows)
        if is_other.all() or not len(modes.other_rows):
            return cls(modes, Charts.fit(rows, modes.noise))
        # A long stop must not outweigh the few rows that show how the mode starts and ends.
        other = points[np.union1d(chosen[is_other][-len(modes.other_rows) :], modes.other_rows)]
        return cls(modes, Charts.fit(rows[~is_other], modes.noise), Charts.fit(other, modes.noise))

    def residuals(self, points: Points) -> Array:
        found = self.usual.residuals(points)
        if self.other and (is_other := self.modes.are_other(points)).any():
            found[is_other] = self.other.residuals(points[is_other])
        return found

    def expected(self, points: Points) -> Array:
        """After a restart the usual readings are expected, though the long mean lags."""
        found = self.usual.expected(points)
        if self.other and (is_other := self.modes.are_other(points, [SHORT_MEAN])).any():
            found[is_other] = self.other.expected(points[is_other])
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
