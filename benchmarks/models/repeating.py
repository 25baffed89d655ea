"""`fit --from`: take every setting from a comparison, but for those that the user gives."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from occbench.benchmarks.analysis.winners import winning_cells
from occbench.benchmarks.models.format_1 import ANY_LOF
from occbench.benchmarks.models.settings import Settings
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.record import CellRecord, RunRecord
from occbench.benchmarks.records.results import Results
from occbench.datasets.tables.table import Table
from occbench.detectors.registry import has_own_threshold, parameter_names


def repeated(folder: Path, given: Mapping[str, Any], table: Table) -> Settings:
    """``given`` is the user's own settings, by their names in `Settings`."""
    results = Results.load(folder)
    record, cells = results.record, winning_cells(results, given.get("detector"))
    # Of several scenarios, those that were on a table like this one.
    alike = [cell for cell in cells if _has(table, record.scenarios[cell.scenario].columns)]
    first, *others = (_settings(record, cell, given, table) for cell in alike or cells)
    for name, value in vars(first).items():
        if any(getattr(other, name) != value for other in others):
            option = {"params": "param", "prepare": "detector, without --from"}.get(name, name)
            raise ValueError(
                f"{cells[0].label} had different {'parameters' if name == 'params' else name} in "
                f"the scenarios of {folder}; choose with --{option}"
            )
    if not (first.normal or first.anomalous):
        _check_unlabelled(folder, record, cells[0], table)
    return first


def _settings(
    record: RunRecord, cell: CellRecord, given: Mapping[str, Any], table: Table
) -> Settings:
    detector, params = cell.detector, {**cell.params, **given.get("params", {})}
    if detector == "lof" and not cell.params.keys() <= set(parameter_names("lof")):
        detector = ANY_LOF  # In format 1, lof was this class, and had its parameters.
    sets_rule = "threshold" in given.get("params", {}) and not has_own_threshold(detector)
    recorded = Settings(
        threshold=None if sets_rule else cell.threshold,
        seed=record.seed,
        max_train_rows=cell.point.get("train_rows", record.max_train_rows),
        ignore=_present(table, record.scenarios[cell.scenario].roles.left_out),
    )
    if _present(table, record.scenarios[cell.scenario].columns):
        recorded = _with_table(recorded, record, cell, given, table)
    ignore, keep = given.get("ignore", []), given.get("keep", [])
    own = _present(table, [*ignore, *filter(None, map(given.get, ("label", "time", "group")))])
    kept = _present(table, keep)
    columns = {
        "ignore": [*(name for name in recorded.ignore if name not in kept), *ignore],
        "keep": [*(n for n in recorded.keep if not _is_among(table, n, own, ignore)), *keep],
    }
    return replace(recorded, **{**given, "detector": detector, "params": params, **columns})


def _with_table(
    settings: Settings, record: RunRecord, cell: CellRecord, given: Mapping[str, Any], table: Table
) -> Settings:
    """Add how the compared table was read. A later one may lack its label, or its time."""
    scenario, spec = record.scenarios[cell.scenario], _spec(record, cell)
    label, time = (
        next(iter(_present(table, [name] if name else [])), None)
        for name in (spec.get("label") or scenario.roles.label, scenario.roles.time)
    )
    label, classes = given.get("label", label), {}
    if label and not (given.get("normal") or given.get("anomalous")):
        classes = {side: spec[side] for side in ("normal", "anomalous") if _is_named(spec, side)}
    split = "grouped" if "group" in given else "ordered" if "time" in given else scenario.dependence
    group = scenario.roles.group
    needs_group = given.get("split", split) == "grouped"
    group = group if group and (needs_group or _present(table, [group])) else None
    # A column that the comparison did not have is no feature either.
    used = _present(table, [*scenario.columns, *filter(None, [label, time, group])])
    return replace(
        settings,
        prepare=tuple(cell.prepare),
        label=label,
        ignore=[name for name in table.names if name not in used],
        keep=scenario.columns,
        time=time,
        group=group,
        split=split,
        **classes,
    )


def _check_unlabelled(folder: Path, record: RunRecord, cell: CellRecord, table: Table) -> None:
    """Every row is about to be taken as normal, where the comparison had anomalies too."""
    if label := _spec(record, cell).get("label") or record.scenarios[cell.scenario].roles.label:
        reason = f"{table.name} has no column {label!r}"
    else:
        reason = f"{folder} does not say which rows of {table.name} are normal"
        for data in provenance.load(folder).get("data", {}).values():
            if table.declared_rows == data.get("normal_rows", 0) + data.get("anomalous_rows", 0):
                raise ValueError(
                    f"{reason}, and it has as many rows as were compared, anomalies included; "
                    "give --label and --normal"
                )
    message = f"{reason}, so all are learned as normal. Unless they are, give --label and --normal."
    warnings.warn(message, stacklevel=4)


def _spec(record: RunRecord, cell: CellRecord) -> dict[str, Any]:
    return (record.suite or {}).get("scenarios", {}).get(cell.scenario, {})


def _is_named(spec: dict[str, Any], side: str) -> bool:
    return spec.get(side, "rest") not in ("rest", None)


def _has(table: Table, columns: list[str]) -> bool:
    return bool(columns) and all(table.places(columns))


def _present(table: Table, names: Any) -> list[str]:
    """Those of the columns that the table has, as it spells them."""
    return [table.names[place] for places in table.places(names) for place in places]


def _is_among(table: Table, name: str, present: list[str], named: list[str]) -> bool:
    return name in named or any(each in present for each in _present(table, [name]))
