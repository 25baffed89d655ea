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

# The hour and the weekday come round within any training period, so they can be features.
PERIODS = {"year|yr": "Y", "quarter": "Q", "month|mnth": "M", "week": "W", "day": "D"}


def assigned(
    table: Table,
    block: Block,
    schema: Schema,
    label: str | None,
    is_normal: Mask,
    test: Table | None,
) -> Rows:
    """The time and the IDs get theirs later. So do the features, which are whatever is left."""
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
        if (
            is_key
            and field.role in (None, "ignore")
            and not (table.is_matrix and _is_number(column))
        ):
            keys.append(column)
        if column.is_id and not (why or field.type) and column.n_distinct:
            column.field, column.values = (found := as_categories(column)).field, found.values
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
    keys.sort(key=lambda c: (not c.is_id, _is_number(c), c.field.name == FILE, c.field.name))
    return Rows(table, block, columns, is_normal, keys)


def _is_number(column: Column) -> bool:
    return column.field.type != "string" and not column.is_id


def follow_keys(rows: Rows, timeline: Timeline | None) -> None:
    """Settle what follows from the time and the series: the date's parts, and a tag's states."""
    if timeline and timeline.fields[0].type == "datetime":
        moments = pd.Series(pd.to_datetime(timeline.stamps.written, unit="s"))
        for column in rows.with_role(None):
            for pattern, period in PERIODS.items():
                if re.fullmatch(
                    rf"(.* )?({pattern})( of (year|month)| no| number)?", column.heading
                ):
                    by_period = pd.Series(column.codes).groupby(moments.dt.to_period(period))
                    is_calendar = period != "D" or (column.values == moments.dt.day).all()
                    if by_period.nunique().max() == 1 and is_calendar:
                        column.give("ignore", "a part of the date")
    numbers = [each for each in rows.with_role(None, "feature") if each.field.type != "string"]
    if (tags := rows.with_role("group")) and len(numbers) == 1 and numbers[0].values.ndim == 1:
        # A word that only the tags with no numbers have, such as a switch's "on", is a state.
        column = numbers[0]
        is_number = pd.Series(~np.isnan(column.values))
        has_numbers = is_number.groupby([tag.codes for tag in tags]).transform("any").to_numpy()
        words, others = (
            parsing.categories(column.cells.filter(chosen & ~is_number.to_numpy()))[0]
            for chosen in (~has_numbers, has_numbers)
        )
        states = sorted(set(words) - set(others) - parsing.EMPTY_NUMBER)
        column.field = replace(column.field, categories=tuple(states))
