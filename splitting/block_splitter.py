"""Divide rows without parting those that belong together: one moment's, or one subject's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from occbench.common.arrays import Array
from occbench.datasets.dataset import Dependence, RowMetadata


@dataclass(frozen=True)
class BlockSplitter:
    """Rows in an order in which they can be split by position."""

    rows: Array
    units: Array | None = None
    """The time or subject of each row. Rows with the same one are never split apart."""

    @classmethod
    def of(
        cls, rows: Array, metadata: RowMetadata, dependence: Dependence, rng: np.random.Generator
    ) -> Self:
        """Line rows up: by time, subject after subject in a random order, or all at random."""
        if dependence == "random":
            return cls(rng.permutation(rows))
        if dependence == "ordered":
            units = rows if metadata.time is None else metadata.time[rows]
            if metadata.group is not None:
                units = _along_each_series(units, metadata.group[rows])
        else:
            assert metadata.group is not None
            subjects, places = np.unique(metadata.group[rows], return_inverse=True)
            units = rng.permutation(len(subjects))[places]
        order = np.lexsort((rows, units))
        return cls(rows[order], units[order])

    def __len__(self) -> int:
        return len(self.rows)

    def split_at(self, count: int) -> tuple["BlockSplitter", "BlockSplitter"]:
        """Return about ``count`` rows from the front, and the rest."""
        (place,) = self._nearest_gaps([count])
        return self._part(slice(place)), self._part(slice(place, None))

    def blocks(self, count: int) -> list[Array]:
        """Return up to ``count`` runs of about equal length."""
        ends = self._nearest_gaps([len(self) * block // count for block in range(1, count)])
        return [rows for rows in np.split(self.rows, ends) if len(rows)]

    def _nearest_gaps(self, places: Sequence[int]) -> list[int]:
        if self.units is None:
            return list(places)
        gaps = 1 + np.flatnonzero(np.diff(self.units))
        if not len(gaps):  # One unit goes to the side that was to have more of it.
            return [len(self) * (2 * place > len(self)) for place in places]
        return [p if p in (0, len(self)) else int(gaps[np.abs(gaps - p).argmin()]) for p in places]

    def _part(self, part: slice) -> "BlockSplitter":
        return BlockSplitter(self.rows[part], None if self.units is None else self.units[part])


def _along_each_series(times: Array, series: Array) -> Array:
    """Series that run side by side share their time. Those that take turns each have their own."""
    by_series = pd.Series(times).groupby(series)
    if not len(times) or (by_series.max() - by_series.min()).median() >= np.ptp(times) / 2:
        return times
    return by_series.rank(method="min", pct=True).to_numpy()
