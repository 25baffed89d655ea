"""Turn the chosen columns of a table into a matrix of numbers and category codes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from occbench.datasets.tables import parsing
from occbench.datasets.tables.table import Block, Table


@dataclass(frozen=True)
class Column:
    """A column that is used. A model keeps these, to read new tables as it read the first."""

    name: str
    categories: tuple[str, ...] | None = None
    """In their canonical spelling; None for a column of numbers."""
    decimal: str | None = None
    """The decimal mark that its numbers were written with, if any."""


class NumberReader:
    """Reads a table's numbers a block at a time, remembering decimal marks and stray cells."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.marks: dict[int, str] = {}
        self.strays: Counter[int] = Counter()
        self._first_stray: dict[int, str] = {}
        self._doubtful: dict[int, str] = {}

    def survey(self, block: Block, places: Sequence[int]) -> None:
        """Look for each column's decimal mark, before any of the block is read."""
        for place in set(places) - set(self.marks):
            mark, doubtful = parsing.decimal_evidence(block.columns[place])
            if mark:
                self.marks[place] = mark
            elif doubtful:
                self._doubtful[place] = doubtful

    @property
    def mark(self) -> str | None:
        """The table's decimal mark, if the columns that show one agree."""
        marks = set(self.marks.values())
        return marks.pop() if len(marks) == 1 else None

    def read(self, block: Block, place: int, usual: str | None = None) -> NDArray[np.float64]:
        column = block.columns[place]
        values, stray = parsing.numbers(column, self._decimal(place, usual))
        if stray.any():
            self.strays[place] += int(stray.sum())
            first = int(stray.argmax())
            shown = f"{str(column[first].as_py())[:40]!r} on line {block.lines[first]}"
            self._first_stray.setdefault(place, shown)
        return values

    def about_strays(self, place: int) -> str:
        return (
            f"{self.strays[place]:,} cell(s) that are not numbers, such as "
            f"{self._first_stray[place]}, count as empty"
        )

    def _decimal(self, place: int, usual: str | None) -> str:
        if mark := self.marks.get(place) or self.mark:
            return mark
        if not (doubtful := self._doubtful.get(place)):
            return usual or "."
        mark = "," if "," in doubtful else "."
        # Semicolons are the sign of a country in which 1.234 is a thousand and more.
        delimiter = self.table.delimiter
        groups_by_point = delimiter == ";" or (delimiter == "\t" and usual == ",")
        if mark != usual and (mark == "," or groups_by_point):
            raise ValueError(
                f"{doubtful!r} in the column {self.table.names[place]!r} of {self.table.name} may "
                "have decimals or a thousands separator, and no other number shows which; save it "
                "without thousands separators, or with a fourth decimal"
            )
        return mark


class Encoder:
    """Reads a new table's blocks into the columns that were chosen from an earlier one."""

    def __init__(self, table: Table, columns: Sequence[Column]) -> None:
        self.numbers = NumberReader(table)
        places = table.find([column.name for column in columns])
        self._columns = list(zip(places, columns, strict=True))
        self._unseen: Counter[tuple[str, str]] = Counter()
        self._empty_rows = 0

    def encode(self, block: Block) -> NDArray[np.float64]:
        self.numbers.survey(block, [at for at, c in self._columns if c.categories is None])
        X = np.column_stack([self._read(block, *entry) for entry in self._columns])
        self._empty_rows += int(np.isnan(X).all(axis=1).sum())
        return X

    def remarks(self) -> list[str]:
        """What was odd in the blocks so far."""
        names = self.numbers.table.names
        remarks = [
            f"In {names[at]!r}, {self.numbers.about_strays(at)}." for at in self.numbers.strays
        ]
        if self._empty_rows:
            remarks.append(
                f"{self._empty_rows:,} row(s) have no values, so their scores say nothing."
            )
        return remarks + [
            f"In {name!r}, {count:,} cell(s) hold a new category, such as {example!r}."
            for (name, example), count in self._unseen.items()
        ]

    def _read(self, block: Block, place: int, column: Column) -> NDArray[np.float64]:
        if column.categories is None:
            return self.numbers.read(block, place, column.decimal)
        names, codes = parsing.categories(block.columns[place])
        unknown = len(column.categories)
        known_codes = parsing.recoded(codes, names, column.categories, unknown)
        if (unseen := known_codes == unknown).any():
            first = column.name, names[int(codes[unseen][0])][:40]
            key = next((key for key in self._unseen if key[0] == column.name), first)
            self._unseen[key] += int(unseen.sum())
        return known_codes
