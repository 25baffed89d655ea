"""Decide whether a table is a log, which columns name its series, and how rows are held out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from occbench.datasets.schema import FILE, Field, Schema
from occbench.datasets.spelling import quoted
from occbench.datasets.tables.columns import (
    AN_ID,
    CALENDAR_HEADING,
    DATES,
    FEW_VALUES,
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

MAJORITY = 2 / 3  # Random times give at most 41% of the rows one step, however they are rounded.
SHORTEST_SERIES = 30
# The intraclass correlation from which a subject's rows are held out together.
LEAST_INTRACLASS = 0.1
DATE_PARTS = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"}
BIRTH_HEADING = re.compile(r"birth|\b(born|dob)\b")


LEAST_AUTOCORRELATION = 0.3  # A smaller correlation is ignored.
STANDARD_ERRORS = 4.5  # Independent rows exceed this once in 300,000 columns.
MOST_ROWS = 10_000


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
    """Those that may be the group ID: any IDs first, then text, the files and whole numbers."""

    def with_role(self, *roles: str | None) -> list[Column]:
        return [column for column in self.columns if column.field.role in roles]

    def measurements(self, but: list[Column]) -> list[Values]:
        """Those of the normal rows."""
        features = (each for each in self.with_role(None, "feature") if each not in but)
        return [each.values[self.is_normal] for each in features if each.field.type != "string"]


def settle(rows: Rows, declared: Schema) -> tuple[Schema, Timeline | None, list[str]]:
    """Give the time and the IDs their roles. Return the split, and lines that explain it."""
    asked, clocks = declared.dependence, _clocks(rows)
    timeline = None if asked == "random" else _best_timeline(rows, clocks)
    is_log = bool(timeline and timeline.is_log) or (not timeline and asked == "ordered")
    is_log = is_log if declared.log is None else declared.log
    if is_log and asked == "random":
        raise ValueError("a log's rows cannot be split at random; take log out of the schema")
    ids = timeline.series if is_log and timeline else rows.with_role("group", "subject")
    if not (ids or is_log) and asked in (None, "grouped"):
        ids = _subject_id(rows, is_needed=asked == "grouped")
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
    log = is_log if is_log or split == "ordered" else declared.log
    found = replace(declared, fields=tuple(each.field for each in rows.columns), log=log)
    is_implied = split == (found.dependence or "random")
    return found if is_implied else replace(found, split=split), timeline, lines


def _best_timeline(rows: Rows, clocks: list[tuple[list[Field], bool]]) -> Timeline | None:
    """Of several clocks, prefer one that makes a log, and then the finest."""
    is_declared, found = bool(rows.with_role("time")), []
    for fields, may_be_uneven in clocks:
        clock = Clock(rows.table, fields)
        stamps = clock.learn(rows.block)
        time = clock.local(stamps)
        if np.isnan(time).mean() < 1 / 2:
            timeline = _tested_for_log(
                rows, Timeline(clock.fields, stamps, []), time, may_be_uneven
            )
            # A plain number, such as a duration, stays a feature unless it makes a log.
            if timeline.is_log or fields[0].role:
                found.append((len(pd.unique(time)), timeline))
    if is_declared and not found:
        name = rows.with_role("time")[0].field.name
        raise ValueError(f"the time column {name!r} of {rows.table.name} holds no dates or numbers")
    found.sort(key=lambda each: (not each[1].is_log, not each[1].evidence, -each[0]))
    return found[0][1] if found else None


def _clocks(rows: Rows) -> list[tuple[list[Field], bool]]:
    """The columns that may tell the time, and whether their steps may be uneven.

    Those that are plainly times, by their headings, cease to be features.
    """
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
    hours = [field for field in hours if field.description == DATES]
    hours += [replace(each.field, type="time") for each in others if _is_an_hour(each)]
    days = sorted((each.field for each in dates if each.field.type != "time"), key=lambda f: f.name)
    if days:
        return [
            ([day, hours[0]] if hours and _is_a_day(rows, day) else [day], True) for day in days
        ]
    by_heading = {each.heading: each for each in others if not rows.table.is_matrix}
    if by_heading.keys() >= {"year", "month"}:
        parts = [by_heading[part] for part in takewhile(by_heading.get, DATE_PARTS)]
        for column in parts[:2]:
            column.give("ignore", DATES)
        fields = [replace(e.field, type="datetime", format=DATE_PARTS[e.heading]) for e in parts]
        return [(fields, True)]
    found = [([each.field], True) for each in dates]
    for column in [] if found or rows.table.is_matrix else others:
        if column.heading == "time":
            column.give("ignore", DATES)
        field, is_named = column.field, bool(TIME_HEADING.fullmatch(column.heading))
        if is_named or column.is_unix or STEP_HEADING.fullmatch(column.heading):
            found.append(([replace(field, type="datetime") if column.is_unix else field], is_named))
    return found


def _is_an_hour(column: Column) -> bool:
    return column.heading in ("hour", "hr") and bool(np.isin(column.filled, range(24)).all())


def _is_a_day(rows: Rows, field: Field) -> bool:
    written = Clock(rows.table, [field]).learn(rows.block).written
    return field.type == "datetime" and not np.nansum(written % DAY)


def _tested_for_log(rows: Rows, timeline: Timeline, time: Values, may_be_uneven: bool) -> Timeline:
    """A log's rows come at a steady step, or are autocorrelated beyond any trend."""
    names = [field.name for field in timeline.fields]
    clock = [each for each in rows.columns if each.field.name in names]
    normal_time = np.nan_to_num(time[rows.is_normal])
    for series in _possible_series(rows, clock, time):
        if not _are_long_series(codes := _codes(series, len(time))):
            continue
        log = replace(timeline, series=series, is_log=True)
        is_read = _rows_of_one_sensor(rows, [*clock, *series])
        if max(_steady_share(time, codes), _steady_share(time[is_read], codes[is_read])) > MAJORITY:
            return replace(log, evidence="they come at a steady step")
        normal = rows.measurements([*clock, *series]), normal_time, codes[rows.is_normal]
        if may_be_uneven and are_autocorrelated(*normal, FEW_VALUES).any():
            return replace(log, evidence="the normal rows are autocorrelated")
    normal = rows.measurements(clock), normal_time, np.zeros(len(normal_time), int)
    trends = may_be_uneven and are_autocorrelated(*normal).any()
    declared = rows.with_role("group", "subject")
    return replace(timeline, series=declared, evidence="the normal rows trend" * bool(trends))


def _rows_of_one_sensor(rows: Rows, but: list[Column]) -> Mask:
    """Sensors that are read in turn leave blanks on each other's rows."""
    sensors = (each for each in rows.with_role(None, "feature") if each not in but)
    filled = [~np.isnan(each.values) for each in sensors if each.values.ndim == 1]
    return max(filled, key=np.count_nonzero, default=np.ones(len(rows.is_normal), bool))


def _possible_series(rows: Rows, clock: list[Column], time: Values) -> Iterator[list[Column]]:
    """The columns that may tell a log's series apart, from the likeliest to none at all."""
    keys = [each for each in rows.keys if each not in clock and each.n_distinct > 1]
    keys = [
        e for e in keys if _are_long_series(e.codes) and not CALENDAR_HEADING.fullmatch(e.heading)
    ]
    declared = rows.with_role("group", "subject")
    key = _series_key(time, [*declared, *keys], len(declared))
    # Noise can tell rows apart too, so plain numbers must each keep a steady clock.
    is_named = all(each.is_name or each in declared for each in key)
    if key and (is_named or _steady_share(time, _codes(key, len(time))) > MAJORITY):
        yield key
    elif declared:
        yield declared
    else:
        pooled = _steady_share(time, np.zeros(len(time), int))
        if pooled < 1 - 2 / len(time):
            yield from ([e] for e in keys if _steady_share(time, e.codes) > max(pooled, MAJORITY))
        if pooled <= MAJORITY:
            yield from ([each] for each in keys if each.is_id)
        if sum(np.nanmax(e) > np.nanmin(e) for e in rows.measurements(clock) if len(e)) == 1:
            tags = [each for each in keys if each.is_name and each.field.name != FILE]
            yield sorted(tags, key=lambda each: -each.n_distinct)[:1]  # Time, tag and value.
        yield []


def _series_key(time: Values, columns: list[Column], n_declared: int) -> list[Column]:
    """If most times repeat, the fewest columns that tell those rows apart."""
    if len(pd.unique(time)) > MAJORITY * len(time) or not columns:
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
        columns
        if most > NEARLY_ALL * len(time) and _are_long_series(_codes(columns, len(time)))
        else []
    )


def _codes(columns: list[Column], n_rows: int) -> NDArray[Any]:
    codes = np.zeros(n_rows, np.int64)
    for column in columns:
        codes = np.unique(codes * n_rows + column.codes, return_inverse=True)[1]
    return codes


def _are_long_series(codes: NDArray[Any]) -> bool:
    return bool(np.median(np.bincount(codes)) >= SHORTEST_SERIES)


def _steady_share(time: Values, series: NDArray[Any]) -> float:
    """The share of the steps that are within a tenth of their series' median step."""
    order = np.lexsort([time, series])
    steps = pd.Series(time[order]).groupby(series[order]).diff()
    usual = steps.groupby(series[order]).transform("median")
    return float(((steps - usual).abs() < usual / 10).mean())


def _subject_id(rows: Rows, is_needed: bool) -> list[Column]:
    """Of nested IDs, the coarsest: holding out visits would train on their patients."""
    ids = [each for each in rows.keys if each.is_id and each.field.description == AN_ID]
    ids += [each for each in rows.keys if each.field.name == FILE and is_needed]
    alike = [each for each in ids if _are_alike(rows, each)] or ids * is_needed
    return sorted(alike, key=lambda each: each.n_distinct)[:1]


def _are_alike(rows: Rows, column: Column) -> bool:
    subjects = column.codes[rows.is_normal]
    counts = np.unique(subjects, return_counts=True)[1]
    can_split = len(counts) >= FEWEST_SUBJECTS and 2 * counts.max() < counts.sum()
    repeats = counts.sum() - len(counts) >= FEW_VALUES
    return can_split and repeats and intraclass(rows.measurements([]), subjects) > LEAST_INTRACLASS


def _suggestions(rows: Rows) -> list[str]:
    """What statistics suggest is left to the user."""
    found = [
        f"Rows with the same {each.field.name!r} are alike. If it names subjects, and new ones "
        f"will come, give --group {quoted(each.field.name)}."
        for each in rows.with_role(None)
        if each.field.type == "string" and _are_alike(rows, each)
    ]
    order = np.arange(rows.is_normal.sum())
    if are_autocorrelated(rows.measurements([]), order, 0 * order).sum() > 1:
        has_dates = any(each.field.description == DATES for each in rows.columns)
        option = "a schema's log: true" if has_dates else "--split ordered"
        found.append(f"Consecutive rows are alike. If they are a log, give {option}.")
    return found


def are_autocorrelated(
    columns: Sequence[Values], time: Values, series: NDArray[Any], window: int | None = None
) -> Mask:
    """Whether each column is alike in rows of adjacent times: beyond a trend, with a ``window``."""
    moments = pd.DataFrame({"series": series, "time": time}).groupby(["series", "time"]).ngroup()
    ranks, rows = _first_ranks(columns, moments.to_numpy())
    moment = moments.to_numpy()[rows]
    windows = series[rows] * len(series) + moment // (window or len(series))
    ranks -= ranks.groupby(windows).transform("mean")
    means, window_of = ranks.groupby(moment).mean(), pd.Series(windows).groupby(moment).first()
    products = (means * means.shift())[window_of.diff() == 0]
    # The products' own spread gives the standard error, so one coincidence proves nothing.
    is_significant = products.sum() > STANDARD_ERRORS * np.sqrt((products**2).sum())
    return np.asarray(
        is_significant & (products.mean() > LEAST_AUTOCORRELATION * (ranks**2).mean())
    )


def intraclass(columns: Sequence[Values], subjects: NDArray[Any]) -> float:
    """The share of the columns' variance that lies between subjects, beyond what chance gives."""
    ranks, rows = _first_ranks(columns, subjects)
    within = ranks - ranks.groupby(subjects[rows]).transform("mean")
    n_free = len(rows) - len(np.unique(subjects[rows]))
    shares = 1 - (within**2).sum() / max(n_free, 1) / ranks.var()
    return float(np.nan_to_num(shares.mean()))


def _first_ranks(
    columns: Sequence[Values], keys: NDArray[Any]
) -> tuple[pd.DataFrame, NDArray[Any]]:
    """Rank the rows with the lowest keys, and say which they are. A blank has the middle rank."""
    lowest = np.unique(keys)
    last = max(np.sort(keys)[:MOST_ROWS][-1], lowest[: MOST_ROWS // 1000][-1])
    rows = np.flatnonzero(keys <= last)
    ranks = pd.DataFrame(
        np.column_stack([np.empty((len(rows), 0)), *(c[rows] for c in columns)])
    ).rank()
    return (ranks - ranks.mean()).fillna(0), rows
