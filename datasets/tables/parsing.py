"""Read a column of cells as numbers or as categories."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from occbench.datasets.spelling import FLAGS, canonical
from occbench.datasets.tables import units

Cells = Any  # An Arrow array, chunked or not.

EMPTY = frozenset(
    {"", "?", "na", "n/a", "nan", "<na>", "null", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# These can be a real category or class, but among numbers they mean a missing value.
EMPTY_NUMBER = EMPTY | {"none", "missing", "n.a.", "-", "--", "–", "—", "."}
SAMPLE = 1_000
FEW_SIZES = 30


def _grammar(decimal: str, group: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}([{group}]\d\d)*([{group} '’]\d{{3}})+"
    return rf"^[+-]?((({whole})([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?%?|inf(inity)?)$"


_GROUP_MARK = {".": ",", ",": "."}
_NUMBER = {decimal: _grammar(decimal, group) for decimal, group in _GROUP_MARK.items()}
_RESPELLINGS = (
    ("−", "-"),
    ("∞", "inf"),
    (r" ?\p{Sc} ?", ""),  # Currency signs.
    (" %$", "%"),
    (r"^\((.+)\)$", r"-\1"),  # Accountants' negatives.
    (r"^(.*\d)-$", r"-\1"),
    *((f"^{flag}$", digit) for flag, digit in FLAGS.items()),
)
_UNIT = "ms|s|secs?|seconds?|min|minutes?|h|hr|hours?|days?"
_DURATION = (
    rf"^-?(([\d.]+ ?({_UNIT}),? ?)*(\+?\d+:\d\d:[\d.]+|[\d.]+ ?({_UNIT}))|p(\d+d)?t([\d.]+[hms])+)$"
)
_NUMERAL = r"[-−]?[\d.,]*\d(?:[ '’]\d{3}[\d.,]*)*(?:[eE][-+]?\d+)?"
_SYMBOL = r"[\[(]?(?:1?/)?[\pL°%‰\p{Sc}][\pL\d°%\p{Sc}/·*^.()\]−-]*(?: \pL[\pL\d/^−-]*)?"
_MEASUREMENT = rf"^(?P<number>[-+−]?(?P<sign>\p{{Sc}})? ?{_NUMERAL}) ?(?P<unit>{_SYMBOL})?$"
_MORE_THAN_A_NUMBER = r"[^\d\s.,eE+-]"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = (
    r"^([a-z]{3,9},? )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|\d{8}t\d+z?"
    rf"|\d\d?[ /-]?{_MONTH}[ /-]?\d{{2,4}}|{_MONTH} +\d\d?,? [\d:]{{4,8}})($|[ t:,_])"
)
TIME_OF_DAY = r"^([01]?\d|2[0-3]):\d\d($|[ :])"


def from_values(values: Sequence[Any]) -> Cells:
    """Keep a column's type if its cells agree on one; otherwise make it text."""
    values = [None if isinstance(value, str) and not value else value for value in values]
    types = {type(value) for value in values if value is not None}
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


def text(cells: Cells) -> Cells:
    if not pa.types.is_duration(cells.type):  # Arrow would drop the unit.
        with suppress(pa.ArrowException):  # It cannot cast lists, records or bytes to text.
            return pc.fill_null(cells.cast(pa.string()), "")
    return pa.array(["" if cell is None else str(cell) for cell in cells.to_pylist()], pa.string())


def are_blank(cells: Cells) -> NDArray[np.bool_]:
    return np.isnan(_floats(cells)) if is_quantity(cells) else _matches(text(cells), r"^[\s\pZ]*$")


def categories(cells: Cells, known: Sequence[str] = ()) -> tuple[list[str], NDArray[np.float64]]:
    """Return the ``known`` and then the new categories, and each cell's code, or NaN if empty."""
    spelt = pc.unique(cells := text(cells))
    spellings = [canonical(spelling) for spelling in spelt.to_pylist()]
    names = [*known, *sorted(set(spellings) - EMPTY - set(known))]
    places = {name: place for place, name in enumerate(names)}
    lookup = np.array([places.get(spelling, np.nan) for spelling in spellings], dtype=np.float64)
    return names, lookup[np.asarray(pc.index_in(cells, spelt))]


def numbers(cells: Cells, decimal: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return the numbers, NaN where there is none, and which cells hold something else.

    True is 1, and a duration is its seconds.
    """
    if is_quantity(cells) or (decimal == "." and pa.types.is_string(cells.type)):
        with suppress(pa.ArrowInvalid):
            return _floats(cells), np.zeros(len(cells), dtype=bool)
    numerals = _numerals(cells)
    digits = pc.replace_substring_regex(numerals, f"[{_GROUP_MARK[decimal]} '’]", "")
    digits = pc.utf8_rtrim(pc.replace_substring(digits, decimal, "."), "%")
    values = _floats(pc.if_else(_matches(numerals, _NUMBER[decimal]), digits, None))
    values = values / np.where(_matches(numerals, "%$"), 100, 1)
    if (is_duration := _matches(numerals, _DURATION)).any():
        import pandas as pd

        spelt = text(cells).filter(is_duration).to_pylist()
        values[is_duration] = pd.to_timedelta(spelt, errors="coerce").total_seconds()
    return values, np.isnan(values) & ~_are_empty(numerals)


def split_units(cells: Cells) -> tuple[Cells, Cells]:
    """Split "21.5 °C" into "21.5" and "°C". Any other cell is kept whole, with "" for its unit."""
    if is_quantity(cells) or not _matches(cells := text(cells), _MORE_THAN_A_NUMBER).any():
        return cells, pa.repeat("", len(cells))
    cells = _normalised(cells)
    parts = pc.extract_regex(cells, _MEASUREMENT)
    number, currency, unit = (pc.fill_null(pc.struct_field(parts, at), "") for at in range(3))
    unit = pc.if_else(pc.equal(unit, ""), currency, unit)
    # `numbers` reads a duration in several parts, such as 2h 30min, as seconds.
    is_compound = _matches(pc.utf8_lower(cells), _DURATION) & ~_matches(unit, r"^\D+$")
    is_whole = is_compound | _matches(unit, "^$")
    seconds = pa.repeat(units.SECONDS, len(cells))
    return pc.if_else(is_whole, cells, number), pc.if_else(is_compound, seconds, unit)


def unit_evidence(cells: Cells) -> str | None:
    """Return the commonest unit if most cells have one, "" if not, and None if none can show it."""
    if is_quantity(cells) or pa.types.is_dictionary(cells.type):
        return ""
    cells = text(cells)
    cells = cells.filter(pc.invert(pc.is_in(cells, pa.array(["", "0"]))))[:SAMPLE]
    if not _matches(cells, r"\d").any():
        return None
    if not _matches(cells, _MORE_THAN_A_NUMBER).any():
        return ""
    numerals, spellings = split_units(cells)
    is_number, is_word = numbers_and_words(numerals.to_pylist())
    is_number |= _matches(spellings, f"^{units.SECONDS}$")
    is_code = _matches(cells, r"^\d[A-Z]$")  # Such as 2B or 4G.
    counts = Counter(filter(None, spellings.filter(is_number & ~is_code).to_pylist()))
    if counts.total() <= (is_number | is_word).sum() / 2:
        return ""
    commonest = counts.most_common(1)[0][0]
    if all(units.are_convertible(each, commonest) for each in counts):
        return commonest
    # Measurements in units that do not convert are a fault. Seats, streets and sizes are text.
    n_known = sum(counts[each] for each in counts if len(each) > 1 and units.is_known(each))
    is_varied = len(pc.unique(cells)) > min(FEW_SIZES, len(cells) / 2)
    return commonest if is_varied and n_known >= counts.total() / 4 else ""


def decimal_evidence(cells: Cells) -> tuple[str | None, str | None]:
    """Return the decimal mark if the cells show it, or else an ambiguous cell, such as 1,234."""
    if is_quantity(cells):
        return None, None
    cells = text(cells)
    marked = pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ","))
    numerals = _numerals(split_units(cells.filter(marked)[:SAMPLE])[0])
    point, comma = (_matches(numerals, _NUMBER[mark]) for mark in ".,")
    if (point | comma).sum() <= len(numerals) / 2:
        return None, None
    if lead := int(point.sum() - comma.sum()):
        return "." if lead > 0 else ",", None
    return None, numerals[int((point | comma).argmax())].as_py()


def numbers_and_words(cells: Iterable[str]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Say which cells are numbers with either decimal mark, and which hold anything else."""
    numerals = _numerals(pa.array(list(cells), pa.string()))
    is_number = _matches(numerals, "|".join(_NUMBER.values()))
    return is_number, ~is_number & ~_are_empty(numerals)


def are_measurements(cells: Iterable[str]) -> NDArray[np.bool_]:
    """Say which cells are a number and a unit."""
    numerals, spellings = split_units(pa.array(list(cells), pa.string()))
    return numbers_and_words(numerals.to_pylist())[0] & _matches(spellings, ".")


def are_dates(cells: Iterable[str]) -> NDArray[np.bool_]:
    """A time of day counts as one."""
    return _matches(_lowered(pa.array(list(cells), pa.string())), f"{DATE}|{TIME_OF_DAY}")


def mostly_match(cells: Cells, pattern: str) -> bool:
    sample = _lowered(cells[: 0 if is_quantity(cells) else SAMPLE])
    return _matches(sample, pattern).sum() > 0.8 * (~_are_empty(sample)).sum()


def _are_empty(numerals: Cells) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(numerals, pa.array(EMPTY_NUMBER)), dtype=bool)


def _normalised(cells: Cells) -> Cells:
    return pc.utf8_trim(pc.utf8_normalize(text(cells), "NFKC"), " \t\r\n\0")


def _lowered(cells: Cells) -> Cells:
    return pc.utf8_lower(_normalised(cells))


def _numerals(cells: Cells) -> Cells:
    cells = _lowered(cells)
    if _matches(cells, r"[^\d.,e+-]|-$").any():
        for pattern, replacement in _RESPELLINGS:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _matches(cells: Cells, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(cells, pattern), dtype=bool)


def _floats(cells: Cells) -> NDArray[np.float64]:
    if pa.types.is_string(cells.type):
        # Given one null and a slice of an array, pyarrow 17's if_else returns the wrong cells.
        cells = pc.if_else(pc.equal(cells, ""), pa.nulls(len(cells), pa.string()), cells)
    return np.asarray(cells.cast(pa.float64(), safe=False), dtype=np.float64)
