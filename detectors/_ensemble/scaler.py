"""Give the members each value as a z-score and as a rank, so that no column's unit matters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.scaling import FARTHEST, median_where_constant, min_mean_max

TOLERANCE = 1 / 64  # In standard deviations. Rounding that moves a value less is not noticed.
SPARSE = 0.25  # A table is sparse if its columns' mean density is lower.


class StoresOnlyFields:
    """For a dataclass whose cached properties should stay out of pickles and model files."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: each for name, each in vars(self).items() if name in self.__dataclass_fields__
        }


class Neighbours(NamedTuple):
    points: Array
    """The sample, as it was searched."""
    distances: Array
    nearest: Array


@dataclass
class ScaledRows:
    """All but ``given`` are transposed, with a row for each of the table's columns."""

    given: Array
    standard: Array
    """Standard deviations from the mean."""
    ranks: Array
    """The share of the sample that lies below, with ties as half."""
    beyond: Array
    """Standard deviations past the sample's range, with their sign."""
    scaler: "Scaler"
    tolerance: Array | float
    resolutions: Array | None
    neighbours: Neighbours | None = None
    """Kept by the first member that searches the sample for them, since another needs them too."""

    def within(self, tolerance: Array | float) -> "ScaledRows":
        """The same rows, scaled with a finer tolerance, and with no allowance for chance dips."""
        return self.scaler.transform(self.given, tolerance)


@dataclass(frozen=True)
class Scaler(StoresOnlyFields):
    origin: Array
    deviations: Array
    ordered: Array
    """Each column of the sample, standardised and sorted."""
    tolerance: Array | float = 0.0
    """Each value is replaced by the median of the sample's that lie this near, if any do.

    So a rounded copy of a repeated value is that value again, with the same rank and neighbours.
    """
    densities: Array | None = None
    """If the table is sparse, the share of each column's values that differ from its median."""
    resolutions: Array | None = None
    """The usual gap between each column's distinct values, as 1 is for whole numbers."""

    @classmethod
    def of(cls, sample: Array) -> Self:
        sample = sample.astype(np.float64)
        lowest, origin, highest = min_mean_max(sample)
        varying = highest > lowest
        span = np.where(varying, highest - lowest, 1)  # Dividing first keeps the squares finite.
        deviations = median_where_constant(span * ((sample - origin) / span).std(axis=0), varying)
        ordered = np.sort(_standard(sample, origin, deviations), axis=1)
        densities = np.mean(ordered != ordered[:, [len(sample) // 2]], axis=1)
        if densities.mean() >= SPARSE:
            return cls(origin, deviations, ordered, TOLERANCE, None, _resolutions(ordered))
        # Scale by the values that differ, or a single rare one would outweigh every dense column.
        deviations = deviations / np.sqrt(np.where(densities > 0, densities, 1))
        ordered = np.sort(_standard(sample, origin, deviations), axis=1)
        densities = densities.clip(min=1 / len(sample))
        return cls(origin, deviations, ordered, TOLERANCE, densities, _resolutions(ordered))

    @cached_property
    def columns(self) -> Any:
        from occbench.detectors._ensemble.steps import SortedColumns

        return SortedColumns.of(self.ordered)

    def transform(self, X: Array, finer: Array | float | None = None) -> ScaledRows:
        from occbench.detectors._ensemble.steps import local_medians, ranks

        standard = _standard(X, self.origin, self.deviations)
        fineness = (self.tolerance, self.resolutions) if finer is None else (finer, None)
        if (widths := np.full(len(standard), fineness[0], float)).any():
            standard = local_medians(self.columns, standard, widths)
        within = standard.clip(self.ordered[:, :1], self.ordered[:, -1:])
        return ScaledRows(
            X, standard, ranks(self.columns, within), standard - within, self, *fineness
        )


def _resolutions(ordered: Array) -> Array:
    """The median of each column's gaps that are not zero, or zero for a constant."""
    gaps = np.sort(np.diff(ordered), axis=1)
    return gaps[np.arange(len(gaps)), -1 - np.count_nonzero(gaps, axis=1) // 2]


def _standard(X: Array, origin: Array, deviations: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(((X - origin) / deviations).T.clip(-FARTHEST, FARTHEST))
