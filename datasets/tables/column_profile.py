"""Infer one column's type, and whether it is a feature or should be left out."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from occbench.datasets.limits import CATEGORIES
from occbench.datasets.spelling import some, words
from occbench.datasets.tables import parsing
from occbench.datasets.tables.columns import Column, NumberReader, about_unexpected_cells, first_of
from occbench.datasets.tables.parsing import Cells
from occbench.datasets.tables.table import Block

Values = NDArray[np.float64]
Mask = NDArray[np.bool_]

ID_HEADING = re.compile(r"(.* )?(id|uuid|guid)|id .*")
# These also name measurements, such as a heat index or nitric oxide, so the values are tested too.
COUNTER_HEADING = re.compile(
    r"|index|idx|key|row|no|nr|unnamed \d+|index level \d+"
    r"|(row|record|serial|sample code) (no|nr|num|number)"
)
DATE_HEADING = re.compile(r"(.* )?((?<!\bto )date|datetime|timestamp)")
TIME_HEADING = re.compile(r"\b(time|ts|epoch)\b")  # A duration, unless as large as a Unix time.
DURATION_HEADING = re.compile(r"durat|elapsed|wait|delay|latency|length|\b(lap|run|cycle) ?time")
LABEL_HEADING = re.compile(
    r"label|class|target|change ?point|att flag"
    r"|(input )?(is )?(anomaly|anomalous|outlier|fraud|attack)( flag| label)?"
)
SCORE_HEADING = re.compile(r"(input )?(anomaly score|nearest kernel|incident number)")
FEW = 30  # As many values as a label or a grade plausibly has.
DATES, TIMES, ASKED, EMPTY = "dates or times", "times of day", "as asked", "empty"
COUNTER = "a row number, counter or ID"


@dataclass(frozen=True)
class ColumnProfile:
    column: Column
    values: Values
    """Numbers, or category codes."""
    description: str
    left_out: str | None = None
    """Why it is not a feature, if it is not."""

    def __str__(self) -> str:
        return f"left out: {self.left_out}" if self.left_out else self.description


def profile_column(
    name: str, heading: str, cells: Cells, block: Block, marks: NumberReader, in_matrix: bool
) -> ColumnProfile:
    """Parse a column. An empty ``heading`` is how pandas and R save their row names."""
    if parsing.mostly_match(cells, parsing.DATE):
        return ColumnProfile(Column(name), np.full(len(cells), np.nan), DATES, DATES)
    heading, remarks = words(heading), ["numbers"]
    column, values, is_text = marks.learn(name, cells, block)
    filled, n_text = values[~np.isnan(values)], int(is_text.sum())
    distinct, is_whole = len(np.unique(filled)), are_whole(filled)
    # A grade such as 1, 2, 3, "4+" is a category; a measurement with a few words in it is not.
    is_numeric = len(filled) > n_text and (n_text <= max(1, len(filled) / 20) or distinct > FEW)
    is_nominal = pa.types.is_dictionary(cells.type)
    if not is_numeric or is_nominal or (is_whole and ID_HEADING.fullmatch(heading)):
        names, values = parsing.categories(cells)
        column, filled, n_text = Column(name, tuple(names)), values[~np.isnan(values)], 0
        distinct, remarks = len(names), [f"{len(names):,} categories: {some(names)}"]
    elif is_whole and distinct > max(FEW, 0.9 * len(filled)):
        remarks.append("whole and seldom repeated, so --ignore it if it is an ID")

    if distinct == 1:
        only = some(column.categories or [f"{filled[0]:g}"])
        remarks = [f"always {only}, so any other value is unusual"]
    counts = {"empty": len(values) - len(filled) - n_text, "infinite": np.isinf(filled).sum()}
    remarks += [f"{count:,} {kind}" for kind, count in counts.items() if count]
    if n_text:
        remarks.append(about_unexpected_cells(column, n_text, first_of(cells, is_text, block)))
    if in_matrix and not distinct:  # The other columns must keep their places.
        return ColumnProfile(Column(name), values, EMPTY)
    why = _why_left_out(heading, column, filled, distinct, in_matrix)
    if parsing.mostly_match(cells, parsing.TIME_OF_DAY) and not DURATION_HEADING.search(heading):
        why = TIMES
    return ColumnProfile(column, values, "; ".join(remarks), why if distinct else EMPTY)


def are_whole(values: Values) -> bool:
    return bool(np.isfinite(values).all() and not (values % 1).any())


def _why_left_out(
    heading: str, column: Column, filled: Values, distinct: int, in_matrix: bool
) -> str | None:
    if SCORE_HEADING.fullmatch(heading):
        return "an earlier model's scores"
    if (LABEL_HEADING.fullmatch(heading) and distinct <= FEW) or (heading == "y" and distinct <= 2):
        return "it looks like a label; name it with --label, or --keep it"
    is_named = COUNTER_HEADING.fullmatch(heading) and distinct > 0.9 * len(filled)
    if column.categories is not None:
        repeats = 1 < distinct <= min(len(filled) / 2, CATEGORIES)
        if is_named or (ID_HEADING.fullmatch(heading) and not repeats):
            return COUNTER
        is_free = distinct > max(5, len(filled) / 2)
        return f"free text or IDs, with {distinct:,} different values" if is_free else None
    if DATE_HEADING.fullmatch(heading) or (TIME_HEADING.search(heading) and filled.min() > 1e9):
        return DATES
    # A counter's values are distinct and mostly consecutive. Its rows may be in any order.
    is_count = distinct == len(filled) >= 10 and (np.diff(np.sort(filled)) == 1).mean() > 0.5
    return COUNTER if (is_named or (is_count and not in_matrix)) and are_whole(filled) else None
