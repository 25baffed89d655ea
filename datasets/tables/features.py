"""Make a data set of a user's table: its features, its labels and where its rows come from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from occbench.datasets import limits
from occbench.datasets.dataset import Classes, Dataset, Roles, SplitKind, members
from occbench.datasets.spelling import canonical, natural_order, printable, some
from occbench.datasets.tables import kinds, leaks, parsing, structure
from occbench.datasets.tables.columns import Column, DecimalMarks, Encoder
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

    Parameters
    ----------
    label, normal, anomalous
        The column of classes, and those on each side. The commonest is normal by default. With
        no label, every row is normal.
    ignore, keep
        Columns to leave out, and to use although they would be left out.
    test
        Rows to test on. They decide nothing, and they alone need have the label.
    time, group, split
        The columns that order the rows and name their subjects, and how rows are held out.
        Each is detected unless it is given.
    """
    table, later = open_table(source), None if test is None else open_table(test)
    label = label or (table.label if normal else None)
    own_label = None if later and label and not table.places([label])[0] else label
    block, labels = _labelled_rows(table, own_label)
    own_label, time, group = (
        name and _names(table, [name])[0] for name in (own_label, time, group)
    )
    if later and not own_label:
        labels = np.full(
            len(labels), canonical(normal[0]) if normal and normal != "rest" else "normal"
        )
    is_normal, is_anomalous = _sides(labels, normal if own_label else None, anomalous)

    kept = _names(table, keep)
    readings = _readings(table, block, {own_label, table.label}, _names(table, ignore), kept)
    if time:
        readings[time] = structure.as_time(table, block, time)
    found = structure.find(readings, labels, is_normal, kept, time, group, split)
    readings |= found.readings
    readings |= leaks.find(readings, own_label, is_normal, is_anomalous, kept)

    counts = [
        f"{name} ({n:,})" for name, n in zip(*np.unique(labels, return_counts=True), strict=True)
    ]
    listing = _listing(table, readings, {own_label: f"the label: {some(counts)}"})
    # In order of name, so that moving a column changes no result, even of a seeded detector.
    used = [readings[n] for n in sorted(readings, key=natural_order) if not readings[n].left_out]
    if not (columns := tuple(entry.column for entry in used)):
        raise ValueError(f"{table.name} has no column to learn from:\n{listing}")
    X = np.column_stack([entry.values for entry in used])
    summary = (
        f"{table.name}: {len(X):,} rows; {len(columns):,} of {len(table.names):,} columns used"
    )
    lines = [summary, listing, *table.notes, *found.explanation]
    origins = found.origins
    if later:
        block, later_labels = _labelled_rows(later, label)
        encoder = Encoder(later, columns)
        origins = structure.with_test_rows(found, len(X), later, block)
        X, labels = np.vstack([X, encoder.encode(block)]), np.concatenate([labels, later_labels])
        lines += [f"{later.name}: {len(later_labels):,} rows to test on", *later.notes]
        lines += encoder.remarks()
    elif split == "official":
        raise ValueError(f"{table.name} has no official split; name a test file")
    _check_size(table.name, len(X), columns)

    left_out = [n for n in readings if readings[n].left_out and n not in (found.time, found.group)]
    return Dataset(
        X,
        labels,
        categorical=tuple(place for place, column in enumerate(columns) if column.categories),
        needs_preparing=True,
        reading="\n".join(lines),
        origins=origins,
        dependence=found.dependence,
        split="official" if later else found.dependence,
        column_names=tuple(column.name for column in columns),
        roles=Roles(own_label, found.time, found.group, tuple(left_out)),
    ), columns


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


def _sides(
    labels: NDArray[np.str_], normal: Classes | None, anomalous: Classes
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """A class that these rows lack may be in the test file, so it is not yet an error."""
    is_anomalous = members(labels, anomalous, must_exist=False)
    if not normal:
        classes, counts = np.unique(labels, return_counts=True)
        normal = [classes[counts.argmax()]] if anomalous == "rest" else "rest"
    is_normal = ~is_anomalous if normal == "rest" else members(labels, normal, must_exist=False)
    return is_normal, ~is_normal if anomalous == "rest" else is_anomalous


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


def _listing(table: Table, readings: dict[str, Reading], label: dict[str | None, str]) -> str:
    """A line for each column, but one for all the plain numbers of a wide table."""
    about = {table.label: "left out: the labels"} | label
    about |= {
        n: f"left out: {r.left_out}" if r.left_out else r.description for n, r in readings.items()
    }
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
