"""Find the table in a sheet or a text file: below its titles, and above its totals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from occbench.datasets import cells, limits
from occbench.datasets.spelling import canonical

SAMPLE_ROWS = 100
TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt|average|mean) ?:?")


class Row(NamedTuple):
    line: int
    cells: list[Any]


def find_table(name: str, rows: Iterable[Row], notes: list[str]) -> tuple[list[str], Iterator[Row]]:
    """Return the headings and the rows of data. What is passed over is added to ``notes``."""
    rows = _without_blanks(name, rows, notes)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise ValueError(f"{name} is empty")
    width = Counter(len(row.cells) for row in sample[len(sample) // 2 :]).most_common(1)[0][0]
    place, has_headings, has_units = _find_top(sample, width)
    if place:
        notes.append(f"Skipped the titles above line {sample[place].line}.")
    if has_units:
        notes.append(f"Skipped line {sample[place + 1].line}, which holds units, not numbers.")
    if not has_headings:
        notes.append("There are no headings, so the columns are named by position.")
    headings = [str(cell) for cell in sample[place].cells] if has_headings else [""] * width
    body = sample[place + has_headings + has_units :]

    # A separator at the end of the heading alone, or of every row but it, shifts nothing.
    if not "".join(headings[width:]).strip() and not any(
        _filled(row.cells[len(headings) :]) for row in body
    ):
        headings = (headings + [""] * width)[:width]
    data = _checked(name, chain(body, rows), headings, notes)
    return headings, _without_totals(data, body, notes)


def _filled(row: list[Any]) -> bool:
    return any(str(cell).strip() for cell in row)


def _without_blanks(name: str, rows: Iterable[Row], notes: list[str]) -> Iterator[Row]:
    skipped = []
    for row in rows:
        limits.check(name, len(row.cells), limits.COLUMNS, "columns")
        if _filled(row.cells) or row.cells == [""]:  # That is one column's empty cell.
            yield row
        elif len(row.cells) > 1:
            skipped.append(row.line)
    if skipped:
        notes.append(f"Skipped {len(skipped):,} empty row(s), the first on line {skipped[0]}.")


def _find_top(sample: list[Row], width: int) -> tuple[int, bool, bool]:
    """Return where the table starts, whether with headings, and whether units follow them.

    The lower half of the sample shows which columns hold numbers. The headings are then the most
    varied row above the first that has numbers there.
    """
    flat = [str(cell).strip() for row in sample for cell in (row.cells + [""] * width)[:width]]
    grid = np.array(flat, dtype=object).reshape(-1, width)
    is_number = cells.look_like_numbers(flat).reshape(grid.shape)
    is_empty = np.array([cell.lower() in cells.EMPTY_NUMBER for cell in flat]).reshape(grid.shape)
    is_word = ~is_number & ~is_empty
    filled = (grid != "").sum(axis=1)

    lower = slice(len(sample) // 2, None)
    numeric = is_number[lower].sum(axis=0) > is_word[lower].sum(axis=0)
    is_wide, is_full = filled > np.median(filled[lower]) / 2, filled >= np.median(filled[lower])
    if not numeric.any():  # Nothing tells headings from data.
        return int(is_full.argmax()), True, False
    words, numbers = is_word[:, numeric].sum(axis=1), is_number[:, numeric].sum(axis=1)
    is_data = is_wide & (numbers > words)
    first_words = int((is_full & (words == numeric.sum())).argmax())
    if not (is_data & is_full)[:first_words].any():
        is_data[:first_words] = False  # Details of an export, such as "Rows, 120".

    start = int(is_data.argmax()) if is_data.any() else len(sample) - 1
    if not is_wide[:start].any():
        if words[start] or _count_upwards(list(grid[start, is_number[start]])):
            return start, True, False
        return int((numbers > words).argmax()), False, False

    def merit(place: int) -> tuple[int, bool]:
        return len(set(grid[place]) - {""}), sample[place + 1].line == sample[place].line + 1

    below = 1 + max(np.flatnonzero(is_wide[:start]).tolist(), key=merit)
    has_units = not numbers[below] and (words[below] > 1 or set(grid[below]) <= {"", "-"})
    return below - 1, True, bool(has_units and filled[below])


def _count_upwards(numerals: list[str]) -> bool:
    """Whether a row of numbers is headings all the same: 0, 1, 2…, years or wavelengths."""
    values, _ = cells.numbers(cells.from_values(numerals), ".")
    steps = np.diff(values)
    is_regular = len(values) >= 8 or (len(values) >= 3 and np.ptp(steps) == 0)
    return numerals in (["0"], ["0", "1"]) or bool(is_regular and (steps > 0).all())


def _checked(
    name: str, rows: Iterable[Row], headings: list[str], notes: list[str]
) -> Iterator[Row]:
    repeats = 0
    for row in rows:
        if len(row.cells) != len(headings):
            raise ValueError(
                f"{name}, line {row.line}, has {len(row.cells)} cell(s) where the table has "
                f"{len(headings)}; correct or delete the line, and put quotes around any cell "
                "that contains the separator"
            )
        if row.cells == headings and any(headings) and not cells.look_like_numbers(headings).any():
            repeats += 1
        else:
            yield row
    if repeats:
        notes.append(f"Skipped {repeats:,} row(s) that repeat the headings.")


def _without_totals(rows: Iterator[Row], sample: list[Row], notes: list[str]) -> Iterator[Row]:
    if (last := next(rows, None)) is None:
        return
    for row in rows:
        yield last
        last = row
    place, word = next(((at, canonical(c)) for at, c in enumerate(last.cells) if c != ""), (0, ""))
    others = {canonical(row.cells[place]) for row in sample if row is not last}
    if TOTAL.fullmatch(word) and len(others) > 1 and not any(map(TOTAL.fullmatch, others)):
        notes.append(f"Skipped line {last.line}, which is a row of totals.")
    else:
        yield last
