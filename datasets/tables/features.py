"""Make a data set of a user's table: its features, its labels and where its rows come from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from occbench.datasets import limits
from occbench.datasets.dataset import Classes, Dataset, Roles, SplitKind
from occbench.datasets.spelling import natural_order, printable, some
from occbench.datasets.tables import kinds, leaks, official, parsing, structure
from occbench.datasets.tables.columns import Column, DecimalMarks
from occbench.datasets.tables.kinds import Reading
from occbench.datasets.tables.table import Block, Source, Table, open_table

SHOWN_COLUMNS = 40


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
) -> tuple[Dataset, tuple[Column, ...]]:
    """Return the rows of files, folders or a DataFrame, and the columns that they hold.

    With no ``label`` every row is normal, and with no ``normal`` the commonest class is. Columns
    to ``keep`` are used although they would be left out. Rows to ``test`` on decide nothing, and
    they alone need have the label. ``time``, ``group`` and ``split`` are found unless given.
    """
    table = open_table(source)
    label = label or (table.label if normal else None)
    is_labelled = label and (test is None or table.places([label])[0])
    own_label, time, group = (
        n and _names(table, [n])[0] for n in (label if is_labelled else None, time, group)
    )
    if split == "official" and test is None:
        raise ValueError(f"{table.name} has no official split; name a test file")
    block, labels = _labelled_rows(table, own_label)
    kept = _names(table, keep)
    readings = _readings(table, block, {own_label, table.label}, _names(table, ignore), kept)
    is_normal, is_anomalous = structure.sides(labels, normal if own_label else None, anomalous)
    asked: dict[str, Any] = {"kept": kept, "time": time, "group": group, "split": split}
    found = structure.find(table, block, readings, labels, is_normal, **asked)
    readings = found.readings | leaks.find(found.readings, own_label, is_normal, is_anomalous, kept)

    # In order of name, so that moving a column changes no result, even of a seeded detector.
    used = [name for name in sorted(readings, key=natural_order) if not readings[name].left_out]
    listing = _listing(table, readings, own_label, labels)
    if not (columns := tuple(readings[name].column for name in used)):
        raise ValueError(f"{table.name} has no column to learn from:\n{listing}")
    summary = (
        f"{table.name}: {len(labels):,} rows; {len(used):,} of {len(table.names):,} columns used"
    )
    not_left_out = {*used, found.time, found.group}
    left_out = tuple(name for name in readings if name not in not_left_out)
    dataset = Dataset(
        np.column_stack([readings[name].values for name in used]),
        labels,
        categorical=tuple(place for place, column in enumerate(columns) if column.categories),
        needs_preparing=True,
        reading="\n".join([summary, listing, *table.notes, found.explanation]),
        origins=found.origins,
        dependence=found.dependence,
        split=found.dependence,
        column_names=tuple(used),
        roles=Roles(own_label, found.time, found.group, left_out),
    )
    if test is not None:
        later = open_table(test)
        dataset = official.with_test_rows(
            dataset, columns, normal, later, *_labelled_rows(later, label)
        )
    _check_size(table.name, len(dataset.X), columns)
    return dataset, columns


def _names(table: Table, wanted: Sequence[str]) -> list[str]:
    return [table.names[place] for places in table.find(list(wanted)) for place in places]


def _labelled_rows(table: Table, label: str | None) -> tuple[Block, NDArray[np.str_]]:
    """Return the rows that hold anything and have a class, which with no label is ""."""

    def skip(block: Block, is_skipped: NDArray[np.bool_], what: str) -> Block:
        if not is_skipped.any():
            return block
        line = block.lines[is_skipped][0]
        table.notes.append(f"Skipped {is_skipped.sum():,} {what}, the first on line {line}.")
        return block.filter(~is_skipped)

    places = table.find([label])[0] if label else None
    block = table.whole()
    is_empty = np.ones(len(block.lines), dtype=bool)
    for column in block.columns:
        is_empty = is_empty & parsing.are_blank(column) if is_empty.any() else is_empty
    if is_empty.all():
        raise ValueError(f"{table.name} has headings but no rows")
    block = skip(block, is_empty, "empty row(s)")
    if places is None:
        return block, np.full(len(block.lines), "")
    classes, codes = parsing.categories(table.cells(block, places))
    if not classes:
        raise ValueError(f"the label column {label!r} of {table.name} is empty")
    limits.check(f"the label column {label!r}", len(classes), limits.CATEGORIES, "classes")
    labels = np.array(classes)[codes[~np.isnan(codes)].astype(np.intp)]
    return skip(block, np.isnan(codes), "row(s) with no label"), labels


def _readings(
    table: Table, block: Block, labels: set[str | None], ignored: list[str], kept: list[str]
) -> dict[str, Reading]:
    names = [name for name in dict.fromkeys(table.names) if name not in labels]
    places, marks = dict(zip(names, table.find(names), strict=True)), DecimalMarks(table)
    marks.survey({name: block.columns[places[name][0]] for name in names if name not in ignored})
    readings = {}
    for name, (first, *_) in places.items():
        heading = table.headings[first] if any(table.headings) else name
        reading = kinds.judge(name, heading, block.columns[first], block, marks)
        if name in ignored:
            reading = replace(reading, left_out=reading.left_out or kinds.ASKED)
        elif name in kept and reading.description == kinds.DATES:
            raise ValueError(f"{name!r} holds dates; add a column for the hour or the weekday")
        elif name in kept and reading.column.categories != ():
            reading = replace(reading, left_out=None)
        if not reading.left_out:
            table.cells(block, places[name])  # A repeated heading must repeat its cells.
        readings[name] = reading
    return readings


def _check_size(name: str, rows: int, columns: Sequence[Column]) -> None:
    widths = {column.name: len(column.categories or [0]) for column in columns}
    widest = max(widths, key=widths.__getitem__)
    advice = f"leave {widest!r} out with --ignore"
    limits.check(f"the column {widest!r}", widths[widest], limits.CATEGORIES, "categories", advice)
    most = min(limits.VALUES, max(limits.ENCODED_VALUES, limits.GROWTH * rows * len(columns)))
    limits.check(name, rows * sum(widths.values()), most, "values once encoded", advice)


def _listing(table: Table, readings: dict[str, Reading], label: str | None, labels: Any) -> str:
    """A line for each column, but one for all the plain numbers of a wide table."""
    counts = [f"{name} ({count:,})" for name, count in sorted(Counter(labels.tolist()).items())]
    about = {table.label: "left out: the labels", label: f"the label: {some(counts)}"}
    for name, reading in readings.items():
        about[name] = f"left out: {reading.left_out}" if reading.left_out else reading.description
    entries = [
        (printable(name), about[name])
        for name, heading in dict(zip(table.names, table.headings, strict=True)).items()
        if heading.strip() or about[name] != "left out: empty"
    ]
    if (plain := sum(text == "numbers" for _, text in entries)) > SHOWN_COLUMNS:
        entries = [entry for entry in entries if entry[1] != "numbers"]
        entries.append((f"{plain:,} {'others' if entries else 'columns'}", "numbers"))
    width = max((len(name) for name, _ in entries), default=0)
    return "\n".join(f"  {name:<{width}}  {text}" for name, text in entries)
