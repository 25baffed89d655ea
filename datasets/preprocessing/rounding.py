"""Undo rounding: read 21.11 as the 21.1111 that training had, if it has lost only digits.

A value's digits give the interval that it could have been rounded from. Nothing but its own row is
consulted, so a row is read in the same way in any batch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from occbench.common.arrays import Array, row_blocks

QUANTILES = 256
CROWDED = 0.1  # With this share of a column in one interval, rounding has erased its shape.
DOUBLE, SINGLE = 12, 7  # The significant digits that are read, short of each type's own error.
NOWHERE = 1000  # Beyond every decimal place. Zero and blanks have no digits.
POWERS = 10.0 ** np.r_[:309, -308:0]  # Indexed by the exponent, which is quicker than raising.


@dataclass(frozen=True)
class Rounding:
    quantiles: Array
    """For each column, evenly spaced order statistics of its finite values."""
    finest: Array
    """For each column, the place of the last digit that training had: −2 for hundredths."""

    @classmethod
    def fit(cls, X: Array, is_numeric: NDArray[np.bool_]) -> Self:
        quantiles = np.zeros((X.shape[1], min(len(X), QUANTILES)))
        shares = np.linspace(0, 1, quantiles.shape[1])
        for at in np.flatnonzero(is_numeric):
            if len(values := np.sort(X[np.isfinite(X[:, at]), at])):
                quantiles[at] = values[np.rint(shares * (len(values) - 1)).astype(int)]
        return cls(quantiles, _digit_places(quantiles, DOUBLE)[1].min(axis=1))

    def undo(self, X: Array) -> Array:
        """Replace each rounded value by the median of the training values that round to it."""
        X = np.array(X, dtype=np.float64)
        for block in (X[rows] for rows in row_blocks(X)):
            places = self._rounded_places(block)
            rows, columns = np.nonzero(places > self.finest)
            block[rows, columns] = self._restored(
                block[rows, columns], columns, places[rows, columns]
            )
        return X

    def are_coarse(self, X: Array) -> NDArray[np.bool_]:
        """Which cells `undo` restores, in rows whose other columns have lost digits too.

        A lone round number is more likely a sensor that is stuck.
        """
        is_coarse = np.zeros(X.shape, bool)
        for block in row_blocks(X):
            rows = block.start + np.flatnonzero(self._are_rounded_rows(_places(X[block])[1]))
            if len(rows):
                is_coarse[rows] = np.abs(self.undo(X[rows]) - X[rows]) > 0
        return is_coarse

    def _restored(self, values: Array, columns: Array, places: Array) -> Array:
        # A half may have been rounded either way, and then stored in single precision.
        reach = 0.5 * POWERS[places] + 2**-23 * np.abs(values)
        start = self._count_below(values - reach, columns)
        stop = self._count_below(values + reach, columns, "right")
        if not len(near := np.flatnonzero(start < stop)):
            return values
        start, stop, columns, count = (
            start[near],
            stop[near],
            columns[near],
            self.quantiles.shape[1],
        )
        medians = self.quantiles[columns, (start + stop - 1) // 2]
        # Elsewhere a column is smooth, and a rounded value is as ordinary as those around it.
        matters = (
            (self._copies(medians, columns) > 1)
            | (stop - start >= CROWDED * count)
            | (start == 0)
            | (stop == count)
        )
        is_restored = matters & (self._copies(values[near], columns) == 0)
        values[near[is_restored]] = medians[is_restored]
        return values

    def _copies(self, values: Array, columns: Array) -> Array:
        return self._count_below(values, columns, "right") - self._count_below(values, columns)

    def _count_below(self, values: Array, columns: Array, side: Any = "left") -> Array:
        """How many of its own column's quantiles lie below each value."""
        keys = columns.astype(complex)
        keys.imag = values  # Multiplied by 1j, an infinity would lose its column.
        found = self._all_quantiles.searchsorted(keys, side)
        return np.asarray(found - columns * self.quantiles.shape[1])

    @cached_property
    def _all_quantiles(self) -> Array:
        """Complex numbers sort by their real part first, so one search serves every column."""
        return (np.arange(len(self.quantiles))[:, None] + 1j * self.quantiles).ravel()

    def _are_rounded_rows(self, last: Array) -> NDArray[np.bool_]:
        """Whether several of a row's columns have fewer digits than training had."""
        is_short = (self.finest < last.min(axis=1, keepdims=True)).sum(axis=1) > 1
        return np.asarray(is_short & ((self.finest < last) & (last < NOWHERE)).any(axis=1))

    def _rounded_places(self, X: Array) -> Array:
        """The coarsest place to which each value may have been rounded.

        Faults give round numbers too, such as 0 or 100, so trailing zeros count only so far.
        """
        first, last = _places(X)
        # By itself, a value must have kept two digits and a decimal, or six digits as in %g.
        alone = np.maximum(np.minimum(first - 1, -1), first - 5)

        # If other columns have lost digits too, the row shows how many decimals or digits are left,
        # and it is enough to have kept two digits or a decimal.
        row_last = last.min(axis=1, keepdims=True)
        row_span = (first - last).max(axis=1, keepdims=True)
        shown = np.minimum(np.maximum(row_last, first - row_span), np.maximum(first - 1, -1))
        coarsest = np.where(self._are_rounded_rows(last)[:, None], np.maximum(alone, shown), alone)
        return np.where(np.isfinite(X), np.minimum(last, coarsest), -NOWHERE)


def _places(X: Array) -> tuple[Array, Array]:
    with np.errstate(over="ignore"):
        is_single = (X.astype(np.float32) == X) & (np.rint(X) != X)
    return _digit_places(X, np.where(is_single, SINGLE, DOUBLE))


def _digit_places(X: Array, n_digits: Array | int) -> tuple[Array, Array]:
    """The places of each value's first and last digits other than 0: 1 and −2 for 21.11."""
    sizes = np.abs(X)
    has_digits = (sizes > 1e-290) & (sizes < np.inf)
    sizes = np.where(has_digits, sizes, 1)
    first = np.floor(np.log10(sizes)).astype(np.int16)
    last = (first + 1 - n_digits).astype(np.int16)
    digits = np.rint(sizes / POWERS[last])
    for n_zeros in (8, 4, 2, 1):
        shorter = digits / 10**n_zeros
        is_whole = shorter == np.rint(shorter)
        digits, last = np.where(is_whole, shorter, digits), last + is_whole * np.int16(n_zeros)
    return np.where(has_digits, first, -NOWHERE), np.where(has_digits, last, NOWHERE)
