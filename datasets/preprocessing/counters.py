"""Read a cumulative counter, such as a meter or free disk space, as its rate."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from occbench.common.arrays import Array
from occbench.datasets.preprocessing.series import Series

FEWEST_MOVES = 6
MOST_REVERSALS = 0.01  # For each move. A column that restarts more often has a range to watch.
# Since training, a counter cannot have run at this many times its usual rate, and for longer
# than this many rows.
FASTEST, GRACE = 10, 1000


@dataclass(frozen=True)
class Counters:
    columns: NDArray[np.intp]
    usual_rates: Array
    """For each subject and column. NaN where the column is no counter for that subject."""
    interval: float
    """The usual time between rows, which a rate is per. With 0, it is per row."""
    latest: tuple[Array, Array] | None = None
    """Each subject's last time and totals in training, unless it stands for several series."""

    @classmethod
    def fit(
        cls, X: Array, is_candidate: NDArray[np.bool_], series: Series, are_declared: bool = False
    ) -> Self | None:
        """A counter moves one way, but for a rare reset or correction.

        If a declared one does so in no series, it is taken for a counter in all.
        """
        counts = np.zeros((2, series.n_subjects, X.shape[1]))  # Of the rises, and of the falls.
        for at in np.flatnonzero(is_candidate):
            steps = series.steps(X[:, at])
            for count, is_move in zip(counts, (steps > 0, steps < 0), strict=True):
                count[:, at] = np.bincount(series.subject, is_move, series.n_subjects)
        moves, reversals = counts.max(axis=0), counts.min(axis=0)
        allowed = MOST_REVERSALS * moves + (moves > 3 * FEWEST_MOVES)
        is_counter = (moves >= FEWEST_MOVES) & (reversals <= allowed) & is_candidate
        is_counter |= is_candidate & ~is_counter.any(axis=0) & are_declared
        if not len(columns := np.flatnonzero(is_counter.any(axis=0))):
            return None
        time, totals = series.metadata.time, X[:, columns]
        interval = 0.0 if time is None else float(np.nanmedian(series.steps(time)))
        rates = _rates(totals, series, interval)
        is_forward = rates * np.sign(counts[0] - counts[1])[series.subject][:, columns] >= 0
        usual = series.means(np.where(is_forward, rates, np.nan))
        latest = None
        if time is not None and interval > 0 and series.n_series == series.n_subjects:
            last = np.zeros(series.n_subjects, np.intp)
            last[series.subject[series.order]] = series.order
            latest = time[last], totals[last]
        return cls(columns, np.where(is_counter[:, columns], usual, np.nan), interval, latest)

    def as_rates(self, X: Array, series: Series) -> Array:
        """A first row and a reset have no rate, so they get the usual one."""
        totals, usual = X[:, self.columns], self.usual_rates[series.subject]
        rates = _rates(totals, series, self.interval)
        # A reset goes against the flow, and at least halves or doubles the total.
        before = totals - series.steps(totals)
        is_reset = (rates * usual < 0) & (totals >= 0)
        is_reset &= (totals < before / 2) | (totals > 2 * before)
        rates = np.where(np.isfinite(rates) & ~is_reset, rates, usual)
        if self.latest and (time := series.metadata.time) is not None:
            # It may be a measurement that only happened to rise, so its level is watched too.
            then, total_then = (each[series.subject] for each in self.latest)
            elapsed = (time - then)[:, None] / self.interval
            with np.errstate(all="ignore"):
                advance = (totals - total_then) / usual
            is_too_far = (elapsed > 0) & (advance > FASTEST * (elapsed + GRACE))
            rates = np.where(is_too_far, totals - total_then, rates)
        X = X.astype(np.float64)
        X[:, self.columns] = np.where(np.isnan(usual) | ~np.isfinite(totals), totals, rates)
        return X


def _rates(totals: Array, series: Series, interval: float) -> Array:
    steps = series.steps(totals)
    if interval and (time := series.metadata.time) is not None:
        elapsed = series.steps(np.where(np.isnan(totals), np.nan, time[:, None])) / interval
        steps /= np.where(elapsed > 0, elapsed, 1)
    return steps
