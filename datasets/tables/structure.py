"""Decide how a table's rows must be held out: at random, forward in time, or by subject."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from occbench.datasets.dataset import Dependence, Origins, SplitKind
from occbench.datasets.spelling import some, words
from occbench.datasets.tables import kinds, likeness, parsing, subjects
from occbench.datasets.tables.columns import Column
from occbench.datasets.tables.kinds import Reading
from occbench.datasets.tables.likeness import Likeness
from occbench.datasets.tables.table import Block, Table

# These are clocks only if they keep rising. Otherwise they are durations, or the hour of the day.
CLOCK_HEADING = re.compile(
    r"(t|time|time ?step|step|tick|frame|cycle|epoch|elapsed( time)?|seconds|minutes|hour|day|week)"
    r"( (in )?(s|ms|sec|seconds|min|minutes|h|hours|days|no|number|index))?"
)
OTHER_DATE = re.compile(r"birth|born|\bdob\b|expir|\bdue\b")  # Not when the row was recorded.
MOST_STRATA = 5  # Categories tried, in case their series are interleaved.


@dataclass(frozen=True)
class Structure:
    dependence: Dependence
    origins: Origins
    time: str | None
    group: str | None
    readings: dict[str, Reading]
    """Of the columns that turned out to be no features."""
    explanation: list[str]


def find(
    readings: Mapping[str, Reading],
    labels: NDArray[Any],
    is_normal: NDArray[np.bool_],
    kept: Collection[str],
    time: str | None,
    group: str | None,
    split: SplitKind | None,
) -> Structure:
    """Judge by the normal rows. A ``time``, ``group`` or ``split`` that is given is obeyed."""
    asked: Dependence | None = "grouped" if group else "ordered" if time else None
    asked = asked if split is None or split == "official" else split
    if group and group not in readings:
        raise ValueError(f"{group!r} is the label, so it cannot be the group")
    free = {name: reading for name, reading in readings.items() if name not in kept}
    rows = np.flatnonzero(is_normal if is_normal.any() else ~is_normal)

    why = {name: kinds.DATES for name, reading in free.items() if _is_a_clock(reading, rows)}
    features = [name for name in _numbers(readings) if name not in (*why, group)]
    candidates = {name: free[name] for name in free if name not in (*why, time)}
    ids = [group] if group else subjects.find(candidates, features, readings, rows)
    why |= dict.fromkeys(ids, "an ID that repeats over many subjects")
    readings = {**readings, **{name: replace(readings[name], left_out=why[name]) for name in why}}
    normal = _NormalRows(readings, np.unique(labels, return_inverse=True)[1], rows)
    group = ids[0] if ids else None
    if asked == "grouped" and not group:
        raise ValueError("no column looks like the ID of many subjects; name one with --group")

    time, alike = (time, None) if time else normal.order()
    dependence: Dependence = "ordered" if alike else "random"
    if group:
        alike = normal.drift_across(group, time)
        dependence = "ordered" if alike else "grouped"
    dependence = asked or dependence

    origins = Origins(group=subjects.codes(readings[group].values) if group else None)
    if dependence == "random" and not asked:
        time = None
    if time:
        times = pd.Series(readings[time].values).ffill().bfill()  # A gap is when the row above was.
        origins, why[time] = replace(origins, time=times.to_numpy()), "the rows' time"
    elif dependence == "ordered":
        origins = replace(origins, time=normal.progress(is_normal))
    if group:
        why[group] = "the rows' subject"

    if dependence == "grouped":
        count = len(np.unique(subjects.codes(readings[str(group)].values[rows])))
        line = f"Each {group!r} is held out whole"
        reason = f"the normal rows come from {count:,} of them; --keep it if it is a category"
    elif dependence == "ordered":
        line = "Rows are held out forward in time, by " + (repr(time) if time else "their order")
        names = [normal.features[at] for at in alike.columns] if alike else []
        reason = "neighbouring normal rows are far more alike than chance"
        reason += f" (in {some(names, 3)})" * bool(names) + "; --split random overrules this"
    else:
        line = "Rows are held out at random"
        reason = "they show no order in time and no subjects; --time or --group overrules this"
    changed = {name: replace(readings[name], left_out=why[name]) for name in why}
    explanation = f"{line}, as asked." if asked else f"{line}: {reason}."
    return Structure(dependence, origins, time, group, changed, [explanation])


def as_time(table: Table, block: Block, name: str) -> Reading:
    """Read a column that the user says is the time: dates, or any numbers."""
    cells = table.cells(block, table.find([name])[0])
    values = parsing.numbers(cells, parsing.decimal_evidence(cells)[0] or ".")[0]
    if np.isnan(values).mean() > 0.5:
        values = parsing.dates(cells)
    if np.isnan(values).mean() > 0.5:
        raise ValueError(f"the time column {name!r} of {table.name} holds no dates or numbers")
    return Reading(Column(name), values, kinds.DATES, kinds.DATES)


def with_test_rows(found: Structure, n_rows: int, test: Table, block: Block) -> Origins:
    """Add a test file's rows. Its subjects are new ones; without times, it follows the others."""
    time, group, count = found.origins.time, found.origins.group, len(block.lines)
    if time is not None:
        later = time.max() + 1 + np.arange(count)
        if found.time and test.places([found.time])[0]:
            later = pd.Series(as_time(test, block, found.time).values).ffill().bfill().to_numpy()
        time = np.concatenate([time, later])
    if group is not None:
        ids = np.full(count, np.nan)
        if places := test.places([str(found.group)])[0]:
            ids = parsing.categories(test.cells(block, places))[1]
        group = np.concatenate([group, group.max() + 1 + subjects.codes(ids)])
    return Origins(time, group, np.arange(n_rows + count) >= n_rows)


def _numbers(readings: Mapping[str, Reading]) -> list[str]:
    return [n for n, r in readings.items() if not r.left_out and not r.column.categories]


def _is_a_clock(reading: Reading, rows: NDArray[np.intp]) -> bool:
    if reading.column.categories is not None or not CLOCK_HEADING.fullmatch(
        words(reading.column.name)
    ):
        return False
    values = reading.values[rows]
    return len(np.unique(values)) > kinds.FEW and bool(likeness.rising_share(values) >= 0.99)


class _NormalRows:
    """The evidence of an order in time."""

    def __init__(
        self, readings: Mapping[str, Reading], classes: NDArray[Any], rows: NDArray[np.intp]
    ) -> None:
        self.readings, self.classes, self.rows = readings, classes, rows
        self.features = _numbers(readings)
        self.categories = [n for n, r in readings.items() if not r.left_out and r.column.categories]
        dates = [name for name, reading in readings.items() if reading.left_out == kinds.DATES]
        self.clocks = [name for name in dates if not OTHER_DATE.search(words(name))]
        ignored = [name for name, reading in readings.items() if reading.left_out == kinds.ASKED]
        self.sort_keys = self.categories + ignored + [n for n in dates if n not in self.clocks]

    def order(self) -> tuple[str | None, Likeness | None]:
        """Return the column that tells the time, if any, and the evidence that time matters."""
        # The finest clock that the file follows comes first.
        followed = {name: self._follows(name) for name in self.clocks}
        finest = {name: len(np.unique(self.readings[name].values)) for name in self.clocks}
        clocks = sorted(self.clocks, key=lambda name: (not followed[name], -finest[name], name))
        for name in clocks:
            if alike := self._alike(self._in_order_of(name), may_be_sorted=not followed[name]):
                return name, alike
        time = clocks[0] if clocks and followed[clocks[0]] else None
        return time, self._alike(self.rows, may_be_sorted=True)

    def drift_across(self, group: str, time: str | None) -> Likeness | None:
        """The evidence that subjects differ only as time does, like a drifting line's lots."""
        if not time:
            return None
        subject = subjects.codes(self.readings[group].values)
        rows = likeness.sample(self._in_order_of(time), len(self.features))
        numbers = subjects.matrix(self.readings, self.features, rows)
        across = likeness.across_subjects(numbers, subject[rows])
        within = likeness.of_subjects(numbers, subject[rows])
        return across if across and across.mean > 0.8 * within.mean else None

    def progress(self, is_normal: NDArray[np.bool_]) -> NDArray[np.float64] | None:
        """Where a file has one machine's rows after another's, each has its own time."""
        series = [self.readings[name].values for name in self.categories]
        series += [np.where(is_normal, self.classes, self.classes[self.rows[0]])]
        series = [
            s
            for s in series
            if len(np.unique(s[self.rows])) > 1 and likeness.is_in_runs(s[self.rows])
        ]
        if not series:
            return None
        return (
            pd.Series(np.arange(len(is_normal)))
            .groupby(series, dropna=False)
            .rank(pct=True)
            .to_numpy()
        )

    def _follows(self, name: str) -> bool:
        return bool(likeness.rising_share(self.readings[name].values[self.rows]) >= 0.9)

    def _in_order_of(self, name: str) -> NDArray[np.intp]:
        """Ties are shuffled, so that nothing is left of another order."""
        shuffled = np.random.default_rng(0).permutation(self.rows)
        return shuffled[np.argsort(self.readings[name].values[shuffled], kind="stable")]

    def _alike(self, order: NDArray[np.intp], may_be_sorted: bool) -> Likeness | None:
        if not self.features or len(order) < likeness.FEWEST_ROWS:
            return None
        few = [
            n
            for n in self.categories
            if 1 < len(self.readings[n].column.categories or ()) <= kinds.FEW
        ]
        for name in [None, *sorted(few)[:MOST_STRATA]]:
            strata = np.nan_to_num(self.readings[name].values, nan=-1) if name else 0 * self.classes
            rows = likeness.sample(
                order[np.argsort(strata[order], kind="stable")], len(self.features)
            )
            numbers = subjects.matrix(self.readings, self.features, rows)
            if may_be_sorted:
                keys = np.column_stack(
                    [self.classes[rows], subjects.matrix(self.readings, self.sort_keys, rows)]
                )
                alike = likeness.of_unsorted_neighbours(numbers, keys)
            else:
                alike = likeness.of_neighbours(numbers, strata[rows])
            if alike:
                return alike
        return None
