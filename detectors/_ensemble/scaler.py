"""Measure each column in the ways that the members need, whatever its own unit."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from occbench.detectors._numerics.rows import Array

FARTHEST = 1e12  # In standard deviations. Sums of these are finite in single precision.


class ScaledRows(NamedTuple):
    """Some rows. All but ``given`` are transposed, with a row for each of the table's columns."""

    given: Array
    standard: Array
    """Standard deviations from the mean."""
    ranks: Array
    """The share of the sample that lies below, with ties as half."""
    beyond: Array
    """Standard deviations past the sample's range, with their sign."""
    ordered: Array
    """The sample that they are measured against, as in `Scaler`."""


@dataclass(frozen=True)
class Scaler:
    origin: Array
    deviations: Array
    ordered: Array
    """Each column of the sample, standardised and sorted."""

    @classmethod
    def of(cls, sample: Array) -> Self:
        sample = sample.astype(np.float64)
        lowest, highest = sample.min(axis=0), sample.max(axis=0)
        varying = highest > lowest
        origin = sample.mean(axis=0).clip(lowest, highest)
        span = np.where(varying, highest - lowest, 1)  # Dividing first keeps the squares finite.
        deviations = span * ((sample - origin) / span).std(axis=0)
        # A constant column has no scale of its own, and takes the typical one.
        deviations[~varying] = np.median(deviations[varying]) if varying.any() else 1
        return cls(origin, deviations, np.sort(_standard(sample, origin, deviations), axis=1))

    def transform(self, X: Array) -> ScaledRows:
        from occbench.detectors._ensemble.steps import ranks

        standard = _standard(X, self.origin, self.deviations)
        within = standard.clip(self.ordered[:, :1], self.ordered[:, -1:])
        return ScaledRows(X, standard, ranks(self.ordered, within), standard - within, self.ordered)


def _standard(X: Array, origin: Array, deviations: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(((X - origin) / deviations).T.clip(-FARTHEST, FARTHEST))
