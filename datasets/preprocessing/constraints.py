"""Hard limits, which a schema declares. A value beyond one is an alarm, whatever was learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from occbench.datasets.preprocessing.steps import Array

Bounds = tuple[int, float | None, float | None]
"""A column's place, its minimum and its maximum."""


@dataclass(frozen=True)
class Constraints:
    columns: Array
    minima: Array
    maxima: Array

    @classmethod
    def of(cls, bounds: Sequence[Bounds]) -> Self:
        columns, minima, maxima = np.array(bounds, dtype=np.float64).T  # NaN is no limit.
        return cls(columns.astype(np.intp), minima, maxima)

    def severity(self, X: Array) -> Array:
        """How many limits each row breaks."""
        values = X[:, self.columns]
        return np.asarray(((values < self.minima) | (values > self.maxima)).sum(axis=1))

    def reasons(self, X: Array, names: Sequence[str]) -> list[str]:
        def broken(row: Array) -> str:
            limits = zip(self.columns, self.minima, self.maxima, strict=True)
            return "; ".join(
                f"{names[at]} is past its limit of {low if row[at] < low else high:g}"
                for at, low, high in limits
                if row[at] < low or row[at] > high
            )

        return list(map(broken, X))
