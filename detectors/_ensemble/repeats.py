"""The member that sees a new combination of values, even if each is very near a known one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from occbench.common.arrays import Array, tiles
from occbench.detectors._ensemble.counting import RepeatedPairs
from occbench.detectors._ensemble.distances import blended, neighbours_of
from occbench.detectors._ensemble.p_values import (
    HarmonicMean,
    TailProbability,
    log_mean_exp,
    softmax_shares,
)
from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors._numerics.rows import BLOCK_VALUES

NEIGHBOURS = 32  # The nearest, with which a row is compared.
GAP_FLOOR = 0.01  # Added to a gap before its log. The smaller, the more an equal value counts.


@dataclass(frozen=True)
class ContextGaps:
    """Two scores from the gaps between a row's values and its neighbours'.

    One takes each column's least gap alone, so that the noise of the others does not drown it. The
    other takes the least geometric mean gap, which is small if a neighbour shares several values.
    """

    sample: Array
    p_values: TailProbability
    weights = (1, 1)

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        values = blended(sample)
        by_column, by_row = _least_gaps(values, sample)
        member = cls(values, TailProbability.of(by_column))
        return member, np.array([log_mean_exp(member.p_values(by_column)), by_row])

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        by_column, by_row = _least_gaps(self.sample, rows)
        return np.array([log_mean_exp(self.p_values(by_column, log_excess=True)), by_row])

    def attribution(self, rows: ScaledRows) -> Array:
        by_column, _ = _least_gaps(self.sample, rows)
        return softmax_shares(self.p_values(by_column, log_excess=True)).T


def _least_gaps(sample: Array, rows: ScaledRows) -> tuple[Array, Array]:
    assert rows.neighbours, "the rows come with their neighbours"
    values, nearest = blended(rows), rows.neighbours.nearest[:, :NEIGHBOURS]
    by_column, by_row = np.empty(values.T.shape), np.empty(len(values))
    for tile in tiles(len(values), 1 + BLOCK_VALUES // (NEIGHBOURS * values.shape[1])):
        gaps = np.abs(values[tile] - sample[nearest[tile].T])
        by_column[:, tile] = gaps.min(axis=0).T
        by_row[tile] = np.log(gaps + GAP_FLOOR).mean(axis=2).min(axis=0)
    return by_column, by_row


PARTS = RepeatedPairs.fit, ContextGaps.fit
FINE_TOLERANCE = 1 / 8  # Of a column's resolution. It undoes rounding that keeps its values apart.


@dataclass(frozen=True)
class Repeats:
    """Whether the sample has a row's values together: in pairs, and among the row's neighbours.

    Rounding that merges a column's values makes new combinations too, so p has a floor.
    """

    points: Array
    """The sample with the usual tolerance, in which neighbours are found."""
    parts: HarmonicMean
    least_p: float = 1 / 12
    weights: tuple[float] = (6,)

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        parts, scores = HarmonicMean.fit(PARTS, _with_fine_tolerance(sample), rng)
        return cls(neighbours_of(sample).points, parts), scores[None]

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        return self.parts.neg_log_p(_with_fine_tolerance(rows, self.points))[None]

    def attribution(self, rows: ScaledRows) -> Array:
        return self.parts.attribution(_with_fine_tolerance(rows, self.points))


def _with_fine_tolerance(rows: ScaledRows, points: Array | None = None) -> ScaledRows:
    assert rows.scaler.resolutions is not None
    tolerance = np.minimum(FINE_TOLERANCE * rows.scaler.resolutions, rows.scaler.tolerance)
    return replace(rows.within(tolerance), neighbours=neighbours_of(rows, points))
