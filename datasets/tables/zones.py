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


def utc_offsets(spelt: pa.Array) -> Values:
    """In seconds. NaN for a time with no zone, or with only a name such as CEST."""
    zones = pc.struct_field(pc.extract_regex(spelt, _ZONED), "zone").to_pandas()
    return zones.map({zone: _seconds(zone) for zone in zones.dropna().unique()}).to_numpy(float)


def local_offsets(offsets: Values, times: Values) -> tuple[float, ...]:
    """The offsets that rows from these places can have, with summer time or without."""
    seen = set(np.unique(offsets[~np.isnan(offsets)]).tolist())
    local = {offset + shift for offset in seen for shift in (-HOUR, 0, HOUR)}
    # +01:00 in winter is not London's, so a later +00:00 is UTC, and no wall clock.
    months = pd.to_datetime(times[offsets == HOUR], unit="s", errors="coerce").month
    if 0 not in seen and months.isin(_NORTHERN_WINTER).any():
        local.remove(0)
    return tuple(sorted(local))


def _seconds(zone: str) -> float:
    if not (offset := zone.upper().removeprefix("GMT").removeprefix("UTC").removeprefix("Z")):
        return 0
    if offset[0] not in "+-":
        return np.nan
    digits = offset[1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    return int(offset[0] + "1") * (HOUR * hours + 60 * minutes)
