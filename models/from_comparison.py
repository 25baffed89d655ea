"""`fit --from`: take every setting from a comparison, but for those that the user gives."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from occbench.benchmarks.analysis.advice import Performance, recommended
from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord, RunRecord, ScenarioRecord
from occbench.common.wording import suggestion
from occbench.datasets.schema import Schema
from occbench.detectors.registry import has_own_threshold, names
from occbench.models.inputs import Input
from occbench.models.settings import Settings

_REMEDIES = {
    "params": "give them with --param",
    "prepare": "name the detector without --from",
    "max_train_rows": "name the detector without --from",
}


def compared_settings(
    comparison: Results | str | Path, given: Mapping[str, Any], data: Input
) -> Settings:
    """``given`` is the user's own settings, by their names in `Settings`."""
    results = Results.of(comparison)
    record, folder = results.record, results.folder
    configs = winning_configs(results, given.get("detector"))
    if (name := configs[0].detector) not in names() and "." not in name:
        raise ValueError(
            f"{configs[0].label} won in {folder}, and is not known here; give fit the estimator "
            "again, or its file with --plugin"
        )
    # Of several scenarios, prefer those that were on data like this.
    alike = [
        each for each in configs if data.has_columns(_features(record.scenarios[each.scenario]))
    ]

    def settings_of(config: ConfigRecord) -> Settings:
        return _overruled(data.as_compared(_recorded(record, config), given, folder), given)

    first, *others = map(settings_of, alike or configs)
    for name, value in vars(first).items():
        if any(getattr(other, name) != value for other in others):
            raise ValueError(
                f"{configs[0].label} had different {name} in the scenarios of {folder}; "
                + _REMEDIES.get(name, f"choose with --{name}")
            )
    return first


def _schema(scenario: ScenarioRecord) -> Schema:
    """Of a built-in log, only the columns are known."""
    if scenario.schema:
        return Schema.of(scenario.schema)
    return Schema.of(keep=scenario.columns, split=scenario.dependence)


def _features(scenario: ScenarioRecord) -> list[str]:
    return [field.name for field in _schema(scenario).with_role("feature")]


def _recorded(record: RunRecord, config: ConfigRecord) -> Settings:
    spec = record.suite["scenarios"][config.scenario] if record.suite else {}
    normal, anomalous = (spec.get(side, "rest") for side in ("normal", "anomalous"))
    return Settings(
        detector=config.detector,
        params=config.params,
        threshold=config.threshold,
        seed=record.seed,
        max_train_rows=dict[str, Any](config.point).get("train_rows", record.max_train_rows),
        prepare=tuple(config.prepare),
        schema=Schema.of(_schema(record.scenarios[config.scenario]), label=spec.get("label")),
        keep_order=spec.get("keep_order", False),
        normal=() if normal == "rest" else normal,
        anomalous=() if anomalous == "rest" else anomalous,
    )


def _overruled(recorded: Settings, given: Mapping[str, Any]) -> Settings:
    params = given.get("params", {})
    if "threshold" in params and not has_own_threshold(recorded.detector):
        recorded = replace(recorded, threshold=None)
    if "normal" in given or "anomalous" in given:
        recorded = replace(recorded, normal=(), anomalous=())
    merged = {
        "detector": recorded.detector,
        "keep_order": recorded.keep_order,
        "params": {**recorded.params, **params},
        "schema": recorded.schema.updated(given.get("schema", Schema())),
    }
    return replace(recorded, **{**given, **merged})


def winning_configs(results: Results, label: str | None) -> list[ConfigRecord]:
    """Return a detector's configurations. With no label, those of the recommended detector."""
    ranking, folder = Ranking.of(results), results.folder
    if not (label := label or recommended(results)):
        raise ValueError(f"no detector finished in {folder}, so none won")
    if label not in ranking.mean:  # It may be a detector that ran under a label.
        labels = [each.label for each in results.record.configs if each.detector == label]
        label = labels[0] if len(set(labels)) == 1 else label
    if label not in ranking.mean:
        raise ValueError(f"{folder} did not run {label!r}{suggestion(label, ranking.mean)}")
    if label not in ranking.contenders:
        raise ValueError(f"{label} failed in {folder}, so no parameters won")
    if len(ranking.mean) == 1 and not Performance.of(ranking, label).works:
        warnings.warn(f"In {folder}, {label} was not shown to beat chance.", stacklevel=2)
    return [config for config in results.record.configs if config.label == label]
