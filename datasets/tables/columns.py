"""Turn the chosen columns of a table into a matrix of numbers and category codes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from occbench.datasets.tables import parsing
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


class DecimalMarks:
    """Infers each column's decimal mark from the cells seen so far, since 1,234 is ambiguous."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._proven: dict[str, str] = {}
        self._doubtful: dict[str, str] = {}

    def observe(self, columns: Mapping[str, Cells]) -> None:
        for name in columns.keys() - self._proven.keys():
            mark, doubtful = parsing.decimal_evidence(columns[name])
            if mark:
                self._proven[name] = mark
            elif doubtful:
                self._doubtful[name] = doubtful

    @property
    def mark(self) -> str | None:
        """The table's decimal mark, if the columns that show one agree."""
        marks = set(self._proven.values())
        return marks.pop() if len(marks) == 1 else None

    def of(self, name: str, usual: str | None = None) -> str:
        proven, doubtful = self._proven.get(name) or self.mark, self._doubtful.get(name)
        if proven or not doubtful:
            return proven or usual or "."
        mark = "," if "," in doubtful else "."
        # Semicolons suggest a locale in which the point in 1.234 separates thousands.
        delimiter = self._table.delimiter
        groups_by_point = delimiter == ";" or (delimiter == "\t" and usual == ",")
        if mark != usual and (mark == "," or groups_by_point):
            raise ValueError(
                f"{doubtful!r} in the column {name!r} of {self._table.name} may have decimals or "
                "a thousands separator, and no other number shows which; save it without "
                "thousands separators, or with a fourth decimal"
            )
        return mark


class ColumnReader:
    """Reads a new table's blocks into the columns that were chosen from an earlier one."""

    def __init__(self, table: Table, columns: Sequence[Column]) -> None:
        self.numbers = DecimalMarks(table)
        self._table, self._columns = table, columns
        names = [column.name for column in columns if table.headings]  # An empty list has none.
        self._places = dict(zip(names, table.find(names), strict=True))
        self._counts: Counter[Column] = Counter()
        self._examples: dict[Column, str] = {}

    def encode(self, block: Block) -> NDArray[np.float64]:
        if not len(block.lines):
            return np.empty((0, len(self._columns)))
        cells = {name: self._table.cells(block, at) for name, at in self._places.items()}
        self.numbers.observe({c.name: cells[c.name] for c in self._columns if not c.categories})
        return np.column_stack([self._read(c, cells[c.name], block) for c in self._columns])

    def remarks(self) -> list[str]:
        """Report the unseen categories and unparsed numbers in the blocks so far."""
        counts = self._counts.items()
        return [
            f"In {c.name!r}, {about_unexpected_cells(c, n, self._examples[c])}." for c, n in counts
        ]

    def _read(self, column: Column, cells: Cells, block: Block) -> NDArray[np.float64]:
        if column.categories:
            known = column.categories
            values = np.minimum(parsing.categories(cells, known)[1], len(known))
            is_unexpected = values == len(known)
        else:
            values, is_unexpected = parsing.numbers(
                cells, self.numbers.of(column.name, column.decimal)
            )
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
