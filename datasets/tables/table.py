"""A user's table, whatever its format: headings, and blocks of cells."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from occbench.common.arrays import tiles
from occbench.common.wording import check_name
from occbench.datasets import limits
from occbench.datasets.spelling import canonical
from occbench.datasets.tables import parsing
from occbench.datasets.tables.headings import names_of
from occbench.datasets.tables.parsing import Cells

BLOCK_CELLS = 500_000


@dataclass(frozen=True)
class Block:
    columns: list[Cells]
    lines: NDArray[Any]
    """Where each row is, counting from 1: 7, or among several files "7 of b.csv"."""

    @cached_property
    def files(self) -> NDArray[np.object_] | None:
        """Among several files, the one that each row is from."""
        if self.lines.dtype != object:
            return None
        return np.array([line.partition(" of ")[2] for line in self.lines], object)

    def are_empty(self) -> parsing.Mask:
        is_empty = np.ones(len(self.lines), dtype=bool)
        for column in self.columns:
            is_empty = is_empty & parsing.are_blank(column) if is_empty.any() else is_empty
        return is_empty

    def select(self, chosen: parsing.Mask) -> "Block":
        if chosen.all():
            return self
        return Block([column.filter(chosen) for column in self.columns], self.lines[chosen])

    def parts(self, size: int) -> Iterator["Block"]:
        for part in tiles(len(self.lines), size):
            yield Block([cells[part] for cells in self.columns], self.lines[part])


@dataclass(frozen=True)
class Table:
    name: str
    headings: list[str]
    """As the file spells them."""
    blocks: Iterator[Block]
    """These can be read once."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about the reading. It grows as the blocks are read."""
    delimiter: str | None = None
    is_plain_utf8: bool = True
    label: str | None = None
    """The column that the format itself sets aside for labels."""
    declared_rows: int = 0
    is_array: bool = False
    """Whether its headings are only the columns' positions."""
    origin: Literal["table", "pair", "array"] = "table"
    """An array may be in an .npz or .mat file, or in ``(X, y)``. A pair's X is a DataFrame."""
    index: tuple[str, ...] = ()
    """The columns that come from a pandas index."""
    is_frame: bool = False
    """Whether it is a DataFrame, or a Parquet file, whose columns have dtypes of their own."""
    row_ids: tuple[str, ...] = ()
    """The columns that the format itself uses to tell rows apart."""
    units: Mapping[str, str] = field(default_factory=dict)
    """Those in a row below the headings, by their columns' names."""
    is_live: bool = False
    """Whether it is a stream, each of whose blocks comes as soon as its rows have arrived."""
    omits_empty_cells: bool = False
    """Whether a column that is empty throughout may be missing, as a key of JSON Lines may."""

    def __post_init__(self) -> None:
        limits.check(self.name, len(self.headings), limits.COLUMNS, "columns")

    @property
    def is_matrix(self) -> bool:
        """Whether it is scikit-learn's X: its numbers are features, and its rows are unordered."""
        return self.origin != "table"

    @cached_property
    def names(self) -> list[str]:
        return names_of(self.headings)

    @property
    def array_names(self) -> tuple[str, ...]:
        """The columns that an array of the table would have."""
        return tuple(name for name in self.names if name not in (self.label, *self.index))

    def places(self, wanted: Iterable[str]) -> list[list[int]]:
        """For each name, the columns that have it: exactly or, if none does, in any spelling."""
        exact, loose = self._places
        return [exact.get(name) or loose.get(canonical(name), []) for name in wanted]

    @cached_property
    def _places(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        exact, loose = defaultdict(list), defaultdict(list)
        for place, name in enumerate(self.names):
            exact[name].append(place)
            loose[canonical(name)].append(place)
        return exact, loose

    def find(self, wanted: list[str]) -> list[list[int]]:
        """As ``places``, for names that must be there."""
        found = self.places(wanted)
        for name, places in zip(wanted, found, strict=True):
            if not places:
                others = [other for other in self.names if other not in wanted]
                check_name(f"column in {self.name} named", name, others)
        return found

    def has(self, name: str) -> bool:
        return bool(self.places([name])[0])

    def spell(self, name: str) -> str:
        return self.names[self.find([name])[0][0]]

    def cells(self, block: Block, places: list[int]) -> Cells:
        """The one column that a heading stands for. If it is repeated, so must its cells be."""
        first, *others = (block.columns[place] for place in places)
        if not all(parsing.text(other).equals(parsing.text(first)) for other in others):
            raise ValueError(
                f"{self.name} has {len(places)} columns named {self.names[places[0]]!r}, which "
                "differ; give each its own heading"
            )
        return first

    def whole(self) -> Block:
        blocks, rows, width = [], 0, len(self.headings)
        for block in self.blocks:
            blocks.append(block)
            rows += len(block.lines)
            limits.check(self.name, max(rows, self.declared_rows) * width, limits.VALUES, "cells")
        columns = [parsing.joined([block.columns[at] for block in blocks]) for at in range(width)]
        return Block(columns, np.concatenate([block.lines for block in blocks] or [np.arange(0)]))

    def labelled_rows(self, label: str | None) -> tuple[Block, NDArray[np.str_]]:
        """Return the labelled rows that are not empty, and their classes, or "" with no label."""
        block = self.whole()
        if (is_empty := block.are_empty()).all():
            raise ValueError(f"{self.name} has headings but no rows")
        classes, codes = [""], np.zeros(len(is_empty))
        if label:
            classes, codes = parsing.categories(self.cells(block, self.find([label])[0]))
        if not classes:
            raise ValueError(f"the label column {label!r} of {self.name} is empty")
        limits.check(f"the label column {label!r}", len(classes), limits.CATEGORIES, "classes")
        is_used = ~is_empty & ~np.isnan(codes)
        for rows, what in (
            (is_empty, "empty row(s)"),
            (~is_used & ~is_empty, "row(s) with no label"),
        ):
            if len(lines := block.lines[rows]):
                self.notes.append(f"Skipped {len(lines):,} {what}, the first on line {lines[0]}.")
        return block.select(is_used), np.array(classes)[codes[is_used].astype(np.intp)]


def block_rows(width: int) -> int:
    return max(BLOCK_CELLS // max(width, 1), 500)
