"""Make a `Schema` of what formats 1 to 3 kept of a table: its columns, its keys and its clock."""

from collections.abc import Callable, Sequence
from datetime import timedelta, timezone
from typing import Any

from occbench.datasets.schema import Field, Schema
from occbench.datasets.tables.units import FRACTION

State = dict[str, Any]


def table(
    columns: Sequence[State],
    typical: Any,
    headings: tuple[str, ...] = (),
    label: str | None = None,
    keys: State | None = None,
) -> Schema:
    keys = keys or {"clock": None, "ids": (), "subjects": ()}
    fields = [*map(_feature, columns), *(_times(keys["clock"]) if keys["clock"] else ())]
    fields += [Field(name, "group", "string", merges_thousands=True) for name in keys["ids"]]
    return Schema(
        (*fields, *([Field(label, "label")] if label else ())),
        decimal_char=next(filter(None, (column.get("decimal") for column in columns)), None),
        order=tuple(column["name"] for column in columns),
        headings=headings,
        subjects=keys["subjects"],
        zones=keys.get("zones", ()),
        typical_row=tuple(typical[0].tolist()),
    )


def _feature(column: State) -> Field:
    """Times were held in seconds, whatever unit they were written in."""
    unit = FRACTION if column.get("unit") == "1" else column.get("unit")
    return Field(
        column["name"],
        "feature",
        "string" if column["categories"] else "number",
        unit=column.get("written_unit") or unit if unit == "s" else unit,
        categories=column["categories"] or (),
        size=column.get("size"),
        if_absent=column.get("if_absent"),
        held_in=unit,
        merges_thousands=True,
    )


def _times(clock: State) -> list[Field]:
    first, *hours = clock["columns"]
    zone = None
    if (offset := clock.get("utc_offset")) is not None:
        zone = str(timezone(timedelta(seconds=offset))).removeprefix("UTC") or "+00:00"
    is_count = clock["per_second"] is not None and not clock["is_unix"]
    kind: Any = "number" if is_count else "datetime"
    date = Field(first, "time", kind, day_first=clock["is_day_first"], time_zone=zone)
    return [date, *(Field(name, "time", "time") for name in hours)]


PARTS: dict[str, Callable[..., Any]] = {"schema/table": table}
PARTS |= dict.fromkeys(["schema/column", "schema/keys", "schema/clock"], dict)
