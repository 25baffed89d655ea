"""Each column's plausible range, estimated from rows that may hold outliers and sentinels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from occbench.datasets.preprocessing.steps import Array

REACH = 5
"""An outlier lies over this many times as far from the middle as any ordinary value."""


def rare_count(n_rows: int) -> int:
    return max(2, n_rows // 100)


def is_rare(is_affected: Any) -> Any:
    """Whether at most 1% of the rows, or two, are affected; for a matrix, in each column."""
    return is_affected.sum(axis=0) <= rare_count(len(is_affected))


@dataclass(frozen=True)
class Ranges:
    low: Array
    high: Array
    is_constant: NDArray[np.bool_]
    sentinels: Array
    """Outliers, such as −9999, that are too common to be alarms, and so mean "missing"."""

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
        values, counts = np.unique(X[is_outlier], return_counts=True)
        sentinels = values[:0] if is_rare(is_outlier.any(axis=1)) else values[counts > 1]
        # Many outliers that all differ are another operating mode, so the range takes them in.
        is_outlier[is_outlier] = ~np.isin(X[is_outlier], sentinels)
        for at in np.flatnonzero(~is_rare(is_outlier)).tolist():
            values = X[np.isfinite(X[:, at]), at]
            middle = (low[at] + high[at]) / 2
            reach = REACH * np.abs(values - middle).max()
            low[at], high[at] = middle - reach, middle + reach
        is_used = ((low > X) | (high < X)) & ~is_constant
        return cls(low, high, is_constant, np.intersect1d(sentinels, X[is_used]))

    def are_outside(self, X: Array) -> NDArray[np.bool_]:
        return np.asarray((self.low > X) | (self.high < X))

    def are_sentinels(self, X: Array) -> NDArray[np.bool_]:
        found = np.zeros(X.shape, dtype=bool)
        if len(self.sentinels):
            is_outside = self.are_outside(X) & ~self.is_constant
            found[is_outside] = np.isin(X[is_outside], self.sentinels)
        return found


def _constant_range(values: Array, counts: Array) -> tuple[float, float] | None:
    """The range of a constant column, or None. Among 50 values or more, one may differ."""
    if not len(values):
        return np.inf, -np.inf
    usual = float(values[counts.argmax()])
    n_others = counts[~np.isclose(values, usual, rtol=1e-14, atol=0)].sum()
    if n_others > (counts.max() >= 50):
        return None
    # 0.1 in single precision is the same reading as 0.1 in double.
    slack = abs(usual) * (1e-14 if usual.is_integer() and abs(usual) < 2**53 else 2**-23)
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
