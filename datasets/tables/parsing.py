"""Read cells as numbers, lists or categories. No cell affects how another is read."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from occbench.datasets.spelling import FLAGS, canonical
from occbench.datasets.tables.units import SECONDS

Cells = Any  # An Arrow array, chunked or not.
Values = NDArray[np.float64]
Mask = NDArray[np.bool_]

EMPTY = frozenset(
    {"", "?", "na", "n/a", "nan", "<na>", "null", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# These can be a real category or class, but among numbers they mean a missing value.
EMPTY_NUMBER = EMPTY | {"none", "missing", "n.a.", "-", "--", "–", "—", "."}
SAMPLE = 1_000


def _grammar(decimal: str, group: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}([{group}]\d\d)*([{group} '’]\d{{3}})+"
    return rf"^[+-]?((({whole})([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf(inity)?)$"


_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {decimal: _grammar(decimal, group) for decimal, group in _OTHER_MARK.items()}
_RESPELLINGS = (
    ("^−", "-"),
    ("∞", "inf"),
    (r"^\((.+)\)$", r"-\1"),  # Accountants' negatives.
    (r"^(.*\d)-$", r"-\1"),
    (r"^([-+]?)(\p{Sc}) ?(.*[\d.])$", r"\1\3\2"),  # A currency goes where other units do.
    (r"^([-+]?)\p{Sc} ?", r"\1"),
    *((f"(?i)^{flag}$", digit) for flag, digit in FLAGS.items()),
)
_UNIT = "ms|s|secs?|seconds?|min|minutes?|h|hr|hours?|days?"
_DURATION = (
    rf"^-?(([\d.]+ ?({_UNIT}),? ?)*(\+?\d+:\d\d:[\d.]+|[\d.]+ ?({_UNIT}))|p(\d+d)?t([\d.]+[hms])+)$"
)
_NUMERAL = r"[-+]?[\d.,]*\d(?:[ '’]\d{3}[\d.,]*)*(?:[eE][-+−]?\d+)?"
_SYMBOL = r"[\[(]?(?:1?/)?[\pL°%‰\p{Sc}][\pL\d°%\p{Sc}/·*^.()\]−-]*(?: \pL[\pL\d/^−-]*)?"
_MEASUREMENT = rf"^(?P<number>{_NUMERAL}) ?(?P<unit>{_SYMBOL})?$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
DATE = (
    rf"^\[?([a-z]{{3,9}},? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{8}}t\d+z?|{_DAY} {_DAY} \d{{4}}"
    rf"|{_DAY}[-/.]{_DAY}[-/.](\d\d){{1,2}}|\d\d?[ /-]?{_MONTH}[ /-]?\d{{2,4}}"
    rf"|{_MONTH} +\d\d?,? [\d:]{{4,8}}|(19|20)\d\d-(0[1-9]|1[0-2])$)($|[ t:,_+-])"
)
TIME_OF_DAY = r"^([01]?\d|2[0-3])(:\d\d($|[ :])|\.[0-5]\d\.[0-5]\d$)"


class Numbers(NamedTuple):
    values: Values
    """NaN where there is none."""
    is_word: Mask
    """Which cells hold something else."""
    units: dict[str, Mask]
    """Each unit that follows some numbers, and which they are."""


def from_values(values: Sequence[Any]) -> Cells:
    """Keep a column's type if its cells agree on one; otherwise make it text."""
    values = [None if isinstance(value, str) and not value else value for value in values]
    types = {type(value) for value in values if value is not None}
    if types == {float}:  # Arrow takes longer to infer a type than to convert one cell.
        return pa.array(values, pa.float64())
    if len(types) == 1 or types == {int, float}:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def joined(parts: Sequence[Cells]) -> Cells:
    """Join the parts of a column, as text if they differ in type, as two files' may."""
    if len(kinds := {part.type for part in parts}) != 1:
        parts, kinds = list(map(text, parts)), {pa.string()}
    return pa.chunked_array([chunk for part in parts for chunk in chunks(part)], kinds.pop())


def chunks(cells: Cells) -> list[Cells]:
    return list(getattr(cells, "chunks", [cells]))


def is_quantity(cells: Cells) -> bool:
    kind = cells.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def are_plain_numbers(cells: Cells) -> bool:
    with suppress(pa.ArrowInvalid):
        return (is_quantity(cells) or pa.types.is_string(cells.type)) and _floats(cells) is not None
    return False


def as_floats(cells: Cells) -> Cells:
    """Text that is all plain numbers, so that it is parsed only once. Any other is left alone."""
    with suppress(pa.ArrowInvalid):
        return pa.array(_floats(cells)) if pa.types.is_string(cells.type) else cells
    return cells


def text(cells: Cells) -> Cells:
    if not pa.types.is_duration(cells.type):  # Arrow would drop the unit.
        with suppress(pa.ArrowException):  # It cannot cast lists, records or bytes to text.
            return pc.fill_null(cells.cast(pa.string()), "")
    return pa.array(["" if cell is None else str(cell) for cell in cells.to_pylist()], pa.string())


def trimmed(cells: Cells) -> Cells:
    return pc.utf8_trim(text(cells), " \xa0\t\r\n\0")


def matches(cells: Cells, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(cells, pattern, ignore_case=True), dtype=bool)


def are_blank(cells: Cells) -> Mask:
    return np.isnan(_floats(cells)) if is_quantity(cells) else matches(text(cells), r"^[\s\pZ]*$")


def are_empty(cells: Cells) -> Mask:
    """Whether they are blank, or a word such as NA."""
    return np.asarray(pc.is_in(pc.utf8_lower(trimmed(cells)), pa.array(EMPTY_NUMBER)), dtype=bool)


def without(cells: Cells, missing_values: Sequence[str]) -> Cells:
    """Blank these values. A number matches in any spelling."""
    if not missing_values:
        return cells
    listed = pa.array(missing_values, pa.string())
    is_missing = np.isin(numbers(cells).values, numbers(listed).values)
    is_missing |= np.asarray(pc.is_in(pc.utf8_lower(trimmed(cells)), pc.utf8_lower(listed)))
    return cells.take(pa.array(np.arange(len(cells)), mask=is_missing))


def categories(
    cells: Cells, known: Sequence[str] = (), merges_thousands: bool = False
) -> tuple[list[str], Values]:
    """Return the ``known`` and then the new categories, and each cell's code, or NaN if empty."""
    distinct, places = _distinct(cells)
    spellings = [canonical(spelling, merges_thousands) for spelling in distinct.to_pylist()]
    names = [*known, *sorted(set(spellings) - EMPTY - set(known))]
    codes = {name: code for code, name in enumerate(names)}
    return names, np.array([codes.get(each, np.nan) for each in spellings], np.float64)[places]


def numbers(cells: Cells, decimal: str = ".") -> Numbers:
    """``decimal`` decides only a cell such as 1,234. True is 1, and a duration is its seconds."""
    if is_quantity(cells) or (decimal == "." and pa.types.is_string(cells.type)):
        with suppress(pa.ArrowInvalid):
            return Numbers(_floats(cells), np.zeros(len(cells), dtype=bool), {})
    distinct, places = _distinct(cells)
    (numerals, units), values = _split(distinct), np.full(len(distinct), np.nan)
    for mark in _OTHER_MARK[decimal], decimal:
        is_its = matches(numerals, _NUMBER[mark])
        digits = pc.replace_substring_regex(
            numerals.filter(is_its), f"[{_OTHER_MARK[mark]} '’]", ""
        )
        values[is_its] = _floats(pc.replace_substring(digits, mark, "."))
    # Such as 2h 30min, which is no number with a unit.
    if (is_duration := matches(trimmed(distinct), _DURATION) & ~matches(units, r"^\D+$")).any():
        spelt = distinct.filter(is_duration).to_pylist()
        values[is_duration] = pd.to_timedelta(spelt, errors="coerce").total_seconds()
    codes, names = pd.factorize(np.where(is_duration, SECONDS, units.to_numpy(False)))
    codes = np.where(np.isnan(values), -1, codes)[places]
    by_unit = {names[at]: codes == at for at in np.unique(codes)[:SAMPLE] if at >= 0 and names[at]}
    return Numbers(values[places], (np.isnan(values) & ~are_empty(distinct))[places], by_unit)


def lists(cells: Cells) -> tuple[Cells, NDArray[np.intp]]:
    """Return all the items of cells such as [1, 2.5], and how many each cell has."""
    if not pa.types.is_nested(cells.type):
        cells = pc.split_pattern_regex(pc.utf8_trim(text(cells), "[]() \n"), r"[,\s]+")
    return pc.list_flatten(cells), np.asarray(pc.fill_null(pc.list_value_length(cells), 0))


def decimal_evidence(cells: Cells) -> tuple[int, str | None]:
    """Return by how many the decimal points outnumber the decimal commas, and a cell like 1,234."""
    if not pa.types.is_string(cells.type):
        return 0, None
    for part in cells[: 2 * SAMPLE], cells:  # The first few nearly always have enough.
        marked = part.filter(pc.or_(pc.match_substring(part, "."), pc.match_substring(part, ",")))
        if len(marked) >= SAMPLE or len(part) == len(cells):
            break
    numerals = _split(marked[:SAMPLE])[0]
    point, comma = (matches(numerals, _NUMBER[mark]) for mark in ".,")
    doubtful = numerals.filter(point & comma)[:1].to_pylist()
    return int(point.sum() - comma.sum()), next(iter(doubtful), None)


def kinds(cells: Iterable[Any]) -> tuple[Mask, Mask, Mask]:
    """Say which cells are numbers, which hold anything else, and which of those have a unit."""
    values, is_word, units = numbers(pa.array(list(map(str, cells)), pa.string()))
    has_unit = np.zeros(len(values), bool)
    for unit in units.keys() - set("%$€£¥"):
        has_unit |= units[unit]
    return ~np.isnan(values) & ~has_unit, is_word | has_unit, has_unit


def _distinct(cells: Cells) -> tuple[Cells, NDArray[np.intp]]:
    cells = text(cells)
    distinct = pc.unique(cells)
    return distinct, np.asarray(pc.index_in(cells, distinct), np.intp)


def _split(cells: Cells) -> tuple[Cells, Cells]:
    """Split "21.5 °C" into "21.5" and "°C". Any other cell is kept whole, with "" for its unit."""
    if not matches(cells, r"[^\d.,e+-]|-$").any():
        return cells, pa.repeat("", len(cells))
    cells = trimmed(pc.utf8_normalize(cells, "NFKC"))
    for pattern, replacement in _RESPELLINGS:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    parts = pc.extract_regex(cells, _MEASUREMENT)
    numerals = pc.replace_substring(pc.coalesce(pc.struct_field(parts, 0), cells), "−", "-")
    return numerals, pc.fill_null(pc.struct_field(parts, 1), "")


def _floats(cells: Cells) -> Values:
    if pa.types.is_string(cells.type):
        # Given one null and a slice of an array, pyarrow 17's if_else returns the wrong cells.
        cells = pc.if_else(pc.equal(cells, ""), pa.nulls(len(cells), pa.string()), cells)
    if not pa.types.is_float64(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    return np.asarray(cells.to_numpy(zero_copy_only=False))
