"""Read the columns that tell the time, as seconds on the wall clock of the training rows."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import dateutil.parser
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from pandas.tseries.api import guess_datetime_format

from occbench.datasets.schema import Field, time_zone
from occbench.datasets.tables import parsing
from occbench.datasets.tables.conventions import Convention
from occbench.datasets.tables.parsing import Cells, Values
from occbench.datasets.tables.table import Block, Table

HOUR, DAY = 3600, 86_400
UNIX_SECONDS = 9.4e8, 2.2e9  # From 2000 to 2040.
LATEST = 8e9  # In seconds. A later time, such as the year 9999, stands for none.
_RESPELLINGS = (
    (r"^\[(.*)\]$", r"\1"),  # Apache's.
    (r"(/\d{4}):", r"\1 "),
    (r"(^| )(\d\d?)\.(\d\d)\.(\d\d)$", r"\1\2:\3:\4"),
)
_TIME = r"(?P<time>(?::\d\d|T\d{4}(?:\d\d)?)(?:[.,]\d+)?(?: ?[AP]M)?)"
_ZONE = r"(?P<zone>[+-]\d\d?(?::?\d\d)?|[Zz]|UTC|[A-Z]{2,4}T|\[\S+\])"
_ZONED = rf"{_TIME} ?(?:GMT|UTC)??{_ZONE}(?: [A-Z]+| ?[(\[].*)?$"
_DAY_AND_MONTH = r"^(?:\pL+,? )?(?P<first>\d\d?)(?P<mark>[-/. ])(?P<second>\d\d?)[-/. ]\d\d"


class Stamps(NamedTuple):
    written: Values
    """The seconds since 1970 that each row's own clock showed, or NaN."""
    offsets: Values
    """That clock's lead on UTC, or NaN."""


class Clock:
    """Its fields are one column, a date and a time of day, or a date's parts."""

    def __init__(self, table: Table, fields: Sequence[Field]) -> None:
        self.fields, self._table, self._day_first = list(fields), table, Convention()
        self.unknown_zones, self._is_under_way = set[str](), False

    @property
    def zone(self) -> str | None:
        return self.fields[0].time_zone

    def learn(self, block: Block) -> Stamps:
        """As `stamps`, and add to the first field any order of dates and zone that it lacks."""
        first, cells = self.fields[0], self._cells(block)
        if first.type != "number" and first.day_first is None and not first.format:
            lead, doubtful, is_dotted = _order_evidence(cells)
            day_first = lead > 0 if lead else is_dotted or None
            if doubtful and day_first is None:  # The wrong order leaves gaps of a month.
                tries = [_parsed(cells, None, each, None)[0].written for each in (False, True)]
                gaps = [np.nanmax(np.diff(np.unique(each)), initial=0) for each in tries]
                day_first = bool(gaps[1] < gaps[0])
            self.fields[0] = first = replace(first, day_first=day_first)
        if first.format and not self.fields[1:] and pa.types.is_string(cells.type):
            _check_format(first, cells)
        stamps = self.stamps(block)
        if not self.zone and not np.isnan(stamps.offsets).all():
            last = stamps.offsets[np.nanargmax(stamps.written + 0 * stamps.offsets)]
            fixed = str(timezone(timedelta(seconds=last))).removeprefix("UTC") or "+00:00"
            self.fields[0] = replace(first, time_zone=getattr(cells.type, "tz", None) or fixed)
        return stamps

    def stamps(self, block: Block) -> Stamps:
        first, cells = self.fields[0], self._cells(block)
        if first.type == "number":
            numbers = parsing.numbers(cells, _mark(cells)).values
            return Stamps(np.where(np.isfinite(numbers), numbers, np.nan), numbers * np.nan)
        pattern = " ".join(filter(None, (field.format for field in self.fields))) or None
        usual = first.day_first
        if pattern and "%d" in pattern:
            usual = "%m" not in pattern.partition("%d")[0]
        lead, doubtful, is_dotted = _order_evidence(cells)
        if doubtful and not lead and usual is None and self._is_under_way and not is_dotted:
            # A stray date among a stream's plain ones is no reason to stop it.
            is_stray = parsing.matches(parsing.trimmed(cells), _DAY_AND_MONTH)
            cells, doubtful = pc.if_else(is_stray, "", cells), None
        self._is_under_way = self._table.is_live and not self._day_first.lead + lead
        self._day_first.observe(lead, doubtful)
        day_first = self._day_first.settled(
            (is_dotted or None) if usual is None else usual,
            f"the column {first.name!r} of {self._table.name}",
            "its day or its month first",
            "write dates as 2024-01-31, or give a schema's dayFirst",
        )
        pattern = pattern if day_first == usual else None
        stamps, unknown = _parsed(cells, pattern, bool(day_first), self.zone)
        self.unknown_zones |= unknown
        return stamps

    def local(self, stamps: Stamps) -> Values:
        """Move the times that have an offset into the first field's zone."""
        written, offsets = stamps
        if not self.zone or np.isnan(offsets).all():
            return written
        instants = pd.to_datetime(written - offsets, unit="s", utc=True)
        there = instants.tz_convert(time_zone(self.zone)).tz_localize(None)
        lead = (there - instants.tz_localize(None)).total_seconds().to_numpy()
        return np.asarray(written + np.nan_to_num(lead - offsets))

    def _cells(self, block: Block) -> Cells:
        names = [field.name for field in self.fields]
        first, *others = (self._table.cells(block, at) for at in self._table.find(names))
        if self.fields[0].type == "time":
            first, others = pa.repeat("1970-01-01", len(first)), [first]
        if not others:
            return first
        # A workbook's date comes with a time of its own, which is midnight.
        day = pc.replace_substring_regex(parsing.trimmed(first), r"[ T]00:00[\d:.]*$", "")
        others = list(map(parsing.trimmed, others))
        if self.fields[-1].type == "time" and not self.fields[-1].format:  # It may be just an hour.
            others[-1] = pc.replace_substring_regex(others[-1], r"^(\d\d?)$", r"\1:00")
        return pc.binary_join_element_wise(day, *others, " ")


def _check_format(field: Field, cells: Cells) -> None:
    """A later file may have other dates, but a format that fits no training row is a mistake."""
    sample = parsing.trimmed(cells[: parsing.SAMPLE]).to_pandas()
    with suppress(ValueError):
        if pd.to_datetime(sample, "coerce", utc=True, format=field.format).notna().any():
            return
    raise ValueError(f"{sample[0]!r} in {field.name!r} does not have the format {field.format}")


def _mark(cells: Cells) -> str:
    return "," if parsing.decimal_evidence(cells)[0] < 0 else "."


def from_unix(numbers: Values, span: tuple[float, float] = (3e8, 5e9)) -> Values:
    """Seconds, from seconds, milliseconds, microseconds or nanoseconds; NaN outside the span."""
    seconds = np.full(len(numbers), np.nan)
    for unit in 1, 1e3, 1e6, 1e9:
        seconds = np.where(
            (span[0] < numbers / unit) & (numbers / unit < span[1]), numbers / unit, seconds
        )
    return seconds


def _order_evidence(cells: Cells) -> tuple[int, str | None, bool]:
    """By how many dates day-first leads, one that may be either, and whether they have dots."""
    if not pa.types.is_string(_from_iso(cells).type):
        return 0, None, False
    parts = pc.extract_regex(parsing.trimmed(cells), _DAY_AND_MONTH)
    cells, parts = cells.filter(pc.is_valid(parts)), pc.drop_null(parts)
    first, second = (parsing.numbers(pc.struct_field(parts, at)).values for at in (0, 2))
    doubtful = cells.filter((np.maximum(first, second) <= 12) & (first != second))[:1].to_pylist()
    is_dotted = pc.all(pc.equal(pc.struct_field(parts, 1), ".")).as_py()
    return (
        int((first > 12).sum() - (second > 12).sum()),
        next(iter(doubtful), None),
        bool(is_dotted),
    )


def _from_iso(cells: Cells) -> Cells:
    """Read ISO dates with no zone, which are the commonest. Any other cells are left alone."""
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.timestamp("us")) if pa.types.is_string(cells.type) else cells
    return cells


def _parsed(
    cells: Cells, pattern: str | None, day_first: bool, zone: str | None
) -> tuple[Stamps, set[str]]:
    """Also return the names of the zones that could not be told."""
    cells = cells if pattern else _from_iso(cells)
    if pa.types.is_timestamp(cells.type):
        utc = _seconds(np.asarray(cells))
        if not cells.type.tz:
            return Stamps(utc, utc * np.nan), set()
        written = _seconds(cells.to_pandas().dt.tz_localize(None))
        return Stamps(written, np.round(written - utc)), set()
    spelt = parsing.trimmed(cells)
    for old, new in () if pattern else _RESPELLINGS:
        is_date = parsing.matches(spelt, r"^\d\d?\.\d\d\.\d\d$")
        spelt = pc.if_else(is_date, spelt, pc.replace_substring_regex(spelt, old, new))
    zones = pc.struct_field(pc.extract_regex(spelt, _ZONED), "zone").to_pandas()
    by_zone = {name: _offset(name, zone) for name in zones.dropna().unique()}
    spelt = pc.replace_substring_regex(spelt, _ZONED, r"\1")
    written, offsets = _written(spelt, pattern, day_first), zones.map(by_zone).to_numpy(float)
    if (is_open := np.isnan(written)).any():
        unix = from_unix(parsing.numbers(cells).values)
        written, offsets = np.where(is_open, unix, written), np.where(is_open, 0 * unix, offsets)
    return Stamps(written, offsets), {name for name in by_zone if np.isnan(by_zone[name])}


def _written(spelt: Cells, pattern: str | None, day_first: bool) -> Values:
    """Each style reads the cells that those before it could not. The last is the slowest."""
    seconds, texts = np.full(len(spelt), np.nan), spelt.to_pandas()
    is_date = parsing.matches(spelt, rf"{parsing.DATE}|^(19|20)\d{{6}}(\d{{4}}|\d{{6}})?$")
    declared = [pattern.replace("%z", "").replace("%Z", "").strip()] if pattern else []
    with warnings.catch_warnings(action="ignore"):  # That pandas has had to guess.
        for style in (*declared, "ISO8601", None, "mixed"):
            if not (is_open := np.isnan(seconds) & (is_date | (style in declared))).any():
                continue
            if style is None:
                style = guess_datetime_format(texts[is_open].iloc[0], day_first) or "%Y"
                if "%m" in style and day_first == ("%m" in style.partition("%d")[0]):
                    continue  # That cell is a stray, in the other order.
            first = day_first and style == "mixed"
            found = pd.to_datetime(texts[is_open], "coerce", first, utc=True, format=style)
            seconds[is_open] = _seconds(found.dt.tz_localize(None))
    return seconds


def _seconds(moments: ArrayLike) -> Values:
    since = np.asarray(moments).astype("datetime64[us]") - np.datetime64(0, "us")
    seconds = since / np.timedelta64(1, "s")
    return np.where(seconds < LATEST, seconds, np.nan)


def _offset(name: str, usual: str | None) -> float:
    """A name such as CST may stand for several, and then only one near the usual zone will do."""
    if name[0] in "+-" or name.upper() in ("Z", "UTC", "GMT"):
        with suppress(ValueError):
            offset = dateutil.parser.parse(f"00:00 {name.upper()}").utcoffset()
            return np.nan if offset is None else offset.total_seconds()
    offsets = _abbreviations().get(name, set())
    if usual and len(offsets) > 1:
        near = datetime.now(time_zone(usual)).utcoffset() or timedelta()
        offsets = {each for each in offsets if abs(each - near.total_seconds()) <= HOUR}
    return min(offsets) if len(offsets) == 1 else np.nan


@cache
def _abbreviations() -> dict[str, set[float]]:
    found = defaultdict(set)
    for zone in map(ZoneInfo, available_timezones()):
        for month in 1, 7:
            moment = datetime(2020, month, 1, tzinfo=UTC).astimezone(zone)
            found[str(moment.tzname())].add((moment.utcoffset() or timedelta()).total_seconds())
    return dict(found)
