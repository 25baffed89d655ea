"""Data validation, the ``robust`` step: rules on ranges and missing values, learned from rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from occbench.common.names import first_few
from occbench.datasets.preprocessing.drift import Drift
from occbench.datasets.preprocessing.ranges import Ranges, is_rare, rare_count
from occbench.datasets.preprocessing.steps import Array

Flags = NDArray[np.bool_]
USUAL_OUTAGES = 0.03  # If more rows than this are wholly blank, a 5% rate has no room for them.


@dataclass(frozen=True)
class Validator:
    """Rules that make a row an alarm, whatever score a detector gives it.

    A rule is in force only if few training rows would have broken it, had it been learned without
    them. Fresh normal rows then break it as seldom, and a false-alarm rate can still be met.
    """

    ranges: Ranges
    is_numeric: Flags
    is_limited: Flags
    """Whether a value outside the column's range is an alarm. If not, it is clipped."""
    is_required: Flags
    """Whether a blank in the column is an alarm."""
    most_blanks: int
    """A row with more of its numbers blank is an alarm."""
    marked: NDArray[np.intp]
    """The columns that often hold a sentinel. Each gains a missing-value indicator."""
    drift: Drift

    @classmethod
    def fit(
        cls, X: Array, categorical: Sequence[int], subjects: Array | None, *, in_time_order: bool
    ) -> Self:
        X = np.asarray(X, dtype=np.float64)
        is_numeric = ~np.isin(np.arange(X.shape[1]), categorical)
        ranges = Ranges.fit(X, is_numeric)
        is_sentinel = ranges.are_sentinels(X)
        X = np.where(is_sentinel, np.nan, X)
        is_outside, is_blank = ranges.are_outside(X), np.isnan(X)
        is_limited = np.zeros(X.shape[1], dtype=bool)
        for kind in (ranges.is_constant, ~ranges.is_constant):
            is_limited[kind] = is_rare(is_outside[:, kind].any(axis=1))
        drift = Drift()
        if in_time_order:
            drift = Drift.fit(np.where(is_outside, np.nan, X), is_numeric, ~ranges.is_constant)
            is_limited[list(drift.columns)] = True  # The detector may not see their outliers.
        return cls(
            ranges,
            is_numeric,
            is_limited,
            is_required=_required_columns(is_blank, subjects),
            most_blanks=_most_blanks(is_blank[:, _measured(is_numeric)]),
            marked=np.flatnonzero(~is_rare(is_sentinel)),
            drift=drift,
        )

    @property
    def sources(self) -> NDArray[np.intp]:
        """For each column of the output, the column of the input that it came from."""
        return np.concatenate([np.arange(len(self.is_numeric)), self.marked])

    def without_outliers(self, X: Array) -> Array:
        """Blank the training cells that would be alarms, so that they do not affect scaling."""
        is_outlier = self.ranges.are_outside(X) & self.is_limited & ~self.ranges.are_sentinels(X)
        return np.where(is_outlier, np.nan, X)

    def transform(self, X: Array) -> Array:
        ranges, is_sentinel = self.ranges, self.ranges.are_sentinels(X)
        rows = np.where(is_sentinel, np.nan, X).astype(np.float64, copy=False)
        # A constant has no scale of its own, so any other value is 1 away, whatever the unit.
        constant = ranges.is_constant & self.is_numeric
        rows[:, constant] = ranges.are_outside(rows)[:, constant]
        clipped = ~self.is_limited & ~ranges.is_constant
        rows[:, clipped] = rows[:, clipped].clip(ranges.low[clipped], ranges.high[clipped])
        return np.hstack([self.drift.remove(rows), is_sentinel[:, self.marked]])

    def breaks_a_rule(self, X: Array) -> Flags:
        is_outside, is_missing, n_blank = self._violations(X)
        return np.asarray((is_outside | is_missing).any(axis=1) | (n_blank > self.most_blanks))

    def reasons(self, X: Array, names: Sequence[str]) -> list[str]:
        """Say which rules each row breaks, or "" if none."""
        is_outside, is_missing, n_blank = self._violations(X)
        n_measured, reasons = _measured(self.is_numeric).sum(), [""] * len(X)
        for row in np.flatnonzero(self.breaks_a_rule(X)):
            found = [f"{names[at]} {self._range_violation(at)}" for at in _places(is_outside[row])]
            blanks = [f"{names[at]} is blank" for at in _places(is_missing[row])]
            if n_blank[row] == n_measured and n_measured > max(1, self.most_blanks):
                blanks = ["every measurement is blank"]
            elif n_blank[row] > self.most_blanks and not blanks:
                blanks = [f"{n_blank[row]} of {n_measured} measurements are blank"]
            reasons[row] = first_few(found + blanks, separator="; ")
        return reasons

    def remarks(self, names: Sequence[str]) -> list[str]:
        """Tell the user which values are sentinels, and which columns are constant or drift."""
        ranges, lines = self.ranges, []
        if len(ranges.sentinels):
            lines.append(f"Read as blank: {first_few([f'{x:g}' for x in ranges.sentinels])}.")
        if constant := [names[at] for at in _places(ranges.is_constant & self.is_limited)]:
            lines.append(f"Constant, so that any other value is an alarm: {first_few(constant)}.")
        for at in self.drift.dropped:
            how = f"only a value outside {self._range(at)} is" if self.is_numeric[at] else "none is"
            lines.append(f"{names[at]} drifts among the normal rows, so {how} an alarm.")
        for relation in self.drift.relations:
            others = first_few([names[at] for at in relation.anchors])
            lines.append(f"{names[relation.column]} drifts with {others}, so its residual is used.")
        return lines

    def _violations(self, X: Array) -> tuple[Flags, Flags, NDArray[np.intp]]:
        is_blank = np.isnan(X) | self.ranges.are_sentinels(X)
        return (
            self.ranges.are_outside(X) & ~is_blank & self.is_limited,
            is_blank & self.is_required,
            is_blank[:, _measured(self.is_numeric)].sum(axis=1),
        )

    def _range_violation(self, column: int) -> str:
        low, high = self.ranges.low[column], self.ranges.high[column]
        if not self.ranges.is_constant[column]:
            return f"is outside {self._range(column)}"
        if low > high:
            return "is not blank, as it was in training"
        usual = f"{(low + high) / 2:g}" if self.is_numeric[column] else "the same"
        return f"is not {usual}, as it was in training"

    def _range(self, column: int) -> str:
        return f"{self.ranges.low[column]:.4g} to {self.ranges.high[column]:.4g}"


def _places(flags: Flags) -> list[int]:
    return np.flatnonzero(flags).tolist()


def _measured(is_numeric: Flags) -> Flags:
    """The columns whose blanks count: the numbers, since a site or shift outlasts an outage."""
    return is_numeric if is_numeric.any() else ~is_numeric


def _required_columns(is_blank: Flags, subjects: Array | None) -> Flags:
    """Take columns from the least often blank, for as long as few rows have a blank in any."""
    counts = is_blank.sum(axis=0)
    if subjects is not None:  # A test that was not done is missing from all of a subject's rows.
        counts = np.array([len(np.unique(subjects[column])) for column in is_blank.T])
    rarest = np.sort(np.where(is_blank, counts, np.inf).min(axis=1))
    # Leave one out: without that row or subject, its column would have had one blank fewer.
    return np.asarray(counts < rarest[min(rare_count(len(rarest)), len(rarest) - 1)] - 1)


def _most_blanks(is_blank: Flags) -> int:
    counts, width = np.sort(is_blank.sum(axis=1))[::-1], is_blank.shape[1]
    usual = max(int(counts[min(rare_count(len(counts)), len(counts) - 1)]), width // 2)
    return usual if np.mean(counts == width) > USUAL_OUTAGES else min(usual, width - 1)
