"""Read when each row was recorded and whose it is, in the same way in every table."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from occbench.datasets.dataset import RowMetadata
from occbench.datasets.spelling import some
from occbench.datasets.tables import parsing, row_order
from occbench.datasets.tables.column_profile import Values
from occbench.datasets.tables.table import Block, Table
from occbench.datasets.tables.times import Clock, forward_filled
from occbench.datasets.tables.zones import Group, Zone, summer_time

FILE = "(file)"
"""Stands for a column, where each of several files is a series."""


@dataclass(frozen=True)
class RowKeys:
    clock: Clock | None = None
    ids: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    """The names of those in the training table. Each one's place is its code."""
    zones: tuple[Zone, ...] = ()


class KeyReader:
    """A new subject gets the next code, and keeps it from block to block."""

    def __init__(self, table: Table, keys: RowKeys) -> None:
        self._table, self._keys = table, keys
        self._codes = {name: code for code, name in enumerate(keys.subjects)}
        self._latest, self._n_rows = np.nan, 0
        self._counts = Counter[str]()
        self._is_zoned_alike = True
        wanted = [*(keys.clock.columns if keys.clock else ()), *keys.ids]
        self.missing = [
            name for name in wanted if name != FILE and table.headings and not table.has(name)
        ]

    @property
    def subjects(self) -> tuple[str, ...]:
        return tuple(self._codes)

    def read(self, block: Block) -> RowMetadata:
        group = self.groups(block)
        if group is not None:
            self._counts["new"] += int((group >= len(self._keys.subjects)).sum())
        return RowMetadata(self._times(block, group), group)

    def placed(self, metadata: RowMetadata, X: Values) -> RowMetadata:
        """Add the rows' positions, which follow those of the blocks before."""
        position = self._n_rows + row_order.positions(metadata, len(X), X)
        self._n_rows += len(X)
        if (np.diff(position) == 1).all():
            self._counts["put back"] += row_order.count_backward_steps(metadata)
        return replace(metadata, position=position)

    def forget_counts(self) -> None:
        """For rows that are about to be read again."""
        self._counts.clear()

    def remarks(self) -> list[str]:
        found = [
            f"There is no column {name!r}, so rows are judged without it." for name in self.missing
        ]
        if count := self._counts["no time"]:
            found.append(f"{count:,} row(s) have no time that can be read.")
        if count := self._counts["put back"]:
            found.append(
                f"The clock seems to be put back {count:,} time(s), so rows keep the file's order."
            )
        if not self._is_zoned_alike:
            found.append(
                "Either these times or training's have no UTC offset, so both are taken to be "
                "in one zone."
            )
        new = [name for name in self.subjects[len(self._keys.subjects) :] if name.strip()]
        if new and self._keys.ids != (FILE,):
            found.append(
                f"{self._counts['new']:,} row(s) have an ID that training did not, such as "
                f"{some(new, 1)}, so they are judged against all."
            )
        return found

    def groups(self, block: Block) -> NDArray[np.int64] | None:
        if not self._keys.ids:
            return None
        parts = pd.DataFrame({name: self._names(name, block) for name in self._keys.ids})
        by_subject = parts.groupby(list(parts))
        names = (" ".join(np.atleast_1d(key)).strip() for key in by_subject.size().index)
        codes = [self._codes.setdefault(name, len(self._codes)) for name in names]
        return np.array(codes, np.int64)[by_subject.ngroup()]

    def _times(self, block: Block, group: Group) -> NDArray[np.float64] | None:
        if not (clock := self._keys.clock) or set(clock.columns) & set(self.missing):
            return None
        times = clock.read_any(self._table, block)
        if zones := self._keys.zones:
            times += summer_time(zones, clock.offsets(self._table, block), group)
        if np.isnan(self._latest) and np.isfinite(times).any():
            first = next(islice(block.parts(100), int(np.isfinite(times).argmax()) // 100, None))
            self._is_zoned_alike = clock.is_zoned_alike(self._table, first)
        self._counts["no time"] += int(np.isnan(times).sum())
        times = forward_filled(np.append(self._latest, times))
        self._latest = times[-1]
        return times[1:]

    def _names(self, name: str, block: Block) -> NDArray[np.object_]:
        if name == FILE and block.files is not None:
            return block.files
        if name == FILE or name in self.missing:
            return np.full(len(block.lines), self._table.name if name == FILE else "", object)
        cells = self._table.cells(block, self._table.find([name])[0])
        names, codes = parsing.categories(cells)
        return np.array([*names, ""], object)[np.nan_to_num(codes, nan=-1).astype(np.intp)]
