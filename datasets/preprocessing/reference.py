"""What is normal for a series: a sample of its rows, which later rows join after a holding time.

The reference changes only at set times on the series' clock, and only by rows before those. So a
row is judged in the same way however the rows arrive.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from occbench.common.arrays import Array, tiles
from occbench.datasets.preprocessing.charts import (
    DAY,
    N_CHARTS,
    PERIODS,
    Whitener,
    sizes,
    usual_sizes,
)
from occbench.datasets.preprocessing.dynamics import (
    READING,
    ROUGHNESS,
    SHORT_MEAN,
    WINDOWS,
    Dynamics,
    Points,
    Tail,
    filled,
)
from occbench.datasets.preprocessing.modes import ChartsByMode, Modes, find_usual_mode
from occbench.datasets.preprocessing.observation import Observation
from occbench.datasets.preprocessing.ranges import rarely_broken

FEWEST_HELD = 24  # The holding time is at least this many steps, and at least a day.
MEMORY = 20, 40  # The reference spans from this many holding times to that many.
# A limit moves once this quantile has passed it in two holding times running.
SUSTAINED_QUANTILE = 0.9
# A sensor counts as relearned once it is 1.5 times as odd to training's charts as to the current
# ones, and until that falls below 1.15.
RELEARNED_RATIOS = 1.5, 1.15
# Odd rows are learned if over this share of the rows around them are odd too.
LASTING_SHARE = 1 / 2
LEVEL_STEP = 4  # In margins. The rows beside a larger change of level are not learned.


@dataclass(frozen=True)
class View:
    """The reference as it stands for half of a holding time."""

    charts: ChartsByMode
    usual: Array
    """The size of each chart that about one row in twenty exceeds."""
    limits: Array
    """`RULES` × sensors: how much of `Observation.beyond` is allowed."""
    moved: Array
    shifts: Array
    """How far each sensor's level has settled from those of training, or 0."""
    start: float = 0


@dataclass
class Track:
    """All that a series carries from one batch to the next."""

    tail: Tail | None = None
    points: Points | None = None
    """A sample of its own rows: those in its reference, and then those that are being held."""
    is_replay: bool = False
    """Whether it is going over the training rows again. Those are not learned twice."""
    limits: Array | None = None
    is_relearned: Array | None = None
    """The limits and the relearned sensors of its latest view."""
    view: View | None = field(default=None, init=False, repr=False)


@dataclass(frozen=True)
class Reference:
    dynamics: Dynamics
    points: Points
    ranges: Array
    """2 × sensors: the lowest and the highest readings of training."""
    is_watched: Array
    """2 × sensors: whether a blank is an alarm, and whether being stuck is."""
    holding: float
    spacing: float
    """The holding time, and the spacing of the later rows that it samples, in steps."""
    capacity: int
    usual_mode: Whitener | None = None
    """If training had a second operating mode, what measures a row's distance from the first."""

    @classmethod
    def fit(
        cls, parts: list[tuple[Array, Array]], size: int, is_wanted: Array, is_clean: bool
    ) -> tuple[Self, Array]:
        """Sample at most ``size`` rows of these series. Also return the wanted rows' residuals.

        Those are cross-validated: by series if there are several, and otherwise by periods.
        Only if the rows are said to be normal can a far-off stretch be an operating mode.
        """
        dynamics, lengths = Dynamics.fit(parts), [len(X) for X, _ in parts]
        series = np.arange(len(parts)).repeat(lengths)
        places = np.hstack([*map(np.arange, lengths)])
        counts, last = np.repeat(lengths, lengths), len(series) - 1
        folds = series % PERIODS if len(parts) >= PERIODS else places * PERIODS // counts
        sampled = np.linspace(0, last, min(len(series), size)).round().astype(int)
        is_kept = is_wanted | np.isin(np.arange(len(series)), sampled)
        every, ranges, lapses, span = _kept_points(dynamics, parts, is_kept)
        # The rows beside a period are much like it, so they are no part of its reference.
        purged = min(WINDOWS[ROUGHNESS], min(lengths) // (2 * PERIODS))
        around = folds[(sampled + np.array([[-purged], [0], [purged]])).clip(0, last)]
        sampled, folds = np.cumsum(is_kept)[sampled] - 1, folds[is_kept]
        residuals = np.empty((len(every), N_CHARTS, len(dynamics.centre)))
        sample = every[sampled]
        modes = Modes(find_usual_mode(sample) if is_clean else None, sample, dynamics.usual_moves)
        for fold in np.unique(folds):
            others = np.flatnonzero((around != fold).all(axis=0))
            others = others if len(others) else np.arange(len(sample))
            charts = ChartsByMode.fit(sample, others, modes)
            held_out = np.flatnonzero(folds == fold)
            for part in np.array_split(
                held_out, 1 + len(held_out) // batch_rows(len(dynamics.centre))
            ):
                residuals[part] = charts.residuals(every[part])

        holding = max(FEWEST_HELD, DAY / (dynamics.step or np.inf), span / MEMORY[1])
        memory = max(span, MEMORY[0] * holding)
        spacing = max(1, memory / size)
        has_windows = np.median(every.fullness[:, ROUGHNESS]) == 1  # Or none could have been stuck.
        reference = cls(
            dynamics,
            replace(sample, charts=sizes(residuals[sampled])),
            ranges,
            np.stack([rarely_broken(lapses[:, 0]), rarely_broken(lapses[:, 1]) & has_windows]),
            float(holding),
            float(spacing),
            max(len(sampled), int(memory / spacing)),
            modes.usual,
        )
        return reference, residuals[is_wanted[is_kept]]

    def observe(
        self, X: Array, time: Array, is_rounded: Any, track: Track, follows: bool
    ) -> Observation:
        """Judge a series' next rows, and bring its track up to date."""
        points, silence, mean_gaps, track.tail = self.dynamics.points(
            X, time, track.tail, is_rounded
        )
        if not (follows and self.dynamics.step):
            return replace(self.judge(points), silence=silence)
        # Multiples of the golden ratio spread the sample evenly, and in step with no cycle.
        draws = np.arange(track.tail.n_rows - len(X), track.tail.n_rows) * (1 + 5**0.5) / 2 % 1
        is_replayed = self._are_replayed(points, track)
        is_sampled = (draws < mean_gaps / self.spacing) & ~is_replayed
        starts = points.clock // (self.holding / 2) * (self.holding / 2)
        found = Observation.blank(*X.shape)
        for start, first, count in zip(*np.unique(starts, True, return_counts=True), strict=True):
            if not track.view or track.view.start != start:
                track.view = self._view(track, start)
            rows = np.s_[first : first + count]
            found[rows] = self.judge(points[rows], track.view)
            if len(chosen := first + np.flatnonzero(is_sampled[rows])):
                charts = sizes(found.residuals[chosen]) * track.view.usual
                new = replace(points[chosen], charts=charts)
                track.points = track.points.joined(new) if track.points else new
        if is_replayed.any():
            found.residuals[is_replayed] = self._held_out_residuals(points[is_replayed])
        return replace(found, silence=silence)

    def judge(self, points: Points, view: View | None = None) -> Observation:
        view = view or self._as_trained
        beyond = (self._excesses(points) - view.limits).clip(0, 1e30).astype(np.float32)
        beyond[:, :2] *= ~points.lapses[:, :1]  # A blank only repeats the last reading.
        shifts = self._shifts_of(points, view)
        return Observation(
            view.charts.residuals(points.lowered(shifts)) / np.sqrt(view.usual)[:, None],
            beyond,
            np.zeros(len(points)),
            np.tile(view.moved, (len(points), 1)),
            self.dynamics.centre
            + self.dynamics.scale * (view.charts.expected(points) + shifts[:, None]),
        )

    @cached_property
    def tails(self) -> Array:
        """Each chart's 95th percentile in training, by which the charts are made alike."""
        return np.asarray(usual_sizes(self.points.charts)[1])

    def _tails_among(self, charts: Array) -> Array:
        """Scale `tails` by these rows' upper quartile, which their faults move less."""
        return np.asarray(self.tails * usual_sizes(charts)[0] / self._trained_quartiles)

    def _latest(self, points: Points) -> Array:
        """The places of as many rows of the usual mode as the reference holds."""
        return np.flatnonzero(~self._modes.are_other(points))[-self.capacity :]

    def _shifts_of(self, points: Points, view: View) -> Array:
        """Rows × sensors. A sensor that has come back is not shifted."""
        means = points.features[:, SHORT_MEAN] - (self.usual_mode.centre if self.usual_mode else 0)
        return self._applicable(view.shifts * (np.abs(means - view.shifts) < np.abs(means)), points)

    def _applicable(self, shifts: Array, points: Points) -> Array:
        """A motor's current may shift while it runs, but not while it is off."""
        return shifts * ~self._modes.are_displaced(points) if shifts.any() else shifts

    @cached_property
    def _modes(self) -> Modes:
        return Modes(self.usual_mode, self.points, self.dynamics.usual_moves)

    @cached_property
    def _trained_quartiles(self) -> Array:
        return np.asarray(usual_sizes(self.points.charts[self._latest(self.points)])[0])

    @cached_property
    def _as_trained(self) -> View:
        charts = ChartsByMode.fit(self.points, np.arange(len(self.points)), self._modes)
        width = self.ranges.shape[1]
        limits = np.repeat([[1], [1], [0], [0]], width, axis=1)
        return View(charts, self.tails, limits, np.zeros(width, bool), np.zeros(width))

    def _view(self, track: Track, start: float) -> View:
        """Take in the rows that have been held for long enough, and forget the oldest."""
        view, own = replace(self._as_trained, start=start), track.points
        if not own or start < self.holding:
            return view
        n_old = np.searchsorted(own.clock, start - 2 * self.holding)
        own = track.points = own[max(0, n_old - self.capacity) :]
        first, middle, last = np.searchsorted(own.clock, start - self.holding * np.array([2, 1, 0]))
        if middle:
            shifts, is_settled = self._shifts(own[:last], start)
            learned = own[:middle].lowered(self._applicable(shifts[:middle], own[:middle]))
            is_kept = self._are_learned(own, middle) & is_settled[:middle]
            points = self.points.joined(learned[is_kept])
            latest = self._latest(points)
            charts = ChartsByMode.fit(points, np.arange(latest[0], len(points)), self._modes)
            usual = self._tails_among(points.charts[latest])
            view = replace(view, charts=charts, usual=usual, shifts=shifts[middle - 1])
        if middle == last:
            return view
        held, limits = own[middle:last], view.limits
        if first < middle:
            limits = track.limits = self._limits(own[first:middle], held, track.limits)
        is_away = self._are_away(held) | (limits > view.limits).any(axis=0)
        track.is_relearned = self._are_relearned(held, view, track.is_relearned) & ~is_away
        return replace(view, limits=limits, moved=is_away | track.is_relearned)

    def _limits(self, earlier: Points, held: Points, before: Array | None) -> Array:
        """Move the limits out by whole half ranges, so that a ramp is an alarm at each step.

        They come back a step late, or a sensor that sits at one would be an alarm every other day.
        """
        shares, base = [SUSTAINED_QUANTILE, 0.99], self._as_trained.limits
        excesses = (np.quantile(self._excesses(each), shares, axis=0) for each in (earlier, held))
        sustained, peaks = np.minimum(*excesses)
        reached = np.ceil(np.where(sustained > base, peaks, sustained))
        kept = 0 if before is None else np.minimum(before, reached + 1) * (reached > 0)
        return np.asarray(np.maximum(base, np.maximum(reached, kept)))

    def _shifts(self, own: Points, start: float) -> tuple[Array, Array]:
        """Each row's shift, which is that of its holding time; and whether no step is near it.

        Pooled with the old level, a new one would pass for spread, and hide the sensor's faults.
        """
        ages = np.ceil((start - own.clock) / self.holding)
        _, starts, periods = np.unique(-ages, return_index=True, return_inverse=True)
        parts = np.split(self._modes.slow_features(own)[:, 0], starts[1:])
        levels = np.array([*map(_medians, parts)])
        low, high, margin = self._steady_ranges[:, 0]
        excess = filled(levels - levels.clip(low, high))
        shifts = excess * (np.abs(excess) > margin)
        is_step = (np.abs(np.diff(excess, axis=0)) > LEVEL_STEP * margin).any(axis=1)
        is_settled = ~(np.append(False, is_step) | np.append(is_step, False))
        return shifts[periods], is_settled[periods]

    def _are_learned(self, own: Points, count: int) -> Array:
        """Of the first ``count`` rows, all but the odd ones, unless most around those were odd too.

        So a change that lasts is learned, and a brief fault is not, even if it recurs.
        """
        points = self.points.joined(own[:count])
        tails = self._tails_among(points.charts[self._latest(points)])
        is_odd = (own.charts / tails).mean(axis=1) > 1  # Beyond the 95th percentiles.
        around = own.clock[:count] + self.holding * np.array([[-0.5], [0.5]])
        places = np.searchsorted(own.clock, around)
        n_odd = np.append(0, np.cumsum(is_odd))[places]
        is_lasting = n_odd[1] - n_odd[0] > LASTING_SHARE * (places[1] - places[0])
        return np.asarray(~is_odd[:count] | is_lasting)

    def _excesses(self, points: Points) -> Array:
        """Rows × `RULES` × sensors: half ranges below and above training's; 1 for a rare lapse."""
        (low, high), readings = self.ranges, points.features[:, READING]
        half = np.maximum((high - low) / 2, 1e-9) * (1 - 1e-9)
        outside = np.stack([(low - readings) / half, (readings - high) / half], axis=1)
        return np.hstack([outside, points.lapses & self.is_watched])

    def _are_away(self, held: Points) -> Array:
        """The sensors whose level or roughness is unlike that of any period of training."""
        low, high, margin = self._steady_ranges
        medians = _medians(self._modes.slow_features(held))
        return np.asarray((np.abs(medians - medians.clip(low, high)) > margin).any(axis=0))

    def _are_relearned(self, held: Points, view: View, before: Array | None) -> Array:
        """The sensors that fit the view's charts better than training's, as by a new relation."""
        held = held.lowered(self._shifts_of(held, view))
        then, now = (
            (1 / each.usual) @ np.square(each.charts.residuals(held)).sum(axis=0)
            for each in (self._as_trained, view)
        )
        to_start, to_end = RELEARNED_RATIOS
        least = to_start if before is None else np.where(before, to_end, to_start)
        return np.asarray(then > least * np.maximum(now, now.mean()))

    @cached_property
    def _steady_ranges(self) -> Array:
        """The lowest and the highest medians of training's periods, and a margin beyond them."""
        features = self._modes.slow_features(self.points)
        count = np.clip(self.points.clock.max() // self.holding, PERIODS, None)
        periods = np.array_split(features, min(count, len(features)))
        medians = np.array([*map(_medians, periods)])
        low, high = np.nanmin(medians, axis=0), np.nanmax(medians, axis=0)
        margin = np.maximum((high - low) / 2, np.nanstd(features, axis=0)) + 1e-6
        return np.stack([low, high, margin])

    def _are_replayed(self, points: Points, track: Track) -> Array:
        """Whether each row is within training's times, and repeated its last sampled reading."""
        times, order = self._times
        is_within = (times[0] <= points.time) & (points.time <= times[-1])
        if not is_within.any():
            return is_within
        places = np.searchsorted(times, points.time).clip(max=len(times) - 1)
        is_sampled = times[places] == points.time
        known = self.points.features[order[places[is_sampled]], READING]
        is_same = np.isclose(known, points.features[is_sampled, READING]).mean(axis=1) > 1 / 2
        is_replay = np.append(track.is_replay, is_same)[np.cumsum(is_sampled)]
        track.is_replay = bool(is_replay[-1])
        return np.asarray(is_within & is_replay)

    def _held_out_residuals(self, points: Points) -> Array:
        """A row among the training rows is judged without its period, as those were."""
        times, _ = self._times
        periods = np.searchsorted(times, points.time) * PERIODS // len(times)
        residuals = np.empty((len(points), N_CHARTS, self.ranges.shape[1]))
        for period in np.unique(periods):
            is_its = periods == period
            residuals[is_its] = self._held_out_charts[period].residuals(points[is_its])
        return np.asarray(residuals / np.sqrt(self.tails)[:, None])

    @cached_property
    def _held_out_charts(self) -> list[ChartsByMode]:
        _, order = self._times
        periods = np.arange(len(order)) * PERIODS // len(order)
        others = (order[periods != each] for each in range(PERIODS))
        return [ChartsByMode.fit(self.points, each, self._modes) for each in others]

    @cached_property
    def _times(self) -> tuple[Array, Array]:
        order = np.argsort(self.points.time, kind="stable")  # Pooled series share their times.
        return self.points.time[order], order


def batch_rows(n_sensors: int) -> int:
    """How many rows' charts to work out at a time, so that they stay in the cache."""
    return max(200, 30_000 // n_sensors)


def _medians(X: Array) -> Array:
    """Of the values that are not blank, if those are half or more."""
    if not (is_blank := np.isnan(X)).any():
        return np.asarray(np.median(X, axis=0))
    is_known = is_blank.mean(axis=0) <= 1 / 2
    return np.where(is_known, np.nanmedian(np.where(is_known, X, 0), axis=0), np.nan)


def _kept_points(
    dynamics: Dynamics, parts: list[tuple[Array, Array]], is_kept: Array
) -> tuple[Points, Array, Array, float]:
    """Return the kept rows; and of all, the readings' ranges, the lapses and the longest clock."""
    kept, extremes, lapses, span, done = [], [], [], 0.0, 0
    for X, time in parts:
        tail = None
        for batch in tiles(len(X), 5 * batch_rows(X.shape[1])):
            points, _, _, tail = dynamics.points(X[batch], time[batch], tail)
            kept.append(points[is_kept[done : done + len(points)]])
            readings = points.features[:, READING]
            extremes += [readings.min(axis=0), readings.max(axis=0)]
            lapses.append(points.lapses)
            span, done = max(span, points.clock[-1]), done + len(points)
    ranges = np.stack([np.min(extremes, axis=0), np.max(extremes, axis=0)])
    return Points.joined(*kept), ranges, np.concatenate(lapses), span
