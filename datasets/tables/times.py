"""Find the columns that tell the time, and read them as seconds."""

import re
import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from occbench.datasets.spelling import words
from occbench.datasets.tables import correlation, parsing, zones
from occbench.datasets.tables.column_profile import DATES, FEW, TIMES, ColumnProfile, Values
from occbench.datasets.tables.table import Block, Table
from occbench.datasets.tables.table_profile import TableProfile

# Numbers that rise at uneven steps may be a measurement that the file is sorted by. These are not.
ELAPSED_HEADING = re.compile(
    r"(t|time|when|time ?step|step|tick|frame|cycle|epoch|elapsed( time)?|seconds|hour|day)"
    r"( (in )?(s|ms|sec|seconds|min|minutes|h|hours|days|no|number|index))?"
)
UNIX_SECONDS = 9.4e8, 2.2e9  # From 2000 to 2040.
MOSTLY = 0.9
LATEST = 8e9  # In seconds. A later time, such as the year 9999, stands for none.


@dataclass(frozen=True)
class Clock:
    columns: tuple[str, ...]
    """One, or a date and a time of day."""
    per_second: float | None = None
    """For a column of numbers, what one second adds to it. It is 1 if that is not known."""
    is_day_first: bool = False
    is_unix: bool = False
    utc_offset: float | None = None
    """In seconds, that of the last training row, if it has one. Other times are moved to it."""

    @classmethod
    def of(cls, profiled: TableProfile, name: str) -> tuple[Self, Values]:
        """Learn how a column is written, and return its times too."""
        table, block = profiled.table, profiled.block
        numbers = (clock := cls((name,), 1.0)).read(table, block)
        if np.isnan(numbers).mean() < 0.5:
            unit = _unix_unit(numbers)
            clock = cls((name,), unit, is_unix=True, utc_offset=0.0) if unit else clock
            return clock, clock.read(table, block)
        clock = cls((name,))
        hours = [other for other, each in profiled.profiles.items() if each.left_out == TIMES]
        if hours and not np.nansum(clock.read(table, block) % 86_400):
            clock = cls((name, hours[0]))
        if len(offsets := pd.Series(clock.offsets(table, block)).dropna()):
            clock = replace(clock, utc_offset=float(offsets.iloc[-1]))
        tries = [(c, c.read(table, block)) for c in (clock, replace(clock, is_day_first=True))]
        # Day-first wins if it parses more dates, or gives smaller gaps.
        return min(tries, key=lambda t: (np.isnan(t[1]).sum(), np.nansum(np.abs(np.diff(t[1])))))

    @property
    def counts(self) -> bool:
        """Whether it is a number of its own, such as a cycle's, and no date."""
        return self.per_second is not None and not self.is_unix

    def read_any(self, table: Table, block: Block) -> Values:
        """As `read`, for a later table, which may have Unix times for dates or the reverse."""
        times = self.read(table, block)
        if self.counts or not np.isnan(times).all():
            return times
        if self.per_second:
            return Clock(self.columns, utc_offset=0.0).read(table, block)
        numbers = Clock(self.columns[:1], 1.0).read(table, block)
        return numbers / (_unix_unit(numbers) or np.nan) + (self.utc_offset or 0)

    def read(self, table: Table, block: Block) -> Values:
        """NaN where a row has no time."""
        if self.per_second:
            cells = table.cells(block, table.find([self.columns[0]])[0])
            numbers = parsing.numbers(cells, parsing.decimal_evidence(cells)[0] or ".")[0]
            return np.where(np.isfinite(numbers), numbers / self.per_second, np.nan)
        spelt = self._text(table, block)
        seconds = _seconds(zones.on_the_wall(spelt).to_pandas(), self.is_day_first)
        if self.utc_offset is None:
            return seconds
        return seconds + np.nan_to_num(self.utc_offset - zones.utc_offsets(spelt))

    def offsets(self, table: Table, block: Block) -> Values:
        return zones.utc_offsets(self._text(table, block))

    def is_zoned_alike(self, table: Table, block: Block) -> bool:
        """Whether a later table's times can be put in the training rows' zone, if they had one."""
        if self.counts:
            return True
        spelt = self._text(table, block)
        is_unix = bool(_unix_unit(Clock(self.columns[:1], 1.0).read(table, block)))
        if self.utc_offset is None:
            return not is_unix and bool(np.isnan(zones.utc_offsets(spelt)).all())
        return is_unix or zones.has_zone(spelt)

    def _text(self, table: Table, block: Block) -> pa.Array:
        first, *hours = (table.cells(block, at) for at in table.find(list(self.columns)))
        spelt = parsing.text(first)
        for hour in hours:  # A workbook's date comes with a time of its own, which is midnight.
            day = pc.replace_substring_regex(spelt, r"[ T]00:00[\d:.]*$", "")
            spelt = pc.binary_join_element_wise(day, parsing.text(hour), " ")
        return pc.utf8_trim_whitespace(spelt)


def _seconds(spelt: pd.Series, is_day_first: bool) -> Values:
    n_filled = (~spelt.str.lower().isin(parsing.EMPTY_NUMBER)).sum()
    with warnings.catch_warnings(action="ignore"):  # That pandas has had to guess.
        for style in ("ISO8601", None, "mixed"):
            day_first = is_day_first and style != "ISO8601"
            found = pd.to_datetime(spelt, "coerce", day_first, utc=True, format=style)
            if found.count() >= 0.99 * n_filled:
                break
    moments = found.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
    seconds = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return np.where(seconds < LATEST, seconds, np.nan)


def forward_filled(times: Values) -> Values:
    """A row with no time takes that of the row above."""
    return pd.Series(times).ffill().bfill().to_numpy()


def time_columns(profiled: TableProfile) -> list[str]:
    """Dates, and numbers that tick as a clock does."""
    profiles = profiled.profiles
    dates = [name for name, profile in profiles.items() if profile.left_out == DATES]
    others = (name for name in profiles if not profiled.is_feature(name))
    return dates + [name for name in others if _ticks(profiles[name], has_dates=bool(dates))]


def is_monotonic(times: Values, share: float = MOSTLY) -> bool:
    return bool(correlation.monotonicity(times) >= share)


def are_even(steps: Values, tolerance: float) -> bool:
    """Whether most steps are one and the same, which is not zero."""
    usual = np.median(steps) if len(steps) else 0
    return bool(usual and np.isclose(steps, usual, tolerance, 0).mean() >= MOSTLY)


def _ticks(profile: ColumnProfile, has_dates: bool) -> bool:
    """A clock may start again, as a cycle number does for each engine."""
    values = profile.values[np.isfinite(profile.values)]
    if profile.left_out or profile.column.categories or not is_monotonic(values):
        return False
    is_unix = not has_dates and _unix_unit(values)  # Beside a date, it may be a counter of bytes.
    is_named = ELAPSED_HEADING.fullmatch(words(profile.column.name))
    steps = np.diff(values)
    # Events spread evenly over their span. A measurement that the file is sorted by has tails.
    is_spread = np.ptp(np.quantile(values, [0.25, 0.75])) > np.ptp(values) / 3
    is_clock = ((is_unix or is_named) and is_spread) or (
        np.median(steps) > 0 and are_even(steps, 1e-6)
    )
    return bool(is_clock) and len(np.unique(values)) > FEW


def _unix_unit(values: Values) -> float | None:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    units = (1.0, 1e3, 1e6, 1e9)
    return next((u for u in units if UNIX_SECONDS[0] < low / u <= high / u < UNIX_SECONDS[1]), None)
