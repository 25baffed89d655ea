"""The preprocessing of logs in formats 2 and 3, so that those models go on scoring as they did."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from occbench.common.arrays import Array
from occbench.datasets.dataset import RowMetadata
from occbench.datasets.preprocessing import Preprocessor
from occbench.datasets.preprocessing.charts import Whitener
from occbench.datasets.preprocessing.series import LONGEST_GAP, Series

SHORT, LONG = 8, 30  # The windows, in rows.
FARTHEST_READING, CLEAR, BEYOND_LIMITS = 6, 5, 2
PERIODS = {"day": 86_400, "week": 604_800}


@dataclass(frozen=True)
class Relation:
    column: int
    anchors: tuple[int, ...]
    weights: Array


@dataclass(frozen=True)
class Drift:
    dropped: tuple[int, ...] = ()
    relations: tuple[Relation, ...] = ()
    kept: tuple[int, ...] = ()

    def remove(self, X: Array) -> Array:
        """Replace the related columns by their residuals, and zero the dropped ones, in place."""
        with np.errstate(invalid="ignore", over="ignore"):
            for each in self.relations:
                X[:, each.column] -= X[:, list(each.anchors)] @ each.weights
        X[:, list(self.dropped)] = 0
        return X


@dataclass(frozen=True)
class WindowedSeries(Series):
    needs_time: bool = False
    """Whether a row whose time is unknown must stand alone, as one with no ID does."""

    @cached_property
    def n_earlier(self) -> Array:
        counts = super().n_earlier
        if self.needs_time:
            time = self.metadata.time
            counts[slice(None) if time is None else np.isnan(time)] = 0
        return counts

    def window_sums(self, X: Array, length: int) -> tuple[Array, Array]:
        """The sum of each row and those before it, up to ``length`` in all, and their number."""
        counts = np.minimum(self.n_earlier + 1, length)
        totals = np.zeros((self.n_rows + 1, X.shape[1]))
        np.cumsum(X[self.order], axis=0, out=totals[1:])
        starts = np.arange(1, self.n_rows + 1) - counts[self.order]
        return self._as_given(totals[1:] - totals[starts]), counts[:, None]


@dataclass(frozen=True)
class Cycle:
    period: str
    columns: NDArray[np.intp]
    centres: Array
    """For each subject and column."""
    profiles: Array
    """For each subject, slot of the period and column, the median distance from the centre."""
    narrowing: Array
    """The spread about the profile over that about the centre, for a row whose time is unknown."""

    def transform(self, X: Array, series: Series) -> Array:
        time, subject = series.metadata.time, series.subject
        time = np.full(len(X), np.nan) if time is None else time
        slots = _slots(np.nan_to_num(time), PERIODS[self.period], self.profiles.shape[1])
        X, centres = X.copy(), self.centres[subject]
        X[:, self.columns] = np.where(
            np.isnan(time)[:, None],
            centres + (X[:, self.columns] - centres) * self.narrowing[subject],
            X[:, self.columns] - self.profiles[subject, slots],
        )
        return X


def _slots(time: Array, length: int, n_slots: int) -> Array:
    # Readings fall on round times, give or take, so a slot starts a little before one.
    return np.asarray((time % length / length * n_slots + 0.1).astype(np.intp) % n_slots)


@dataclass(frozen=True)
class Limits:
    lows: Array
    highs: Array
    """Both have a row for each level, and a column for each sensor."""
    scales: Array

    def excess(self, sensors: Array) -> Array:
        """How far each reading is beyond the nearest level's limits, in that level's spread."""
        nearest = np.full(sensors.shape, np.inf)
        for low, high in zip(self.lows, self.highs, strict=True):
            beyond = np.nan_to_num(sensors - sensors.clip(low, high))
            nearest = np.where(np.abs(beyond) < np.abs(nearest), beyond, nearest)
        return np.asarray(nearest / self.scales)


@dataclass(frozen=True)
class Variability:
    """How each sensor moves from row to row. Each array has a row for each subject."""

    largest_steps: Array
    usual_steps: Array
    blank_shares: Array

    def features(
        self, sensors: Array, series: WindowedSeries, is_rounded: Array | bool = False
    ) -> tuple[Array, Array]:
        """Return each sensor's jump, and the log of its steps' recent size.

        A reading that has lost digits has no known step, or it would look stuck.
        """
        largest, usual = self.largest_steps[series.subject], self.usual_steps[series.subject]
        steps = series.steps(np.where(is_rounded, np.nan, sensors))
        # A jump leaves both of the last two readings, so the return from a spike is none.
        known = np.nan_to_num(steps)
        jumps = _no_further(known, series.window_sums(known, 2)[0])
        ratios = np.minimum(np.abs(steps), largest) / np.where(usual > 0, usual, np.nan)
        # A sensor that has gone blank is as still as one that is stuck.
        excess = np.nan_to_num(ratios - 1) - (np.isnan(sensors) - self.blank_shares[series.subject])
        # A stuck sensor's excess is −1, which this scale puts about as far out as fourfold noise.
        sizes = np.log1p(_window_means(excess, series, LONG).clip(-1) / 1.5)
        return jumps / np.where(largest > 0, largest, np.inf), sizes


@dataclass(frozen=True)
class History:
    """It takes standardised sensors, with NaN for a blank, and then categories' indicators.

    It gives those columns, and then the sensors' short means, long means, jumps and steps' sizes.
    """

    limits: Limits
    variability: Variability
    level: Whitener
    short: Whitener
    long: Whitener
    sizes: Whitener

    @property
    def n_sensors(self) -> int:
        return len(self.sizes.centre)

    @property
    def sources(self) -> Array:
        """For each column of the output, the column of the input that it came from."""
        return np.append(np.arange(len(self.level.centre)), np.tile(np.arange(self.n_sensors), 4))

    def transform(
        self, X: Array, series: WindowedSeries, is_rounded: Array | bool = False
    ) -> Array:
        sensors = X[:, : self.n_sensors]
        readings, short, long = _means(X, self.n_sensors, series)
        level = self.level.transform(readings)
        level[:, : self.n_sensors] += BEYOND_LIMITS * self.limits.excess(sensors)
        # A long mean counts only while the short one agrees, so that alarms end with their fault.
        long = _no_further(self.long.transform(long), 2 * self.long.transform(short))
        jumps, sizes = self.variability.features(sensors, series, is_rounded)
        sizes = self.sizes.transform(sizes)
        sizes *= np.maximum(1, np.abs(sizes) / CLEAR)
        return np.hstack([level, self.short.transform(short), long, jumps, sizes])


def _means(X: Array, n_sensors: int, series: WindowedSeries) -> tuple[Array, Array, Array]:
    """Return the readings, with each blank taken to be like the last few, and their two means."""
    sensors = X[:, :n_sensors]
    bounded = np.nan_to_num(sensors.clip(-FARTHEST_READING, FARTHEST_READING))
    if (is_blank := np.isnan(sensors)).any():
        sums, counts = (series.window_sums(each, SHORT)[0] for each in (bounded, ~is_blank))
        X = X.copy()
        X[:, :n_sensors] = np.where(is_blank, sums / np.maximum(counts, 1), sensors)
    return X, _window_means(bounded, series, SHORT), _window_means(bounded, series, LONG)


def _no_further(values: Array, others: Array) -> Array:
    """The one that is nearer to zero, or zero if their signs differ."""
    return np.asarray(values.clip(np.minimum(others, 0), np.maximum(others, 0)))


def _window_means(X: Array, series: WindowedSeries, length: int) -> Array:
    """At the start of a series a mean has fewer rows, and is shrunk to be no noisier for it."""
    sums, counts = series.window_sums(X, length)
    return np.asarray(sums / np.sqrt(counts * length))


@dataclass(frozen=True)
class LogPreprocessor(Preprocessor):
    """Its stages are an encoder, a `History` of this file, and any others."""

    @cached_property
    def _history(self) -> History:
        return next(stage for stage in self.stages if isinstance(stage, History))

    def transform(self, X: Array, metadata: RowMetadata = RowMetadata()) -> Array:
        series = self._series(X, metadata)
        X, is_rounded = self._encoded(self.readings(X, metadata), series)
        X = self._history.transform(X, series, is_rounded[:, : self._history.n_sensors])
        return self._through(self.stages[2:], X, series)

    @property
    def depth(self) -> int:
        return LONG + 2 * LONGEST_GAP

    @property
    def roughness_width(self) -> int:
        return self._history.n_sensors

    @property
    def _history_sources(self) -> Array:
        return self._history.sources

    def _series(self, X: Array, metadata: RowMetadata) -> WindowedSeries:
        has_cycle = any(isinstance(each, Cycle) for each in self.adjustments)
        return WindowedSeries(metadata, len(X), self.subjects, has_cycle)
