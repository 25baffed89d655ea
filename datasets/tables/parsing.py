"""Read a column of cells as numbers or as categories."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from occbench.datasets.spelling import canonical

Cells = Any  # An Arrow array, chunked or not.

EMPTY = frozenset(
    {"", "?", "na", "n/a", "nan", "<na>", "null", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# These can be a real category or class, but among numbers they mean that there is none.
EMPTY_NUMBER = EMPTY | {"none", "missing", "n.a.", "-", "--", "–", "—", "."}
SAMPLE = 1_000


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
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"^([a-z]{3,9},? )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}"
    rf"|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}|\d\d?:\d\d)($|[ t:,])"
)


def from_values(values: Sequence[Any]) -> Cells:
    """Keep a column's type if its cells agree on one; otherwise make it text."""
    values = [None if isinstance(value, str) and not value else value for value in values]
    kinds = {type(value) for value in values if value is not None}
    if len(kinds) == 1 or kinds == {int, float}:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def is_quantity(cells: Cells) -> bool:
    kind = cells.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def text(cells: Cells) -> Cells:
    try:
        return pc.fill_null(cells.cast(pa.string()), "")
    except pa.ArrowException:  # Lists, records and bytes.
        return pa.array(["" if cell is None else str(cell) for cell in cells.to_pylist()])


def are_blank(cells: Cells) -> NDArray[np.bool_]:
    if is_quantity(cells):
        return np.isnan(_floats(cells))
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(text(cells)), ""), dtype=bool)


def categories(cells: Cells) -> tuple[list[str], NDArray[np.float64]]:
    """Return the sorted canonical spellings, and each cell's place among them; NaN if empty."""
    spelt = pc.unique(cells := text(cells))
    spellings = [canonical(spelling) for spelling in spelt.to_pylist()]
    names = sorted(set(spellings) - EMPTY)
    return names, recoded(np.asarray(pc.index_in(cells, spelt)), spellings, names, np.nan)


def recoded(
    codes: NDArray[Any], old: Sequence[str], new: Sequence[str], unknown: float
) -> NDArray[np.float64]:
    """Turn places in one list of names into places in another."""
    places = {name: place for place, name in enumerate(new)}
    lookup = np.array([*(places.get(name, unknown) for name in old), np.nan])
    return lookup[np.nan_to_num(codes, nan=len(old)).astype(np.intp)]


def numbers(cells: Cells, decimal: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return the numbers, NaN where there is none, and which cells hold something else."""
    if is_quantity(cells) or (decimal == "." and pa.types.is_string(cells.type)):
        with suppress(pa.ArrowInvalid):
            return _floats(cells), np.zeros(len(cells), dtype=bool)
    numerals = _numerals(cells)
    valid = _matches(numerals, _NUMBER[decimal])
    stray = ~valid & ~np.asarray(pc.is_in(numerals, pa.array(sorted(EMPTY_NUMBER))))
    digits = pc.replace_substring_regex(numerals, f"[{_GROUP_MARK[decimal]} '’]", "")
    digits = pc.replace_substring(digits, decimal, ".")
    values = _floats(pc.if_else(valid, pc.utf8_rtrim(digits, "%"), None))
    return values / np.where(np.asarray(pc.ends_with(digits, "%")), 100, 1), stray


def decimal_evidence(cells: Cells) -> tuple[str | None, str | None]:
    """Return the decimal mark that the cells prove, or else a cell, like 1,234, that needs one."""
    if is_quantity(cells):
        return None, None
    cells = text(cells)
    marked = pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ","))
    numerals = _numerals(cells.filter(marked)[:SAMPLE])
    point, comma = (_matches(numerals, _NUMBER[mark]) for mark in ".,")
    if (point | comma).sum() <= len(numerals) / 2:
        return None, None
    if lead := int(point.sum() - comma.sum()):
        return "." if lead > 0 else ",", None
    return None, numerals[int((point | comma).argmax())].as_py()


def look_like_numbers(cells: Sequence[str]) -> NDArray[np.bool_]:
    return _matches(_numerals(pa.array(cells, pa.string())), "|".join(_NUMBER.values()))


def are_dates(cells: Cells) -> bool:
    if is_quantity(cells) or pa.types.is_temporal(cells.type):
        return not is_quantity(cells)
    sample = [cell for cell in _lowered(cells[:SAMPLE]).to_pylist() if cell not in EMPTY]
    return bool(sample) and _matches(pa.array(sample), _DATE).mean() > 0.8


def _lowered(cells: Cells) -> Cells:
    return pc.utf8_lower(pc.utf8_trim(pc.utf8_normalize(text(cells), "NFKC"), " \t\r\n\0"))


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
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    return np.asarray(cells.cast(pa.float64(), safe=False), dtype=np.float64)
