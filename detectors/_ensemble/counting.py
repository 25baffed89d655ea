"""The density members, which count the training rows near a value or near a pair of values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors._ensemble.tail_probabilities import (
    TailProbability,
    log_mean_exp,
    softmax_shares,
)
from occbench.detectors._numerics.rows import Array

WIDTHS = 4.0 ** np.arange(-8, 1)  # In standard deviations.
BANDS = slice(0, 1), slice(0, 6), slice(6, 9)  # Of WIDTHS: the same value, close by, and wide.
GRIDS = 3, 6, 12, 24, 64  # Bins along each column.
MAX_PAIRS = 48
USUAL_WIDTH = 6  # With this many columns, these members have a weight of 1.


@dataclass(frozen=True)
class ColumnRarity:
    """A value is anomalous if few others in its column are near it, at any of three scales."""

    p_values: TailProbability
    weights: list[float]

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        rarities = _rarities(sample, itself=1)
        member = cls(TailProbability.of(rarities), [_weight(sample)])
        return member, log_mean_exp(member.p_values(rarities))[None]

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        return log_mean_exp(self._neg_log_p(rows))[None]

    def attribution(self, rows: ScaledRows) -> Array:
        shares = softmax_shares(self._neg_log_p(rows))
        return shares.reshape(len(rows.ordered), len(BANDS), -1).sum(axis=1).T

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
        varying = np.flatnonzero(np.ptp(sample.ranks, axis=1))
        pairs = varying[np.column_stack(np.triu_indices(len(varying), 1))]
        if not len(pairs):  # A lone column is paired with itself.
            pairs = np.full((1, 2), varying.max(initial=0))
        pairs = rng.choice(pairs, min(len(pairs), MAX_PAIRS), replace=False)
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
        attribution = np.zeros(rows.ranks.shape)
        np.add.at(attribution, self.pairs, softmax_shares(self._neg_log_p(rows))[:, None])
        return attribution.T

    def _neg_log_p(self, rows: ScaledRows) -> Array:
        bins = _bins(rows, self.pairs, self.shifts)
        return self.p_values(_joint_rarities(self.counts, bins), log_excess=True)


def _weight(sample: ScaledRows) -> float:
    """Lower with more columns, since a normal row then has a rare value by chance more often."""
    n_varying = int(np.count_nonzero(np.ptp(sample.ranks, axis=1)))
    return float(np.sqrt(USUAL_WIDTH / max(1, n_varying)))


def _rarities(rows: ScaledRows, itself: int = 0) -> Array:
    """−log count, per column and band. ``itself`` is 1 to leave a training row out of it."""
    from occbench.detectors._ensemble.steps import counts_within

    rarities = []
    for column, values, beyond in zip(rows.ordered, rows.standard, rows.beyond, strict=True):
        logs = -np.log(counts_within(column, values, WIDTHS) - itself + 0.5)
        rarities += [sum(logs[band]) / len(logs[band]) + np.log1p(abs(beyond)) for band in BANDS]
    return np.array(rarities)


def _bins(rows: ScaledRows, pairs: Array, shifts: Array) -> list[Array]:
    ranks, bins = rows.ranks[pairs], []
    for grid, shift in zip(GRIDS, shifts, strict=True):
        places = (ranks * grid + shift[..., None]).astype(np.int32)
        bins.append(places[:, 0] * (grid + 1) + places[:, 1])
    return bins


def _joint_rarities(counts: list[Array], bins: list[Array], itself: int = 0) -> Array:
    found = (np.take_along_axis(*each, axis=1) for each in zip(counts, bins, strict=True))
    return -np.log(np.prod([each - itself + 0.5 for each in found], axis=0)) / len(counts)
