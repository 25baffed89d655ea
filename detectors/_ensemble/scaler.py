"""Give the members each value as a z-score and as a rank, so that no column's unit matters."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from occbench.detectors._numerics.rows import Array
from occbench.detectors._numerics.scaling import FARTHEST, median_where_constant, min_mean_max


class ScaledRows(NamedTuple):
    """All but ``given`` are transposed, with a row for each of the table's columns."""

    given: Array
    standard: Array
    """Standard deviations from the mean."""
    ranks: Array
    """The share of the sample that lies below, with ties as half."""
    beyond: Array
    """Standard deviations past the sample's range, with their sign."""
    ordered: Array
    """`Scaler.ordered`."""


@dataclass(frozen=True)
class Scaler:
    origin: Array
    deviations: Array
    ordered: Array
    """Each column of the sample, standardised and sorted."""

    @classmethod
    def of(cls, sample: Array) -> Self:
        sample = sample.astype(np.float64)
        lowest, origin, highest = min_mean_max(sample)
        varying = highest > lowest
        span = np.where(varying, highest - lowest, 1)  # Dividing first keeps the squares finite.
        deviations = median_where_constant(span * ((sample - origin) / span).std(axis=0), varying)
        return cls(origin, deviations, np.sort(_standard(sample, origin, deviations), axis=1))

    def transform(self, X: Array) -> ScaledRows:
        from occbench.detectors._ensemble.steps import ranks

        standard = _standard(X, self.origin, self.deviations)
        within = standard.clip(self.ordered[:, :1], self.ordered[:, -1:])
        return ScaledRows(X, standard, ranks(self.ordered, within), standard - within, self.ordered)


def _standard(X: Array, origin: Array, deviations: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(((X - origin) / deviations).T.clip(-FARTHEST, FARTHEST))
