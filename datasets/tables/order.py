"""Test whether the normal rows are a log: by each clock, and then in the file's own order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from occbench.datasets.spelling import some
from occbench.datasets.tables import correlation, times
from occbench.datasets.tables.column_profile import ASKED, DATES, Values
from occbench.datasets.tables.subjects import Candidates, Rows
from occbench.datasets.tables.table_profile import TableProfile
from occbench.datasets.tables.times import Clock


@dataclass(frozen=True)
class Order:
    """What was found of the normal rows in the order of one clock, or of the file."""

    clock: Clock | None
    times: Values | None
    series: list[str]
    evidence: str = ""
    is_log: bool = False
    """With evidence and no log, the rows only trend, as employees' pay does with their hiring."""


def best_order(
    profiled: TableProfile,
    candidates: Candidates,
    clocks: dict[Clock, Values],
    subjects: list[str],
    is_given: bool,
) -> Order:
    """Try first the clocks that the file is in order of, and among those the finest."""
    rows = candidates.rows
    in_order = [clock for clock in clocks if times.is_monotonic(clocks[clock][rows])]
    tried = []
    for clock in sorted(clocks, key=lambda c: (c not in in_order, -len(np.unique(clocks[c])))):
        # Ties are shuffled, so that the file's own order cannot add autocorrelation.
        order = np.random.default_rng(0).permutation(rows)
        order = order[np.argsort(clocks[clock][order], kind="stable")]
        found = Order(clock, clocks[clock], candidates.series(order, clocks[clock], subjects))
        restarts = clock.counts and not times.is_monotonic(clocks[clock], 1)
        if restarts and not (is_given or found.series):
            continue  # With no ID to tell its runs apart, sorting by it would mix them.
        if (found := _tested(profiled, candidates, found, order, subjects)).is_log:
            return found
        if is_given or clock in in_order:
            tried.append(found)
    in_file = Order(None, None, candidates.series(rows, None, subjects))
    if not profiled.table.is_matrix:
        in_file = _tested(profiled, candidates, in_file, rows, subjects)
    if tried and in_file.is_log:  # The clock is too coarse, but it does not contradict the file.
        return replace(in_file, clock=tried[0].clock, times=tried[0].times)
    return tried[0] if tried else in_file


def _tested(
    profiled: TableProfile, candidates: Candidates, found: Order, order: Rows, subjects: list[str]
) -> Order:
    """Test for autocorrelation within each series, beyond what sorting or a trend would give."""
    if found.times is not None and candidates.panel(found.series, order, found.times):
        return replace(found, evidence="several series share one clock", is_log=True)
    if (
        subjects
        and subjects[0] not in found.series
        and not candidates.only_drift(subjects[0], order)
    ):
        return found  # Consecutive rows are alike because they are one subject's.
    series = candidates.codes(found.series, order)
    order = order[np.argsort(series, kind="stable")]
    rows = correlation.sample_segments(order, len(candidates.features))
    ids, series = [*found.series, *subjects], candidates.codes(found.series, rows)
    numbers = candidates.numbers(rows, ids)
    if not numbers.size or len(rows) < correlation.FEWEST_ROWS:
        return found
    if found.times is None:
        keys = np.column_stack([series, *_sort_keys(profiled, rows)])
        overall = local = correlation.autocorrelation_beyond_sorting(numbers, keys)
    else:
        overall = local = correlation.autocorrelation(numbers, series)
        if not times.are_even(np.diff(found.times[rows]), 0.1):
            local = _beyond_trend(numbers, series, times.is_monotonic(found.times))
    if not overall:
        return found
    names = [name for name in candidates.features if name not in ids]
    correlated = [names[at] for at in overall.significant_columns]
    where = f" (in {some(correlated, 3)})" if correlated else ""
    evidence = f"the normal rows {'are autocorrelated' if local else 'trend'}{where}"
    return replace(found, evidence=evidence, is_log=bool(local))


def _sort_keys(profiled: TableProfile, rows: Rows) -> Iterator[Values]:
    """What a file may be sorted by, besides its measurements."""
    yield np.unique(profiled.labels[rows], return_inverse=True)[1].astype(np.float64)
    for profile in profiled.profiles.values():
        is_other_date = profile.left_out == DATES and not times.is_monotonic(profile.values)
        if profile.column.categories or profile.left_out == ASKED or is_other_date:
            yield profile.values[rows]


def _beyond_trend(numbers: Values, series: Rows, is_file_order: bool) -> correlation.Correlation:
    """A column that never turns may be a function of the date, as an age is, or a counter."""
    is_counter = is_file_order & (numbers[-1] > numbers[0])
    is_evidence = is_counter | (correlation.monotonicity(numbers) < 0.95)
    windows = series * len(series) + np.arange(len(series)) // correlation.WINDOW
    return correlation.autocorrelation(np.where(is_evidence, numbers, np.nan), windows)
