"""Find the table in a sheet or a text file: below its titles, and above its totals."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, tee
from statistics import mode
from typing import Any, NamedTuple

import numpy as np

from occbench.datasets.spelling import canonical
from occbench.datasets.tables import parsing

SAMPLE_ROWS = 100
FRACTION = re.compile(r"-?\d*[.,]\d+")
TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt) ?:?")


class Row(NamedTuple):
    line: int
    cells: list[Any]


def find_table(name: str, rows: Iterable[Row], notes: list[str]) -> tuple[list[str], Iterator[Row]]:
    """Return the headings and the rows of data. What is skipped is added to ``notes``.

    A row of empty cells is kept, so that scored rows line up with the input. A blank line is not.
    """
    rows, top = tee(rows)
    if not (sample := list(islice((row for row in top if _filled(row.cells)), SAMPLE_ROWS))):
        raise ValueError(f"{name} is empty")
    width = mode(len(row.cells) for row in sample[len(sample) // 2 :])
    start, n_above = _find_headings(sample, width)
    titles, above, body = sample[:start], sample[start:][:n_above], sample[start + n_above :]
    headings = list(map(str, above[0].cells)) if above else [""] * width
    if titles:
        notes.append(f"Skipped the titles above line {sample[start].line}.")
    if above[1:]:
        notes.append(f"Skipped line {above[1].line}, which holds units, not numbers.")
    if not above:
        notes.append("There are no headings, so the columns are named by position.")
    elif parsing.numbers_and_words(headings)[0].all():
        notes.append(f"Took the numbers on line {above[0].line} as headings.")
    has_one_heading = not above and titles and len(titles[-1].cells) == 1
    if has_one_heading and all(len(row.cells) == 2 and row.cells[1].isdigit() for row in body):
        raise ValueError(
            f"{name} may be one column with decimal commas or spaced thousands, or two with no "
            "headings; save it with plain numbers, or give each column a heading"
        )

    headings = _aligned(headings, body, width)
    first_line = above[-1].line + 1 if above else body[0].line
    data = _data_rows(name, (row for row in rows if row.line >= first_line), headings, notes)
    return headings, _without_totals(data, body, notes)


def _filled(cells: list[Any]) -> bool:
    return any(str(cell).strip() for cell in cells)


def _find_headings(sample: list[Row], width: int) -> tuple[int, int]:
    """Return where the table starts, and how many of its rows are headings and units.

    The lower half of the sample shows which columns hold numbers. The headings are the row with
    the most distinct words in those columns, above the first full row of numbers.
    """
    padded = ((row.cells + [""] * width)[:width] for row in sample)
    grid = np.array([[str(cell).strip() for cell in row] for row in padded], dtype=object)
    is_number, is_word = (each.reshape(grid.shape) for each in parsing.numbers_and_words(grid.flat))
    lower, filled = slice(len(sample) // 2, None), (grid != "").sum(axis=1)
    is_wide, is_full = filled > np.median(filled[lower]) / 2, filled >= np.median(filled[lower])
    numeric = is_number[lower].sum(axis=0) > is_word[lower].sum(axis=0)
    words, numbers = is_word[:, numeric].sum(axis=1), is_number[:, numeric].sum(axis=1)
    if not (is_full & (numbers > words)).any():  # Nothing tells headings from data.
        return int(is_full.argmax()), 1

    first_full = (is_full & (numbers > words)).argmax()
    if wordy := np.flatnonzero((is_wide & (words >= numbers) & (words > 0))[:first_full]).tolist():
        touches = np.diff([row.line for row in sample]) == 1  # A title has a gap below it.
        start = max(wordy, key=lambda at: (len(set(grid[at, is_word[at]])), touches[at]))
        # The next row may be units, or data whose readings failed. Data would have a date, site or
        # label, or its words would recur further down.
        below, its_words = start + 1, is_word[start + 1]
        recur = (grid[below + 1 :, its_words] == grid[below, its_words]).any()
        is_bare = not is_number[below].any() and not its_words[~numeric].any()
        return start, 2 if words[below] > 1 and is_bare and not recur else 1

    start = int((is_wide & (numbers > words)).argmax())
    first, *others = (
        _look_like_headings(grid[at, is_number[at]]) for at in range(start, len(grid))
    )
    if words[start] or (first and sum(others) <= len(others) / 2):
        return start, 1
    return int((numbers > words).argmax()), 0


def _look_like_headings(numerals: Iterable[str]) -> bool:
    """Whether a row of numbers rises as headings do: 0, 1, 2…, years or wavelengths."""
    steps = np.diff(parsing.numbers(parsing.from_values(numerals := list(numerals)), ".")[0])
    is_regular = len(steps) >= 7 or (len(steps) >= 2 and np.ptp(steps) == 0)
    return numerals in (["0"], ["0", "1"]) or bool(is_regular and (steps > 0).all())


def _aligned(headings: list[str], body: list[Row], width: int) -> list[str]:
    """Allow for a separator at the end of every line, or for R's row names, with no heading."""
    if not _filled(headings[width:]) and not any(_filled(r.cells[len(headings) :]) for r in body):
        return (headings + [""] * width)[:width]
    names = {str(row.cells[0]) for row in body if len(row.cells) == len(headings) + 1}
    has_row_names = len(names) == len(body) and not any(map(FRACTION.fullmatch, names))
    return ["", *headings] if has_row_names else headings


def _data_rows(name: str, rows: Iterable[Row], top: list[str], notes: list[str]) -> Iterator[Row]:
    repeats, can_repeat = 0, any(top) and not parsing.numbers_and_words(top)[0].any()
    for row in rows:
        if can_repeat and row.cells in (top, top[1:] if not top[0] else top):
            repeats += 1
        elif len(row.cells) == len(top):
            yield row
        elif _filled(row.cells):
            raise ValueError(
                f"{name}, line {row.line}, has {len(row.cells)} cell(s) where the table has "
                f"{len(top)}; correct or delete the line, and put quotes around any cell "
                "that contains the separator"
            )
    if repeats:
        notes.append(f"Skipped {repeats:,} row(s) that repeat the headings.")


def _without_totals(rows: Iterator[Row], sample: list[Row], notes: list[str]) -> Iterator[Row]:
    """Drop a last row whose only word is "Total" or the like, unless that is a category there."""
    tail: list[Row] = []  # The last row with anything in it, and the empty ones after that.
    for row in rows:
        if _filled(row.cells):
            yield from tail
            tail.clear()
        tail.append(row)
    words = np.flatnonzero(parsing.numbers_and_words(map(str, tail[0].cells if tail else []))[1])
    if len(words) == 1 and TOTAL.fullmatch(canonical(tail[0].cells[words[0]])):
        others = {canonical(row.cells[words[0]]) for row in sample if row is not tail[0]}
        if len(others) > 1 and not any(map(TOTAL.fullmatch, others)):
            notes.append(f"Skipped line {tail[0].line}, which is a row of totals.")
            return
    yield from tail
