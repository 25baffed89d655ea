"""Each column's plausible range, estimated from rows that may hold outliers and sentinels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from occbench.common.arrays import Array

REACH = 5
"""An outlier lies over this many times as far from the middle as any ordinary value."""


MANY_VALUES = 30
CLUSTER_SIZE, CLUSTER_WIDTH = 6, 0.15  # The width is a share of its distance from the middle.


SKEW = 2  # A long tail reaches over this many times as far from the median as the short one.
DEEPEST = 1e-4  # Of the knee. Zero has no log, and counts as this.
ROUNDING = 0.01  # In standard deviations. A value this small may be rounded to zero.


def rare_count(n_rows: int) -> int:
    return max(2, n_rows // 100)


def is_rare(is_affected: Any) -> Any:
    """Whether at most 1% of the rows, or two, are affected; for a matrix, in each column."""
    return is_affected.sum(axis=0) <= rare_count(len(is_affected))


def rarely_broken(is_broken: NDArray[np.bool_], counts: Array | None = None) -> NDArray[np.bool_]:
    """Choose the columns whose rules to enforce, from the least often broken.

    It stops before the rows that break any of them are no longer `is_rare`.
    """
    counts = is_broken.sum(axis=0) if counts is None else counts
    rarest = np.full(len(is_broken), np.inf)  # Of the rules that each row breaks.
    for column in sorted(np.flatnonzero(is_broken.any(axis=0)), key=lambda at: -counts[at]):
        rarest[is_broken[:, column]] = counts[column]
    rarest.sort()
    # Leave one out: without that row, its column's rule would have been broken once less.
    return np.asarray(counts < rarest[min(rare_count(len(rarest)), len(rarest) - 1)] - 1)


@dataclass(frozen=True)
class Ranges:
    low: Array
    high: Array
    is_constant: NDArray[np.bool_]
    sentinels: Array
    """Outliers, such as −9999, that are too common to be alarms, and so mean "missing"."""
    sentinel_columns: NDArray[np.intp] | None = None
    """The column of each. Earlier models lack this, and their columns share the sentinels."""

    @classmethod
    def fit(cls, X: Array, is_numeric: NDArray[np.bool_]) -> Self:
        low, high = np.full(X.shape[1], -np.inf), np.full(X.shape[1], np.inf)
        is_constant = np.zeros(X.shape[1], dtype=bool)
        for at, column in enumerate(X.T):
            values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
            if bounds := _constant_range(values, counts):
                (low[at], high[at]), is_constant[at] = bounds, True
            elif is_numeric[at]:
                low[at], high[at] = _outlier_fences(values)

        is_outlier = ((low > X) | (high < X)) & ~is_constant
        columns, sentinels = _repeated(X, is_outlier & ~rarely_broken(is_outlier))
        is_sentinel = _matches(X, columns, sentinels)
        # Many outliers that all differ are another operating mode, so the range takes them in.
        for at in np.flatnonzero(~is_rare(is_outlier & ~is_sentinel)).tolist():
            values = X[np.isfinite(X[:, at]), at]
            middle = (low[at] + high[at]) / 2
            reach = REACH * np.abs(values - middle).max()
            low[at], high[at] = middle - reach, middle + reach
        is_used = (low[columns] > sentinels) | (high[columns] < sentinels)
        found = set(zip(columns[is_used].tolist(), sentinels[is_used].tolist(), strict=True))
        # A logger has one sentinel for all of its sensors, though it is less far from some.
        for value in {value for _, value in found}:
            places = np.flatnonzero((value == X).any(axis=0) & is_numeric & ~is_constant)
            found |= {(at, value) for at in places.tolist() if _stands_apart(X[:, at], value)}
        columns, sentinels = np.array(sorted(found)).reshape(-1, 2).T
        return cls(low, high, is_constant, sentinels, columns.astype(np.intp))

    def are_outside(self, X: Array) -> NDArray[np.bool_]:
        return np.asarray((self.low > X) | (self.high < X))

    def are_sentinels(self, X: Array) -> NDArray[np.bool_]:
        if self.sentinel_columns is None:
            return np.asarray(self.are_outside(X) & ~self.is_constant & np.isin(X, self.sentinels))
        return _matches(X, self.sentinel_columns, self.sentinels)

    def clustered_sentinels(self) -> NDArray[np.bool_]:
        """Whether each is one of many close values in its column."""
        assert self.sentinel_columns is not None
        found = np.zeros(len(self.sentinels), dtype=bool)
        for at in np.unique(self.sentinel_columns):
            is_its = self.sentinel_columns == at
            values = self.sentinels[is_its]  # They are sorted.
            reach = CLUSTER_WIDTH * np.abs(values - (self.low[at] + self.high[at]) / 2)
            ends = np.searchsorted(values, values + reach, "right")
            found[is_its] = ends - np.searchsorted(values, values - reach) >= CLUSTER_SIZE
        return found

    def excess(self, values: Array, columns: NDArray[np.intp]) -> Array:
        """How far outside its column's range each value lies, in half-widths or in its constant."""
        low, high = self.low[columns], self.high[columns]
        with np.errstate(over="ignore", invalid="ignore"):
            unit = np.where(self.is_constant[columns], np.abs(high), (high - low) / 2)
            distance = np.abs(values - values.clip(low, high))
            return np.nan_to_num(distance / np.where(unit > 0, unit, 1))


def _repeated(X: Array, is_outlier: NDArray[np.bool_]) -> tuple[NDArray[np.intp], Array]:
    """The columns and values of the outliers that recur in a column, or once each in several."""
    cells = np.column_stack([np.nonzero(is_outlier)[1], X[is_outlier]])
    cells, counts = np.unique(cells, axis=0, return_counts=True)
    singles, n_columns = np.unique(cells[counts == 1, 1], return_counts=True)
    columns, values = cells[(counts > 1) | np.isin(cells[:, 1], singles[n_columns > 1])].T
    return columns.astype(np.intp), values


def _stands_apart(column: Array, value: float) -> bool:
    """Whether it is the lowest or highest of many values, beyond the widest gap among them."""
    values = np.unique(column[np.isfinite(column)])
    gaps = np.diff(values if values[0] == value else values[::-1] if values[-1] == value else [])
    return bool(value and len(gaps) > MANY_VALUES and abs(gaps[0]) > np.abs(gaps[1:]).max())


def _matches(X: Array, columns: NDArray[np.intp], values: Array) -> NDArray[np.bool_]:
    found = np.zeros(X.shape, dtype=bool)
    for at in np.unique(columns):
        found[:, at] = np.isin(X[:, at], values[columns == at])
    return found


def lone_exceptions(X: Array) -> NDArray[np.bool_]:
    """The cells without which their column would have been constant, at another value or blank."""
    is_filled = ~np.isnan(X)
    is_lowest, is_highest = np.fmin.reduce(X) == X, np.fmax.reduce(X) == X
    is_usual = np.where(is_lowest.sum(axis=0) >= is_highest.sum(axis=0), is_lowest, is_highest)
    is_other = is_filled & ~(is_usual & (is_usual.sum(axis=0) > 1))
    is_lone = (is_filled & ~is_usual).sum(axis=0) <= 1 + _n_overlooked(is_usual.sum(axis=0))
    return np.asarray(is_other & is_lone)


def _n_overlooked(n_usual: Any) -> Any:
    """Among 50 values or more of a constant, one may differ."""
    return (n_usual >= 50) * 1


def _constant_range(values: Array, counts: Array) -> tuple[float, float] | None:
    """The range of a constant column, or None."""
    if not len(values):
        return np.inf, -np.inf
    usual = float(values[counts.argmax()])
    n_others = counts[~np.isclose(values, usual, rtol=1e-14, atol=0)].sum()
    if n_others > _n_overlooked(counts.max()):
        return None
    # 0.1 in single precision is the same reading as 0.1 in double.
    slack = abs(usual) * (1e-14 if usual.is_integer() and abs(usual) < 2**53 else 2**-23)
    # And 21.11 is 21.1111, rounded.
    digits = f"{usual:.6e}".partition("e")
    n_digits = len(digits[0].strip("-0").replace(".", ""))
    if not usual.is_integer() and n_digits > 1:
        slack = max(slack, 0.5 * 10.0 ** (int(digits[2]) + 1 - n_digits))
    return usual - slack, usual + slack


def _outlier_fences(values: Array) -> tuple[float, float]:
    """Fence off the values beyond the first REACH-fold gap in the distances from the median.

    Only the tail is searched, and a long tail has no such gap. ``values`` are distinct and sorted,
    so a sentinel counts once however many rows hold it.
    """
    middle = float(values[(len(values) - 1) // 2])
    with np.errstate(over="ignore"):
        distances = np.sort(np.abs(values - middle))[1:]
        count = len(distances)
        farthest = distances[max((count + 1) // 2, count - max(3, count // 10)) - 1 :]
        is_last = np.append(farthest[1:] > REACH * farthest[:-1], True)
        reach = float(REACH * farthest[is_last.argmax()])
    return middle - reach, middle + reach


@dataclass(frozen=True)
class LongTails:
    """Puts the lowest 1% of a long-tailed column, such as a log-normal one, on a log scale.

    There a fall to a thousandth of the median is otherwise a fraction of a standard deviation.
    """

    columns: NDArray[np.intp]
    knees: Array
    """Each column's 1st percentile, or its 99th if the column is negative."""
    deviations: Array

    @classmethod
    def fit(cls, X: Array, is_numeric: NDArray[np.bool_]) -> Self:
        """``X`` has NaN for its blanks and outliers."""
        found = []
        for at in np.flatnonzero(is_numeric):
            values = np.sort(X[np.isfinite(X[:, at]), at])
            if knee := _knee(values) or -_knee(-values[::-1]):
                largest = np.abs(values).max()  # Dividing first keeps the squares finite.
                found.append((at, knee, largest * (values / largest).std()))
        columns, knees, deviations = np.array(found).reshape(-1, 3).T
        return cls(columns.astype(np.intp), knees, deviations)

    def stretch(self, X: Array) -> Array:
        """Move a value by a standard deviation for each factor of e below the knee, in place."""
        with np.errstate(over="ignore"):
            ratios = X[:, self.columns] / self.knees
        # Where rounding would turn ordinary values into zeros, a zero is no sign of a fall.
        ratios[(ratios <= 0) & (np.abs(self.knees) < ROUNDING * self.deviations)] = 1
        X[:, self.columns] += (
            np.sign(self.knees) * self.deviations * np.log(ratios.clip(DEEPEST, 1))
        )
        return X


def _knee(values: Array) -> float:
    """The 1st percentile of sorted values that are positive and skewed to the right, or else 0."""
    few = rare_count(len(values))
    if len(values) < 10 * few:
        return 0.0
    # The highest is the 97th percentile, so that a few spikes do not make a tail.
    lowest, middle, highest = values[[few, len(values) // 2, -1 - 3 * few]].tolist()
    if lowest <= 0 or highest - middle <= SKEW * (middle - lowest):
        return 0.0
    # In a column of counts that starts at 1, zero is only the next step down.
    return lowest if lowest > 1.5 * np.diff(np.unique(values[few:])).min() else 0.0
