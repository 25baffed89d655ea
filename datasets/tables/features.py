"""Make a data set of a user's table, with the split that suits it and no column that leaks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from occbench.common.names import check_name
from occbench.datasets import limits
from occbench.datasets.dataset import (
    Classes,
    Dataset,
    Mask,
    Roles,
    SplitKind,
    sides,
)
from occbench.datasets.spelling import natural_order
from occbench.datasets.tables import as_given, dependence, leakage, official_split
from occbench.datasets.tables.columns import Column
from occbench.datasets.tables.opening import Source, open_table
from occbench.datasets.tables.row_keys import FILE, RowKeys
from occbench.datasets.tables.table_profile import TableProfile, profile_table


def read_features(
    source: Source,
    label: str | None = None,
    ignore: Sequence[str] = (),
    *,
    test: Source = None,
    time: str | None = None,
    group: str | None = None,
    keep: Sequence[str] = (),
    split: SplitKind | None = None,
    normal: Classes | None = None,
    anomalous: Classes = "rest",
    keep_order: bool = False,
    keep_leaks: bool = False,
) -> tuple[Dataset, tuple[Column, ...], RowKeys]:
    """Return the rows of files, folders or a DataFrame, their columns, and their keys.

    With no ``label`` every row is normal, and with no ``normal`` the commonest class is. Columns
    to ``keep`` are used although they would be left out. Rows to ``test`` on decide nothing, and
    they alone need have the label. ``time``, ``group`` and ``split`` are found unless given.
    A column that gives the label away would flatter a comparison, but a model may ``keep_leaks``.
    """
    table, later = open_table(source), None if test is None else open_table(test)
    check_name("split", split or "random", get_args(SplitKind))
    if split == "official" and not later:
        raise ValueError(f"{table.name} has no official split; name a test file")
    label = label or (table.label if normal else None)
    own_label = label if not later or (label and table.has(label)) else None
    ignore = [name for name in ignore if table.has(name) or not (later and later.has(name))]
    read = profile_table(table, own_label, ignore, keep)
    own_normal = normal if own_label else None
    if not own_normal:
        classes, counts = np.unique(read.labels, return_counts=True)
        own_normal = [classes[counts.argmax()]] if anomalous == "rest" else "rest"
    is_normal, is_anomalous = sides(read.labels, own_normal, anomalous)
    read, found = dependence.find(read, is_normal, time, group, split)
    leaks = leakage.find(read, is_normal, is_anomalous)
    read = _with_leaks(read, leaks, is_normal, keep_leaks or table.is_matrix)
    names = list(read.profiles)
    if not keep_order:  # Then moving a column changes no result, even of a seeded detector.
        names.sort(key=natural_order)
    dataset, columns = _dataset(read, found, names)
    if later:
        known = as_given.with_unused_levels(columns, dataset.headings)
        dataset = official_split.with_test_rows(dataset, known, found.keys, later, label, normal)
    _check_size(table.name, len(dataset.X), columns)
    return dataset, columns, found.keys


def _with_leaks(
    read: TableProfile, leaks: dict[str, str], is_normal: Mask, keep: bool
) -> TableProfile:
    """A later table may lack a leak or a constant, since either may be a label in disguise."""
    profiles = dict(read.profiles)
    for name, profile in profiles.items():
        if name in leaks and not keep:
            why = f"{leaks[name]}; --keep it if it is known before the label is"
            profiles[name] = replace(profile, left_out=why)
        elif not profile.left_out and is_normal.any():
            values = profile.values[is_normal]
            if name in leaks or np.array_equal(values[1:], values[:-1], equal_nan=True):
                usual = float(pd.Series(values).mode(dropna=False)[0])
                remark = f"; {leaks[name]}? --ignore it if so" if name in leaks else ""
                column = replace(profile.column, if_absent=usual)
                profiles[name] = replace(
                    profile, column=column, description=profile.description + remark
                )
    return replace(read, profiles=profiles)


def _dataset(
    read: TableProfile, found: dependence.Structure, names: list[str]
) -> tuple[Dataset, tuple[Column, ...]]:
    table, profiles = read.table, read.profiles
    used = [name for name in names if not profiles[name].left_out]
    if not (columns := tuple(profiles[name].column for name in used)):
        raise ValueError(f"{table.name} has no column to learn from:\n{read.listing()}")
    size = f"{len(read.labels):,} rows; {len(used):,} of {len(table.names):,} columns used"
    time = found.keys.clock.columns[0] if found.keys.clock else None
    ids = [name for name in found.ids if name != FILE]
    left_out = (n for n in profiles if profiles[n].left_out and n not in (time, *found.ids))
    return Dataset(
        np.column_stack([profiles[name].values for name in used]),
        read.labels,
        categorical=tuple(place for place, column in enumerate(columns) if column.categories),
        needs_preparing=True,
        prepare=found.steps,
        reading="\n".join([f"{table.name}: {size}", read.listing(), *table.notes, found.why]),
        metadata=found.metadata,
        dependence=found.dependence,
        split=found.dependence,
        column_names=tuple(used),
        headings=as_given.headings_of(read, used),
        roles=Roles(read.label, time, next(iter(ids), None), tuple(left_out), tuple(ids[1:])),
    ), columns


def _check_size(name: str, rows: int, columns: Sequence[Column]) -> None:
    widths = {column.name: len(column.categories or [0]) for column in columns}
    widest = max(widths, key=widths.__getitem__)
    advice = f"leave {widest!r} out with --ignore"
    limits.check(f"the column {widest!r}", widths[widest], limits.CATEGORIES, "categories", advice)
    most = min(limits.VALUES, max(limits.ENCODED_VALUES, limits.GROWTH * rows * len(columns)))
    limits.check(name, rows * sum(widths.values()), most, "values once encoded", advice)
