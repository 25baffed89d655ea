"""The members that look at one value or a pair: how many training rows are near, or how far out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._ensemble.p_values import (
    TailProbability,
    log_mean_exp,
    softmax_shares,
)
from occbench.detectors._ensemble.scaler import ScaledRows, StoresOnlyFields

WIDTHS = 4.0 ** np.arange(-8, 1)  # In standard deviations. Any under the tolerance is raised.
BANDS = slice(0, 1), slice(0, 6), slice(6, 9)  # Of WIDTHS: the same value, close by, and wide.
GRIDS = 3, 6, 12, 24, 64  # Bins along each column.
FINEST = 4096  # Bins along each column, so many that rows share one mostly by being equal.
MAX_PAIRS = 48
USUAL_WIDTH = 6  # With this many columns, these members have a weight of 1.


LEAST_P = 1 / 8


@dataclass(frozen=True)
class ColumnRarity:
    """A value is anomalous if few others in its column are near it, at any of three scales."""

    p_values: TailProbability
    weights: list[float]

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        rarities = _rarities(sample, itself=1)
        p_values = TailProbability.of(rarities)
        scores = np.array([log_mean_exp(each) for each in _weightings(p_values(rarities), sample)])
        return cls(p_values, [_weight(sample), 1.0][: len(scores)]), scores

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        return np.array([log_mean_exp(each) for each in _weightings(self._neg_log_p(rows), rows)])

    def attribution(self, rows: ScaledRows) -> Array:
        shares = np.sum([softmax_shares(e) for e in _weightings(self._neg_log_p(rows), rows)], 0)
        return shares.reshape(len(rows.standard), len(BANDS), -1).sum(axis=1).T

    def _neg_log_p(self, rows: ScaledRows) -> Array:
        return self.p_values(_rarities(rows), log_excess=True)


@dataclass(frozen=True)
class PairRarity:
    """Two values are anomalous together if their ranks fall in sparse bins of 2-D histograms."""

    pairs: Array
    shifts: Array
    """For each grid and pair, the random offset of the bins along each of the two columns."""
    counts: list[Array]
    """For each grid and pair, the number of rows in each bin."""
    p_values: TailProbability
    weights: list[float]

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        pairs = random_pairs(np.flatnonzero(np.ptp(sample.ranks, axis=1)), rng)
        shifts = rng.random((len(GRIDS), len(pairs), 2))
        bins = _bins(sample, pairs, shifts)
        counts = [
            np.array([np.bincount(own, minlength=(grid + 1) ** 2) for own in by_pair], np.int32)
            for grid, by_pair in zip(GRIDS, bins, strict=True)
        ]
        rarities = _joint_rarities(counts, bins, itself=1)
        member = cls(pairs, shifts, counts, TailProbability.of(rarities), [_weight(sample)])
        return member, log_mean_exp(member.p_values(rarities))[None]

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        return log_mean_exp(self._neg_log_p(rows))[None]

    def attribution(self, rows: ScaledRows) -> Array:
        return _by_column(self._neg_log_p(rows), self.pairs, rows)

    def _neg_log_p(self, rows: ScaledRows) -> Array:
        bins = _bins(rows, self.pairs, self.shifts)
        return self.p_values(_joint_rarities(self.counts, bins), log_excess=True)


@dataclass(frozen=True)
class RepeatedPairs(StoresOnlyFields):
    """Two values are anomalous together if few rows have both, such as a product and a price."""

    pairs: Array
    cells: Array
    """The sample's bins on the finest grid, for all of the pairs, sorted."""
    p_values: TailProbability
    weights = (1,)

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        pairs = random_pairs(np.flatnonzero(np.ptp(sample.ranks, axis=1)), rng)
        own = _cells(sample, pairs)
        cells = np.sort(own, axis=None)
        rarities = _cell_rarities(_searchable(cells, len(pairs)), own, itself=1)
        member = cls(pairs, cells, TailProbability.of(rarities))
        return member, log_mean_exp(member.p_values(rarities))[None]

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        return log_mean_exp(self._neg_log_p(rows))[None]

    def attribution(self, rows: ScaledRows) -> Array:
        return _by_column(self._neg_log_p(rows), self.pairs, rows)

    def _neg_log_p(self, rows: ScaledRows) -> Array:
        return self.p_values(_cell_rarities(self._known, _cells(rows, self.pairs)), log_excess=True)

    @cached_property
    def _known(self) -> Any:
        return _searchable(self.cells, len(self.pairs))


def random_pairs(columns: Array, rng: np.random.Generator) -> Array:
    """Draw distinct pairs without listing them all, which would take the square of the columns."""
    if len(columns) < 2:  # A lone column is paired with itself.
        return np.full((1, 2), columns.max(initial=0))
    ends = np.cumsum(np.arange(len(columns) - 1, 0, -1))  # Of each column's pairs with later ones.
    drawn = rng.choice(ends[-1], min(ends[-1], MAX_PAIRS), replace=False)
    first = np.searchsorted(ends, drawn, side="right")
    return columns[np.column_stack([first, len(columns) - (ends[first] - drawn)])]


def _weight(sample: ScaledRows) -> float:
    """Lower with more columns, since a normal row then has a rare value by chance more often."""
    n_varying = int(np.count_nonzero(np.ptp(sample.ranks, axis=1)))
    return float(np.sqrt(USUAL_WIDTH / max(1, n_varying)))


def _weightings(neg_log_p: Array, rows: ScaledRows) -> list[Array]:
    """Weight the columns equally, and in a sparse table also by their densities.

    There normal rows often bring a new value to some column, which must not hide a dense column's
    fault. So with equal weights, p is not extrapolated past that of the rarest training value.
    """
    if (densities := rows.scaler.densities) is None:
        return [neg_log_p]
    rarest = np.log(rows.scaler.ordered.shape[1] + 1)
    return [neg_log_p.clip(max=rarest), neg_log_p + np.log(densities).repeat(len(BANDS))[:, None]]


def _rarities(rows: ScaledRows, itself: int = 0) -> Array:
    """−log count, per column and band. ``itself`` is 1 to leave a training row out of it."""
    from occbench.detectors._ensemble.steps import counts_within, raise_chance_dips

    columns, values = rows.scaler.columns, rows.standard
    widths, close = np.maximum(WIDTHS, rows.tolerance), BANDS[1]
    counts = counts_within(columns, values, widths)
    counts -= itself
    if rows.resolutions is not None:
        raise_chance_dips(counts[close], columns, values, widths[close], rows.resolutions)
    counts += 0.5
    logs, excess = np.log(counts, out=counts), np.log1p(abs(rows.beyond))
    rarities = np.stack([excess - sum(logs[band]) / len(logs[band]) for band in BANDS], axis=1)
    return rarities.reshape(-1, values.shape[1])


def _bins(rows: ScaledRows, pairs: Array, shifts: Array) -> list[Array]:
    ranks, bins = rows.ranks[pairs], []
    for grid, shift in zip(GRIDS, shifts, strict=True):
        places = (ranks * grid + shift[..., None]).astype(np.int32)
        bins.append(places[:, 0] * (grid + 1) + places[:, 1])
    return bins


def _joint_rarities(counts: list[Array], bins: list[Array], itself: int = 0) -> Array:
    each_pair, product = np.arange(len(bins[0]))[:, None], np.ones(bins[0].shape)
    for table, places in zip(counts, bins, strict=True):
        product *= table.take(each_pair * table.shape[1] + places) + (0.5 - itself)
    return -np.log(product) / len(counts)


def _cells(rows: ScaledRows, pairs: Array) -> Array:
    first, second = (rows.ranks * FINEST).astype(np.int32)[pairs.T]
    each_pair = np.arange(len(pairs), dtype=np.int32)[:, None]
    return np.asarray((each_pair * FINEST + first) * FINEST + second)


def _cell_rarities(known: Any, cells: Array, itself: int = 0) -> Array:
    from occbench.detectors._ensemble.steps import counts_within

    return np.asarray(-np.log(counts_within(known, _spread(cells), np.zeros(1))[0] - itself + 0.5))


def _searchable(cells: Array, n_pairs: int) -> Any:
    from occbench.detectors._ensemble.steps import SortedColumns

    return SortedColumns.of(_spread(cells.reshape(n_pairs, -1)))


def _spread(cells: Array) -> Array:
    """Each pair's cells, exactly, over the range that a search's buckets cover."""
    from occbench.detectors._ensemble.steps import SPAN

    return np.asarray(SPAN * (cells / FINEST**2 - np.arange(len(cells))[:, None] - 0.5))


def _by_column(neg_log_p: Array, pairs: Array, rows: ScaledRows) -> Array:
    attribution = np.zeros(rows.ranks.shape)
    np.add.at(attribution, pairs, softmax_shares(neg_log_p)[:, None])
    return attribution.T


@dataclass(frozen=True)
class ExactRarity:
    """The density members again, with no tolerance.

    A rounded row looks to them like an anomaly, so they may rank rows but must not raise an alarm.
    """

    columns: ColumnRarity
    pairs: PairRarity
    least_p: float = 0
    ceilings: Array | float = np.inf
    """On the scores of a model that was stored without a ``least_p``."""

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        exact = sample.within(0.0)
        columns, by_column = ColumnRarity.fit(exact, rng)
        pairs, by_pair = PairRarity.fit(exact, rng)
        return cls(columns, pairs, LEAST_P), np.vstack([by_column, by_pair])

    @property
    def weights(self) -> list[float]:
        return [*self.columns.weights, *self.pairs.weights]

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        exact = rows.within(0.0)
        scores = [self.columns.anomaly_scores(exact), self.pairs.anomaly_scores(exact)]
        return np.minimum(np.vstack(scores), self.ceilings)

    def attribution(self, rows: ScaledRows) -> Array:
        return self.columns.attribution(rows.within(0.0))


@dataclass(frozen=True)
class RangeExcess:
    """How far the row's worst value lies beyond the sample's range, in widths of that range."""

    weights = (1,)

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        # Without itself, a column's lowest or highest value meets a range that ends at the next.
        values, ordered = sample.standard, sample.scaler.ordered
        above = _excess(values - ordered[:, -2:-1], ordered[:, -2:-1] - ordered[:, :1])
        below = _excess(ordered[:, 1:2] - values, ordered[:, -1:] - ordered[:, 1:2])
        return cls(), _scored(np.maximum(above, below), sample).max(axis=0, keepdims=True)

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        return self.attribution(rows).max(axis=1)[None]

    def attribution(self, rows: ScaledRows) -> Array:
        ordered = rows.scaler.ordered
        return _scored(_excess(np.abs(rows.beyond), ordered[:, -1:] - ordered[:, :1]), rows).T


def _excess(beyond: Array, widths: Array) -> Array:
    """A constant column has no range, so a width is at least one standard deviation."""
    return beyond.clip(min=0) / widths.clip(min=1)


def _scored(excess: Array, rows: ScaledRows) -> Array:
    """In a sparse table, a column's range is known only as far as its values are dense."""
    densities = rows.scaler.densities
    return np.log1p(excess if densities is None else excess * densities[:, None])
