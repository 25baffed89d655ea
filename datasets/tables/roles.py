"""Give each column its role: the one declared for it, or else the one that facts give it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from occbench.datasets.schema import FILE, Field, Schema
from occbench.datasets.tables import parsing
from occbench.datasets.tables.columns import (
    AN_ID,
    EMPTY,
    ROW_NUMBER,
    Column,
    as_categories,
    typed,
    why_no_feature,
)
from occbench.datasets.tables.dependence import Rows, Timeline
from occbench.datasets.tables.parsing import Mask
from occbench.datasets.tables.table import Block, Table
from occbench.datasets.tables.times import Clock

# The hour and the weekday come round within any training period, so they can be features.
DATE_PART = re.compile(
    r"(?P<prefix>.* )?(?P<part>year|yr|quarter|month|mnth|week|day)( of (year|month)| no| number)?"
)


def assign(
    table: Table,
    block: Block,
    schema: Schema,
    label: str | None,
    is_normal: Mask,
    test: Table | None,
) -> Rows:
    """Type every column, and mark the label and those to ignore.

    `dependence.settle` then finds the time and the IDs, and the features are whatever is left.
    """
    declared = {name: Field(name) for name in (*table.names, FILE)}
    for field in schema.fields:
        is_for_test = test and test.has(field.name) and field.role in ("ignore", "label")
        if field.name == FILE:
            declared[FILE] = field
        elif table.has(field.name) or not is_for_test:
            for name in (table.names[at] for at in table.find([field.name])[0]):
                declared[name] = declared[name].updated(field)
    files = np.full(len(block.lines), "") if block.files is None else block.files
    columns, keys = [], []
    for name, field in declared.items():
        places = [] if name == FILE else table.find([name])[0]
        heading = table.headings[places[0]] if places and any(table.headings) else name
        missing = (*(schema.missing_values or ()), *(field.missing_values or ()))
        if name == FILE:
            column = as_categories(Column(field, name, pa.array(files, pa.string()), np.empty(0)))
        else:
            cells = parsing.without(block.columns[places[0]], missing)
            column = typed(field, heading, cells, table.units.get(name))
        why = why_no_feature(column, table.is_matrix) or (name in table.row_ids and ROW_NUMBER)
        is_key = column.is_whole and column.values.ndim == 1 and why in (False, AN_ID)
        if is_key and field.role in (None, "ignore") and (column.is_name or not table.is_matrix):
            keys.append(column)
        if column.is_id and not (why or field.type) and column.n_distinct:
            found = as_categories(column)
            column.field, column.values = found.field, found.values
        if name == (label and table.spell(label)):
            column.give("label")
        elif name in (table.label, FILE) and (name != FILE or not field.role):
            column.give("ignore", "the labels")
        elif field.role == "ignore":
            column.give("ignore", why or field.description or "as asked")
            column.is_ignored = True
        elif why == EMPTY and field.role in ("time", "group", "subject"):
            raise ValueError(f"{name!r} is empty, so it cannot be the time or the group")
        elif why == EMPTY or (why and not field.role):
            column.give("ignore", why)
        if column.field.role in (None, "feature"):
            table.cells(block, places)  # Raises if columns with this heading differ.
        if heading.strip() or why != EMPTY:
            columns.append(column)
    keys = [each for each in keys if each.field.role != "label"]
    keys.sort(key=lambda c: (not c.is_id, not c.is_name, c.field.name == FILE, c.field.name))
    rows = Rows(table, block, columns, is_normal, keys)
    _leave_out_date_parts(rows)
    return rows


def _leave_out_date_parts(rows: Rows) -> None:
    named = [each for each in rows.with_role(None) if DATE_PART.fullmatch(each.heading)]
    for date in (each.field for each in rows.columns if named and each.field.type == "datetime"):
        moments = pd.to_datetime(Clock(rows.table, [date]).learn(rows.block).written, unit="s")
        for column in named:
            if _is_part_of(column, moments):
                column.give("ignore", "a part of the date")


def leave_out_brief_columns(rows: Rows, timeline: Timeline | None, is_log: bool) -> None:
    """Leave out a column that was recorded for under half of the normal rows of its series.

    Its blanks would pass for normal, so that its later values would all be alarms, or else set a
    threshold that no other column's fault could reach.
    """
    if not timeline and rows.block.files is None:
        return
    n_rows = len(rows.block.lines)
    when = pd.Series(timeline.stamps.written if timeline else range(n_rows))
    when = when[rows.is_normal].dropna()
    ids = [each.codes[when.index] for each in timeline.series] if timeline and is_log else []
    series = ids or np.zeros(len(when))
    for column in rows.with_role(None):
        is_filled = ~np.isnan(column.values.reshape(n_rows, -1)[when.index, 0])
        if is_filled.all() or not is_filled.any():
            continue
        recorded = when.where(is_filled).groupby(series)
        is_during = when >= recorded.transform("min")
        if is_log and column.field.type != "string":  # Any other column may be filled again.
            is_during &= when <= recorded.transform("max")
        is_sparse = is_filled[is_during].mean() <= 1 / 2
        spans = is_during.groupby(series).transform("mean")[is_filled]
        if not is_sparse and spans.median() < 1 / 2:
            column.give("ignore", "it spans under half of the rows; give only those, or --keep it")


def find_states(rows: Rows) -> None:
    """In a log of tags and values, a word that only the tags with no numbers have is a state."""
    numbers = [each for each in rows.with_role(None, "feature") if each.field.type != "string"]
    if (tags := rows.with_role("group")) and len(numbers) == 1 and numbers[0].values.ndim == 1:
        column = numbers[0]
        is_number = pd.Series(~np.isnan(column.values))
        has_numbers = is_number.groupby([tag.codes for tag in tags]).transform("any").to_numpy()
        words, others = (
            parsing.categories(column.cells.filter(chosen & ~is_number.to_numpy()))[0]
            for chosen in (~has_numbers, has_numbers)
        )
        states = sorted(set(words) - set(others) - parsing.EMPTY_NUMBER)
        column.field = replace(column.field, categories=tuple(states))


def _is_part_of(column: Column, moments: pd.DatetimeIndex) -> bool:
    """Whether it counts the date's years, months or the like; or, so headed, names them."""
    found = DATE_PART.fullmatch(column.heading)
    assert found
    letter = found["part"][0].upper()
    parts = {"Y": moments.year, "Q": moments.quarter, "M": moments.month, "D": moments.day}
    part = parts[letter] if letter in parts else moments.isocalendar().week.astype(float)
    if column.field.type == "number" and pd.Series(column.values - part).nunique() == 1:
        return True
    by_period = pd.Series(column.codes).groupby(moments.to_period(letter))
    return letter != "D" and not found["prefix"] and by_period.nunique().max() == 1
