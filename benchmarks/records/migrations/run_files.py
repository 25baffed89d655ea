"""Read a results folder of an earlier format as one of today's, and leave it as it is."""

from typing import Any

import pandas as pd

from occbench.benchmarks.metrics import CEILINGS, from_rates
from occbench.detectors.registry import parameter_names

ANY_LOF = "sklearn.neighbors.LocalOutlierFactor"
"""What ``lof`` was in format 1, with all of its parameters."""


def record_from_format_1(old: dict[str, Any], cells: pd.DataFrame | None) -> dict[str, Any]:
    """It had one kind of split, and put a level of contamination in the scenario's name."""
    levels = list(dict.fromkeys(cell.get("contamination", 0.0) for cell in old["cells"]))
    axes = {"contamination": levels} if levels[1:] else {}
    scenarios, migrated = {}, []
    for cell in old["cells"]:
        level = cell.get("contamination", 0.0)
        name = cell["scenario"].removesuffix(_suffix(level) if axes and level else "")
        roles = {"left_out": cell.get("ignored", [])}
        scenarios[name] = {"train_fraction": old["train_fraction"], "roles": roles}
        if cell["detector"] == "lof" and not cell["params"].keys() <= {*parameter_names("lof")}:
            cell = cell | {"detector": ANY_LOF}
        migrated.append(
            cell
            | {"scenario": name, "point": dict.fromkeys(axes, level)}
            | {"holds_out": not isinstance(cell["threshold"], str)}
        )
    return old | {
        "format": 2,
        "repeats": 1
        if cells is None or "repeat" not in cells
        else max(1, cells["repeat"].nunique()),
        "contamination": 0.0 if axes else levels[0],
        "axes": axes,
        "scenarios": scenarios,
        "cells": migrated,
    }


def record_from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    """It had no jackknife, so it gives no intervals, and it gave a search's size only in words."""

    def n_candidates(cell: dict[str, Any]) -> int:
        return int((cell.get("search_history") or ["1"])[0].split()[0])

    cells = [cell | {"n_candidates": n_candidates(cell)} for cell in old["cells"]]
    return old | {"format": 3, "cells": cells}


def cells_from_format_1(cells: pd.DataFrame, old: dict[str, Any]) -> pd.DataFrame:
    """The newer metrics follow from the rates. What was never measured stays empty."""
    numbers = ["false_alarm_rate", "detection_rate", "n_test_normal", "n_test"]
    false_alarms, detections, n_normal, n_test = (
        pd.to_numeric(cells[name], errors="coerce") for name in numbers
    )
    figures = from_rates(false_alarms, detections, n_normal, n_test - n_normal)
    cells = cells.assign(
        **{name: figures[name].map(repr) for name in ("precision", "f1")},
        **dict.fromkeys([*CEILINGS.values(), "true_contamination", "n_calibration"], ""),
    )
    levels = {cell["scenario"]: cell.get("contamination", 0.0) for cell in old["cells"]}
    if len(set(levels.values())) < 2:
        return cells
    level = cells["scenario"].map(lambda name: levels.get(name, levels.get(name[1:], 0.0)))
    names = zip(cells["scenario"], level, strict=True)
    return cells.assign(
        scenario=[name.removesuffix(_suffix(at) if at else "") for name, at in names],
        contamination=level.map(str),
    )


def _suffix(level: float) -> str:
    return f" +{level * 100:g}%"
