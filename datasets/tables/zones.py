"""Read the time zone at the end of a time."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from occbench.datasets.tables.column_profile import Values

HOUR = 3600
_TIME = r"(?P<time>(?::\d\d|T\d{4}(?:\d\d)?)(?:[.,]\d+)?(?: ?[AP]M)?)"
_OFFSET = r"(?:GMT|UTC)?[+-]\d\d?(?::?\d\d)?"
_ZONED = rf"{_TIME} ?(?P<zone>{_OFFSET}|[Zz]|UTC|[A-Z]{{2,4}}T)(?: \(.*\))?$"
_NORTHERN_WINTER = 11, 12, 1, 2


def on_the_wall(spelt: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(spelt, _ZONED, r"\1")


def has_zone(spelt: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(spelt, _ZONED)).as_py())


def utc_offsets(spelt: pa.Array) -> Values:
    """In seconds. NaN for a time with no zone, or with only a name such as CEST."""
    zones = pc.struct_field(pc.extract_regex(spelt, _ZONED), "zone").to_pandas()
    return zones.map({zone: _seconds(zone) for zone in zones.dropna().unique()}).to_numpy(float)


def shifts_to_one_clock(offsets: Values, times: Values) -> dict[float, float]:
    """For each offset that these rows' places can have, what brings its times to the last row's.

    Offsets an hour apart share a shift, so that daily cycles follow the wall into summer time.
    """
    latest_last = pd.Series(offsets).dropna().drop_duplicates(keep="last")
    seen = latest_last.sort_values()
    place = (seen.diff() > HOUR).cumsum()
    shifts = latest_last.iloc[-1] - latest_last.groupby(place).transform("last")
    found = {
        float(offset + summer): float(shift)
        for summer in (-HOUR, HOUR, 0)
        for offset, shift in zip(latest_last, shifts, strict=True)
    }
    # +01:00 in winter is not London's, so a later +00:00 is UTC, and no wall clock.
    months = pd.to_datetime(times[offsets == HOUR], unit="s", errors="coerce").month
    if 0 not in offsets and months.isin(_NORTHERN_WINTER).any():
        del found[0]
    return found


def _seconds(zone: str) -> float:
    if not (offset := zone.upper().removeprefix("GMT").removeprefix("UTC").removeprefix("Z")):
        return 0
    if offset[0] not in "+-":
        return np.nan
    digits = offset[1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    return int(offset[0] + "1") * (HOUR * hours + 60 * minutes)
