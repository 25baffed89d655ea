"""Describe each row of a series by its sensors' readings, their recent means and their roughness.

A series' clock counts training's usual step, so a window is a length of time at any sampling rate.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from occbench.common.arrays import Array

READING, SHORT_MEAN, LONG_MEAN, ROUGHNESS = range(4)
WINDOWS = np.array([1, 8, 60, 30])
"""Each feature's, in steps."""
MOST_ROWS = 2000  # In a window, however fine the sampling.
LARGEST_MOVE = 6  # In usual ones. A spike counts for no more.
# If the short window's moves are this many times smaller than the long one's, they count.
STUCK = 5
SILENT = 5  # A silence is a gap this many times the usual step, and a recent gap.


@dataclass(frozen=True)
class Points:
    """Rows, as a reference keeps them."""

    features: Array
    """Rows × features × sensors. A blank has its sensor's last reading."""
    fullness: Array
    """Rows × features: the share of each window that had rows."""
    lapses: Array
    """Rows × 2 × sensors: whether each is blank, and whether it has not moved for a window."""
    time: Array
    clock: Array
    """Steps since the series began. It skips most of a silence, and never runs backwards."""
    charts: Array
    """Rows × charts: how far out each row was, to a reference that did not hold it."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> "Points":
        return Points(*(getattr(self, each.name)[rows] for each in fields(self)))

    def lowered(self, shifts: Array) -> "Points":
        if not shifts.any():
            return self
        features = self.features.copy()
        features[:, :ROUGHNESS] -= shifts[:, None]
        return replace(self, features=features)

    def joined(self, *later: "Points") -> "Points":
        parts = ([getattr(part, each.name) for part in (self, *later)] for each in fields(self))
        return Points(*map(np.concatenate, parts))


@dataclass(frozen=True)
class Tail:
    """The end of a series, as far back as the next row's windows reach."""

    values: Array
    """Rows × 3 × sensors: the reading, the median of the last three, and the move."""
    clock: Array
    time: float = np.nan
    latest: float = np.nan
    """The last row's time, and the latest of all, which differ after a row that came late."""
    gaps: tuple[float, ...] = (np.inf, np.inf)
    """The last two, in steps."""
    n_rows: int = 0
    """In the whole series."""


@dataclass(frozen=True)
class Dynamics:
    centre: Array
    scale: Array
    step: float
    """The usual time between a sensor's readings. With 0, the clock counts rows."""
    longest_gap: float
    """In steps. A longer one is a silence."""
    usual_moves: Array

    @classmethod
    def fit(cls, parts: list[tuple[Array, Array]]) -> Self:
        """Each part is one series' sensors and times."""
        summaries = [_summary([X[:, at] for X, _ in parts]) for at in range(parts[0][0].shape[1])]
        centre, scale, usual_move = np.array(summaries, np.float64).T.copy()
        scale = np.where(scale > 1e-12, scale, 1)
        step = _usual_step(parts)
        # Nights and weekends may recur. An outage or two does not.
        gaps = np.sort(np.concatenate([np.nan_to_num(np.diff(time)) for _, time in parts]))
        recurring = gaps[-3] / step if step and len(gaps) > 2 else 0
        longest_gap = float(max(SILENT, 1.5 * recurring))
        return cls(centre, scale, step, longest_gap, (usual_move / scale).clip(min=1e-3))

    def points(
        self, X: Array, time: Array, tail: Tail | None = None, is_rounded: Any = False
    ) -> tuple[Points, Array, Array, Tail]:
        """Also return any silence that each row ends, its recent mean gap, and the tail."""
        values, clock, gaps = self._values(X, time, tail, is_rounded)
        rows = np.arange(len(clock) - len(X), len(clock))
        totals = np.zeros((len(clock) + 1, 2, X.shape[1]))
        np.cumsum(values[:, 1:], axis=0, out=totals[1:])

        def window(length: int, of_moves: bool) -> tuple[Array, Array, Array]:
            """The means, how full the window is, and where it starts."""
            starts = np.searchsorted(clock, clock[rows] - length + 0.5)
            if of_moves:  # However slowly they come, it takes this many to judge their size.
                starts = np.minimum(starts, rows + 1 - length)
            starts = np.maximum(starts, rows + 1 - MOST_ROWS).clip(min=0)
            counts, part = rows + 1 - starts, totals[:, int(of_moves)]
            fullness = np.minimum(np.minimum(counts, clock[rows] + 1) / length, 1)
            means = (part[rows + 1] - part[starts]) / counts[:, None]
            return 1 + (means - 1) * fullness[:, None] if of_moves else means, fullness, starts

        windows = (window(WINDOWS[each], each == ROUGHNESS) for each in range(1, 4))
        (short, long, moves), shares, starts = zip(*windows, strict=True)
        fullness, earliest = np.column_stack([np.ones(len(X)), *shares]), np.min(starts, axis=0)
        mean_gaps = (clock[rows] - clock[earliest] + 1e-9) / (rows - earliest + 1e-9)
        lapses = np.stack([np.isnan(X), moves == 0], axis=1)
        moves = np.minimum(moves, STUCK * window(WINDOWS[SHORT_MEAN], True)[0])
        # Over longer gaps a reading may move further, and a counter's rate less, by that factor.
        slack = np.where(mean_gaps > 1.5, mean_gaps, 1)[:, None]
        roughness = np.log(moves / moves.clip(1 / slack, slack) + 0.1)
        features = np.stack([values[rows, 0], short, long, roughness], axis=1)
        points = Points(features, fullness, lapses, time, clock[rows], np.empty((len(X), 0)))
        silences = np.where(gaps[2:] > self._longest(gaps), gaps[2:], 0) * self.step
        latest = np.fmax.reduce(time, initial=tail.latest if tail else np.nan)
        kept, n_rows = np.s_[max(0, earliest[-1] - 1) :], len(X) + (tail.n_rows if tail else 0)
        tail = Tail(
            values[kept].copy(),
            clock[kept].copy(),
            time[-1],
            latest,
            (*gaps[-2:].tolist(),),
            n_rows,
        )
        return points, silences, mean_gaps, tail

    def lone_points(self, X: Array, time: Array) -> Points:
        """For rows that belong to no series."""
        features = np.nan_to_num((X - self.centre) / self.scale)[:, None].repeat(4, axis=1)
        features[:, ROUGHNESS], fullness = 0, np.tile(1 / WINDOWS, (len(X), 1))
        lapses = np.stack([np.isnan(X), np.zeros(X.shape, bool)], axis=1)
        return Points(features, fullness, lapses, time, np.zeros(len(X)), np.empty((len(X), 0)))

    def _values(
        self, X: Array, time: Array, tail: Tail | None, is_rounded: Any
    ) -> tuple[Array, Array, Array]:
        """Return a `Tail`'s values and clock with these rows added, and the gaps before them."""
        tail = tail or Tail(np.empty((0, 3, X.shape[1])), np.empty(0))
        first = len(tail.clock)
        ahead = time - np.fmax.accumulate(np.append(tail.latest, time[:-1]))
        gaps = np.where(ahead > 0, ahead, np.diff(time, prepend=tail.time))
        gaps = gaps / self.step if self.step else np.ones(len(X))
        gaps = np.append(tail.gaps, np.where(gaps >= 0, gaps, 1))  # The clock may be put back.
        gaps[2] = gaps[2] if first else np.inf
        ticks = np.minimum(gaps[2:], self._longest(gaps))
        start = tail.clock[-1] + ticks[0] if first else 0
        clock = np.append(tail.clock, np.cumsum(np.append(start, ticks[1:])))

        values = np.concatenate([tail.values, np.empty((len(X), 3, X.shape[1]))])
        values[first:, 0] = (X - self.centre) / self.scale
        readings, rows = filled(values[:, 0]), np.arange(first, len(clock))
        now, before, earlier = (readings[(rows - lag).clip(min=0)] for lag in range(3))
        values[first:, 0] = now
        # With a median, one spike does not fill a window.
        values[first:, 1] = now.clip(np.minimum(before, earlier), np.maximum(before, earlier))

        previous = np.searchsorted(clock, clock[rows] - 0.75, side="right") - 1
        previous = np.where(previous < rows - MOST_ROWS, -1, previous)
        moves = np.abs(now - readings[previous]) / self.usual_moves
        # A reading that has lost digits has no known move, or it would look stuck.
        is_unknown = (previous < 0)[:, None] | is_rounded
        values[first:, 2] = np.where(is_unknown, 1, moves.clip(max=LARGEST_MOVE))
        return values, clock, gaps

    def _longest(self, gaps: Array) -> Array:
        """For each gap but the first two, the longest that is no silence."""
        return np.asarray(np.maximum(self.longest_gap, SILENT * np.minimum(gaps[:-2], gaps[1:-1])))


def _summary(series: list[Array]) -> tuple[float, float, float]:
    """The mean, the standard deviation and the usual move of one sensor, over all the series."""
    known = [each[~np.isnan(each)] for each in series]
    readings, moves = np.concatenate(known), np.abs(np.concatenate([*map(np.diff, known)]))
    if not len(readings):
        return 0, 0, 0
    # Spikes would otherwise set the scale.
    usual_move = moves.clip(max=LARGEST_MOVE * moves.mean()).mean() if len(moves) else 0
    return readings.mean(), readings.std(), usual_move


def _usual_step(parts: list[tuple[Array, Array]]) -> float:
    """Sensors may be read in turn, so each one's own readings count. Many may share a time."""
    first_rows = np.vstack([X[:1000] for X, _ in parts])[:1000]
    steps = []
    for sensor in np.unique(np.isnan(first_rows), axis=1, return_index=True)[1]:
        gaps = np.concatenate([np.diff(time[~np.isnan(X[:, sensor])]) for X, time in parts])
        if len(gaps := gaps[gaps >= 0]):
            steps.append(np.median(gaps) or gaps.mean())
    return float(min(steps, default=0))


def filled(readings: Array) -> Array:
    """A blank takes the last reading or, at the start, 0, which is the training mean."""
    if not (is_blank := np.isnan(readings)).any():
        return readings
    latest = np.maximum.accumulate(np.where(is_blank, 0, np.arange(len(readings))[:, None]))
    return np.asarray(np.nan_to_num(np.take_along_axis(readings, latest, axis=0)))
