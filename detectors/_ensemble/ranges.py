"""The member that sees a value far outside its column's range, however many columns there are."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors._numerics.rows import Array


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
