"""Make a data set of a user's table, and complete its schema."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from occbench.datasets import limits
from occbench.datasets.dataset import Classes, Dataset, RowMetadata, sides
from occbench.datasets.preprocessing import BASELINE, HISTORY
from occbench.datasets.preprocessing.counters import Counters
from occbench.datasets.preprocessing.series import Series
from occbench.datasets.schema import FILE, Schema
from occbench.datasets.spelling import natural_order, printable, quoted, some
from occbench.datasets.tables import dependence, frames, leakage, official_split, parsing, roles
from occbench.datasets.tables.columns import Column
from occbench.datasets.tables.opening import Source, open_table
from occbench.datasets.tables.parsing import Values
from occbench.datasets.tables.reading import FeatureReader
from occbench.datasets.tables.row_keys import KeyReader

ANGLE_HEADING = re.compile(r"\b(dir|direction|azimuth|compass|yaw)\b")
ROLES = {"time": "the time of each row", "group": "the group ID", "subject": "the subject's ID"}


def read_features(
    source: Source,
    label: str | None = None,
    *,
    schema: Any = None,
    test: Source = None,
    normal: Classes | None = None,
    anomalous: Classes = "rest",
    keep_order: bool = False,
    keep_leaks: bool = False,
    keep_brief: bool = False,
    **options: Any,
) -> Dataset:
    """Return the rows of files, folders or a DataFrame, with their whole schema.

    ``schema`` and ``options``, such as ``ignore`` and ``time``, declare a part of that. With no
    label every row is normal, and with no ``normal`` the commonest class is. Rows to ``test`` on
    decide nothing, and they alone need have the label. A column that gives the label away would
    flatter a comparison, but a model may ``keep_leaks``. With no later rows to judge, a scan may
    ``keep_brief`` columns too.
    """
    table, later = open_table(source), None if test is None else open_table(test)
    if options.get("split") == "official" and not later:
        raise ValueError(f"{table.name} has no official split; name a test file")
    declared = Schema.of(schema, label=label, **options)
    label = declared.label or (table.label if normal else None)
    own_label = label if not later or (label and table.has(label)) else None
    block, labels = table.labelled_rows(own_label)
    if not (own_normal := normal if own_label else None):
        classes, counts = np.unique(labels, return_counts=True)
        own_normal = [classes[counts.argmax()]] if anomalous == "rest" else "rest"
    is_normal, is_anomalous = sides(labels, own_normal, anomalous)
    is_usual = is_normal if is_normal.any() else ~is_normal

    rows = roles.assign(table, block, declared, own_label, is_usual, later)
    found, timeline, why = dependence.settle(rows, declared)
    roles.find_states(rows)
    if not keep_brief:
        roles.leave_out_brief_columns(rows, timeline, bool(found.log))
    leaks = leakage.find(rows.with_role(None, "feature"), own_label, is_normal, is_anomalous)
    for column in rows.with_role(None):
        how = None if keep_leaks or table.is_matrix else leaks.get(column.field.name)
        advice = how and f"{how}; --keep it if it is known before the label is"
        column.give("ignore" if how else "feature", advice)
    columns = [
        each for each in rows.columns if each.field.name != FILE or each.field.role != "ignore"
    ]
    order = [column.field.name for column in rows.with_role("feature")]
    if not order:
        raise ValueError(
            f"{table.name} has no column to learn from:\n{_listing(columns, labels, {})}"
        )
    found = replace(
        found,
        fields=tuple(column.field for column in columns),
        # Then moving a column changes no result, even of a seeded detector.
        order=tuple(order if keep_order else sorted(order, key=natural_order)),
        headings=table.array_names,
        delimiter=table.delimiter,
    )
    _check_features(table.name, found, len(labels))

    keys, reader = KeyReader(table, found), FeatureReader(table, found)
    metadata = keys.placed(keys.learn(block, timeline.stamps if timeline else None), len(labels))
    X = reader.read(block)
    found = replace(keys.schema, decimal_char=reader.marks.mark or found.decimal_char)
    typed = [table.spell(f.name) for f in declared.fields if f.type and table.has(f.name)]
    usual = slice(None) if is_usual.all() else is_usual  # A slice copies nothing.
    found = _with_statistics(found, X[usual], metadata[usual], leaks, typed)
    for column, field in zip(columns, found.fields, strict=True):
        column.field = field
    size = (
        f"{table.name}: {len(labels):,} rows; {len(order):,} of {len(table.names):,} columns used"
    )
    lines = [size, _listing(columns, labels, leaks), *table.notes, *reader.remarks(), *why]
    dataset = Dataset(
        X,
        labels,
        categorical=tuple(at for at, field in enumerate(found.sources) if field.type == "string"),
        needs_preparing=True,
        prepare=("robust", *[BASELINE] * bool(found.subjects), *[HISTORY] * bool(found.log)),
        reading="\n".join(lines),
        metadata=metadata,
        dependence=found.dependence or "random",
        split=found.dependence or "random",
        column_names=tuple(found.names),
        headings=frames.headings_of(table, found, columns),
        schema=found,
    )
    return official_split.with_test_rows(dataset, later, label, normal) if later else dataset


def _check_features(name: str, schema: Schema, n_rows: int) -> None:
    widths = {
        field.name: len(field.categories) or len(field.feature_names) for field in schema.features
    }
    widest = max(widths, key=widths.__getitem__)
    advice = f"leave {widest!r} out with --ignore"
    for field in schema.features:
        count = len(field.categories)
        limits.check(f"the column {field.name!r}", count, limits.CATEGORIES, "categories", advice)
        if field.type in ("datetime", "time"):
            raise ValueError(
                f"{field.name!r} holds dates; add a column for the hour or the weekday"
            )
        if field.type == "counter" and not schema.log:
            raise ValueError(
                f"{field.name!r} is a counter, but {name} is no log, so it has no rate"
            )
        if field.type in ("string", "angle") and (field.minimum, field.maximum) != (None, None):
            raise ValueError(f"{field.name!r} has the type {field.type}, so it can have no limits")
    most = min(
        limits.VALUES, max(limits.ENCODED_VALUES, limits.GROWTH * n_rows * len(schema.names))
    )
    limits.check(name, n_rows * sum(widths.values()), most, "values once encoded", advice)


def _with_statistics(
    schema: Schema, X: Values, metadata: RowMetadata, leaks: dict[str, str], typed: list[str]
) -> Schema:
    """Add what the normal rows show: sizes, an absent column's value, and any untyped counters."""
    is_number = np.array([f.type == "number" and f.name not in typed for f in schema.sources])
    known = np.unique(metadata.group) if schema.subjects and metadata.group is not None else None
    counters = schema.log and Counters.fit(X, is_number, Series(metadata, len(X), known))
    learned = {}
    for at, (field, values) in enumerate(zip(schema.sources, X.T, strict=True)):
        values = np.ascontiguousarray(values)
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        field = replace(field, size=float(np.median(sizes)) if len(sizes) else None)
        # A later table may lack a leak or a constant, since either may be a label in disguise.
        is_constant = np.array_equal(values[1:], values[:-1], equal_nan=True)
        if (field.name in leaks or is_constant) and field.type in ("number", "string"):
            field = replace(field, if_absent=float(pd.Series(values).mode(dropna=False)[0]))
        is_counter = counters and at in counters.columns
        learned[field.name] = replace(field, type="counter") if is_counter else field
    return replace(schema, fields=tuple(learned.get(field.name, field) for field in schema.fields))


def _listing(columns: list[Column], labels: Any, leaks: dict[str, str]) -> str:
    """What may need attention comes first, and the plain columns of numbers share a line."""
    counts = [f"{name} ({n:,})" for name, n in sorted(Counter(labels.tolist()).items())]
    lines, plain = {}, []
    for column in sorted(columns, key=lambda each: each.field.role != "ignore"):
        field = column.field
        by_role = ROLES | {"ignore": f"left out: {field.description}"}
        by_role["label"] = f"the label: {some(counts)}"
        about = by_role.get(field.role or "") or _described(column, leaks.get(field.name))
        if about == "numbers":
            plain.append(field.name)
        else:
            lines[printable(field.name)] = about
    width = max(map(len, lines), default=0)
    listing = [f"  {name:<{width}}  {text}" for name, text in lines.items()]
    if plain:
        listing.append(f"  {len(plain):,} column{'s' * (len(plain) > 1)} of numbers: {some(plain)}")
    return "\n".join(listing)


def _described(column: Column, leak: str | None) -> str:
    field, filled = column.field, column.filled
    kinds = {
        "counter": "a counter",
        "angle": "an angle",
        "array": f"lists of {field.length:,} numbers",
    }
    remarks = [
        kinds.get(field.type or "", "numbers")
        + f" in {printable(field.unit or '')}" * bool(field.unit)
    ]
    if field.type == "string":
        remarks = [f"{column.n_distinct:,} categories: {some(field.categories)}"]
    elif field.categories:
        remarks.append(f"and the states {some(field.categories)}")
    elif field.type == "number" and ANGLE_HEADING.search(column.heading):
        remarks.append("if it wraps round, give it the type angle in a --schema")
    elif column.is_unix:
        remarks.append(f"if they are Unix times, give --time {quoted(field.name)}")
    elif field.type == "number" and column.is_whole and column.n_distinct == len(filled) > 30:
        remarks.append(
            f"whole and never repeated; if it is an ID, give --ignore {quoted(field.name)}"
        )
    if column.n_distinct == 1:
        remarks = [
            f"always {some(field.categories or [f'{filled[0]:g}'])}, so any other value is unusual"
        ]
    n_empty = len(filled) < column.values.size and parsing.are_empty(column.cells).sum()
    counts = {"empty": n_empty, "infinite": np.isinf(filled).sum()}
    remarks += [f"{count:,} {kind}" for kind, count in counts.items() if count]
    return "; ".join(remarks + [f"{leak}? --ignore it if so"] * bool(leak))
