"""Decide what one column of a table is, and whether a detector should see it."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from occbench.datasets import limits
from occbench.datasets.spelling import some, words
from occbench.datasets.tables import parsing
from occbench.datasets.tables.columns import Column, DecimalMarks, about_odd_cells, first_of
from occbench.datasets.tables.table import Block

Values = NDArray[np.float64]

ID_HEADING = re.compile(r"(.* )?(id|uuid|guid)|id .*")
# These also name measurements, such as a heat index or nitric oxide, so the values must agree.
COUNTER_HEADING = re.compile(
    r"|index|idx|key|row|no|nr|unnamed \d+|index level \d+"
    r"|(row|record|serial|sample code) (no|nr|num|number)"
)
DATE_HEADING = re.compile(r"(.* )?((?<!\bto )date|datetime|timestamp)")
TIME_HEADING = re.compile(r"\b(time|ts|epoch)\b")  # A duration, unless as large as a Unix time.
DURATION_HEADING = re.compile(r"durat|elapsed|wait|delay|latency|length|\b(lap|run|cycle) ?time")
LABEL_HEADING = re.compile(
    r"label|class|target|change ?point|(input )?(is )?(anomaly|anomalous|outlier|fraud|attack)"
)
SCORE_HEADING = re.compile(r"(input )?(anomaly score|nearest kernel)")
FEW = 30  # As many values as a label or a grade plausibly has.
DATES, TIMES, ASKED = "dates or times", "times of day", "as asked"
COUNTER = "a row number, counter or ID"


@dataclass(frozen=True)
class Reading:
    column: Column
    values: Values
    """Numbers, or category codes."""
    description: str
    left_out: str | None = None
    """Why a detector does not see it."""


def judge(
    name: str, heading: str, cells: parsing.Cells, block: Block, marks: DecimalMarks
) -> Reading:
    """Read a column. An empty ``heading`` is how pandas and R leave their row names."""
    heading, is_text = words(heading), not parsing.is_quantity(cells)
    if is_text and parsing.mostly_match(cells, parsing.DATE):
        return Reading(Column(name), np.full(len(cells), np.nan), DATES, DATES)
    values, is_stray = parsing.numbers(cells, marks.of(name))
    filled, strays = values[~np.isnan(values)], int(is_stray.sum())
    distinct = len(np.unique(filled))
    # A grade such as 1, 2, 3, "4+" is a category; a measurement with a few words in it is not.
    is_numeric = len(filled) > strays and (strays <= max(1, len(filled) / 20) or distinct > FEW)
    is_nominal = pa.types.is_dictionary(cells.type) and 2 < distinct <= FEW
    if is_numeric and not is_nominal and not (ID_HEADING.fullmatch(heading) and are_whole(filled)):
        column = Column(name, decimal=marks.mark)
        remarks = ["numbers", *_oddities(values, strays)]
        if strays:
            remarks.append(about_odd_cells(column, strays, first_of(cells, is_stray, block)))
        if distinct == 1:
            remarks.append(f"always {filled[0]:g}, so any other value is unusual")
        if distinct > max(FEW, 0.9 * len(filled)) and are_whole(filled):
            remarks.append("whole and seldom repeated, so --ignore it if it is an ID")
        reading = Reading(
            column, values, "; ".join(remarks), _no_measure(heading, filled, distinct)
        )
    else:
        reading = _as_categories(name, heading, cells)
        distinct = len(reading.column.categories or ())

    if is_text and parsing.mostly_match(cells, parsing.TIME_OF_DAY):
        return reading if DURATION_HEADING.search(heading) else replace(reading, left_out=TIMES)
    if SCORE_HEADING.fullmatch(heading):
        return replace(reading, left_out="an earlier model's scores")
    if (LABEL_HEADING.fullmatch(heading) and distinct <= FEW) or (heading == "y" and distinct <= 2):
        return replace(
            reading, left_out="it looks like a label; name it with --label, or --keep it"
        )
    return reading


def are_whole(values: Values) -> bool:
    return bool(np.isfinite(values).all() and not (values % 1).any())


def _no_measure(heading: str, filled: Values, distinct: int) -> str | None:
    if DATE_HEADING.fullmatch(heading) or (TIME_HEADING.search(heading) and filled.min() > 1e9):
        return DATES
    is_named = COUNTER_HEADING.fullmatch(heading) and distinct > 0.9 * len(filled)
    # None repeats, and most are consecutive. That they are sorted would prove nothing.
    is_count = distinct == len(filled) >= 10 and (np.diff(np.sort(filled)) == 1).mean() > 0.5
    return COUNTER if (is_named or is_count) and are_whole(filled) else None


def _as_categories(name: str, heading: str, cells: parsing.Cells) -> Reading:
    names, codes = parsing.categories(cells)
    filled, why = int((~np.isnan(codes)).sum()), None if names else "empty"
    if ID_HEADING.fullmatch(heading) and len(names) > min(filled / 2, limits.CATEGORIES):
        why = COUNTER
    elif len(names) > max(5, filled / 2):
        why = f"free text or IDs, with {len(names):,} different values"
    summary = f"{len(names):,} categories: {some(names)}"
    if len(names) == 1:
        summary = f"always {some(names)}, so any other value is unusual"
    return Reading(Column(name, tuple(names)), codes, "; ".join([summary, *_oddities(codes)]), why)


def _oddities(values: Values, strays: int = 0) -> list[str]:
    counts = {"empty": np.isnan(values).sum() - strays, "infinite": np.isinf(values).sum()}
    return [f"{count:,} {kind}" for kind, count in counts.items() if count]
