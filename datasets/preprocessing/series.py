"""Where each row stands in its own series, for the steps that look at the rows before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from occbench.common.arrays import Array
from occbench.datasets.dataset import NO_ID, RowMetadata

LONGEST_GAP = 4  # In rows, for a step.


PERIODS = 5


@dataclass(frozen=True)
class Series:
    """Every method takes and returns rows in the order in which they were given."""

    metadata: RowMetadata
    n_rows: int
    known: Array | None = None
    """The sorted codes of the subjects that have parameters of their own. None pools them all."""

    @property
    def n_series(self) -> int:
        return 1 if self.metadata.group is None else len(np.unique(self.metadata.group))

    @property
    def n_subjects(self) -> int:
        return 1 if self.known is None else len(self.known)

    @cached_property
    def subject(self) -> Array:
        """Each row's index into an array of the subjects' parameters."""
        if self.known is None or self.metadata.group is None:
            return np.zeros(self.n_rows, np.intp)
        return np.searchsorted(self.known, self.metadata.group).clip(max=len(self.known) - 1)

    @cached_property
    def order(self) -> Array:
        """Series after series, each from its earliest row."""
        known = self.metadata
        keys = known.time if known.position is None else known.position, known.group
        return np.lexsort([np.arange(self.n_rows), *(key for key in keys if key is not None)])

    @cached_property
    def n_earlier(self) -> Array:
        """How many rows of its own series come before each."""
        group = self.metadata.group
        lined_up = np.zeros(self.n_rows) if group is None else group[self.order]
        counts = self._as_given(np.arange(self.n_rows) - np.searchsorted(lined_up, lined_up))
        if group is not None:
            counts[group == NO_ID] = 0
        return counts

    def by_code(self) -> Iterator[tuple[int, Array]]:
        """Each series' code, and its rows from the earliest."""
        group = np.zeros(self.n_rows, int) if self.metadata.group is None else self.metadata.group
        codes, starts = np.unique(group[self.order], return_index=True)
        return zip(codes.tolist(), np.split(self.order, starts[1:]), strict=False)

    def periods(self, count: int) -> Array:
        """Number the rows by which of ``count`` equal parts of which series they are in."""
        group = np.zeros(self.n_rows) if self.metadata.group is None else self.metadata.group
        _, series, lengths = np.unique(group, return_inverse=True, return_counts=True)
        return np.asarray(series * count + self.n_earlier * count // lengths[series])

    def steps(self, X: Array) -> Array:
        """Each value less the last known one before it, or NaN if none is that recent."""
        lined_up = X[self.order].astype(np.float64, copy=False)
        n_earlier = self.n_earlier[self.order]
        steps = np.full(X.shape, np.nan)
        for lag in range(1, LONGEST_GAP + 1 if np.isnan(lined_up).any() else 2):
            is_open = np.isnan(steps[lag:])
            is_open[n_earlier[lag:] < lag] = False
            with np.errstate(invalid="ignore", over="ignore"):
                np.subtract(lined_up[lag:], lined_up[:-lag], out=steps[lag:], where=is_open)
        return self._as_given(steps)

    def means(self, X: Array) -> Array:
        """For each subject, the mean of each column's known values, or NaN if it has none."""
        return means_by(self.subject, X, self.n_subjects)

    def totals(self, X: Array) -> Array:
        return totals_by(self.subject, X, self.n_subjects)

    def _as_given(self, lined_up: Array) -> Array:
        given = np.empty_like(lined_up)
        given[self.order] = lined_up
        return given


def totals_by(codes: Array, X: Array, n_codes: int) -> Array:
    rows = np.arange(len(codes))
    return np.asarray(csr_array((np.ones(len(codes)), (codes, rows)), (n_codes, len(codes))) @ X)


def means_by(codes: Array, X: Array, n_codes: int) -> Array:
    is_known = np.isfinite(X)
    totals, counts = (
        totals_by(codes, each, n_codes) for each in (np.where(is_known, X, 0), is_known)
    )
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))


def _drifts(X: Array, series: Series) -> Array:
    """Each period's mean less its own series', times the root of its share of the rows."""
    periods = series.periods(PERIODS)
    means = means_by(periods, X, PERIODS * (periods.max() // PERIODS + 1))
    by_series = means.reshape(-1, PERIODS, X.shape[1])
    drifts = np.nan_to_num(by_series - np.nanmean(by_series, axis=1, keepdims=True))
    shares = np.bincount(periods, minlength=len(means)) / len(X)
    return np.asarray(drifts.reshape(means.shape) * np.sqrt(shares)[:, None])


def drifting_columns(X: Array, series: Series) -> list[int]:
    """Those with over a quarter of their variance between periods, the worst first."""
    X = np.nan_to_num(X - series.means(X)[series.subject], posinf=0, neginf=0)
    shares = np.square(_drifts(X, series)).sum(axis=0) / np.maximum(X.var(axis=0), 1e-300)
    return [int(at) for at in np.argsort(-shares, kind="stable") if shares[at] > 0.25]
