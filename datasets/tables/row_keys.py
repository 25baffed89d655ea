"""Read each row's time and group ID, and put the rows in order."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from occbench.datasets.dataset import RowMetadata
from occbench.datasets.schema import FILE, Field, Schema
from occbench.datasets.spelling import some
from occbench.datasets.tables import parsing
from occbench.datasets.tables.parsing import Values
from occbench.datasets.tables.table import Block, Table
from occbench.datasets.tables.times import HOUR, Clock, Stamps

Group = NDArray[np.int64] | None


class KeyReader:
    """A new subject gets the next code, and keeps it from block to block."""

    def __init__(self, table: Table, schema: Schema, *, is_scoring: bool = False) -> None:
        """A subject's ID only guides the split, so scoring reads it only in a log."""
        self._table, self.schema = table, schema
        self._ids = schema.with_role("group")
        self._ids += schema.with_role("subject") if schema.log or not is_scoring else []
        times = schema.with_role("time")
        wanted = (field.name for field in (*times, *self._ids) if field.name != FILE)
        self._missing = [name for name in wanted if table.headings and not table.has(name)]
        has_time = times and not any(field.name in self._missing for field in times)
        if has_time and not schema.log:  # No verdict rests on its dates, so none need stop it.
            times[0] = replace(times[0], day_first=bool(times[0].day_first))
        self._clock = Clock(table, times) if has_time else None
        self.subjects = list(schema.subjects)
        self._codes = {name: code for code, name in enumerate(schema.subjects)}
        self._latest, self._n_rows = np.nan, 0
        self._counts = Counter[str]()

    def code_of_new(self, name: str) -> int | None:
        code = self._codes.get(name, -1)
        return code if code >= len(self.schema.subjects) else None

    def learn(self, block: Block, stamps: Stamps | None) -> RowMetadata:
        """As `read`, and add the groups' names and zones to the schema."""
        group, schema = self._groups(block), self.schema
        subjects = tuple(self.subjects) if schema.with_role("group") else ()
        self.schema = replace(schema, subjects=subjects)
        if stamps and self._has_fixed_zone:
            rows = pd.DataFrame({"offset": stamps.offsets, "is_zero": stamps.offsets == 0})
            rows = rows.assign(code=group if subjects else 0).iloc[
                np.argsort(stamps.written, kind="stable")
            ]
            rows = pd.concat([rows, rows.assign(code=len(subjects))])
            zones = rows.groupby("code").agg({"offset": "last", "is_zero": "any"})
            self.schema = replace(self.schema, zones=tuple(zones.itertuples(False, None)))
        return RowMetadata(self._times(stamps, group) if stamps else None, group)

    def read(self, block: Block) -> RowMetadata:
        if (group := self._groups(block)) is not None:
            self._counts["new"] += int((group >= len(self.schema.subjects)).sum())
        time = self._times(self._clock.stamps(block), group) if self._clock else None
        return RowMetadata(time, group)

    def placed(self, metadata: RowMetadata, n_rows: int) -> RowMetadata:
        """Add the rows' positions, which follow those of the blocks before."""
        position = self._n_rows + positions(metadata, n_rows)
        self._n_rows += n_rows
        if (np.diff(position) == 1).all():
            self._counts["put back"] += count_backward_steps(metadata)
        return replace(metadata, position=position)

    def forget_counts(self) -> None:
        """For rows that are about to be read again."""
        self._counts.clear()

    def remarks(self) -> list[str]:
        found = [f"There is no column {n!r}, so rows are judged without it." for n in self._missing]
        if count := self._counts["no time"]:
            found.append(f"{count:,} row(s) have no time that can be read.")
        if count := self._counts["put back"]:
            found.append(
                f"The clock seems to be put back {count:,} time(s), so rows keep the file's order."
            )
        if self._clock and self._clock.zone and (names := sorted(self._clock.unknown_zones)):
            found.append(
                f"The zone {some(names)} has no one offset, so it is taken for training's."
            )
        elif self._counts["zoned otherwise"]:
            found.append(
                "Either these times or training's have no UTC offset, so both are taken to be "
                "in one zone."
            )
        n_known = len(self.schema.subjects)
        new = [name for name in self.subjects[n_known : n_known + 2] if name.strip()][:1]
        if new and self.schema.subjects and [field.name for field in self._ids] != [FILE]:
            found.append(
                f"{self._counts['new']:,} row(s) have an ID that training did not, such as "
                f"{some(new, 1)}, so they are judged against all."
            )
        return found

    @property
    def _has_fixed_zone(self) -> bool:
        return bool(self._clock and (self._clock.zone or "").startswith(("+", "-")))

    def _groups(self, block: Block) -> Group:
        if not self._ids:
            return None
        parts = pd.DataFrame({field.name: self._names(field, block) for field in self._ids})
        by_subject = parts.groupby(list(parts))
        names = [" ".join(np.atleast_1d(key)).strip() for key in by_subject.size().index]
        self.subjects += [name for name in dict.fromkeys(names) if name not in self._codes]
        codes = [self._codes.setdefault(name, len(self._codes)) for name in names]
        return np.array(codes, np.int64)[by_subject.ngroup()]

    def _times(self, stamps: Stamps, group: Group) -> Values:
        """A row with no time takes that of the row above."""
        assert self._clock
        times, has_offset = self._clock.local(stamps), ~np.isnan(stamps.offsets)
        if zones := self.schema.zones:
            # An offset that has moved by an hour is summer time, unless it has become UTC's.
            places = -1 if group is None else group.clip(max=len(zones) - 1)
            last_offset, was_ever_zero = np.array(zones)[places].T
            moved = stamps.offsets - last_offset
            is_local = (np.abs(moved) == HOUR) & ((stamps.offsets != 0) | (was_ever_zero > 0))
            times = times + np.where(is_local, moved, 0)
        if self._has_fixed_zone or not self._clock.zone:
            is_other = (has_offset != self._has_fixed_zone) & ~np.isnan(times)
            self._counts["zoned otherwise"] += int(is_other.sum())
        self._counts["no time"] += int(np.isnan(times).sum())
        if np.isnan(times).any():
            times = pd.Series(np.append(self._latest, times)).ffill().bfill().to_numpy()[1:]
        self._latest = times[-1] if len(times) else self._latest
        return times

    def _names(self, field: Field, block: Block) -> NDArray[np.object_]:
        if field.name == FILE and block.files is not None:
            return block.files
        if field.name == FILE or field.name in self._missing:
            return np.full(len(block.lines), self._table.name * (field.name == FILE), object)
        cells = self._table.cells(block, self._table.find([field.name])[0])
        names, codes = parsing.categories(cells, (), field.merges_thousands)
        return np.array([*names, ""], object)[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def positions(metadata: RowMetadata, n_rows: int) -> NDArray[np.int64]:
    """Each row's place in order of time or, if the clock was put back, in the file."""
    in_file, time = np.arange(n_rows), metadata.time
    if time is None or not (n_backward := count_backward_steps(metadata)):
        return in_file
    steps = _steps(metadata)
    if n_backward > (steps > 0).sum():  # The newest come first.
        return positions(metadata[in_file[::-1]], n_rows)[::-1]
    # A clock that is put back shows some times again. Rows that came late only fill gaps.
    ticks = pd.DataFrame({"time": time, "series": metadata.group})[steps != 0]
    was_put_back = not is_shuffled(metadata) and ticks.duplicated().any()
    return in_file if was_put_back else np.argsort(np.argsort(time, kind="stable"))


def count_backward_steps(metadata: RowMetadata) -> int:
    is_in_order = metadata.time is None or not (np.diff(metadata.time) < 0).any()
    return 0 if is_in_order else int((_steps(metadata) < 0).sum())


def is_shuffled(metadata: RowMetadata) -> bool:
    """Whether time runs backwards often, and not just where a few rows came late."""
    n_backward = count_backward_steps(metadata)
    return n_backward > 1 and bool(n_backward > (_steps(metadata) > 0).sum() / 10)


def _steps(metadata: RowMetadata) -> pd.Series:
    time = pd.Series(metadata.time)
    return time.diff() if metadata.group is None else time.groupby(metadata.group).diff()
