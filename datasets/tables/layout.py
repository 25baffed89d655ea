"""Find the table in a sheet or a text file: below its titles, and above its totals."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import dropwhile, tee
from typing import NamedTuple

import numpy as np

from occbench.datasets.spelling import canonical
from occbench.datasets.tables import parsing
from occbench.datasets.tables.headings import (
    Row,
    are_expected,
    divide,
    has_reading,
    names_of,
    unit_in,
)

SAMPLE_ROWS = 100
FRACTION = re.compile(r"-?\d*[.,]\d+")
DECIMALS = re.compile(r"\d+( ?[^\d.,].*)?")  # With any unit.
TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt) ?:?")
INFLUX_HEADINGS = ["", "result", "table"]
PAUSE = Row(0, [])
"""Among a stream's rows, it says that no more have arrived yet."""


class Layout(NamedTuple):
    headings: list[str]
    units: dict[str, str]
    """The known ones in a row of units, by their columns' names."""
    rows: Iterator[Row]


def find_table(
    name: str, rows: Iterable[Row], notes: list[str], expected: Collection[str] = ()
) -> Layout:
    """What is skipped is added to ``notes``. A stream's headings are the ``expected`` ones."""
    rows, top = tee(rows)
    if not (sample := _sample(top, expected)):
        raise ValueError(f"{name} is empty")
    titles, above, body, width = divide(sample, expected)
    headings = list(map(str, above[0].cells)) if above else [""] * width
    if titles:
        notes.append(f"Skipped the titles above line {sample[len(titles)].line}.")
    for row in above[1:]:
        notes.append(f"Skipped line {row.line}, which holds units or the like, not numbers.")
    if not above:
        notes.append("There are no headings, so the columns are named by position.")
    elif parsing.numbers_and_words(headings)[0].all():
        notes.append(f"Took the numbers on line {above[0].line} as headings.")
    has_one_heading = not above and titles and len(titles[-1].cells) == 1
    if has_one_heading and all(len(r.cells) == 2 and DECIMALS.fullmatch(r.cells[1]) for r in body):
        raise ValueError(
            f"{name} may be one column with decimal commas or spaced thousands, or two with no "
            "headings; save it with plain numbers, or give each column a heading"
        )

    headings = _aligned(headings, body, width)
    first_line = above[-1].line + 1 if above else body[0].line
    can_repeat = any(headings) and not parsing.numbers_and_words(headings)[0].any()
    repeated = [headings, *(row.cells for row in titles + above)] if can_repeat else []
    rows = dropwhile(lambda row: row.line < first_line, rows)
    data = _without_totals(_data_rows(name, rows, headings, repeated, notes), notes)
    spelt = above[1].cells if above[1:] and len(above[1].cells) == len(headings) else []
    units = zip(names_of(headings), map(unit_in, spelt), strict=False)
    return Layout(headings, {column: unit for column, unit in units if unit}, data)


def unfinished_note(line: int | str) -> str:
    """A logger may be part of the way through its last line."""
    return f"Skipped line {line}, the last, which is only half written."


def _filled(cells: Iterable[object]) -> bool:
    return any(str(cell).strip() for cell in cells)


def _sample(rows: Iterator[Row], expected: Collection[str]) -> list[Row]:
    sample: list[Row] = []
    for row in rows:
        if _filled(row.cells):
            sample.append(row)
        if len(sample) == SAMPLE_ROWS or (row is PAUSE and sample and _has_begun(sample, expected)):
            break
    return sample


def _has_begun(sample: list[Row], expected: Collection[str]) -> bool:
    """Whether the headings have come, and a row that cannot be their units."""
    _, above, body, width = divide(sample, expected)
    names = above[0].cells if above else names_of([""] * width)
    return are_expected(names, expected) and any(
        has_reading(row.cells) or all(cell.strip() and not unit_in(cell) for cell in row.cells)
        for row in body
    )


def _aligned(headings: list[str], body: list[Row], width: int) -> list[str]:
    """Allow for a separator at the end of every line, or for R's row names, with no heading."""
    if not _filled(headings[width:]) and not any(_filled(r.cells[len(headings) :]) for r in body):
        return (headings + [""] * width)[:width]
    names = {str(row.cells[0]) for row in body if len(row.cells) == len(headings) + 1}
    has_row_names = len(names) == len(body) and not any(map(FRACTION.fullmatch, names))
    return ["", *headings] if has_row_names else headings


def _data_rows(
    name: str, rows: Iterable[Row], top: list[str], repeated: list[list[str]], notes: list[str]
) -> Iterator[Row]:
    """Files that were joined end to end repeat the rows that are above the data."""
    n_repeats, n_empty, first_empty, is_influx = 0, 0, 0, top[:3] == INFLUX_HEADINGS
    for row in rows:
        if row is PAUSE:
            yield row
        elif not _filled(row.cells):
            if len(row.cells) == len(top):  # A blank line is not worth a note.
                n_empty, first_empty = n_empty + 1, first_empty or row.line
        elif row.cells in repeated:
            n_repeats += 1
        elif is_influx and row.cells[:3] == INFLUX_HEADINGS:
            raise ValueError(
                f"{name}, line {row.line}, starts a table with other columns; export each apart"
            )
        elif len(row.cells) == len(top):
            yield row
        elif len(row.cells) < len(top) and not row.is_ended:
            notes.append(unfinished_note(row.line))
        else:
            raise ValueError(
                f"{name}, line {row.line}, has {len(row.cells)} cell(s) where the table has "
                f"{len(top)}; correct or delete the line, and put quotes around any cell "
                "that contains the separator"
            )
    if n_repeats:
        notes.append(f"Skipped {n_repeats:,} row(s) that repeat the headings.")
    if n_empty:
        notes.append(f"Skipped {n_empty:,} empty row(s), the first on line {first_empty}.")


def _without_totals(rows: Iterator[Row], notes: list[str]) -> Iterator[Row]:
    """Drop a last row of totals. A stream's row waits for the next only if it looks like one."""
    sample: list[Row] = []
    last = None
    for row in rows:
        if last and not (row is PAUSE and _is_total(last, sample)):
            yield last
            if len(sample) < SAMPLE_ROWS:
                sample.append(last)
            last = None
        if row is PAUSE:
            yield row
        else:
            last = row
    if last and _is_total(last, sample):
        notes.append(f"Skipped line {last.line}, which is a row of totals.")
    elif last:
        yield last


def _is_total(row: Row, sample: list[Row]) -> bool:
    """Whether its only word is "Total" or the like, and that is no category in its column."""
    if not any(TOTAL.fullmatch(canonical(cell)) for cell in row.cells):
        return False
    cells = list(map(str, row.cells))
    words = np.flatnonzero(parsing.numbers_and_words(cells)[1] & ~parsing.are_measurements(cells))
    others = {canonical(other.cells[words[0]]) for other in sample}
    return len(words) == 1 and len(others) > 1 and not any(map(TOTAL.fullmatch, others))
