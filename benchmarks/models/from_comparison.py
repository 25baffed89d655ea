"""`fit --from`: take every setting from a comparison, but for those that the user gives."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from occbench.benchmarks.analysis.winner import winning_configs
from occbench.benchmarks.models.settings import Settings
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord, RunRecord
from occbench.datasets.tables.table import Table
from occbench.detectors.registry import has_own_threshold

_REMEDIES = {
    "params": "give them with --param",
    "prepare": "name the detector without --from",
    "max_train_rows": "name the detector without --from",
}


def repeated(folder: Path, given: Mapping[str, Any], table: Table) -> Settings:
    """``given`` is the user's own settings, by their names in `Settings`."""
    results = Results.load(folder)
    record, configs = results.record, winning_configs(results, given.get("detector"))
    # Of several scenarios, those that were on a table like this one.
    configs = [
        c for c in configs if _has_all(table, record.scenarios[c.scenario].columns)
    ] or configs
    first, *others = (
        _overruled(_recorded(record, config, table), given, table) for config in configs
    )
    for name, value in vars(first).items():
        if any(getattr(other, name) != value for other in others):
            raise ValueError(
                f"{configs[0].label} had different {name} in the scenarios of {folder}; "
                + _REMEDIES.get(name, f"choose with --{name}")
            )
    if given.keys() & {"label", "normal", "anomalous"} or _present(table, [first.label]):
        return first
    _check_all_normal(folder, first.label, table)
    return replace(first, label=None, normal=(), anomalous=())


def _recorded(record: RunRecord, config: ConfigRecord, table: Table) -> Settings:
    """How the cell was run, in the terms of this table, which may be a later one."""
    scenario, point = record.scenarios[config.scenario], dict[str, Any](config.point)
    settings = Settings(
        detector=config.detector,
        params=config.params,
        threshold=config.threshold,
        seed=record.seed,
        max_train_rows=point.get("train_rows", record.max_train_rows),
        ignore=_present(table, scenario.roles.left_out),
    )
    if not (record.suite and _present(table, scenario.columns)):  # It was on other data.
        return settings
    spec, roles = record.suite["scenarios"][config.scenario], scenario.roles
    label = spec.get("label") or roles.label
    normal, anomalous = (spec.get(side, "rest") for side in ("normal", "anomalous"))
    needs_group = scenario.dependence == "grouped" or _present(table, [roles.group])
    # A column that the comparison did not have is no feature either.
    used = _present(table, [*scenario.columns, label, roles.time, roles.group])
    return replace(
        settings,
        prepare=tuple(config.prepare),
        label=label,
        normal=() if normal == "rest" else normal,
        anomalous=() if anomalous == "rest" else anomalous,
        ignore=[name for name in table.names if name not in used],
        keep=scenario.columns,
        time=roles.time if _present(table, [roles.time]) else None,
        group=roles.group if needs_group else None,
        split=scenario.dependence,
    )


def _overruled(recorded: Settings, given: Mapping[str, Any], table: Table) -> Settings:
    """Apply the user's settings, and drop the recorded ones that they contradict."""
    params, ignore, keep = given.get("params", {}), given.get("ignore", []), given.get("keep", [])
    if "threshold" in params and not has_own_threshold(recorded.detector):
        recorded = replace(recorded, threshold=None)
    if "normal" in given or "anomalous" in given:
        recorded = replace(recorded, normal=(), anomalous=())
    if "group" in given or "time" in given:
        recorded = replace(recorded, split="grouped" if "group" in given else "ordered")
    if given.get("split", recorded.split) != "grouped" and not _present(table, [recorded.group]):
        recorded = replace(recorded, group=None)

    # A column that loses its role to another does not become a feature.
    roles = [role for role in ("label", "time", "group") if role in given]
    ousted = _present(table, (getattr(recorded, role) for role in roles))
    claimed = _present(table, [*ignore, *keep, *(given[role] for role in roles)])

    def unclaimed(names: Iterable[str]) -> list[str]:
        return [n for n in names if set(_present(table, [n])).isdisjoint(claimed)]

    merged = {
        "detector": recorded.detector,
        "params": {**recorded.params, **params},
        "ignore": [*unclaimed([*recorded.ignore, *ousted]), *ignore],
        "keep": [*unclaimed(recorded.keep), *keep],
    }
    return replace(recorded, **{**given, **merged})


def _check_all_normal(folder: Path, label: str | None, table: Table) -> None:
    """Every row is about to be taken as normal, where the comparison had anomalies too."""
    reason = f"{table.name} has no column {label!r}"
    if label is None:
        reason = f"{folder} does not say which rows of {table.name} are normal"
        for data in provenance.load(folder).get("data", {}).values():
            if table.declared_rows == data.get("normal_rows", 0) + data.get("anomalous_rows", 0):
                raise ValueError(
                    f"{reason}, and it has as many rows as were compared, anomalies included; "
                    "give --label and --normal"
                )
    message = f"{reason}, so all are learned as normal. Unless they are, give --label and --normal."
    warnings.warn(message, stacklevel=4)


def _has_all(table: Table, columns: list[str]) -> bool:
    return bool(columns) and all(table.places(columns))


def _present(table: Table, names: Iterable[str | None]) -> list[str]:
    """Those of the columns that the table has, as it spells them."""
    return [table.names[place] for places in table.places(filter(None, names)) for place in places]
