"""Six control charts, which each give a row a residual for every sensor.

- Level: the readings, whitened. It finds a spike, or a broken relation between sensors.
- Mean: their short means, whitened. It finds a small step.
- Season: those, less the recent days' at that time, whitened. It finds a broken cycle.
- Departure: the short means less the long ones, whitened, and the readings less the short means. It
  finds the start of any change.
- Neighbour: all the features, less the nearest reference row's. It finds a fault within one mode.
- Roughness: the size of the moves, standardised. It finds a stuck or noisy sensor.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from occbench.common.arrays import Array
from occbench.datasets.preprocessing.dynamics import (
    LONG_MEAN,
    READING,
    ROUGHNESS,
    SHORT_MEAN,
    Points,
)

N_CHARTS = 6
PERIODS = 5
RIDGE = 0.01  # No relation between sensors is trusted to within less of their variance than this.
MOST_RELATED = 500  # With more sensors, each is scaled alone.
NEIGHBOURS = 1000
DEGREES_OF_FREEDOM = 100
DAY, RECENT_DAYS, MOST_SLOTS = 86_400, 5, 48
LEAST_SPREAD = np.array([1e-3, 1e-3, 1e-3, 0.05])[:, None]
"""Of each feature."""


@dataclass(frozen=True)
class Whitener:
    """Zero-phase (ZCA) whitening, under which each output stays nearest to its own input."""

    centre: Array
    weights: Array
    """A matrix, or its diagonal."""

    @classmethod
    def fit(cls, X: Array) -> Self:
        centre, spreads = X.mean(axis=0), np.hypot(X.std(axis=0), LEAST_SPREAD[READING])
        if X.shape[1] > MOST_RELATED:
            return cls(centre, 1 / spreads)
        standardised = (X - centre) / spreads
        correlation = standardised.T @ standardised / len(X)
        np.fill_diagonal(correlation, 1 + RIDGE)
        values, vectors = np.linalg.eigh(correlation)
        return cls(centre, vectors / np.sqrt(values) @ vectors.T / spreads[:, None])

    def transform(self, X: Array) -> Array:
        centred = X - self.centre
        return centred @ self.weights if self.weights.ndim == 2 else centred * self.weights


@dataclass(frozen=True)
class Profile:
    """Each sensor's median at each time of day, over the last few weekdays or weekend days."""

    medians: Array
    """Slots × sensors: the weekdays' slots, the weekend's, and one for an unknown time."""

    @classmethod
    def fit(cls, X: Array, time: Array) -> Self:
        import pandas as pd

        time = np.nan_to_num(time)
        days = np.unique(time // DAY)
        if len(days) < 3:
            return cls(np.median(X, axis=0, keepdims=True))
        kinds = (days[_is_weekend(days) == each][-RECENT_DAYS:] for each in (False, True))
        is_recent = np.isin(time // DAY, np.concatenate(list(kinds)))
        n_slots = int(np.clip(round(len(X) / len(days)), 1, MOST_SLOTS))
        recent, slots = pd.DataFrame(X[is_recent]), _slots(time[is_recent], n_slots)
        medians = recent.groupby(slots).median().reindex(range(2 * n_slots + 1)).to_numpy(copy=True)
        # If one kind of day has not been seen at that time, the other stands in.
        other = np.roll(medians[:-1], n_slots, axis=0)
        medians[:-1] = np.where(np.isnan(medians[:-1]), other, medians[:-1])
        return cls(np.where(np.isnan(medians), np.median(X[is_recent], axis=0), medians))

    def at(self, time: Array) -> Array:
        slots = _slots(np.nan_to_num(time), max(1, len(self.medians) // 2))
        return self.medians[np.where(np.isnan(time) | (len(self.medians) == 1), -1, slots)]


@dataclass(frozen=True)
class Neighbours:
    scales: Array
    """Features × sensors."""
    points: Array

    @classmethod
    def fit(cls, features: Array, noise: Array) -> Self:
        """A scale midway between a sensor's spread and its noise sees inside each of its modes."""
        spreads = np.hypot(features.std(axis=0), LEAST_SPREAD)
        scales = np.tile(np.sqrt(spreads[READING] * noise.clip(min=0.01)), (4, 1))
        scales[ROUGHNESS] = spreads[ROUGHNESS] * np.median(spreads[READING] / scales[READING])
        return cls(scales, features[cls.chosen(len(features))] / scales)

    @staticmethod
    def chosen(count: int) -> Array:
        return np.linspace(0, count - 1, min(count, NEIGHBOURS)).astype(int)

    def nearest(self, features: Array, fullness: Array) -> Array:
        """A feature counts as far as its window is full."""
        scaled = features / self.scales
        # One product gives each distance, less a term that is the same for all of a row's.
        weighted = (-2 * scaled * fullness[:, :, None]).reshape(len(scaled), -1)
        rows = np.hstack([weighted, fullness])
        parts = np.array_split(rows, 1 + len(rows) // 512)
        return np.concatenate([(part @ self._with_norms).argmin(axis=1) for part in parts])

    def residuals(self, features: Array, fullness: Array) -> Array:
        offsets = features / self.scales - self.points[self.nearest(features, fullness)]
        sizes = np.sqrt(np.einsum("rf,rfs,rfs->rs", fullness[:, 1:], *[offsets[:, 1:]] * 2))
        return _in_quadrature(offsets[:, READING], sizes)

    @cached_property
    def _with_norms(self) -> Array:
        flat = self.points.reshape(len(self.points), -1)
        return np.hstack([flat, np.square(self.points).sum(axis=2)]).T


@dataclass(frozen=True)
class Levels:
    """Finds a reading that its sensor has never been near, as between a motor's on and off."""

    readings: Array
    """Sensors × rows, sorted."""
    noise: Array

    @classmethod
    def fit(cls, readings: Array, noise: Array) -> Self:
        return cls(np.sort(readings.T, axis=1), noise)

    def gaps(self, X: Array) -> Array:
        """The distance to the nearest reading, over the width of the tenth of them beyond that."""
        count = self.readings.shape[1]
        above = np.array([*map(np.ndarray.searchsorted, self.readings, X.T)])
        places = above + np.array([-1, -1 - count // 10, 0, count // 10])[:, None, None]
        near = self.readings[np.arange(len(above))[:, None], places.clip(0, count - 1)]
        widths = np.abs(near[::2] - near[1::2]) + self.noise[:, None]
        ratios = np.abs(X.T - near[::2]) / widths
        return np.asarray(np.where([above > 0, above < count], ratios, np.inf).min(axis=0).T)


@dataclass(frozen=True)
class Charts:
    bulk: Array
    """2 × features × sensors: the 5th and the 95th percentiles."""
    stationarity: Array
    """1 for a sensor whose level is the same in every period, and 0 for a trend."""
    profile: Profile
    whiteners: tuple[Whitener, ...]
    neighbours: Neighbours
    levels: Levels
    jumps: Whitener
    roughness: Whitener
    usual_offsets: Array
    """2 × sensors: the readings lie this far below and above the profile, but for one in twenty."""

    @classmethod
    def fit(cls, points: Points, noise: Array) -> Self:
        features, means = points.features, points.features[:, SHORT_MEAN]
        bulk = np.quantile(features[:, :ROUGHNESS], [0.05, 0.95], axis=0)
        levels = [part.mean(axis=0) for part in np.array_split(means, min(PERIODS, len(means)))]
        wander = np.var(levels, axis=0) / (means.var(axis=0) + 1e-9)
        profile = Profile.fit(means, points.time)
        # By quantiles, so that a sensor must have stuck for long before that is usual.
        low, middle, high = np.quantile(features[:, ROUGHNESS], [0.1, 0.5, 0.9], axis=0)
        jumps = features[:, READING] - means
        expected = profile.at(points.time)
        offsets = features[:, READING] - expected
        return cls(
            bulk,
            1 - wander.clip(max=1),
            profile,
            tuple(map(Whitener.fit, _whitener_inputs(features, features, expected))),
            Neighbours.fit(features, noise),
            Levels.fit(features[:, READING], noise),
            Whitener(jumps.mean(axis=0), 0.5 / np.hypot(jumps.std(axis=0), LEAST_SPREAD[READING])),
            Whitener(middle, 1 / np.hypot((high - low) / 3, LEAST_SPREAD[ROUGHNESS])),
            np.quantile(offsets, [0.025, 0.975], axis=0),
        )

    def residuals(self, points: Points) -> Array:
        """Rows × charts × sensors."""
        features = self._without_wander(points.features)
        inputs = _whitener_inputs(features, points.features, self.profile.at(points.time))
        level, mean, season, departure = map(Whitener.transform, self.whiteners, inputs)
        jumps = self.jumps.transform(points.features[:, READING] - points.features[:, SHORT_MEAN])
        # A wandering sensor's level says less, though never under a third as much.
        trust = np.sqrt(self.stationarity.clip(min=0.1))
        found = np.stack(
            [
                _in_quadrature(level, self.levels.gaps(features[:, READING])) * trust,
                mean * trust,
                season * trust,
                _in_quadrature(departure, jumps),
                self.neighbours.residuals(features, points.fullness),
                self.roughness.transform(features[:, ROUGHNESS]),
            ],
            axis=1,
        )
        # A mean of fewer rows is noisier, and is shrunk to match.
        weights = np.sqrt(points.fullness[:, [READING, *[SHORT_MEAN] * 3, READING, ROUGHNESS]])
        weights[:, 2] *= ~np.isnan(points.time) | (len(self.profile.medians) == 1)
        found *= weights[:, :, None]
        # As under Student's t, so that one sensor's rare events do not set the threshold for all.
        return np.asarray(
            np.copysign(
                np.sqrt(DEGREES_OF_FREEDOM * np.log1p(found**2 / DEGREES_OF_FREEDOM)), found
            )
        )

    def expected(self, points: Points) -> Array:
        """Rows × 2 × sensors: the range of readings that is usual at each row's time."""
        return np.asarray(self.profile.at(points.time)[:, None] + self.usual_offsets)

    def _without_wander(self, features: Array) -> Array:
        """A sensor that has wandered through its range may wander on, for as far again."""
        features, width = features.copy(), np.ptp(self.bulk, axis=0)
        outside = features[:, :ROUGHNESS] - features[:, :ROUGHNESS].clip(*self.bulk)
        features[:, :ROUGHNESS] -= (1 - self.stationarity**2) * outside.clip(-width, width)
        return features


def sizes(residuals: Array) -> Array:
    """Each chart's statistic, as rows × charts."""
    return np.asarray(np.einsum("rcs,rcs->rc", residuals, residuals) / residuals.shape[2])


def usual_sizes(charts: Array) -> Array:
    """Each chart's upper quartile and 95th percentile in the typical period, as 2 × charts."""
    periods = np.array_split(charts, min(PERIODS, len(charts)))
    quantiles = [np.quantile(each, [0.75, 0.95], axis=0) for each in periods]
    quartile, tail = np.median(quantiles, axis=0).clip(min=1e-6)
    # A machine that mostly stands still has a quartile of 0.
    return np.stack([np.maximum(quartile, tail / 20), tail])


def _whitener_inputs(steadied: Array, features: Array, expected: Array) -> list[Array]:
    """What the level, mean, season and departure charts whiten."""
    means, departures = steadied[:, SHORT_MEAN], features[:, SHORT_MEAN] - features[:, LONG_MEAN]
    return [steadied[:, READING], means, means - expected, departures]


def _in_quadrature(residuals: Array, others: Array) -> Array:
    """The sum keeps the residuals' signs, which at 0 must not depend on rounding."""
    return np.asarray(np.copysign(np.hypot(residuals, others), residuals + 1e-9))


def _is_weekend(days: Array) -> Array:
    return np.asarray((days + 3) % 7 >= 5)  # 1970 began on a Thursday.


def _slots(time: Array, n_slots: int) -> Array:
    # Readings fall on round times, give or take, so a slot starts a little before one.
    days, slots = np.divmod((time / DAY * n_slots + 0.1) // 1, n_slots)
    return np.asarray(slots + n_slots * _is_weekend(days), np.intp)
