"""Read the time zone at the end of a time, and follow each subject's into summer time."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from occbench.datasets.tables.column_profile import Values

Group = NDArray[np.int64] | None
Zone = tuple[float, bool]
"""The UTC offset of a subject's last row, and whether +00:00 may be its wall clock and not UTC."""

HOUR = 3600
_TIME = r"(?P<time>(?::\d\d|T\d{4}(?:\d\d)?)(?:[.,]\d+)?(?: ?[AP]M)?)"
_OFFSET = r"(?:GMT|UTC)?[+-]\d\d?(?::?\d\d)?"
_ZONED = rf"{_TIME} ?(?P<zone>{_OFFSET}|[Zz]|UTC|[A-Z]{{2,4}}T)(?: \(.*\))?$"
_BRITISH_SUMMER = 4, 10  # Months.


def on_the_wall(spelt: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(spelt, _ZONED, r"\1")


def has_zone(spelt: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(spelt, _ZONED)).as_py())


def utc_offsets(spelt: pa.Array) -> Values:
    """In seconds. NaN for a time with no zone, or with only a name such as CEST."""
    zones = pc.struct_field(pc.extract_regex(spelt, _ZONED), "zone").to_pandas()
    return zones.map({zone: _seconds(zone) for zone in zones.dropna().unique()}).to_numpy(float)


def of_subjects(offsets: Values, times: Values, group: Group) -> tuple[Zone, ...]:
    """Each subject's zone, by its code, and then the whole table's, which serves for any other."""
    months = pd.to_datetime(times, unit="s", errors="coerce").month
    rows = pd.DataFrame({"offset": offsets, "month": months, "had_zero": offsets == 0})
    if group is not None:
        rows = pd.concat([rows.set_axis(group), rows.set_axis(np.full(len(rows), group.max() + 1))])
    last = rows.groupby(np.zeros(len(rows)) if group is None else rows.index).agg(
        {"offset": "last", "month": "last", "had_zero": "any"}
    )
    may_be_london = last.had_zero | ((last.offset == HOUR) & last.month.between(*_BRITISH_SUMMER))
    return tuple(zip(last.offset.tolist(), may_be_london.tolist(), strict=True))


def summer_time(zones: tuple[Zone, ...], offsets: Values, group: Group) -> Values:
    """The hour, if any, by which each row's wall clock has moved since its subject's last one."""
    places = -1 if group is None else group.clip(max=len(zones) - 1)
    last_offset, may_be_london = np.array(zones)[places].T
    moved = offsets - last_offset
    is_on_the_wall = (np.abs(moved) == HOUR) & ((offsets != 0) | (may_be_london > 0))
    return np.where(is_on_the_wall, moved, 0)


def _seconds(zone: str) -> float:
    if not (offset := zone.upper().removeprefix("GMT").removeprefix("UTC").removeprefix("Z")):
        return 0
    if offset[0] not in "+-":
        return np.nan
    digits = offset[1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    return int(offset[0] + "1") * (HOUR * hours + 60 * minutes)
