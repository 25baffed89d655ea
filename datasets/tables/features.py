"""Decide what each column of a table is, and whether a detector should see it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from occbench.datasets import limits
from occbench.datasets.dataset import Dataset
from occbench.datasets.spelling import canonical
from occbench.datasets.tables import parsing
from occbench.datasets.tables.columns import Column, NumberReader
from occbench.datasets.tables.table import Block, Table

Values = NDArray[np.float64]

ID_HEADING = re.compile(r"(.* )?(id|uuid|guid)|id .*")
# These also name measurements, such as a heat index or nitric oxide, so the values must agree.
COUNTER_HEADING = re.compile(
    r"index|idx|key|row|no|nr|unnamed \d+|index level \d+"
    r"|(row|record|serial|sample code) (no|nr|num|number)"
)
DATE_HEADING = re.compile(r"(.* )?((?<!\bto )date|datetime|timestamp)")
TIME_HEADING = re.compile(r"\b(time|ts|epoch)\b")  # A duration, unless as large as a Unix time.
LABEL_HEADING = re.compile(
    r"label|class|target|(input )?(is )?(anomaly|anomalous|outlier|fraud|attack)"
)
SCORE_HEADING = re.compile(r"(input )?(anomaly score|nearest kernel)")
FEW = 30  # As many values as a label or a grade plausibly has.
SHOWN_COLUMNS = 40


@dataclass(frozen=True)
class _Reading:
    description: str
    column: Column | None = None
    values: Values | None = None


def read_features(
    table: Table, label: str | None = None, ignore: Sequence[str] = ()
) -> tuple[Dataset, tuple[Column, ...]]:
    """Return a table's rows, and the columns that they hold. With no label, every class is ""."""
    readings: dict[int, _Reading] = {}
    for name, places in zip(ignore, table.places(ignore), strict=True):
        readings |= dict.fromkeys(places or table.find([name]), _left_out("as asked"))
    label_place = None if label is None else table.find([label])[0]
    block = _without_empty_rows(table, table.whole())
    labels = np.full(len(block.lines), "")
    if label_place is not None:
        labels, readings[label_place] = _labels(table, block, label_place)

    numbers, names = NumberReader(table), table.names
    candidates = [place for place in range(len(names)) if place not in readings]
    numbers.survey(block, candidates)
    for place in candidates:
        readings[place] = _judge(names[place], numbers, block, place)
    ordered = [readings[place] for place in range(len(names))]
    # In order of name, so that moving a column changes no result, even of a seeded detector.
    used = [readings[place] for place in sorted(readings, key=lambda at: _sort_key(names[at]))]
    columns = tuple(entry.column for entry in used if entry.column)
    if not columns:
        raise ValueError(f"{table.name} has no column to learn from:\n{_listing(table, ordered)}")
    table.find([column.name for column in columns])  # Names must lead back to their columns.
    width = sum(len(column.categories or [0]) for column in columns)
    limits.check(table.name, width * len(labels), limits.VALUES, "values once encoded")

    X = np.column_stack([entry.values for entry in used if entry.values is not None])
    if label_place is not None and (unlabelled := labels == "").any():
        line = block.lines[unlabelled][0]
        table.notes.append(
            f"Skipped {unlabelled.sum():,} row(s) with no label, the first on line {line}."
        )
        X, labels = X[~unlabelled], labels[~unlabelled]
    notes = [*table.notes, *_label_echoes(X, labels, columns)]
    summary = f"{table.name}: {len(X):,} rows; {len(columns):,} of {len(names):,} columns used"
    reading = "\n".join([summary, _listing(table, ordered), *notes])
    categorical = tuple(place for place, column in enumerate(columns) if column.categories)
    return Dataset(X, labels, categorical, needs_preparing=True, reading=reading), columns


def _without_empty_rows(table: Table, block: Block) -> Block:
    is_empty = np.ones(len(block.lines), dtype=bool)
    for column in block.columns:
        if not (is_empty := is_empty & parsing.are_blank(column)).any():
            return block
    line = block.lines[is_empty][0]
    table.notes.append(f"Skipped {is_empty.sum():,} empty row(s), the first on line {line}.")
    if is_empty.all():
        raise ValueError(f"{table.name} has headings but no rows")
    return Block([column.filter(~is_empty) for column in block.columns], block.lines[~is_empty])


def _label_echoes(X: Values, labels: NDArray[np.str_], columns: Sequence[Column]) -> list[str]:
    """Point out a column, such as the kind of fault, that settles the label or is settled by it."""
    classes, codes = np.unique(labels, return_inverse=True)
    notes = []
    for column, values in zip(columns, X.T if len(classes) > 1 else (), strict=False):
        kinds, places = np.unique(values, return_inverse=True)
        if not 1 < len(kinds) <= FEW:
            continue
        pairs = np.count_nonzero(np.bincount(places * len(classes) + codes))
        if pairs == max(len(kinds), len(classes)) and 10 * pairs <= len(X):
            notes.append(
                f"The column {column.name!r} gives the label away; --ignore it unless it is known "
                "before the label is."
            )
    return notes


def _sort_key(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), canonical(name))


def _left_out(why: str) -> _Reading:
    return _Reading(f"left out: {why}")


def _labels(table: Table, block: Block, place: int) -> tuple[NDArray[np.str_], _Reading]:
    classes, codes = parsing.categories(block.columns[place])
    subject = f"the label column {table.names[place]!r}"
    if not classes:
        raise ValueError(f"{subject} of {table.name} is empty")
    limits.check(subject, len(classes), limits.CATEGORIES, "classes")
    places = np.nan_to_num(codes, nan=len(classes)).astype(np.intp)
    counts = zip(classes, np.bincount(places), strict=False)
    shown = _some([f"{name} ({count:,})" for name, count in counts])
    return np.array([*classes, ""])[places], _Reading(f"the label: {shown}")


def _judge(name: str, numbers: NumberReader, block: Block, place: int) -> _Reading:
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    headings, column = numbers.table.headings, block.columns[place]
    if not headings[place].strip() and any(headings):  # As pandas and R leave their row names.
        words = "index"
    if parsing.are_dates(column):
        return _left_out("dates or times")
    if SCORE_HEADING.fullmatch(words):
        return _left_out("an earlier model's scores")

    values = numbers.read(block, place)
    filled, strays = values[~np.isnan(values)], numbers.strays[place]
    distinct = len(np.unique(filled))
    if not len(filled) and not strays:
        return _left_out("empty")
    # A grade such as 1, 2, 3, "4+" is a category; a measurement with a few words in it is not.
    is_numeric = len(filled) > strays and (strays <= max(1, len(filled) / 20) or distinct > FEW)
    if is_numeric and not (ID_HEADING.fullmatch(words) and _are_whole(filled)):
        if why := _why_not_a_measurement(words, filled, distinct):
            return _left_out(why)
        remarks = ["numbers", *_oddities(values, strays)]
        remarks += [numbers.about_strays(place)] if strays else []
        remarks += [f"always {filled[0]:g}, so any other value is unusual"] * (distinct == 1)
        if distinct > max(FEW, 0.9 * len(filled)) and _are_whole(filled):
            remarks.append("whole and seldom repeated, so --ignore it if it is an ID")
        return _Reading("; ".join(remarks), Column(name, decimal=numbers.mark), values)
    return _judge_text(name, words, column)


def _why_not_a_measurement(words: str, filled: Values, distinct: int) -> str | None:
    if why := _like_a_label(words, distinct):
        return why
    if DATE_HEADING.fullmatch(words) or (TIME_HEADING.search(words) and filled.min() > 1e9):
        return "its heading says dates or times; rename it to use it"
    if not _are_whole(filled):
        return None
    is_named = COUNTER_HEADING.fullmatch(words) and distinct > 0.9 * len(filled)
    return "a row number, counter or ID" if is_named or _is_a_count(filled) else None


def _is_a_count(values: Values) -> bool:
    """Whether none repeats and most are consecutive. That they are sorted would prove nothing."""
    steps = np.diff(np.sort(values))
    return len(values) >= 10 and bool(steps.all() and (steps == 1).mean() > 0.5)


def _are_whole(values: Values) -> bool:
    return bool(np.isfinite(values).all() and not (values % 1).any())


def _like_a_label(words: str, distinct: int) -> str | None:
    if (LABEL_HEADING.fullmatch(words) and distinct <= FEW) or (words == "y" and distinct <= 2):
        return "it looks like a label; name it with --label, or rename it to use it"
    return None


def _judge_text(name: str, words: str, column: parsing.Cells) -> _Reading:
    names, codes = parsing.categories(column)
    filled = int((~np.isnan(codes)).sum())
    if ID_HEADING.fullmatch(words) and len(names) > min(filled / 2, limits.CATEGORIES):
        return _left_out("a row number, counter or ID")
    if len(names) > max(5, filled / 2):
        return _left_out(f"free text or IDs, with {len(names):,} different values")
    if why := _like_a_label(words, len(names)):
        return _left_out(why)
    if len(names) <= 1 and filled in (0, len(codes)):
        return _left_out(f"always {_some(names)}" if names else "empty")
    advice = "leave it out with --ignore"
    limits.check(f"the column {name!r}", len(names), limits.CATEGORIES, "categories", advice)
    remarks = [f"{len(names):,} categories: {_some(names)}", *_oddities(codes)]
    return _Reading("; ".join(remarks), Column(name, tuple(names)), codes)


def _oddities(values: Values, strays: int = 0) -> list[str]:
    counts = {"empty": np.isnan(values).sum() - strays, "infinite": np.isinf(values).sum()}
    return [f"{count:,} {kind}" for kind, count in counts.items() if count]


def _some(names: list[str]) -> str:
    return ", ".join(map(_printable, names[:5])) + (", …" if len(names) > 5 else "")


def _printable(text: str) -> str:
    shown = text if len(text) <= 40 else text[:39] + "…"
    return shown if shown.isprintable() else repr(shown)


def _listing(table: Table, readings: list[_Reading]) -> str:
    """A line for each column, but one for all the plain numbers of a wide table."""
    entries = [
        (_printable(name), entry.description)
        for name, heading, entry in zip(table.names, table.headings, readings, strict=True)
        if heading.strip() or entry.description != "left out: empty"
    ]
    plain = sum(description == "numbers" for _, description in entries)
    if plain > SHOWN_COLUMNS:
        entries = [entry for entry in entries if entry[1] != "numbers"]
        entries.append((f"{plain:,} {'others' if entries else 'columns'}", "numbers"))
    width = max((len(name) for name, _ in entries), default=0)
    return "\n".join(f"  {name:<{width}}  {description}" for name, description in entries)
