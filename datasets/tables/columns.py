"""Infer each column's type from its cells, and its role from facts about it."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from occbench.datasets.limits import CATEGORIES
from occbench.datasets.schema import Field, Role, Type
from occbench.datasets.spelling import words
from occbench.datasets.tables import parsing, units
from occbench.datasets.tables.parsing import Cells, Mask, Numbers, Values
from occbench.datasets.tables.times import UNIX_SECONDS, from_unix

_NUMBERED = r" (no|nr|nbr|num|number|code)"
ID_HEADING = re.compile(
    r"(.* )?(id|uuid|guid)|id .*|(row|record|sample code|order|invoice|lot|unit|engine|run)"
    rf"{_NUMBERED}|(patient|subject|participant|person|animal|mouse|customer|client|account|user"
    rf"|member|employee|student|serial|batch)({_NUMBERED})?"
)
INDEX_HEADING = re.compile(r"|unnamed \d+|index level \d+")
LABEL_HEADING = re.compile(
    r"label|class|target|change ?point|att flag"
    r"|(input )?(is )?(anomaly|anomalous|outlier|fraud|attack)( flag| label)?"
)
SCORE_HEADING = re.compile(r"(input )?(anomaly score|nearest kernel|incident number)")
_TIME_UNIT = r"( (in )?([mun]?s|sec|seconds|min|minutes|h|hours|days|no|number|index))?"
DATE_HEADING = re.compile(rf"(?!.* (to|since|until) )(.* )?(date|datetime|time ?stamp){_TIME_UNIT}")
TIME_HEADING = re.compile(rf"(time|elapsed( time)?){_TIME_UNIT}")
# These may name a measurement too, so such a column is a clock only if its steps are steady.
STEP_HEADING = re.compile(
    rf"(t|ts|when|time ?step|step|tick|frame|cycle|epoch|seconds|hour|day|year){_TIME_UNIT}"
)
CALENDAR_HEADING = re.compile(rf"{STEP_HEADING.pattern}|(day of )?week ?(day)?|dow|month|minute")
UNIX_HEADING = re.compile(
    r"\b(time|t|ts|epoch|unix|when|at$|created|updated|modified|recorded|logged|seen|login)\b"
)
DURATION_HEADING = re.compile(
    r"durat|elapsed|wait|delay|latency|length|\b(lap|run|cycle|response|cpu|up) ?time"
)
FEW_VALUES = 30  # As many values as a label or a grade plausibly has.
NEARLY_ALL = 0.9
FEWEST_SUBJECTS = 5  # One for each fold.
AN_ID, ROW_NUMBER, DATES, EMPTY = "an ID", "a row number", "dates or times", "empty"


@dataclass(eq=False)
class Column:
    field: Field
    """Its role is None until it has been settled."""
    heading: str
    """As `words` gives it. It is empty where pandas or R saved row names."""
    cells: Cells
    values: Values
    """Category codes, or its numbers in their own units."""
    is_ignored: bool = False
    """Whether the user said so. It may still be the time or an ID, but it gets no baselines."""

    @cached_property
    def filled(self) -> Values:
        is_empty = np.isnan(self.values)
        return self.values[~is_empty] if is_empty.any() else self.values.ravel()

    @cached_property
    def n_distinct(self) -> int:
        return len(pd.unique(self.filled))

    @cached_property
    def is_whole(self) -> bool:
        return are_whole(self.filled)

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        return np.unique(self.values, return_inverse=True)[1]

    @cached_property
    def is_unix(self) -> bool:
        may_be = (
            self.field.type == "number" and len(self.filled) and self.filled[0] > UNIX_SECONDS[0]
        )
        return bool(may_be and not np.isnan(from_unix(self.filled, UNIX_SECONDS)).any())

    @property
    def is_id(self) -> bool:
        return bool(ID_HEADING.fullmatch(self.heading)) and self.values.ndim == 1 and self.is_whole

    @property
    def is_name(self) -> bool:
        return self.field.type == "string" or self.is_id

    def give(self, role: Role, why: str | None = None) -> None:
        self.field = replace(self.field, role=role, description=why)


def are_whole(values: Values) -> bool:
    return bool(np.isfinite(values).all() and (np.rint(values) == values).all())


def typed(field: Field, heading: str, cells: Cells, unit_above: str | None) -> Column:
    """Complete what ``field`` declares."""
    column = Column(field, words(heading), cells, np.full(len(cells), np.nan))
    cells = parsing.as_floats(cells) if field.type != "array" else cells
    kind = field.type or _evident_type(cells, column.heading)
    if kind is None and (field.format or field.time_zone or field.day_first is not None):
        kind = "datetime"
    if kind == "array":
        items, lengths = parsing.lists(cells)
        length = int(np.bincount(lengths[lengths > 0], minlength=2)[1:].argmax() + 1)
        values, is_word, _ = parsing.numbers(items)
        is_usual = lengths == length
        if field.type or (is_usual.mean() > 1 / 2 and not is_word.any()):
            column.values = np.full((len(cells), length), np.nan)
            column.values[is_usual] = values[is_usual.repeat(lengths)].reshape(-1, length)
            return replace(column, field=replace(field, type=kind, length=length))
        kind = "string"
    if kind in ("datetime", "time"):
        return replace(column, field=replace(field, type=kind))
    if kind != "string":
        read = parsing.numbers(cells)
        unit, is_word = _commonest_unit(read)
        values = np.where(is_word, np.nan, read.values)
        if kind and is_word.any() and np.isnan(values).all():
            raise ValueError(
                f"{field.name!r} has the type {kind}, but none of its cells is a number"
            )
        if kind or field.unit or _are_numbers(cells, values, is_word):
            field = replace(field, type=kind or "number", unit=field.unit or unit or unit_above)
            column = replace(column, field=field, values=values)
            if kind is None and field.role != "feature" and _is_unix_time(column):
                column.field = replace(field, type="datetime", unit=None)
            return column
    return as_categories(column)


def as_categories(column: Column) -> Column:
    names, codes = parsing.categories(column.cells)
    field = replace(column.field, type="string", unit=None, categories=tuple(names))
    return replace(column, field=field, values=codes)


def _evident_type(cells: Cells, heading: str) -> Type | None:
    if pa.types.is_dictionary(cells.type):
        return "string"
    if pa.types.is_nested(cells.type):
        return "string" if isinstance(cells.type, pa.StructType | pa.MapType) else "array"
    if pa.types.is_timestamp(cells.type):
        return "datetime"
    if parsing.are_plain_numbers(cells) or pa.types.is_duration(cells.type):
        return None
    filled = parsing.trimmed(cells).filter(~parsing.are_empty(cells))
    patterns: dict[Type, str] = {"datetime": parsing.DATE, "array": r"^\[[^\[]*\d[^\[]*\]$"}
    patterns |= {} if DURATION_HEADING.search(heading) else {"time": parsing.TIME_OF_DAY}
    shares = {kind: parsing.matches(filled, each).sum() for kind, each in patterns.items()}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] > len(filled) / 2 else None


def _commonest_unit(read: Numbers) -> tuple[str | None, Mask]:
    """Return the unit, if most numbers have one, and which cells are no numbers in that unit."""
    counts = {unit: rows.sum() for unit, rows in sorted(read.units.items())}
    has_units = 2 * sum(counts.values()) > np.count_nonzero(np.nan_to_num(read.values))
    commonest = max(counts, key=counts.__getitem__) if has_units else ""
    others = [
        rows for unit, rows in read.units.items() if not units.are_convertible(unit, commonest)
    ]
    is_word = np.any([read.is_word, *others], axis=0)
    return units.FRACTION if commonest == "%" else commonest or None, is_word


def _are_numbers(cells: Cells, values: Values, is_word: Mask) -> bool:
    """A grade such as 1, 2, 3, "4+" is a category; a measurement with a few words in it is not."""
    n_numbers, n_words = (~np.isnan(values)).sum(), is_word.sum()
    if n_words or not parsing.are_plain_numbers(cells):
        if 2 * parsing.matches(parsing.text(cells), r"^\d(?-i:[A-Z])$").sum() > n_numbers:
            return False  # Such as 2B or 4G.
        n_kinds = len(parsing.categories(cells.filter(is_word))[0])
        if len(pd.unique(values)) > max(FEW_VALUES, n_kinds):
            return True
    return bool(n_numbers > n_words and n_words <= max(1, n_numbers / 20))


def _is_unix_time(column: Column) -> bool:
    """A date may also be written as 20240131."""
    heading, filled = column.heading, column.filled
    if DATE_HEADING.fullmatch(heading) and len(filled):
        is_compact = parsing.matches(parsing.text(column.cells), r"^(19|20)\d{6}(\d{4}|\d{6})?$")
        return column.is_unix or is_compact.sum() == len(filled)
    is_named = UNIX_HEADING.search(heading) and not DURATION_HEADING.search(heading)
    per_second = {"ms": 1e3, "us": 1e6, "ns": 1e9}.get(heading.rpartition(" ")[2], 1)
    is_named = is_named and column.is_unix and filled.min() / per_second > UNIX_SECONDS[0]
    return bool(is_named or (column.field.role == "time" and column.is_unix))


def why_no_feature(column: Column, in_matrix: bool) -> str | None:
    """Only its heading, or its being the rows' numbers, can take a column of numbers away."""
    field, heading, count = column.field, column.heading, column.n_distinct
    if field.type in ("datetime", "time"):
        return DATES
    if not count:  # A matrix's other columns must keep their places.
        return None if in_matrix else EMPTY
    if SCORE_HEADING.fullmatch(heading):
        return "an earlier model's scores"
    if (LABEL_HEADING.fullmatch(heading) and count <= FEW_VALUES) or (
        heading == "y" and count <= 2
    ):
        return "it looks like a label; name it with --label, or --keep it"
    if column.is_id and (count == 1 or count >= FEWEST_SUBJECTS or 2 * count > len(column.filled)):
        return AN_ID
    if field.type == "string":
        is_free = count > min(CATEGORIES, max(FEWEST_SUBJECTS, len(column.filled) / 2))
        if INDEX_HEADING.fullmatch(heading):
            return "the rows' names"
        return f"free text or IDs, with {count:,} different values" if is_free else None
    if field.type == "number" and DATE_HEADING.fullmatch(heading):
        return DATES
    return ROW_NUMBER if field.type == "number" and _is_row_number(column, in_matrix) else None


def _is_row_number(column: Column, in_matrix: bool) -> bool:
    """Its values are distinct, and consecutive but for the few of any deleted rows."""
    if not column.is_whole or INDEX_HEADING.fullmatch(column.heading):
        return column.is_whole
    if column.n_distinct < len(column.filled):
        return False
    is_dense = column.n_distinct >= max(10, NEARLY_ALL * (np.ptp(column.filled) + 1))
    is_named = column.heading in ("index", "idx", "key", "row", "no", "nr", "record")
    return bool(is_named or (is_dense and not in_matrix))
