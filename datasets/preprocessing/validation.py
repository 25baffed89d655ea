"""Data validation, the ``robust`` step: rules on ranges and missing values, learned from rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from occbench.common.arrays import Array, row_blocks
from occbench.common.wording import first_few
from occbench.datasets.preprocessing.encoder import Pooling
from occbench.datasets.preprocessing.ranges import (
    REACH,
    LongTails,
    Ranges,
    is_rare,
    lone_exceptions,
    rare_count,
    rarely_broken,
)
from occbench.datasets.preprocessing.rounding import Rounding

Flags = NDArray[np.bool_]
USUAL_OUTAGES = 0.03  # If more rows than this are wholly blank, a 5% rate has no room for them.


Bounds = tuple[int, float | None, float | None]
"""A column's place, its minimum and its maximum."""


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
    drift: Any = None
    """Only a model of format 2 has one."""
    rounding: Rounding | None = None
    long_tails: LongTails | None = None
    pooling: Pooling | None = None
    is_graded: bool = False
    """Whether `severity` tells a slight violation from a gross one. Earlier models do not."""
    largest: float = np.inf
    """Columns that are too sparse for ranges of their own share this limit on a value's size."""

    passes_numbers: bool = False
    """Whether a later step watches the numbers' ranges and blanks, and needs them as they are."""

    @classmethod
    def fit(cls, X: Array, categorical: Sequence[int], subjects: Array | None) -> Self:
        X = np.asarray(X, dtype=np.float64)
        is_numeric = ~np.isin(np.arange(X.shape[1]), categorical)
        ranges, rounding = Ranges.fit(X, is_numeric), Rounding.fit(X, is_numeric)
        is_sentinel = ranges.are_sentinels(X)
        X = np.where(is_sentinel, np.nan, X)
        is_outside, is_blank = ranges.are_outside(X), np.isnan(X)
        is_limited = _limited_columns(X, ranges, is_sentinel, is_numeric)
        sizes = np.abs(X[:, is_numeric & ~is_limited])
        return cls(
            ranges,
            is_numeric,
            is_limited,
            is_required=_required_columns(is_blank, subjects),
            most_blanks=_most_blanks(is_blank[:, _measured(is_numeric)]),
            marked=np.flatnonzero(~is_rare(is_sentinel)),
            rounding=rounding,
            long_tails=LongTails.fit(np.where(is_outside, np.nan, X), is_numeric),
            pooling=Pooling.fit(X, categorical),
            is_graded=True,
            largest=REACH * float(sizes[np.isfinite(sizes)].max(initial=0)) or np.inf,
        )

    @property
    def sources(self) -> NDArray[np.intp]:
        """For each column of the output, the column of the input that it came from."""
        return np.concatenate([np.arange(len(self.is_numeric)), self.marked])

    def for_subjects(self, medians: Array) -> Self:
        """Drop what holds only of the subjects together: a tail, or a range that excludes one."""
        ranges = self.ranges
        is_free = ranges.are_outside(medians).any(axis=0) & ~ranges.is_constant
        low, high = np.where(is_free, -np.inf, ranges.low), np.where(is_free, np.inf, ranges.high)
        assert ranges.sentinel_columns is not None
        is_kept = ~is_free[ranges.sentinel_columns]
        sentinels, columns = ranges.sentinels[is_kept], ranges.sentinel_columns[is_kept]
        ranges = replace(ranges, low=low, high=high, sentinels=sentinels, sentinel_columns=columns)
        return replace(self, ranges=ranges, long_tails=None)

    def for_history(self) -> Self:
        """Leave to that step the rules that a log must be able to outgrow."""
        ranges, is_text = self.ranges, ~self.is_numeric
        assert ranges.sentinel_columns is not None
        # In a log, 0 is a machine that is off, and a cluster is a coarse sensor in another mode.
        is_kept = (ranges.sentinels != 0) & ~ranges.clustered_sentinels()
        sentinels, columns = ranges.sentinels[is_kept], ranges.sentinel_columns[is_kept]
        return replace(
            self,
            ranges=replace(ranges, sentinels=sentinels, sentinel_columns=columns),
            is_limited=self.is_limited & is_text,
            is_required=self.is_required & is_text,
            marked=self.marked[:0],
            long_tails=None,
            largest=1e300,
            passes_numbers=True,
        )

    def without_outliers(self, X: Array) -> Array:
        """Blank the training cells that would be alarms, so that they do not affect scaling."""
        is_outlier = self.ranges.are_outside(X) & self.is_limited & ~self.ranges.are_sentinels(X)
        return np.where(is_outlier, np.nan, X)

    def transform(self, X: Array) -> Array:
        rows = np.empty((len(X), len(self.sources)))
        for block in row_blocks(X):
            rows[block] = self._transformed(X[block])
        return rows

    def breaks_a_rule(self, X: Array) -> Flags:
        return self.severity(X) > 0

    def severity(self, X: Array) -> Array:
        """Say how badly each row breaks the rules: 0 if it breaks none, and otherwise at least 1.

        Each violation counts 1, and a value out of range adds the log of how far out it is.
        """
        is_outside, is_missing, n_blank = self._violations(X)
        count = (is_outside | is_missing).sum(axis=1) + (n_blank - self.most_blanks).clip(min=0)
        if not (self.is_graded and count.any()):
            return np.minimum(count, 1.0)
        rows, columns = np.nonzero(is_outside & self.is_numeric)
        excess = self.ranges.excess(X[rows, columns].astype(np.float64), columns)
        return np.asarray(count + np.bincount(rows, np.log1p(excess), len(X)), dtype=np.float64)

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
        """Tell the user which values are sentinels, and which columns are constant."""
        ranges, lines = self.ranges, []
        if len(ranges.sentinels):
            found = [f"{value:g}" for value in ranges.sentinels]
            if (columns := ranges.sentinel_columns) is not None:
                found = [f"{each} in {names[at]}" for each, at in zip(found, columns, strict=True)]
            lines.append(f"Read as blank: {first_few(found)}.")
        if constant := [names[at] for at in _places(ranges.is_constant & self.is_limited)]:
            lines.append(f"Constant, so that any other value is an alarm: {first_few(constant)}.")
        return lines

    def _transformed(self, X: Array) -> Array:
        X = self._unrounded(X)
        ranges, is_sentinel = self.ranges, self.ranges.are_sentinels(X)
        rows = np.where(is_sentinel, np.nan, X).astype(np.float64, copy=False)
        constant = ranges.is_constant & self.is_numeric
        if self.passes_numbers:
            is_usual = constant & ~ranges.are_outside(rows) & ~np.isnan(rows)
            rows = np.where(is_usual, ranges.low, rows)
        else:
            # A constant has no scale of its own, so any other value is 1 away, whatever the unit.
            rows[:, constant] = ranges.are_outside(rows)[:, constant]
            clipped = ~self.is_limited & ~ranges.is_constant
            rows[:, clipped] = rows[:, clipped].clip(ranges.low[clipped], ranges.high[clipped])
        if self.long_tails:
            rows = self.long_tails.stretch(rows)
        if self.pooling:
            rows = self.pooling.apply(rows)
        if self.drift:
            rows = self.drift.remove(rows)
        return np.hstack([rows, is_sentinel[:, self.marked]])

    def _unrounded(self, X: Array) -> Array:
        return self.rounding.undo(X) if self.rounding else X

    def _violations(self, X: Array) -> tuple[Flags, Flags, NDArray[np.intp]]:
        X = np.array(X, dtype=np.float64)
        # Undoing rounding gives a value of training, which is suspect only if it is a sentinel.
        is_suspect = self.ranges.are_outside(X).any(axis=1) | bool(len(self.ranges.sentinels))
        if is_suspect.any():
            X[is_suspect] = self._unrounded(X[is_suspect])
        is_blank = np.isnan(X) | self.ranges.are_sentinels(X)
        is_limited = self.is_limited | (self.is_numeric & (np.abs(X) > self.largest))
        return (
            self.ranges.are_outside(X) & ~is_blank & is_limited,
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


def _limited_columns(X: Array, ranges: Ranges, is_sentinel: Flags, is_numeric: Flags) -> Flags:
    """Choose the constants and the ranges to enforce, by which cells would have broken them."""
    is_outside, is_constant, is_lone = ranges.are_outside(X), ranges.is_constant, lone_exceptions(X)
    is_dense = np.mean(np.isnan(X) | ((X == 0) & is_numeric), axis=0) <= 0.5
    breaks_constant = (is_outside & is_constant) | is_lone
    breaks_range = (
        (is_outside & ~is_constant)
        | (is_lone & ~is_dense)  # A range that rests on a value or two is as easily broken.
        | (is_sentinel & (is_sentinel.sum(axis=0) == 1))
    )
    # Sparse columns break their rules by chance, which says nothing against the dense ones' rules.
    constants, others = (
        rarely_broken(breaks) | (rarely_broken(breaks & is_dense) & is_dense)
        for breaks in (breaks_constant, breaks_range)
    )
    return np.where(is_constant, constants, others)


def _required_columns(is_blank: Flags, subjects: Array | None) -> Flags:
    if subjects is None:
        return rarely_broken(is_blank)
    # A test that was not done is missing from all of a subject's rows, so those count once.
    return rarely_broken(
        is_blank, np.array([len(np.unique(subjects[each])) for each in is_blank.T])
    )


def _most_blanks(is_blank: Flags) -> int:
    counts, width = np.sort(is_blank.sum(axis=1))[::-1], is_blank.shape[1]
    if np.median(counts) > width / 2:  # In a sparse table, only an unseen outage stands out.
        return max(int(counts[0]), width - 1)
    usual = max(int(counts[min(rare_count(len(counts)), len(counts) - 1)]), width // 2)
    return usual if np.mean(counts == width) > USUAL_OUTAGES else min(usual, width - 1)


@dataclass(frozen=True)
class Constraints:
    columns: Array
    minima: Array
    maxima: Array

    @classmethod
    def of(cls, bounds: Sequence[Bounds]) -> Self:
        columns, minima, maxima = np.array(bounds, dtype=np.float64).T  # NaN is no limit.
        return cls(columns.astype(np.intp), minima, maxima)

    def severity(self, X: Array) -> Array:
        """How many limits each row breaks."""
        values = X[:, self.columns]
        return np.asarray(((values < self.minima) | (values > self.maxima)).sum(axis=1))

    def reasons(self, X: Array, names: Sequence[str]) -> list[str]:
        def broken(row: Array) -> str:
            limits = zip(self.columns, self.minima, self.maxima, strict=True)
            return "; ".join(
                f"{names[at]} is past its limit of {low if row[at] < low else high:g}"
                for at, low, high in limits
                if row[at] < low or row[at] > high
            )

        return list(map(broken, X))
