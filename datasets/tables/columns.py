"""Turn the chosen columns of a table into a matrix of numbers and category codes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from occbench.datasets.tables import parsing, units
from occbench.datasets.tables.conversion import Conversion, Mask, UnitError, Values, size_of
from occbench.datasets.tables.decimal_marks import DecimalMarks
from occbench.datasets.tables.parsing import Cells
from occbench.datasets.tables.table import Block, Table


@dataclass(frozen=True)
class Column:
    """A column that is used. A model keeps these, to read new tables as it read the first."""

    name: str
    categories: tuple[str, ...] | None = None
    """In their canonical spelling; None for a column of numbers."""
    decimal: str | None = None
    """The decimal mark that its numbers were written with, if any."""
    unit: str | None = None
    """The unit of its values, if the table gave one."""
    written_unit: str | None = None
    """The commonest unit in its cells, which differs for a duration or a percentage."""
    size: float | None = None
    """Its median magnitude, which shows whether a later table's 44 is 44% or its 44% is 44."""
    if_absent: float | None = None
    """What a table that lacks the column is taken to hold. With None, it is refused."""


class NumberReader:
    """Reads numbers by the decimal marks and the units of the cells that it has observed."""

    def __init__(self, table: Table) -> None:
        self._table, self._marks = table, DecimalMarks(table)
        self._units: dict[str, str] = {}
        self._conversions: dict[str, Conversion] = {}

    @property
    def mark(self) -> str | None:
        return self._marks.mark

    def observe(self, columns: Mapping[str, Cells]) -> None:
        self._marks.observe(columns)
        for name in columns.keys() - self._units.keys():
            if (unit := parsing.unit_evidence(columns[name])) is not None:
                self._units[name] = unit

    def learn(self, name: str, cells: Cells, block: Block) -> tuple[Column, Values, Mask]:
        """As `read`, for a column that is new. It is returned too."""
        written = self._units.get(name) or None
        unit = units.base(written) if written else self._table.units.get(name)
        column = Column(name, decimal=self.mark, unit=unit, written_unit=written)
        values, is_text = self.read(column, cells, block)
        return replace(column, size=size_of(values)), values, is_text

    def read(self, column: Column, cells: Cells, block: Block) -> tuple[Values, Mask]:
        """Return the numbers in the column's unit, and which cells hold something else."""
        name, table = column.name, self._table
        decimal, written = self._marks.of(name, column.decimal), self._units.get(name, "")
        if not (column.unit or written):
            return parsing.numbers(cells, decimal)
        numerals, spellings = parsing.split_units(cells)
        values, is_text = parsing.numbers(numerals, decimal)
        fresh = Conversion(column.unit, column.written_unit, column.size)
        conversion = self._conversions.setdefault(name, fresh)
        try:
            values = conversion.apply(values, spellings, written, table.units.get(name))
        except UnitError as error:
            raise ValueError(
                f"{first_of(cells, error.rows, block)} in the column {name!r} of {table.name} "
                f"{error}; write the column in one unit"
            ) from None
        while conversion.remarks:
            if (note := f"In {name!r}, {conversion.remarks.pop()}.") not in table.notes:
                table.notes.append(note)
        return values, is_text


class ColumnReader:
    """Reads a new table's blocks into the columns that were chosen from an earlier one."""

    def __init__(self, table: Table, columns: Sequence[Column]) -> None:
        self.numbers = NumberReader(table)
        self._table, self._columns = table, columns
        may_be_empty = table.omits_empty_cells and any(table.has(c.name) for c in columns)
        self._absent = {
            c.name: np.nan if may_be_empty else c.if_absent
            for c in columns
            if (may_be_empty or c.if_absent is not None) and not table.has(c.name)
        }
        # An empty list has no headings.
        names = [c.name for c in columns if table.headings and c.name not in self._absent]
        self._places = dict(zip(names, table.find(names), strict=True))
        self._counts: Counter[Column] = Counter()
        self._examples: dict[Column, str] = {}

    def encode(self, block: Block) -> NDArray[np.float64]:
        if not len(block.lines):
            return np.empty((0, len(self._columns)))
        cells = {name: self._table.cells(block, at) for name, at in self._places.items()}
        numeric = (c.name for c in self._columns if not c.categories and c.name in cells)
        self.numbers.observe({name: cells[name] for name in numeric})
        return np.column_stack(
            [
                self._read(c, cells[c.name], block)
                if c.name in cells
                else np.full(len(block.lines), self._absent[c.name])
                for c in self._columns
            ]
        )

    def remarks(self) -> list[str]:
        """Report the unseen categories and unparsed numbers in the blocks so far."""
        counts, taken = (
            self._counts.items(),
            "empty" if self._table.omits_empty_cells else "as usual",
        )
        return [
            f"There is no column {name!r}, so it is taken to be {taken}." for name in self._absent
        ] + [
            f"In {c.name!r}, {about_unexpected_cells(c, n, self._examples[c])}." for c, n in counts
        ]

    def _read(self, column: Column, cells: Cells, block: Block) -> NDArray[np.float64]:
        if column.categories:
            known = column.categories
            values = np.minimum(parsing.categories(cells, known)[1], len(known))
            is_unexpected = values == len(known)
        else:
            values, is_unexpected = self.numbers.read(column, cells, block)
        if is_unexpected.any():
            self._counts[column] += int(is_unexpected.sum())
            self._examples.setdefault(column, first_of(cells, is_unexpected, block))
        return values


def first_of(cells: Cells, chosen: NDArray[np.bool_], block: Block) -> str:
    first = int(chosen.argmax())
    return f"{str(cells[first].as_py())[:40]!r} on line {block.lines[first]}"


def about_unexpected_cells(column: Column, count: int, example: str) -> str:
    if column.categories:
        return f"{count:,} cell(s) hold a new category, such as {example}"
    return f"{count:,} cell(s) that are not numbers, such as {example}, count as empty"
