"""Measure the dependence between a table's rows: autocorrelation and intraclass correlation.

Columns are ranked first, so that neither units nor outliers matter. Each measure is a correlation
for each column: about 0 for independent rows, and 1 for copies.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

MIN_IN_ONE_COLUMN, MIN_ON_AVERAGE = 0.3, 0.1  # Smaller correlations are ignored.
STANDARD_ERRORS = 4.5  # Independent rows exceed this once in 300,000 columns.
FEWEST_ROWS = 10
WINDOW = 30  # Rows in each local regression on a sort key.
CHANGE_POINT_DEPTH = 3  # Up to 7 change points.
ABRUPT = 0.7  # The share of a change in the mean that must happen close to the change point.
SEGMENTS, MOST_ROWS, MOST_VALUES = 20, 20_000, 2_000_000


@dataclass(frozen=True)
class Correlation:
    """A correlation for each column. It is true if the rows are significantly dependent."""

    correlations: NDArray[np.float64]
    counts: NDArray[Any]
    """Each column's effective sample size."""

    @property
    def mean(self) -> float:
        is_known = self.counts >= FEWEST_ROWS
        return float(self.correlations[is_known].mean()) if is_known.any() else 0.0

    @property
    def significant_columns(self) -> NDArray[np.intp]:
        """Those whose correlation is both large and significant, the largest first."""
        chance = STANDARD_ERRORS / np.sqrt(np.maximum(self.counts, 1))
        found = np.flatnonzero(self.correlations > np.maximum(MIN_IN_ONE_COLUMN, chance))
        return found[np.argsort(-self.correlations[found])]

    def __bool__(self) -> bool:
        chance = STANDARD_ERRORS / np.sqrt(self.counts.max(initial=1))
        return bool(len(self.significant_columns) or self.mean > max(MIN_ON_AVERAGE, chance))


def sample_segments(order: NDArray[np.intp], width: int) -> NDArray[np.intp]:
    """Subsample a long table in evenly spaced segments, so that neighbours stay neighbours."""
    length = min(MOST_ROWS, max(500, MOST_VALUES // max(width, 1))) // SEGMENTS
    return np.concatenate([part[:length] for part in np.array_split(order, SEGMENTS)])


def autocorrelation(numbers: Matrix, blocks: NDArray[Any] | None = None) -> Correlation:
    """The lag-1 autocorrelation within blocks of consecutive rows."""
    blocks = np.zeros(len(numbers)) if blocks is None else blocks
    return _von_neumann(_centred(_ranks(numbers), blocks), blocks, _informative_rows(numbers))


def autocorrelation_beyond_sorting(numbers: Matrix, others: Matrix) -> Correlation:
    """The autocorrelation that is not due to sorting by a column of ``numbers`` or ``others``.

    Discrete sort keys and change points divide the rows into blocks. The trend along a continuous
    sort key is removed by local linear regression.
    """
    blocks, key = _sort_keys(np.column_stack([numbers, others]))
    if key is None:
        is_start = np.diff(blocks, prepend=0) != 0
        is_start[_change_points(_centred(_ranks(numbers), blocks), CHANGE_POINT_DEPTH)] = True
        return autocorrelation(numbers, is_start.cumsum())
    is_new = np.append(True, key[1:] != key[:-1])  # Ties may be similar just because they tie.
    numbers, blocks, key = numbers[is_new], blocks[is_new], key[is_new]
    windows = np.unique(
        np.column_stack([blocks, np.arange(len(key)) // WINDOW]), axis=0, return_inverse=True
    )[1]
    ranks, key = _centred(_ranks(numbers), windows), _centred(_ranks(key[:, None]), windows)
    slopes = _ratio(_block_means(ranks * key, windows), _block_means(key**2, windows))
    found = _von_neumann(ranks - slopes * key, windows, _informative_rows(numbers))
    if len(found.significant_columns) > 1:
        return found
    # A single column may just be a curved function of the key, which a line does not remove.
    return Correlation(0 * found.correlations, found.counts)


def intraclass_correlation(numbers: Matrix, subjects: NDArray[Any]) -> Correlation:
    """One minus the ratio of the variance within subjects to the total variance."""
    ranks, n_free = _ranks(numbers), len(subjects) - len(np.unique(subjects))
    within = (_centred(ranks, subjects) ** 2).sum(axis=0) / max(n_free, 1)
    total = (ranks**2).sum(axis=0) / max(len(ranks) - 1, 1)
    return _one_minus_ratio(within, total, _informative_rows(numbers), n_free)


def autocorrelation_across_subjects(numbers: Matrix, subjects: NDArray[Any]) -> Correlation:
    """The lag-1 autocorrelation of only those neighbours that belong to different subjects."""
    ranks, is_change = _ranks(numbers), np.diff(subjects) != 0
    steps = (np.diff(ranks, axis=0)[is_change] ** 2).sum(axis=0) / max(is_change.sum(), 1)
    total = 2 * ranks.var(axis=0)
    return _one_minus_ratio(steps, total, _informative_rows(numbers), is_change.sum())


def is_contiguous(values: NDArray[Any]) -> bool:
    """Whether each value's rows are all together."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    return bool((np.diff(codes) >= 0).all())


def monotonicity(values: Matrix, is_counted: Any = True) -> NDArray[np.float64]:
    """The share of the non-zero steps between rows that go in the commoner direction."""
    with np.errstate(invalid="ignore"):  # From one infinity to the next.
        steps = np.diff(values, axis=0)
    up, down = (((steps > 0) & is_counted).sum(axis=0), ((steps < 0) & is_counted).sum(axis=0))
    return _ratio(np.maximum(up, down), up + down)


def _sort_keys(columns: Matrix) -> tuple[NDArray[np.intp], NDArray[np.float64] | None]:
    """Detect a sort by several keys.

    Return a block number for each run of equal discrete keys, and the continuous key, if any, by
    which the rows are sorted within those blocks.
    """
    blocks, codes = np.zeros(len(columns), dtype=np.intp), _ranks(columns)
    is_change = np.diff(codes, axis=0) != 0
    distinct = np.array([len(pd.unique(column)) for column in codes.T])
    while True:
        is_within = (np.diff(blocks) == 0)[:, None]
        changes = (is_change & is_within).sum(axis=0)
        is_sorted = monotonicity(columns, is_within) >= 0.95
        has_runs = (changes > 0) & (changes < is_within.sum() / 3)
        is_key = has_runs & is_sorted
        for at in np.flatnonzero(has_runs & ~is_sorted & (changes < distinct * (blocks[-1] + 1))):
            is_key[at] = is_contiguous(blocks + 1j * codes[:, at])  # (block, value) pairs.
        if not is_key.any():
            is_last = is_sorted & (changes >= FEWEST_ROWS)
            return blocks, columns[:, is_last.argmax()] if is_last.any() else None
        blocks = np.cumsum([0, *(is_change[:, is_key].any(axis=1) | ~is_within[:, 0])])


def _change_points(ranks: Matrix, depth: int) -> list[int]:
    """Find abrupt shifts in the mean, by binary segmentation with the CUSUM statistic.

    They mark where one class ends and another starts, in a file that does not name its classes.
    """
    n, window = len(ranks), max(FEWEST_ROWS, len(ranks) // 20)
    if not depth or n < 4 * window:
        return []
    sizes = np.arange(1, n)[:, None]
    sums = (ranks - ranks.mean(axis=0)).cumsum(axis=0)[:-1]
    at = 1 + int((sums**2 / (sizes * (n - sizes))).sum(axis=1).argmax())
    overall = ranks[at:].mean(axis=0) - ranks[:at].mean(axis=0)
    nearby = ranks[at:][:window].mean(axis=0) - ranks[:at][-window:].mean(axis=0)
    if nearby @ overall < ABRUPT * overall @ overall:
        return []
    after = [at + point for point in _change_points(ranks[at:], depth - 1)]
    return [*_change_points(ranks[:at], depth - 1), at, *after]


def _von_neumann(centred: Matrix, blocks: NDArray[Any], counts: NDArray[Any]) -> Correlation:
    """Estimate the autocorrelation from von Neumann's ratio of squared successive differences."""
    is_pair = np.diff(blocks) == 0
    steps = (np.diff(centred, axis=0)[is_pair] ** 2).sum(axis=0)
    total = 2 * (centred**2).sum(axis=0)  # The expected steps, in a random order.
    # In a column that is nearly constant within blocks, a few rows hold all the variance. So the
    # effective sample size is 3n / kurtosis, which is n for Gaussian values.
    n_effective = 3 * _ratio((centred**2).sum(axis=0) ** 2, (centred**4).sum(axis=0))
    return _one_minus_ratio(steps, total, np.minimum(counts, n_effective), is_pair.sum())


def _one_minus_ratio(part: Matrix, total: Matrix, counts: NDArray[Any], most: int) -> Correlation:
    return Correlation(_ratio(total - part, total), np.minimum(counts, most))


def _ranks(numbers: Matrix) -> Matrix:
    """Centred ranks, with 0 for a missing value."""
    ranks = pd.DataFrame(numbers).rank()
    return (ranks - ranks.mean()).fillna(0).to_numpy()


def _informative_rows(numbers: Matrix) -> NDArray[Any]:
    """Count the values other than the median: in a nearly constant column, only they matter."""
    frame = pd.DataFrame(numbers)
    return (frame.notna() & frame.ne(frame.median())).sum().to_numpy()


def _block_means(values: Matrix, blocks: NDArray[Any]) -> Matrix:
    return pd.DataFrame(values).groupby(blocks).transform("mean").to_numpy()


def _centred(values: Matrix, blocks: NDArray[Any]) -> Matrix:
    return values - _block_means(values, blocks)


def _ratio(above: NDArray[Any], below: NDArray[Any]) -> NDArray[np.float64]:
    return np.where(below > 1e-9, above / np.maximum(below, 1e-9), 0)
