"""The member that sees a new combination of values, even if each is very near a known one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from occbench.detectors._ensemble.context import ContextGaps
from occbench.detectors._ensemble.counting import RepeatedPairs
from occbench.detectors._ensemble.distances import neighbours_of
from occbench.detectors._ensemble.harmonic_mean import HarmonicMean
from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors._numerics.rows import Array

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
        parts, scores = HarmonicMean.fit(PARTS, _finely(sample), rng)
        return cls(neighbours_of(sample).points, parts), scores[None]

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        return self.parts.neg_log_p(_finely(rows, self.points))[None]

    def attribution(self, rows: ScaledRows) -> Array:
        return self.parts.attribution(_finely(rows, self.points))


def _finely(rows: ScaledRows, points: Array | None = None) -> ScaledRows:
    assert rows.scaler.resolutions is not None
    tolerance = np.minimum(FINE_TOLERANCE * rows.scaler.resolutions, rows.scaler.tolerance)
    return replace(rows.within(tolerance), neighbours=neighbours_of(rows, points))
