"""Find the table in a sheet or a text file: below its titles, and above its totals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, tee
from typing import Any, NamedTuple

import numpy as np

from occbench.datasets import limits
from occbench.datasets.spelling import canonical
from occbench.datasets.tables import parsing

SAMPLE_ROWS = 100
FRACTION = re.compile(r"-?\d*[.,]\d+")
TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt) ?:?")


class Row(NamedTuple):
    line: int
    cells: list[Any]


def find_table(name: str, rows: Iterable[Row], notes: list[str]) -> tuple[list[str], Iterator[Row]]:
    """Return the headings and the rows of data. What is passed over is added to ``notes``.

    A row of empty cells is kept, since scoring owes it a row of output. A blank line is not a row.
    """
    rows, top = tee(_within_limit(name, rows))
    sample = list(islice((row for row in top if _filled(row.cells)), SAMPLE_ROWS))
    if not sample:
        raise ValueError(f"{name} is empty")
    width = Counter(len(row.cells) for row in sample[len(sample) // 2 :]).most_common(1)[0][0]
    place, has_headings, has_units = _find_top(sample, width)
    if place:
        notes.append(f"Skipped the titles above line {sample[place].line}.")
    if has_units:
        notes.append(f"Skipped line {sample[place + 1].line}, which holds units, not numbers.")
    if not has_headings:
        _refuse_split_decimals(name, sample[:place], sample[place:])
        notes.append("There are no headings, so the columns are named by position.")
    elif parsing.look_like_numbers(list(map(str, sample[place].cells))).all():
        notes.append(f"Took the numbers on line {sample[place].line} as headings.")
    headings = [str(cell) for cell in sample[place].cells] if has_headings else [""] * width
    body = sample[place + has_headings + has_units :]

    if has_headings and _has_row_names(headings, body):
        headings.insert(0, "")
    # A separator at the end of the heading alone, or of every row but it, shifts nothing.
    if not "".join(headings[width:]).strip() and not any(
        _filled(row.cells[len(headings) :]) for row in body
    ):
        headings = (headings + [""] * width)[:width]
    above = sample[place + has_units].line - (not has_headings)
    data = _checked(name, (row for row in rows if row.line > above), headings, notes)
    return headings, _without_totals(data, body, notes)


def _filled(row: list[Any]) -> bool:
    return any(str(cell).strip() for cell in row)


def _has_row_names(headings: list[str], body: list[Row]) -> bool:
    """R starts each row with a name of its own, and writes no heading above those."""
    names = {str(row.cells[0]) for row in body if len(row.cells) == len(headings) + 1}
    are_names = len(names) == len(body) and not any(map(FRACTION.fullmatch, names))
    return are_names and any(_filled(row.cells[-1:]) for row in body)


def _within_limit(name: str, rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        limits.check(name, len(row.cells), limits.COLUMNS, "columns")
        yield row


def _refuse_split_decimals(name: str, titles: list[Row], body: list[Row]) -> None:
    """One heading above 1,5 and 2,25 is more likely one column than a title above two."""
    has_one_heading = titles and len(titles[-1].cells) == 1
    if has_one_heading and all(len(row.cells) == 2 and row.cells[1].isdigit() for row in body):
        raise ValueError(
            f"{name} may be one column with decimal commas, or two with no headings; "
            "save it with decimal points, or give each column a heading"
        )


def _find_top(sample: list[Row], width: int) -> tuple[int, bool, bool]:
    """Return where the table starts, whether with headings, and whether units follow them.

    The lower half of the sample shows which columns hold numbers. The headings are then the most
    varied row above the first that has numbers there.
    """
    flat = [str(cell).strip() for row in sample for cell in (row.cells + [""] * width)[:width]]
    grid = np.array(flat, dtype=object).reshape(-1, width)
    is_number = parsing.look_like_numbers(flat).reshape(grid.shape)
    is_empty = np.array([cell.lower() in parsing.EMPTY_NUMBER for cell in flat]).reshape(grid.shape)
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
        first, *following = (list(grid[at, is_number[at]]) for at in range(start, len(sample)))
        if words[start] or _are_numbered_headings(first, following):
            return start, True, False
        return int((numbers > words).argmax()), False, False

    def merit(place: int) -> tuple[int, bool]:
        variety = len(set(grid[place, ~is_number[place]]) - {""})
        return variety, sample[place + 1].line == sample[place].line + 1

    below = 1 + max(np.flatnonzero(is_wide[:start]).tolist(), key=merit)
    # A first row of failed readings still has its date, site or label.
    has_units = words[below] > 1 and not numbers[below] and is_empty[below, ~numeric].all()
    is_repeated = (grid[below + 1 :, is_word[below]] == grid[below, is_word[below]]).any()
    return below - 1, True, bool(has_units and not is_repeated)


def _are_numbered_headings(first: list[str], following: list[list[str]]) -> bool:
    """Whether numbers are headings all the same: 0, 1, 2…, years or wavelengths."""
    return _count_upwards(first) and sum(map(_count_upwards, following)) <= len(following) / 2


def _count_upwards(numerals: list[str]) -> bool:
    values, _ = parsing.numbers(parsing.from_values(numerals), ".")
    steps = np.diff(values)
    is_regular = len(values) >= 8 or (len(values) >= 3 and np.ptp(steps) == 0)
    return numerals in (["0"], ["0", "1"]) or bool(is_regular and (steps > 0).all())


def _checked(
    name: str, rows: Iterable[Row], headings: list[str], notes: list[str]
) -> Iterator[Row]:
    repeats = 0
    for row in rows:
        if len(row.cells) != len(headings):
            if not _filled(row.cells):
                continue
            raise ValueError(
                f"{name}, line {row.line}, has {len(row.cells)} cell(s) where the table has "
                f"{len(headings)}; correct or delete the line, and put quotes around any cell "
                "that contains the separator"
            )
        if (
            row.cells == headings
            and any(headings)
            and not parsing.look_like_numbers(headings).any()
        ):
            repeats += 1
        else:
            yield row
    if repeats:
        notes.append(f"Skipped {repeats:,} row(s) that repeat the headings.")


def _without_totals(rows: Iterator[Row], sample: list[Row], notes: list[str]) -> Iterator[Row]:
    tail: list[Row] = []  # The last row with anything in it, and the empty ones after that.
    for row in rows:
        if _filled(row.cells):
            yield from tail
            tail.clear()
        tail.append(row)
    if tail and _is_totals(tail[0], sample):
        notes.append(f"Skipped line {tail[0].line}, which is a row of totals.")
    else:
        yield from tail


def _is_totals(last: Row, sample: list[Row]) -> bool:
    """Whether its only word is "Total" or the like, which is not one of that column's values."""
    texts = [canonical(cell) for cell in last.cells]
    is_word = ~parsing.look_like_numbers(texts) & ~np.isin(texts, list(parsing.EMPTY_NUMBER))
    if is_word.sum() != 1 or not TOTAL.fullmatch(texts[place := int(is_word.argmax())]):
        return False
    others = {canonical(row.cells[place]) for row in sample if row is not last}
    return len(others) > 1 and not any(map(TOTAL.fullmatch, others))
