"""Say how a suite differs from the one that it was made from, so that its caption can say so."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from occbench.benchmarks.planning.detector_spec import DetectorSpec
from occbench.benchmarks.planning.scenario_spec import ScenarioSpec
from occbench.benchmarks.planning.sections import Section

PROTOCOL = (
    *("split", "train_fraction", "ordered_fraction", "max_train_rows", "prepare", "contamination"),
    *("threshold", "metric", "mix", "selection", "budget", "search.validation"),
)


class Change(Section):
    """One difference, and the results that it touches. None stands for all."""

    text: str
    scenario: str | None = None
    detector: str | None = None

    def touches(self, scenario: str, detector: str) -> bool:
        return self.scenario in (None, scenario) and self.detector in (None, detector)


def changes_between(base: Mapping[str, Any], suite: Mapping[str, Any]) -> list[Change]:
    """Compare two suites' settings. Fewer results, more detectors or other draws are no change."""
    changed = [key for key in PROTOCOL if suite[key] != base[key]]
    found = [Change(text=_setting(key, suite[key])) for key in changed]
    found += [
        Change(text=f"{axis} swept", detector=axis.rpartition(".")[0] or None)
        for axis, values in suite["sweep"].items()
        if base["sweep"].get(axis) != values
    ]
    for name, spec in suite["scenarios"].items():
        if name in base["scenarios"]:
            texts = list(_of_scenario(name, base["scenarios"][name], spec, changed))
        else:
            texts = [_added(name, suite["detectors"])]
        found += [Change(text=text, scenario=name) for text in texts]
    kept = [name for name in suite["scenarios"] if name in base["scenarios"]]
    for label, spec in suite["detectors"].items():
        if label in base["detectors"]:
            texts = list(_of_detector(label, base["detectors"][label], spec, kept))
            found += [Change(text=text, detector=label) for text in texts]
    return found


def listed_changes(changes: list[Change]) -> str:
    return "; ".join(change.text for change in changes)


def _added(scenario: str, detectors: Mapping[str, DetectorSpec]) -> str:
    unset = [
        n for n, spec in detectors.items() if spec.scenarios and scenario not in spec.scenarios
    ]
    defaults = f", where defaults replace the per-scenario parameters of {', '.join(unset)}"
    return f"{scenario} added{defaults * bool(unset)}"


def _of_scenario(
    name: str, base: ScenarioSpec, spec: ScenarioSpec, for_all: list[str]
) -> Iterator[str]:
    before, now = (each.model_dump(mode="json") for each in (base, spec))
    changed = [key for key in now if now[key] != before[key]]
    if {"file", "test", "in_memory"}.intersection(changed):  # Keep local paths out of tables.
        yield f"{name} has other data"
        return
    for key in changed:
        if not (now[key] is None and key in for_all):
            yield _setting(f"{name}.{key}", now[key])


def _of_detector(
    label: str, base: DetectorSpec, spec: DetectorSpec, scenarios: list[str]
) -> Iterator[str]:
    base, spec = base.named(label), spec.named(label)
    for key in ("detector", "prepare"):
        if getattr(spec, key) != getattr(base, key):
            yield _setting(f"{label}.{key}", getattr(spec, key))
    before, now = _values(base, scenarios), _values(spec, scenarios)
    for name in now | before:
        if now.get(name) == before.get(name):
            continue
        if name in spec.grid:
            yield f"{label}.{name} searched"
        elif any(name in spec.scenarios.get(each, ()) for each in scenarios):
            yield f"{label}.{name} set for each scenario"
        else:
            yield _setting(f"{label}.{name}", spec.params.get(name))


def _values(spec: DetectorSpec, scenarios: list[str]) -> dict[str, dict[str, Any]]:
    """Each parameter's value or grid, by scenario. "" stands for one that has none of its own."""
    found: dict[str, dict[str, Any]] = {}
    for scenario in scenarios or [""]:
        for name, value in (spec.params | spec.scenarios.get(scenario, {}) | spec.grid).items():
            found.setdefault(name, {})[scenario] = value
    return found


def _setting(name: str, value: Any) -> str:
    if value is None:
        return f"{name} unset"
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return f"{name}={value if isinstance(value, str) else json.dumps(value)}"
