"""Find the table in a sheet or a text file: below its titles, and above its totals."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from occbench.datasets.spelling import canonical
from occbench.datasets.tables import parsing
from occbench.datasets.tables.headings import (
    DASHES,
    Row,
    are_expected,
    divide,
    has_reading,
    is_unit,
    names_of,
)
from occbench.datasets.tables.table import Block

SAMPLE_ROWS = 100
FRACTION = re.compile(r"-?\d*[.,]\d+")
DECIMALS = re.compile(r"\d+( ?[^\d.,].*)?")  # With any unit.
TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt) ?:?")
INFLUX_HEADINGS = ["", "result", "table"]


@dataclass
class Layout:
    name: str
    headings: list[str]
    units: dict[str, str]
    """Those in a row below the headings, by their columns' names."""
    first_line: int
    above: list[list[str]]
    """The rows above the data. Files that were joined end to end repeat them."""
    notes: list[str]

    def check_ragged(self, row: Row, is_ended: bool) -> None:
        """Refuse a row with a cell too many or too few, unless it is no data."""
        if not is_filled(row.cells) or row.cells in self.above:
            return
        if is_ended or len(row.cells) > len(self.headings):
            raise ValueError(
                f"{self.name}, line {row.line}, has {len(row.cells)} cell(s) where the table has "
                f"{len(self.headings)}; correct or delete the line, and put quotes around any cell "
                "that contains the separator"
            )
        self.notes.append(unfinished_note(row.line))

    def data(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Drop from blocks of text the empty rows, repeated headings, and a last row of totals."""
        skipped: dict[str, list[int]] = {"empty row(s)": [], "row(s) that repeat the headings": []}
        first = total = None
        for block in blocks:
            is_repeat = np.zeros(len(block.lines), bool)
            for cells in self.above:
                is_repeat |= len(cells) == len(self.headings) and _start_with(block, cells)
            is_other = self.headings[:3] == INFLUX_HEADINGS and _start_with(block, INFLUX_HEADINGS)
            if len(others := block.lines[is_other & ~is_repeat]):
                raise ValueError(
                    f"{self.name}, line {others[0]}, starts a table with other columns; "
                    "save it apart"
                )
            is_empty = block.are_empty()
            for lines, rows in zip(skipped.values(), (is_empty, is_repeat), strict=True):
                lines += block.lines[rows].tolist()
            block = block.select(~is_empty & ~is_repeat)
            if not len(block.lines):
                yield block  # A stream's reader may have a skipped line to report.
                continue
            # A row that looks like totals waits, in case it is not the last.
            if total:
                yield total
            first = first or next(block.parts(SAMPLE_ROWS))
            is_total = (block.lines == block.lines[-1]) & _ends_in_totals(block, first)
            total = block.select(is_total) if is_total.any() else None
            if not is_total.all():
                yield block.select(~is_total)
        for what, lines in skipped.items():
            if lines:
                self.notes.append(f"Skipped {len(lines):,} {what}, the first on line {lines[0]}.")
        if total:
            self.notes.append(f"Skipped line {total.lines[0]}, which is a row of totals.")


def find_table(
    name: str, sample: list[Row], notes: list[str], expected: Collection[str] = ()
) -> Layout:
    """``sample`` is the first rows that are not empty. What is skipped is added to ``notes``."""
    if not sample:
        raise ValueError(f"{name} is empty")
    titles, above, body, width = divide(sample, expected)
    headings = list(map(str, above[0].cells)) if above else [""] * width
    if titles:
        notes.append(f"Skipped the titles above line {sample[len(titles)].line}.")
    for row in above[1:]:
        notes.append(f"Skipped line {row.line}, which holds units or the like, not numbers.")
    are_numbers = parsing.kinds(headings)[0]
    if not above:
        notes.append("There are no headings, so the columns are named by position.")
    elif are_numbers.all():
        notes.append(f"Took the numbers on line {above[0].line} as headings.")
    has_one_heading = not above and titles and len(titles[-1].cells) == 1
    if has_one_heading and all(len(r.cells) == 2 and DECIMALS.fullmatch(r.cells[1]) for r in body):
        raise ValueError(
            f"{name} may be one column with decimal commas or spaced thousands, or two with no "
            "headings; save it with plain numbers, or give each column a heading"
        )

    headings = _aligned(headings, body, width)
    repeated = [headings, *(list(map(str, row.cells)) for row in titles + above)]
    below = [row.line + 1 + "".join(map(str, row.cells)).count("\n") for row in above[-1:]]
    spelt = above[1].cells if above[1:] and len(above[1].cells) == len(headings) else []
    units = zip(names_of(headings), (str(cell).strip("[]() \t") for cell in spelt), strict=False)
    return Layout(
        name,
        headings,
        {column: unit for column, unit in units if unit and not DASHES.fullmatch(unit)},
        min(below + [row.line for row in body[:1]]),
        repeated if any(headings) and not are_numbers.any() else [],
        notes,
    )


def unfinished_note(line: int | str) -> str:
    """A logger may be part of the way through its last line."""
    return f"Skipped line {line}, the last, which is only half written."


def is_filled(cells: Iterable[object]) -> bool:
    return any(str(cell).strip() for cell in cells)


def has_begun(sample: list[Row], expected: Collection[str]) -> bool:
    """Whether a stream's headings have come, and a row that cannot be their units."""
    _, above, body, width = divide(sample, expected)
    names = above[0].cells if above else names_of([""] * width)
    return are_expected(names, expected) and any(
        has_reading(row.cells) or all(cell.strip() and not is_unit(cell) for cell in row.cells)
        for row in body
    )


def _aligned(headings: list[str], body: list[Row], width: int) -> list[str]:
    """Allow for a separator at the end of every line, or for R's row names, with no heading."""
    if not is_filled(headings[width:]) and not any(
        is_filled(r.cells[len(headings) :]) for r in body
    ):
        return (headings + [""] * width)[:width]
    names = {str(row.cells[0]) for row in body if len(row.cells) == len(headings) + 1}
    has_row_names = len(names) == len(body) and not any(map(FRACTION.fullmatch, names))
    return ["", *headings] if has_row_names else headings


def _start_with(block: Block, cells: list[str]) -> parsing.Mask:
    is_alike = np.ones(len(block.lines), bool)
    for column, cell in zip(block.columns, cells, strict=False):
        is_alike &= is_alike.any() and np.asarray(pc.equal(column, cell), dtype=bool)
    return is_alike


def _ends_in_totals(block: Block, first: Block) -> bool:
    """Whether its last row's only word is "Total" or the like, and that is no category."""
    cells = [column[-1].as_py() for column in block.columns]
    if not any(TOTAL.fullmatch(canonical(cell)) for cell in cells):
        return False
    words = np.flatnonzero(parsing.numbers(pa.array(cells)).is_word)
    others = parsing.categories(first.columns[words[0]].filter(first.lines < block.lines[-1]))[0]
    return len(words) == 1 and len(others) > 1 and not any(map(TOTAL.fullmatch, others))
