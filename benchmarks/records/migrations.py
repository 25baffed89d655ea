"""Read the run.json and runs.csv of an earlier format as today's. The files stay as they are."""

from typing import Any

import pandas as pd

from occbench.benchmarks.metrics import from_rates
from occbench.benchmarks.records.runs_csv import row_suffix
from occbench.detectors.registry import parameter_names

ANY_LOF = "sklearn.neighbors.LocalOutlierFactor"
"""What ``lof`` was in format 1, with all of its parameters."""


def migrated_record(saved: dict[str, Any], cells: pd.DataFrame | None) -> dict[str, Any]:
    """``cells`` is the text of runs.csv, which alone has format 1's number of repeats."""
    content = _from_format_1(saved, cells) if saved["format"] == 1 else saved
    content = _from_format_2(content) if content["format"] == 2 else content
    return _from_format_3(content) if content["format"] == 3 else content


def migrated_runs(cells: pd.DataFrame, saved: dict[str, Any]) -> pd.DataFrame:
    """Format 1 lacked some metrics that follow from the rates, and a column for contamination."""
    if saved["format"] != 1:
        return cells
    numbers = ["false_alarm_rate", "detection_rate", "n_test_normal", "n_test"]
    false_alarms, detections, n_normal, n_test = (
        pd.to_numeric(cells[name], errors="coerce") for name in numbers
    )
    metrics = from_rates(false_alarms, detections, n_normal, n_test - n_normal)
    added = {name: metrics[name].map(repr) for name in ("precision", "f1")}
    cells = cells.assign(**added, n_calibration="")
    levels = {config["scenario"]: config.get("contamination", 0.0) for config in saved["cells"]}
    if len(set(levels.values())) < 2:
        return cells
    # A name that a spreadsheet would take for a formula has a quote before it.
    level = cells["scenario"].map(lambda name: levels.get(name, levels.get(name[1:], 0.0)))
    scenarios = list(map(_without_level, cells["scenario"], level))
    return cells.assign(scenario=scenarios, contamination=level.map(str))


def _from_format_1(old: dict[str, Any], cells: pd.DataFrame | None) -> dict[str, Any]:
    """It had one kind of split, and put a level of contamination in the scenario's name."""
    levels = list(dict.fromkeys(config.get("contamination", 0.0) for config in old["cells"]))
    axes = {"contamination": levels} if levels[1:] else {}
    scenarios, configs = {}, []
    for config in old["cells"]:
        level = config.get("contamination", 0.0)
        name = _without_level(config["scenario"], level if axes else 0)
        roles = {"left_out": config.get("ignored", [])}
        scenarios[name] = {"train_fraction": old["train_fraction"], "roles": roles}
        added: dict[str, Any] = {"scenario": name, "point": dict.fromkeys(axes, level)}
        added["holds_out"] = not isinstance(config["threshold"], str)
        if config["detector"] == "lof" and config["params"].keys() - parameter_names("lof"):
            added["detector"] = ANY_LOF
        configs.append(config | added)
    repeats = cells["repeat"].nunique() if cells is not None and "repeat" in cells else 1
    return old | {
        "format": 2,
        "repeats": max(1, repeats),
        "contamination": 0.0 if axes else levels[0],
        "axes": axes,
        "scenarios": scenarios,
        "cells": configs,
    }


def _from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    """It had no jackknife, so it gives no intervals, and it gave a search's size only in words."""

    def n_candidates(config: dict[str, Any]) -> int:
        return int((config.get("search_history") or ["1"])[0].split()[0])

    configs = [config | {"n_candidates": n_candidates(config)} for config in old["cells"]]
    return old | {"format": 3, "cells": configs}


def _from_format_3(old: dict[str, Any]) -> dict[str, Any]:
    """Of what options had changed it kept only the parameters, each with its detector."""
    overrides, suite = [], old.get("suite")
    for label, spec in suite["detectors"].items() if suite else ():
        overrides += [
            {"text": f"{label}.{name}={spec['params'][name]}", "detector": label}
            for name in spec.pop("overridden", ())
            if name in spec["params"]
        ]
    scenarios = {name: _with_schema(each) for name, each in old.get("scenarios", {}).items()}
    return old | {"format": 4, "suite": suite, "overrides": overrides, "scenarios": scenarios}


def _with_schema(scenario: dict[str, Any]) -> dict[str, Any]:
    """It kept each column's role, and no more."""
    roles = scenario.get("roles", {})
    names = {role: [roles.get(role)] for role in ("label", "time", "group")}
    names["group"] += roles.get("more_ids", [])
    names |= {"ignore": roles.get("left_out", []), "feature": scenario.get("columns", [])}
    fields = [{"name": name, "role": role} for role in names for name in names[role] if name]
    schema = {"split": scenario.get("dependence"), "fields": fields}
    return scenario | {"schema": schema} if any(roles.values()) else scenario


def _without_level(scenario: str, level: float) -> str:
    return scenario.removesuffix(row_suffix("contamination", level))
