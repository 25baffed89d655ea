"""Bring the objects and schemas of earlier formats up to date, so that they score as they did."""

from collections.abc import Callable, Sequence
from datetime import timedelta, timezone
from typing import Any

import numpy as np

from occbench.datasets.schema import Field, Schema
from occbench.datasets.spelling import FLAGS
from occbench.datasets.tables.units import FRACTION
from occbench.models.model_file import tags

State = dict[str, Any]

# Those formats named a class by its path, which ended in one of these or in a detector's class.
_TAGS = {
    "training.Trained": "trained",
    "table_intake.TableIntake": "schema/table",
    "columns.Column": "schema/column",
    "intake.PhotoIntake": "schema/images",
    "pipeline.Preparation": "preprocessor",
    "coding.Coding": "preprocessor/encoder",
    "steps.MinMax": "preprocessor/min-max",
    "steps.Contrast": "preprocessor/contrast",
    "steps.Projection": "preprocessor/pca",
    "screening.Screening": "validator",
    "ranges.Ranges": "validator/ranges",
    "drift.Drift": "validator/drift",
    "drift.Relation": "validator/relation",
    "adapter.Adapter": "adapter",
    "thresholds.Calibration": "calibration",
    "forest.Forest": "forest",
    "units.Units": "ensemble/scaler",
    "surprise.Surprise": "ensemble/p-values",
    "counting.Columns": "ensemble/columns",
    "counting.Pairs": "ensemble/pairs",
    "distances.Neighbours": "ensemble/neighbours",
    "distances.Whitened": "ensemble/whitened",
    "guests.Guest": "ensemble/wrapped",
}
_RENAMED_FIELDS: dict[str, dict[str, str]] = {
    "trained": {"preparation": "preprocessor"},
    "preprocessor": {"screening": "validator"},
    "forest": {"cuts": "thresholds"},
    "detector/ensemble": {"units_": "scaler_", "surprise_": "p_values_"},
    "ensemble/p-values": {"units": "scales"},
    "ensemble/columns": {"surprise": "p_values"},
    "ensemble/pairs": {"surprise": "p_values"},
    "ensemble/neighbours": {"handicaps": "penalties"},
}


def tag_for(path: str) -> str | None:
    """The tag of the class that was at ``path``, if that was one of occbench's."""
    if not path.startswith("occbench."):
        return None
    return _TAGS.get(".".join(path.split(".")[-2:])) or tags.by_path().get(path)


def with_current_names(tag: str, state: State) -> State:
    return {_RENAMED_FIELDS.get(tag, {}).get(name, name): part for name, part in state.items()}


def upgraded(tag: str, state: State) -> State:
    state = with_current_names(tag, state)
    match tag:
        case "schema/column" if state["categories"]:  # Format 1 spelt out true and false.
            state["categories"] = tuple(FLAGS.get(name, name) for name in state["categories"])
        case "schema/images":  # Only greys were scaled, and always from 0.
            state["windows"] = {"grey": (0, state.pop("white") + 1)}
        case "detector/knn":  # The rows were offsets from an origin.
            state["rows_"] = state["rows_"] + state.pop("origin_").astype(np.float64)
        case "detector/iforest":
            state = {name: state[name] for name in state.keys() - {"verbose", "warm_start"}}
        case "detector/goad":  # Its codes were not rectified.
            state.setdefault("code_leak_", 1.0)
        case "detector/deep-svdd" if "powers_" in state:
            state["normalisers_"] = [_normaliser(*powers) for powers in state.pop("powers_")]
            state["leak_"] = 0.1
    return state


def _normaliser(mean: Any, mean_square: Any) -> Any:
    """Batch normalisation's gain and shift, from the moments that format 2 kept."""
    gain = (np.maximum(mean_square - mean**2, 0) + 1e-4) ** -0.5
    return np.stack([gain, -mean * gain])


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
        guesses_units=True,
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
