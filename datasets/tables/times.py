"""Parse a table's time columns, and test its normal rows for autocorrelation."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from occbench.datasets.spelling import words
from occbench.datasets.tables import correlation, parsing, subjects
from occbench.datasets.tables.column_profile import ASKED, DATES, FEW, ColumnProfile, Values
from occbench.datasets.tables.columns import Column
from occbench.datasets.tables.correlation import Correlation
from occbench.datasets.tables.table import Block, Table

# These give the time only if monotonic. Otherwise they are durations, or the hour of the day.
ELAPSED_HEADING = re.compile(
    r"(t|time|time ?step|step|tick|frame|cycle|epoch|elapsed( time)?"
    r"|seconds|minutes|hour|day|week)"
    r"( (in )?(s|ms|sec|seconds|min|minutes|h|hours|days|no|number|index))?"
)
OTHER_DATE = re.compile(r"birth|born|\bdob\b|expir|\bdue\b")  # Not when the row was recorded.
MOST_STRATA = 5  # Categories tried, in case their series are interleaved.


def profile_times(table: Table, block: Block, name: str) -> ColumnProfile:
    """Read a column of dates, or of any numbers, as numbers that grow with time."""
    cells = table.cells(block, table.find([name])[0])
    values = parsing.numbers(cells, parsing.decimal_evidence(cells)[0] or ".")[0]
    if np.isnan(values).mean() > 0.5:
        values = _dates(cells)
    return ColumnProfile(Column(name), values, DATES, DATES)


def forward_filled(times: Values) -> Values:
    """A row with no time takes that of the row above."""
    return pd.Series(times).ffill().bfill().to_numpy()


def _dates(cells: parsing.Cells) -> Values:
    """Return seconds since 1970. Day-first wins if it parses more dates, or gives smaller gaps."""
    spelt = parsing.text(cells).to_pandas().str.strip()
    with warnings.catch_warnings(action="ignore"):  # That pandas has had to guess.
        for style in ("ISO8601", None, "mixed"):
            tries = (
                pd.to_datetime(spelt, format=style, dayfirst=first, errors="coerce", utc=True)
                for first in ([False] if style == "ISO8601" else [False, True])
            )
            seconds = [(each - pd.Timestamp(0, tz="UTC")).dt.total_seconds() for each in tries]
            best = min(seconds, key=lambda each: (each.isna().sum(), each.diff().abs().sum()))
            if best.count() >= 0.99 * (~spelt.str.lower().isin(parsing.EMPTY_NUMBER)).sum():
                break
    return best.to_numpy()


def is_elapsed_time(profile: ColumnProfile, rows: NDArray[np.intp]) -> bool:
    heading, values = words(profile.column.name), profile.values[rows]
    is_named = heading == "when" or ELAPSED_HEADING.fullmatch(heading)
    if not is_named or profile.column.categories is not None:
        return False
    return len(np.unique(values)) > FEW and bool(correlation.monotonicity(values) >= 0.99)


class TimeOrder:
    """Tests of whether the given ``rows``, the normal ones, are a time series."""

    def __init__(
        self, profiles: Mapping[str, ColumnProfile], classes: NDArray[Any], rows: NDArray[np.intp]
    ) -> None:
        self.profiles, self.classes, self.rows = profiles, classes, rows
        used = sorted(name for name, profile in profiles.items() if not profile.left_out)
        self.categories = [name for name in used if profiles[name].column.categories]
        self.features = [name for name in used if not profiles[name].column.categories]
        dates = [name for name, profile in profiles.items() if profile.left_out == DATES]
        dates = [name for name in dates if np.isnan(profiles[name].values[rows]).mean() < 0.5]
        self.time_columns = [name for name in dates if not OTHER_DATE.search(words(name))]
        ignored = [name for name, profile in profiles.items() if profile.left_out == ASKED]
        other_dates = [name for name in dates if name not in self.time_columns]
        self.sort_keys = self.categories + ignored + other_dates

    def find(self) -> tuple[str | None, Correlation | None]:
        """Return the time column, if any, and the autocorrelation, if it is significant."""
        values = {name: self.profiles[name].values[self.rows] for name in self.time_columns}
        monotonic = [name for name in values if correlation.monotonicity(values[name]) >= 0.9]
        # First the columns that the file is in order of, and among those the finest.
        names = sorted(values, key=lambda n: (n not in monotonic, -len(np.unique(values[n])), n))
        for name in names:
            order = self._in_order_of(name)
            if evidence := self._autocorrelation(order, may_be_sorted=name not in monotonic):
                return name, evidence
        return names[0] if monotonic else None, self._autocorrelation(self.rows, may_be_sorted=True)

    def across_subjects(self, group: str, time: str) -> Correlation | None:
        """The autocorrelation, if drift alone explains how subjects differ, as in a line's lots."""
        rows = correlation.sample_segments(self._in_order_of(time), len(self.features))
        numbers = subjects.matrix(self.profiles, self.features, rows)
        subject = subjects.codes(self.profiles[group].values[rows])
        across = correlation.autocorrelation_across_subjects(numbers, subject)
        within = correlation.intraclass_correlation(numbers, subject)
        if np.count_nonzero(np.diff(subject)) < 2 * len(np.unique(subject)):  # One after another.
            return across if across and across.mean > 0.8 * within.mean else None
        # Interleaved subjects must not differ at all, and must share one clock: an elapsed time
        # may start anew for each.
        is_shared = not ELAPSED_HEADING.fullmatch(words(time))
        return across if across and is_shared and not within else None

    def relative_times(self) -> Values | None:
        """If the file holds one series after another, return each row's position in its own."""
        is_normal = np.isin(np.arange(len(self.classes)), self.rows)
        keys = [self.profiles[name].values for name in self.categories]
        keys.append(np.where(is_normal, self.classes, self.classes[self.rows[0]]))
        keys = [
            k for k in keys if np.ptp(k[self.rows]) > 0 and correlation.is_contiguous(k[self.rows])
        ]
        if not keys:
            return None
        places = pd.Series(np.arange(len(is_normal)))
        return places.groupby([*keys, is_normal], dropna=False).rank(pct=True).to_numpy()

    def _in_order_of(self, name: str) -> NDArray[np.intp]:
        """Ties are shuffled, so that the file's own order cannot add autocorrelation."""
        shuffled = np.random.default_rng(0).permutation(self.rows)
        return shuffled[np.argsort(self.profiles[name].values[shuffled], kind="stable")]

    def _autocorrelation(self, order: NDArray[np.intp], may_be_sorted: bool) -> Correlation | None:
        """Test all the rows as one series, and then each category's rows as a series apart."""
        if not self.features or len(order) < correlation.FEWEST_ROWS:
            return None
        sizes = {name: len(self.profiles[name].column.categories or ()) for name in self.categories}
        few = [self.profiles[name].values for name in sizes if 1 < sizes[name] <= FEW]
        for strata in map(np.nan_to_num, [0 * self.classes, *few[:MOST_STRATA]]):
            rows = order[np.argsort(strata[order], kind="stable")]
            rows = correlation.sample_segments(rows, len(self.features))
            numbers = subjects.matrix(self.profiles, self.features, rows)
            if may_be_sorted:
                keys = subjects.matrix(self.profiles, self.sort_keys, rows)
                keys = np.c_[keys, self.classes[rows]]
                evidence = correlation.autocorrelation_beyond_sorting(numbers, keys)
            else:
                evidence = correlation.autocorrelation(numbers, strata[rows])
            if evidence:
                return evidence
        return None
