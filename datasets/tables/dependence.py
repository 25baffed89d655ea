"""Decide how a table's rows must be held out: at random, forward in time, or by subject."""

from dataclasses import dataclass, replace

import numpy as np

from occbench.datasets.dataset import Dependence, RowMetadata, SplitKind
from occbench.datasets.spelling import some
from occbench.datasets.tables import column_profile, subjects, times
from occbench.datasets.tables.column_profile import Mask
from occbench.datasets.tables.table_profile import TableProfile


@dataclass(frozen=True)
class Structure:
    """How a table's rows depend on each other, the columns that show it, and a line saying so."""

    dependence: Dependence
    metadata: RowMetadata
    time: str | None
    group: str | None
    why: str


def find(
    profiled: TableProfile,
    is_normal: Mask,
    time: str | None,
    group: str | None,
    split: SplitKind | None,
) -> tuple[TableProfile, Structure]:
    """Test the normal rows for a time order and for subjects, and leave out the columns of both.

    A ``time``, ``group`` or ``split`` that is given overrides the tests.
    """
    table, profiles = profiled.table, dict(profiled.profiles)
    time, group = time and table.spell(time), group and table.spell(group)
    asked: Dependence | None = "grouped" if group else "ordered" if time else None
    asked = asked if split is None or split == "official" else split
    if taken := [name for name in (time, group) if name and name not in profiles]:
        raise ValueError(
            f"{taken[0]!r} is the label or is empty, so it cannot be the time or the group"
        )
    rows = np.flatnonzero(is_normal if is_normal.any() else ~is_normal)
    for name, profile in profiles.items():
        is_date = profile.left_out == column_profile.DATES
        is_elapsed = name not in profiled.kept and times.is_elapsed_time(profile, rows)
        if name == time or (name != group and (is_date or is_elapsed)):
            profiles[name] = times.profile_times(table, profiled.block, name)
    if time and np.isnan(profiles[time].values).mean() > 0.5:
        raise ValueError(f"the time column {time!r} of {table.name} holds no dates or numbers")

    ids = [group] if group else subjects.id_columns(profiles, rows, profiled.kept)
    for name in ids:
        profiles[name] = replace(profiles[name], left_out="the ID of many subjects")
    if not (group := ids[0] if ids else None) and asked == "grouped":
        raise ValueError("no column looks like the ID of many subjects; name one with --group")
    order = times.TimeOrder(profiles, np.unique(profiled.labels, return_inverse=True)[1], rows)
    time, evidence = (time, None) if time else order.find()
    if group:
        evidence = order.across_subjects(group, time) if time else None
    dependence = asked or ("ordered" if evidence else "grouped" if group else "random")

    metadata = RowMetadata(group=subjects.codes(profiles[group].values) if group else None)
    if time := time if asked or dependence != "random" else None:
        profiles[time] = replace(profiles[time], left_out="the time of each row")
        metadata = replace(metadata, time=times.forward_filled(profiles[time].values))
    elif dependence == "ordered":
        metadata = replace(metadata, time=order.relative_times())

    count = len(np.unique(profiles[group].values[rows])) if group else 0
    correlated = [order.features[at] for at in evidence.significant_columns] if evidence else []
    where = f" (in {some(correlated, 3)})" if correlated else ""
    choice, why = {
        "random": (
            "at random",
            "they show no order in time and no subjects; --time or --group overrules this",
        ),
        "ordered": (
            f"forward in time, by {repr(time) if time else 'their order'}",
            f"the normal rows are autocorrelated{where}; --split random overrules this",
        ),
        "grouped": (
            f"by {group!r}, each one's together",
            f"the normal rows come from {count:,} subjects; --keep it if it is a category",
        ),
    }[dependence]
    line = f"Rows are held out {choice}" + (", as asked." if asked else f": {why}.")
    return replace(profiled, profiles=profiles), Structure(dependence, metadata, time, group, line)
