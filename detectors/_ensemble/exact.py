"""The member that sees values exactly as given, in finer detail than survives rounding."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from occbench.detectors._ensemble.context import ContextGaps
from occbench.detectors._ensemble.counting import ColumnRarity, RepeatedPairs
from occbench.detectors._ensemble.distances import neighbours_of
from occbench.detectors._ensemble.harmonic_mean import HarmonicMean
from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors._numerics.rows import Array

PARTS = ColumnRarity.fit, RepeatedPairs.fit, ContextGaps.fit


@dataclass(frozen=True)
class ExactDetail:
    """Whether a row repeats the sample's values: alone, in pairs, and among its neighbours.

    A rounded row does not, so its p-value has a floor. It ranks rows, but raises no alarm alone.
    """

    points: Array
    """The sample with the usual tolerance, in which neighbours are found."""
    parts: HarmonicMean
    least_p: float = 0.1
    weights: tuple[float] = (8,)

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        parts, scores = HarmonicMean.fit(PARTS, _exactly(sample), rng)
        return cls(neighbours_of(sample).points, parts), scores[None]

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        return self.parts.neg_log_p(_exactly(rows, self.points))[None]

    def attribution(self, rows: ScaledRows) -> Array:
        return self.parts.attribution(_exactly(rows, self.points))


def _exactly(rows: ScaledRows, points: Array | None = None) -> ScaledRows:
    return replace(rows.exactly(), neighbours=neighbours_of(rows, points))
