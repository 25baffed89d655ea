"""Decide whether a table is a log, which columns name its series, and how rows are held out."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from occbench.datasets.schema import FILE, Field, Schema
from occbench.datasets.spelling import quoted
from occbench.datasets.tables import correlation
from occbench.datasets.tables.columns import (
    AN_ID,
    DATES,
    FEW,
    FEWEST_SUBJECTS,
    NEARLY_ALL,
    ROW_NUMBER,
    STEP_HEADING,
    TIME_HEADING,
    Column,
)
from occbench.datasets.tables.parsing import Mask, Values
from occbench.datasets.tables.table import Block, Table
from occbench.datasets.tables.times import DAY, Clock, Stamps

MOST = 2 / 3  # Random times give at most 41% of the rows one step, however they are rounded.
SHORTEST_SERIES = 30
DISTINCT = 0.1  # The intraclass correlation from which a subject's rows are held out together.
DATE_PARTS = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"}
BIRTH_HEADING = re.compile(r"birth|\b(born|dob)\b")


@dataclass
class Timeline:
    """The rows in the order of one clock."""

    fields: list[Field]
    stamps: Stamps
    series: list[Column]
    evidence: str = ""
    is_log: bool = False
    """With evidence and no log, the rows only trend, as employees' pay does with their hiring."""


@dataclass
class Rows:
    """A table's columns, of which those with no role yet will be features."""

    table: Table
    block: Block
    columns: list[Column]
    is_normal: Mask
    keys: list[Column]
    """Those that may say whose a row is: any IDs first, then text, the files and whole numbers."""

    def with_role(self, *roles: str | None) -> list[Column]:
        return [column for column in self.columns if column.field.role in roles]

    def measurements(self, but: list[Column]) -> list[Values]:
        """Those of the normal rows."""
        features = (each for each in self.with_role(None, "feature") if each not in but)
        return [each.values[self.is_normal] for each in features if each.field.type != "string"]


def settle(rows: Rows, declared: Schema) -> tuple[Schema, Timeline | None, list[str]]:
    """Give the time and the IDs their roles. Return the split, and lines that explain it."""
    asked = declared.dependence
    timeline = None if asked == "random" else _timeline(rows)
    is_log = bool(timeline and timeline.is_log) or (not timeline and asked == "ordered")
    is_log = is_log if declared.log is None else declared.log
    if is_log and asked == "random":
        raise ValueError("a log's rows cannot be split at random; take log out of the schema")
    ids = timeline.series if is_log and timeline else rows.with_role("group", "subject")
    if not (ids or is_log) and asked in (None, "grouped"):
        ids = _subject(rows, is_needed=asked == "grouped")
    is_in_time = is_log or (not ids and bool(timeline and timeline.evidence))
    split = asked or ("ordered" if is_in_time else "grouped" if ids else "random")
    if split == "grouped" and not ids:
        raise ValueError("no column is named as the ID of many subjects; name one with --group")
    timeline = timeline if is_log or split == "ordered" else None

    has_baselines = is_log and not any(each.is_ignored for each in ids)
    for column in ids:
        if column.field.role not in ("group", "subject"):
            column.give("group" if has_baselines else "subject")
    clock = {field.name: field for field in timeline.fields} if timeline else {}
    for column in rows.columns:
        if column.field.name in clock:
            column.field = replace(clock[column.field.name], role="time", description=None)
        elif column.field.role == "time":
            column.give("ignore", DATES)
    names = " and ".join("their file" if e.field.name == FILE else repr(e.field.name) for e in ids)
    by = repr(next(iter(clock))) if clock else "their order"
    choice, why = {
        "random": ("at random", "--time, --group or --split overrules this"),
        "ordered": (
            f"forward in time, by {by}" + f", within each series by {names}" * bool(ids),
            f"{timeline and timeline.evidence}; --split random overrules this",
        ),
        "grouped": (
            f"by {names}, each one's together",
            "they are alike; --group also judges each subject against its own rows",
        ),
    }[split]
    lines = [f"Rows are held out {choice}" + (", as asked." if asked else f": {why}.")]
    if split == "ordered" and not is_log:
        lines.append(
            "They are no log, so each is judged alone; a schema's log: true overrules this."
        )
    lines += _suggestions(rows) if not asked and split == "random" else []
    found = replace(
        declared, fields=tuple(each.field for each in rows.columns), log=is_log or declared.log
    )
    is_implied = split == (found.dependence or "random")
    return found if is_implied else replace(found, split=split), timeline, lines


def _timeline(rows: Rows) -> Timeline | None:
    """Of several clocks, prefer one that makes a log, and then the finest."""
    is_declared, found = bool(rows.with_role("time")), []
    for fields, is_named in _clocks(rows):
        stamps = (clock := Clock(rows.table, fields)).learn(rows.block)
        time = clock.local(stamps)
        if np.isnan(time).mean() < 1 / 2:
            timeline = _tested(rows, Timeline(clock.fields, stamps, []), time, is_named)
            found += [(len(pd.unique(time)), timeline)] if is_named or timeline.is_log else []
    if is_declared and not found:
        name = rows.with_role("time")[0].field.name
        raise ValueError(f"the time column {name!r} of {rows.table.name} holds no dates or numbers")
    found.sort(key=lambda each: (not each[1].is_log, not each[1].evidence, -each[0]))
    return found[0][1] if found else None


def _clocks(rows: Rows) -> list[tuple[list[Field], bool]]:
    """The columns that may tell the time, and whether they are known to be times."""
    if declared := rows.with_role("time"):
        dates, others = declared, []
    else:
        dates = [each for each in rows.columns if each.field.description == DATES]
        dates = [each for each in dates if not BIRTH_HEADING.search(each.heading)]
        others = [each for each in rows.with_role(None) if each.field.type == "number"]
        others += [each for each in rows.columns if each.field.description == ROW_NUMBER]
    if len(declared) > 1:
        return [(sorted((each.field for each in declared), key=lambda f: f.type == "time"), True)]
    hours = [each.field for each in rows.columns if each.field.type == "time"]
    hours = [field for field in hours if field.description == DATES][:1]
    days = sorted((each.field for each in dates if each.field.type != "time"), key=lambda f: f.name)
    if days:
        return [([day, *hours] if hours and _is_a_day(rows, day) else [day], True) for day in days]
    by_heading = {each.heading: each.field for each in others if not rows.table.is_matrix}
    if by_heading.keys() >= {"year", "month", "day"}:
        parts = [
            (by_heading[part], code) for part, code in DATE_PARTS.items() if part in by_heading
        ]
        return [([replace(field, type="datetime", format=code) for field, code in parts], True)]
    found = [([each.field], True) for each in dates]
    for column in [] if found or rows.table.is_matrix else others:
        field, is_named = column.field, bool(TIME_HEADING.fullmatch(column.heading))
        if is_named or column.is_unix or STEP_HEADING.fullmatch(column.heading):
            found.append(([replace(field, type="datetime") if column.is_unix else field], is_named))
            if is_named:
                column.give("ignore", DATES)
    return found


def _is_a_day(rows: Rows, field: Field) -> bool:
    written = Clock(rows.table, [field]).learn(rows.block).written
    return field.type == "datetime" and not np.nansum(written % DAY)


def _tested(rows: Rows, timeline: Timeline, time: Values, is_named: bool) -> Timeline:
    """A log's rows come at a steady step, or are autocorrelated beyond any trend."""
    clock = [each for each in rows.columns if each.field.name in (f.name for f in timeline.fields)]
    keys = [each for each in rows.keys if each not in clock and each.n_distinct > 1]
    keys = [
        each for each in keys if _are_long(each.codes) and not STEP_HEADING.fullmatch(each.heading)
    ]
    declared = rows.with_role("group", "subject")
    series = _key(time, [*declared, *keys], len(declared)) or declared
    words = [each for each in keys if each.field.type == "string"]
    if not series and not _is_steady(time, _codes([], len(time))):
        # Each may keep a clock of its own.
        series = [each for each in words if _is_steady(time, each.codes)][:1]
    if not series and len(rows.measurements(clock)) == 1:  # Time, tag and value.
        tags = [each for each in words if each.field.name != FILE]
        series = sorted(tags, key=lambda each: -each.n_distinct)[:1]
    codes = _codes(series, len(time))
    timeline = replace(timeline, series=series)
    if _are_long(codes) and _is_steady(time, codes):
        return replace(timeline, evidence="they come at a steady step", is_log=True)
    if not is_named:
        return timeline
    normal = rows.measurements([*clock, *series]), np.nan_to_num(time[rows.is_normal])
    if (
        _are_long(codes)
        and correlation.are_autocorrelated(*normal, codes[rows.is_normal], FEW).any()
    ):
        return replace(timeline, evidence="the normal rows are autocorrelated", is_log=True)
    trends = correlation.are_autocorrelated(*normal, 0 * codes[rows.is_normal]).any()
    return replace(timeline, evidence="the normal rows trend" * bool(trends))


def _key(time: Values, columns: list[Column], n_declared: int) -> list[Column]:
    """If most times repeat, the fewest columns that tell those rows apart."""
    if len(pd.unique(time)) > MOST * len(time) or not columns:
        return []
    columns = list(dict.fromkeys(columns))
    # A sum of hashes stands for a row's values, so that a column is dropped by subtracting it.
    hashes = [pd.util.hash_array(each.codes + len(time) * at) for at, each in enumerate(columns)]
    total = sum(hashes, pd.util.hash_array(time))
    most = len(pd.unique(total))
    for at in reversed(range(n_declared, len(columns))):
        if len(pd.unique(total - hashes[at])) > NEARLY_ALL * most:
            total -= hashes[at]
            del columns[at]
    return (
        columns if most > NEARLY_ALL * len(time) and _are_long(_codes(columns, len(time))) else []
    )


def _codes(columns: list[Column], n_rows: int) -> NDArray[Any]:
    codes = np.zeros(n_rows, np.int64)
    for column in columns:
        codes = np.unique(codes * n_rows + column.codes, return_inverse=True)[1]
    return codes


def _are_long(codes: NDArray[Any]) -> bool:
    return bool(np.median(np.bincount(codes)) >= SHORTEST_SERIES)


def _is_steady(time: Values, series: NDArray[Any]) -> bool:
    """Whether most steps are within a tenth of their series' median step."""
    order = np.lexsort([time, series])
    steps = pd.Series(time[order]).groupby(series[order]).diff()
    usual = steps.groupby(series[order]).transform("median")
    return bool(((steps - usual).abs() < usual / 10).mean() > MOST)


def _subject(rows: Rows, is_needed: bool) -> list[Column]:
    """Of nested IDs, the coarsest: holding out visits would train on their patients."""
    ids = [each for each in rows.keys if each.is_id and each.field.description == AN_ID]
    ids += [each for each in rows.keys if each.field.name == FILE and is_needed]
    alike = [each for each in ids if _are_alike(rows, each)] or ids * is_needed
    return sorted(alike, key=lambda each: each.n_distinct)[:1]


def _are_alike(rows: Rows, column: Column) -> bool:
    subjects = column.codes[rows.is_normal]
    counts = np.unique(subjects, return_counts=True)[1]
    can_split = len(counts) >= FEWEST_SUBJECTS and 2 * counts.max() < counts.sum()
    repeats = counts.sum() - len(counts) >= FEW
    return (
        can_split and repeats and correlation.intraclass(rows.measurements([]), subjects) > DISTINCT
    )


def _suggestions(rows: Rows) -> list[str]:
    """What statistics suggest is left to the user."""
    found = [
        f"Rows with the same {each.field.name!r} are alike. If it names subjects, and new ones "
        f"will come, give --group {quoted(each.field.name)}."
        for each in rows.with_role(None)
        if each.field.type == "string" and _are_alike(rows, each)
    ]
    order = np.arange(rows.is_normal.sum())
    if correlation.are_autocorrelated(rows.measurements([]), order, 0 * order).sum() > 1:
        found.append("Consecutive rows are alike. If they are a log, give --split ordered.")
    return found
