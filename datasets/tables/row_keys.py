"""Read when each row was recorded and whose it is, in the same way in every table."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from occbench.datasets.dataset import RowMetadata
from occbench.datasets.spelling import some
from occbench.datasets.tables import parsing
from occbench.datasets.tables.table import Block, Table
from occbench.datasets.tables.times import Clock, forward_filled

FILE = "(file)"
"""Stands for a column, where each of several files is a series."""


@dataclass(frozen=True)
class RowKeys:
    clock: Clock | None = None
    ids: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    """The names of those in the training table. Each one's place is its code."""


def is_shuffled(metadata: RowMetadata) -> bool:
    """Whether time runs backwards often, and not just where a few rows came late."""
    if metadata.time is None:
        return False
    steps = _steps(metadata.time, metadata.group)
    return bool((steps < 0).sum() > max(1, (steps > 0).sum() / 10))


def positions(metadata: RowMetadata, n_rows: int) -> NDArray[np.int64]:
    """Each row's place in order of time or, if the clock was put back, in the file."""
    in_file, time = np.arange(n_rows), metadata.time
    if time is None or not ((steps := _steps(time, metadata.group)) < 0).any():
        return in_file
    if (steps < 0).sum() > 10 * (steps > 0).sum():  # Newest first, and so are rows that tie.
        return positions(metadata[in_file[::-1]], n_rows)[::-1]
    if not is_shuffled(metadata) and _was_put_back(time, metadata.group):
        return in_file
    return np.argsort(np.argsort(time, kind="stable"))


def _was_put_back(time: NDArray[np.float64], group: NDArray[np.int64] | None) -> bool:
    """Tell a period that the clock goes through twice from rows that came late."""
    series = np.zeros(len(time), np.int64) if group is None else group
    order = np.lexsort([time, series])
    # Late rows fill gaps, so sorting makes a steady log steadier.
    as_given, if_sorted = _steadiness(time, series), _steadiness(time[order], series[order])
    if max(as_given, if_sorted) > 0.5:
        return as_given > if_sorted
    # Sorting parts a late row or two from their neighbours, but every row of a period that repeats.
    places = pd.Series(time).groupby(series).cumcount().to_numpy()[order]
    is_parted = np.diff(places) != 1
    return bool((is_parted[1:] & is_parted[:-1]).sum() > 3 * (_steps(time, group) < 0).sum())


def _steadiness(time: NDArray[np.float64], series: NDArray[np.int64]) -> float:
    """The share of the rows that follow the one before at their series' usual interval."""
    steps = _steps(time, series)
    usual = steps.groupby(series).transform("median")
    return float(((steps - usual).abs() < usual / 10).mean())


def _steps(time: NDArray[np.float64], group: NDArray[np.int64] | None) -> pd.Series:
    return pd.Series(time).groupby(np.zeros(len(time)) if group is None else group).diff()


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
        time, group = self._times(block), self.groups(block)
        position = self._n_rows + positions(RowMetadata(time, group), len(block.lines))
        if time is not None and (np.diff(position) == 1).all():
            self._counts["put back"] += int((_steps(time, group) < 0).sum())
        self._n_rows += len(block.lines)
        if group is not None:
            self._counts["new"] += int((group >= len(self._keys.subjects)).sum())
        return RowMetadata(time, group, position=position)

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

    def _times(self, block: Block) -> NDArray[np.float64] | None:
        if not (clock := self._keys.clock) or set(clock.columns) & set(self.missing):
            return None
        times = clock.read_any(self._table, block)
        if np.isnan(self._latest) and np.isfinite(times).any():
            self._is_zoned_alike = clock.is_zoned_alike(self._table, next(block.parts(100)))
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
