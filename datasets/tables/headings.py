"""Tell a table's headings from the titles above them, and from the units and the data below."""

import re
from collections.abc import Collection, Iterable, Sequence
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from occbench.datasets.spelling import canonical
from occbench.datasets.tables import parsing, units

# A number or a date, but no unit such as 1/min.
READING = re.compile(rf"(?!1/[^\W\d])[^\w\[]*\d|{parsing.DATE}", re.IGNORECASE)
DASHES = re.compile(r"[\[(]?[-–—=]+[\])]?")


class Row(NamedTuple):
    line: int
    cells: list[Any]


class Top(NamedTuple):
    """The first rows of a table, by their kinds."""

    titles: list[Row]
    headings: list[Row]
    """None; or a row of names, and then any rows of units and the like."""
    data: list[Row]
    width: int


def names_of(headings: Iterable[str]) -> list[str]:
    return [heading.strip() or f"column {at}" for at, heading in enumerate(headings, 1)]


def are_positions(names: Iterable[str]) -> bool:
    return all(re.fullmatch(r"column \d+", name) for name in names)


def count_among(cells: Iterable[Any], names: Collection[str]) -> int:
    return len(set(map(canonical, cells)).intersection(map(canonical, names)))


def is_unit(cell: Any) -> bool:
    return units.is_known(str(cell).strip())


def has_reading(cells: Sequence[Any]) -> bool:
    """Whether a row has a number or a date, as no row of units has. Among units, 1 is one too."""
    readings = filter(READING.match, (str(cell).strip() for cell in cells))
    if (first := next(readings, None)) != "1":
        return first is not None
    return any(text != "1" for text in readings) or not any(map(is_unit, cells))


def are_expected(cells: Iterable[Any], expected: Collection[str]) -> bool:
    """Half of the names will do, so that a stream's missing column is reported without a wait."""
    return bool(expected) and 2 * count_among(cells, expected) >= len(expected)


def divide(sample: list[Row], expected: Collection[str] = ()) -> Top:
    """The lower half of the sample shows the table's width, and the kind of each column."""
    # In a short sample, that half would start among the titles, the headings or the units.
    places = range(len(sample) // 2, len(sample))
    named = [at for at in places[:-1] if are_expected(sample[at].cells, expected)]
    places = range(named[-1] + 1, len(sample)) if named else places
    grid = _Grid(sample, next((at for at in places if has_reading(sample[at].cells)), places[0]))
    start, has_headings = grid.start()
    end = start + has_headings
    while has_headings and end < len(sample) and grid.is_subheading(end, end == start + 1):
        end += 1
    return Top(sample[:start], sample[start:end], sample[end:], grid.width)


class _Grid:
    """A sample's cells by their kinds. The rows from ``first_typical`` on are taken for data."""

    def __init__(self, sample: list[Row], first_typical: int) -> None:
        self.sample, self.lower = sample, slice(first_typical, None)
        self.width = mode(len(row.cells) for row in sample[self.lower])
        padded = ((row.cells + [""] * self.width)[: self.width] for row in sample)
        self.cells = np.array([[str(cell).strip() for cell in row] for row in padded], dtype=object)
        kinds = parsing.kinds(self.cells.flat)
        self.is_number, is_word, has_unit = (each.reshape(self.cells.shape) for each in kinds)
        is_date, spelt = np.zeros_like(is_word), pa.array(self.cells[is_word], pa.string())
        is_date[is_word] = parsing.matches(spelt, f"{parsing.DATE}|{parsing.TIME_OF_DAY}")

        def mostly(is_kind: NDArray[np.bool_]) -> NDArray[np.bool_]:
            return is_kind[self.lower].sum(axis=0) > (is_word & ~is_kind)[self.lower].sum(axis=0)

        self.dated = mostly(is_date)
        is_number = self.is_number | (has_unit & mostly(has_unit))
        self.numeric = mostly(is_number)
        self.is_value = (is_number & self.numeric) | (is_date & self.dated)
        self.is_word = is_word & ~self.is_value
        self.has_reading = np.array([has_reading(row) for row in self.cells.tolist()])

    def start(self) -> tuple[int, bool]:
        """Return where the table starts, and whether that row holds headings.

        They are the most distinct words over the numbers and dates, above the first full row.
        """
        filled = (self.cells != "").sum(axis=1)
        usual = np.median(filled[self.lower])
        # pandas gives no heading to the index, which may be one of only two columns.
        is_wide = (filled > usual / 2) | ((self.cells[:, 1:] != "").all(axis=1) & (filled > 0))
        is_full = filled >= usual
        values = self.is_value.sum(axis=1)
        words = self.is_word[:, self.numeric | self.dated].sum(axis=1)
        if not (is_full & (values > words)).any():  # Nothing tells headings from data.
            return int(is_full.argmax()), True

        first_full = int((is_full & (values > words)).argmax())
        if wordy := np.flatnonzero(
            (is_wide & (words >= values) & (words > 0))[:first_full]
        ).tolist():
            return max(wordy, key=lambda at: self._rank_as_headings(at, first_full)), True

        start = int((is_wide & (values > words)).argmax())
        numerals = (self.cells[at, self.is_number[at]] for at in range(start, len(self.cells)))
        first, *others = map(_look_like_headings, numerals)
        if words[start] or (first and sum(others) <= len(others) / 2):
            return start, True
        return int((values > words).argmax()), False

    def is_subheading(self, at: int, is_first: bool) -> bool:
        """Whether a row holds units, dashes or the like, and is not data whose readings failed.

        Data would have a date, a site or a label, or its words would recur further down.
        """
        row, data = self.cells[at], self.cells[at + 1 :][self.has_reading[at + 1 :]]
        is_dash = np.array([bool(DASHES.fullmatch(cell)) for cell in row])
        is_word = self.is_word[at] & ~is_dash
        # Under a column of dates, a unit may start with a digit, as 10^3/µL does.
        is_data = self.has_reading[at] and (self.is_value[at].any() or not self.dated.any())
        if is_data or (data[:, is_word] == row[is_word]).any():
            return False
        if any(map(is_unit, row[self.numeric])):
            return True
        if is_word[~self.numeric & ~self.dated].any():
            return False
        # One word alone may be a failed reading, unless the row lacks a date or follows the units.
        fewest = 2 if is_first and not self.dated.any() else 1
        return bool(is_dash.any() or is_word.sum() >= fewest)

    def _rank_as_headings(self, at: int, first_full: int) -> tuple[bool, int, bool, bool]:
        """A title may be too wide, or have a gap or more titles such as "Serial,1234" below it."""
        row, below = self.sample[at : at + 2]
        return (
            not any(row.cells[self.width :]),
            len(set(self.cells[at, self.is_word[at]])),
            below.line == row.line + 1,
            not self.has_reading[at:first_full].any(),
        )


def _look_like_headings(numerals: Iterable[str]) -> bool:
    """Whether a row of numbers rises as headings do: 0, 1, 2…, years or wavelengths."""
    numerals = list(numerals)
    steps = np.diff(parsing.numbers(parsing.from_values(numerals)).values)
    is_regular = len(steps) >= 7 or (len(steps) >= 2 and np.ptp(steps) == 0)
    return numerals in (["0"], ["0", "1"]) or bool(is_regular and (steps > 0).all())
