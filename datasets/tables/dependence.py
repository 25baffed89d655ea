"""Decide whether a table's rows are independent, come from subjects, or are a log."""

from dataclasses import dataclass, replace

import numpy as np

from occbench.datasets.dataset import Dependence, RowMetadata, SplitKind, Step
from occbench.datasets.preprocessing import BASELINE, HISTORY
from occbench.datasets.tables import times, zones
from occbench.datasets.tables.column_profile import DATES, Mask, Values
from occbench.datasets.tables.order import best_order
from occbench.datasets.tables.row_keys import FILE, KeyReader, RowKeys
from occbench.datasets.tables.row_order import ENOUGH_READINGS, positions
from occbench.datasets.tables.subjects import SEVERAL, Candidates
from occbench.datasets.tables.table_profile import TableProfile
from occbench.datasets.tables.times import Clock


@dataclass(frozen=True)
class Structure:
    """How a table's rows depend on each other, the columns that show it, and lines saying so."""

    dependence: Dependence
    keys: RowKeys
    ids: list[str]
    """The columns behind the groups, which ``keys`` lacks if the user ignores them."""
    metadata: RowMetadata
    steps: tuple[Step, ...]
    why: str


def find(
    profiled: TableProfile,
    is_normal: Mask,
    time: str | None,
    group: str | None,
    split: SplitKind | None,
) -> tuple[TableProfile, Structure]:
    """Test the normal rows for a time order and for subjects, whose columns are then no features.

    A ``time``, ``group`` or ``split`` that is given overrides the tests.
    """
    table = profiled.table
    time, group = time and table.spell(time), group and table.spell(group)
    asked: Dependence | None = "grouped" if group else "ordered" if time else None
    asked = asked if split is None or split == "official" else split
    if taken := [name for name in (time, group) if name and name not in profiled.profiles]:
        raise ValueError(
            f"{taken[0]!r} is the label or is empty, so it cannot be the time or the group"
        )
    profiled, clocks = _with_clocks(profiled, time, group)
    rows = np.flatnonzero(is_normal if is_normal.any() else ~is_normal)
    candidates = Candidates(profiled, rows, group)
    subjects = [group] if group else candidates.subjects()
    if not subjects and asked == "grouped" and FILE not in candidates.values:
        raise ValueError("no column looks like the ID of many subjects; name one with --group")
    order = best_order(profiled, candidates, clocks, subjects, is_given=bool(time))

    ids = subjects[:1]
    found: Dependence = "random"
    if is_log := asked == "ordered" or (order.is_log and asked != "random"):
        ids, found = order.series if not group or group in order.series else ids, "ordered"
    elif ids and candidates.count(ids[0]) >= SEVERAL:
        found = "grouped"
    elif order.evidence and not ids:
        found = "ordered"
    dependence = asked or found
    if dependence == "grouped" and not ids:
        ids = subjects[:1] or [FILE]
    if not (is_log or dependence == "ordered"):
        order = replace(order, clock=None, times=None)

    reader = KeyReader(table, keys := RowKeys(order.clock, tuple(ids)))
    metadata = RowMetadata(order.times, reader.groups(profiled.block))
    keys, metadata = _with_summer_time(profiled, keys, metadata)
    n_rows = len(profiled.labels)
    readings = np.empty((0, 0))
    if order.clock:
        readings = candidates.numbers(np.arange(min(n_rows, ENOUGH_READINGS)), ids)
    metadata = replace(metadata, position=positions(metadata, n_rows, readings))
    keys = replace(keys, subjects=reader.subjects)
    why = _explained(dependence, keys, None if asked else order.evidence, table.is_matrix)
    steps: tuple[Step, ...] = ("robust", HISTORY) if is_log else ("robust",)
    if candidates.ignored.intersection(ids):  # It decides the split, and no model may keep it.
        keys = RowKeys(order.clock, zones=keys.zones[-1:])
    elif ids:
        steps = ("robust", BASELINE, *steps[1:])

    roles = dict.fromkeys(subjects, "an ID") | dict.fromkeys(ids, "says whose each row is")
    roles |= dict.fromkeys(order.clock.columns if order.clock else (), "the time of each row")
    profiles = {
        n: replace(p, left_out=roles.get(n, p.left_out)) for n, p in profiled.profiles.items()
    }
    return replace(profiled, profiles=profiles), Structure(
        dependence, keys, ids, metadata, steps, why
    )


def _with_clocks(
    profiled: TableProfile, time: str | None, group: str | None
) -> tuple[TableProfile, dict[Clock, Values]]:
    """Leave out every column of times, and return those that may give the order."""
    profiles, clocks = dict(profiled.profiles), {}
    for name in dict.fromkeys([*filter(None, [time]), *times.time_columns(profiled)]):
        if name == group:
            continue
        clock, values = Clock.of(profiled, name)
        profiles[name] = replace(profiles[name], values=values, left_out=DATES)
        if np.isnan(values).mean() < 0.5 and time in (None, name):
            clocks[clock] = times.forward_filled(values)
    if time and not clocks:
        raise ValueError(
            f"the time column {time!r} of {profiled.table.name} holds no dates or numbers"
        )
    return replace(profiled, profiles=profiles), clocks


def _with_summer_time(
    profiled: TableProfile, keys: RowKeys, metadata: RowMetadata
) -> tuple[RowKeys, RowMetadata]:
    """Learn each subject's zone, and let its times follow its wall clock."""
    clock, time = keys.clock, metadata.time
    if time is None or not clock or clock.utc_offset is None or clock.is_unix:
        return keys, metadata
    offsets = clock.offsets(profiled.table, profiled.block)
    found = zones.of_subjects(offsets, time, metadata.group)
    summer = zones.summer_time(found, offsets, metadata.group)
    summer = times.forward_filled(np.where(np.isnan(offsets), np.nan, summer))
    return replace(keys, zones=found), replace(metadata, time=time + summer)


def _explained(dependence: Dependence, keys: RowKeys, evidence: str | None, is_matrix: bool) -> str:
    """``evidence`` is None if the user chose."""
    ids = " and ".join("their file" if name == FILE else repr(name) for name in keys.ids)
    clock = repr(keys.clock.columns[0]) if keys.clock else "their order"
    choice, why = {
        "random": (
            "at random",
            "an array's rows are taken as independent; --split ordered makes them a log"
            if is_matrix
            else "they show no order in time, and not many subjects; --split overrules this",
        ),
        "ordered": (
            f"forward in time, by {clock}" + f", within each series by {ids}" * bool(ids),
            f"{evidence}; --split random overrules this",
        ),
        "grouped": (
            f"by {ids}, each one's together",
            f"there are {len(keys.subjects):,} subjects; --keep it if it is a category",
        ),
    }[dependence]
    return f"Rows are held out {choice}" + (", as asked." if evidence is None else f": {why}.")
