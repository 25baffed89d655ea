"""A suite: the scenarios, the detectors and the protocol of one experiment."""

import math
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import joblib
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from occbench.benchmarks.metrics import check_metric
from occbench.benchmarks.planning.changes import Change, changes_between
from occbench.benchmarks.planning.detector_spec import MAX_CANDIDATES, DetectorSpec
from occbench.benchmarks.planning.estimators import labelled
from occbench.benchmarks.planning.scenario_spec import ScenarioSpec, by_name
from occbench.benchmarks.planning.sections import (
    Contamination,
    Count,
    Names,
    OneOrMore,
    PublishedBlocks,
    Section,
    Share,
    Steps,
    checked_level,
    validated,
)
from occbench.common.wording import check_name
from occbench.datasets.dataset import SplitKind
from occbench.datasets.registry import built_in_scenario
from occbench.detectors.registry import check_parameters, detector_class, resolved
from occbench.detectors.thresholds import Threshold, check_rule
from occbench.splitting.split import NATURAL

MAX_REPEATS = 10_000
MAX_TRIALS = 1_000_000

Rule = Annotated[Threshold, BeforeValidator(partial(check_rule, has_labels=True))]
Point = dict[str, JsonValue]
"""A value for each axis of a sweep."""


def _checked_sweep(sweep: dict[str, list[Any]]) -> dict[str, list[Any]]:
    for axis, values in sweep.items():
        if len({repr(float(v) if type(v) is int else v) for v in values}) < len(values):
            raise ValueError(f"{axis} has a value twice")
        if axis == "contamination":
            list(map(checked_level, values))
        elif axis == "train_rows":
            if not all(type(v) is int and v >= 2 for v in values):
                raise ValueError("train_rows must be whole numbers, 2 or more")
        elif "." not in axis:
            raise ValueError(
                f"an axis is contamination, train_rows or DETECTOR.PARAMETER, not {axis!r}"
            )
    return sweep


def sweep_for(labels: Iterable[str], sweep: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    """The sweep, without the axes that are other detectors' parameters."""
    owners = "", *labels
    return {axis: values for axis, values in sweep.items() if axis.rpartition(".")[0] in owners}


def _targets(setting: str, specs: Mapping[str, DetectorSpec]) -> list[tuple[str, str]]:
    """The labels and the parameter that DETECTOR.PARAMETER names.

    DETECTOR is a label, or else the registry's name for all that have it under other labels.
    """
    owner, _, name = setting.rpartition(".")
    if not owner:
        raise ValueError(f"a parameter is set as DETECTOR.PARAMETER=VALUE, unlike {setting!r}")
    detectors = {label: spec.detector or label for label, spec in specs.items()}
    check_name("detector in this run called", owner, [*detectors, *detectors.values()])
    labels = [owner] if owner in specs else [k for k, v in detectors.items() if v == owner]
    check_parameters(resolved(detectors[labels[0]]), [name])
    return [(label, name) for label in labels]


class Round(Section):
    """One round of screening, after which only the best ``keep`` candidates go on."""

    keep: Count
    repeats: Count = 1
    max_values: Count | None = None
    """Train on, and score, no more rows of each class than hold this many numbers."""


class Search(Section):
    validation: Share | None = None
    """The share of each class that is set aside. A fair search sets aside a fifth by default."""
    rounds: list[Round] = [Round(keep=8, max_values=800_000), Round(keep=2, repeats=3)]
    exhaustive: bool = False


class Suite(Section):
    name: str = ""
    """Its file's name. A results folder is kept for the suite that made it."""
    title: str = "Comparison of detectors"
    description: str = ""
    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    repeats: Annotated[int, Field(ge=1, le=MAX_REPEATS)] = 20
    stop_within: Annotated[float, Field(gt=0)] | None = None
    """Stop repeating once every interval that matters reaches no further from its mean."""
    split: SplitKind | None = None
    train_fraction: Share = 0.8
    ordered_fraction: Share | None = None
    """Takes the place of ``train_fraction`` wherever the split turns out to be ordered."""
    max_train_rows: Count | None = None
    prepare: Steps | None = None
    contamination: Annotated[list[Contamination], *OneOrMore] = [0.0]
    sweep: Annotated[
        dict[str, Annotated[list[JsonValue], *OneOrMore]], AfterValidator(_checked_sweep)
    ] = {}
    threshold: Annotated[list[Rule], *OneOrMore] = [0.05]
    metric: Annotated[str, AfterValidator(check_metric)] = "macro_f1"
    mix: Literal["test", "data"] = "test"
    """Whether metrics weigh the classes as the test rows have them, or as the whole data does."""
    reference: str | None = None
    time_limit: Annotated[float, Field(gt=0, le=1e9)] = 3600
    selection: Literal["validation", "test"] = "validation"
    search: Search = Search()
    budget: Annotated[int, Field(ge=1, le=MAX_CANDIDATES, strict=True)] | None = None
    """The number of candidates in every detector's search."""
    scenarios: Annotated[dict[str, ScenarioSpec], BeforeValidator(by_name), Field(min_length=1)]
    detectors: Annotated[dict[str, DetectorSpec], BeforeValidator(labelled), Field(min_length=1)]
    families: dict[str, Names] = {}
    """Scenarios whose results are also shown pooled. Loading spells out any patterns."""
    published: PublishedBlocks = []
    overrides: list[Change] = Field([], exclude=True)
    """What a run's options changed."""

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if "contamination" in self.sweep and self.contamination != [0]:
            raise ValueError("give contamination under sweep or by itself, not both")
        levels = self.axes.get("contamination", [])
        if NATURAL in levels:
            raise ValueError(f"{NATURAL} contamination has other test rows, so it is in no sweep")
        for name, scenario in self.scenarios.items():
            if levels and scenario.contamination is not None:
                raise ValueError(f"contamination is swept, so {name} cannot have its own")
        each = self.repeats if self.search.exhaustive or not self.search.rounds else 1
        per_scenario = sum(
            self.repeats + each * ((self.budget or spec.n_candidates) - 1)
            for spec in self.detectors.values()
        )
        count = per_scenario * len(self.scenarios) * math.prod(map(len, self.axes.values()))
        if count > MAX_TRIALS:
            raise ValueError(f"the suite has {count:,} trials or more; the limit is {MAX_TRIALS:,}")
        return self

    @property
    def axes(self) -> dict[str, list[Any]]:
        """The sweep, which a list under ``contamination`` is part of."""
        levels = list(dict.fromkeys(self.contamination))
        return ({"contamination": levels} if levels[1:] else {}) | self.sweep

    @property
    def settings(self) -> dict[str, Any]:
        """Its fields, and the validation share, which one detector's grid sets for them all."""
        return vars(self) | {"search.validation": self.validation_share()}

    @property
    def default_folder(self) -> Path:
        """Rows from Python have no file's name to tell them apart, so their hash does."""
        rows = [(name, s.data, s.test_data) for name, s in self.scenarios.items() if s.in_memory]
        suffix = f"-{joblib.hash(rows)[:8]}" if rows else ""
        return Path("results", (self.name or "suite") + suffix)

    @property
    def points(self) -> list[Point]:
        return [dict(zip(self.axes, at, strict=True)) for at in product(*self.axes.values())]

    def detector_name(self, label: str) -> str:
        return resolved(self.detectors[label].detector or label)

    def detector_at(self, label: str, point: Point) -> DetectorSpec:
        swept = ((axis.rpartition("."), value) for axis, value in point.items())
        own = {param: value for (owner, _, param), value in swept if owner == label}
        spec = self.detectors[label].named(label).with_params(own)
        return spec.with_search_space() if self.budget else spec

    def scenario(self, name: str) -> ScenarioSpec:
        """A scenario in full, with the suite's protocol where it has none of its own."""
        spec = self.scenarios[name].resolved(name)
        steps = ["standardise"] if spec.standardise else self.prepare
        changes = {
            "split": spec.split or self.split,
            "train_fraction": spec.train_fraction or self.train_fraction,
            "prepare": steps if spec.prepare is None else spec.prepare,
            "standardise": False,
        }
        return spec.model_copy(update=changes)

    def as_recorded(self, folder: Path) -> dict[str, Any]:
        """Spelled out, as the run.json in ``folder`` has it."""
        scenarios = {name: self.scenario(name).as_recorded(folder) for name in self.scenarios}
        content = self.model_dump(mode="json", exclude={"families", "published"})
        return content | {"scenarios": scenarios}

    def validation_share(self) -> float:
        if self.search.validation:
            return self.search.validation
        specs = (self.detector_at(label, self.points[0]) for label in self.detectors)
        has_choice = bool(self.budget) or any(
            spec.n_candidates > 1 or len(spec.rules(scenario, self.threshold)) > 1
            for spec in specs
            for scenario in self.scenarios
        )
        return 0.2 if has_choice and self.selection == "validation" else 0.0

    def with_options(
        self,
        *,
        detectors: Any = None,
        scenarios: Any = None,
        repeats: int | None = None,
        seed: int | None = None,
        threshold: Threshold | None = None,
        split: SplitKind | None = None,
        exhaustive: bool = False,
        reference: str | None = None,
        params: Mapping[str, JsonValue] | None = None,
    ) -> "Suite":
        """Narrow or widen the suite. A name that it does not list runs with its defaults."""
        search = Search(
            # Leaving out the detector with the grid must not change the others' splits.
            validation=self.validation_share() or None,
            rounds=self.search.rounds,
            exhaustive=exhaustive or self.search.exhaustive,
        )
        changes: dict[str, Any] = {"search": search, "seed": self.seed if seed is None else seed}
        if repeats is not None:
            changes |= {"repeats": repeats, "stop_within": None}
        specs = self.detectors
        if threshold is not None:
            changes["threshold"] = check_rule(threshold, has_labels=True)
            specs = {name: spec.named(name).without_rule() for name, spec in specs.items()}
        wanted = labelled(detectors) or dict.fromkeys(specs)
        changes["detectors"] = labels = {
            label: validated(DetectorSpec, own) if own else specs.get(label, DetectorSpec())
            for label, own in wanted.items()
        }
        for label, spec in labels.items():
            detector_class(resolved(spec.detector or label))
        if reference is not None:
            check_name("detector", reference, labels)
        changes["reference"] = reference or (self.reference if self.reference in labels else None)
        changes["sweep"] = sweep_for(labels, self.sweep)
        for setting, value in (params or {}).items():
            for label, name in _targets(setting, labels):
                labels[label] = labels[label].with_params({name: value})
                changes["sweep"].pop(f"{label}.{name}", None)
        if wanted := by_name(scenarios):
            changes["scenarios"] = {
                name: own or self.scenarios.get(name)
                for pattern, own in wanted.items()
                for name in ([pattern] if own else self._scenarios_like(pattern))
            }
        suite = validated(Suite, vars(self) | changes)
        suite = suite._with_split(split) if split else suite
        overrides = changes_between(self.settings, suite.settings)
        if not overrides and self.has_detectors_of(suite):
            return suite
        # The description was written for the suite as it was.
        return suite.model_copy(update={"overrides": self.overrides + overrides, "description": ""})

    def has_detectors_of(self, other: "Suite") -> bool:
        """Whether this suite's description, which may speak of every detector, covers its own."""
        return other.detectors.keys() <= self.detectors.keys()

    def with_column_order(self) -> "Suite":
        """Give detectors each table's columns in their own order, unless a scenario says not to."""
        scenarios = {
            name: spec.model_copy(update={"keep_order": True})
            for name, spec in self.scenarios.items()
            if spec.is_users and "keep_order" not in spec.model_fields_set
        }
        return self.model_copy(update={"scenarios": self.scenarios | scenarios})

    def _with_split(self, split: SplitKind) -> "Suite":
        scenarios = {}
        for name, spec in self.scenarios.items():
            if split != "official" and (spec.test or spec.test_data is not None):
                raise ValueError(f"{name} has a test file, so its split cannot be {split}")
            scenarios[name] = spec.model_copy(update={"split": None})
        return self.model_copy(update={"scenarios": scenarios, "split": split})

    def _scenarios_like(self, pattern: str) -> list[str]:
        if pattern in self.scenarios:
            return [pattern]
        matches = [name for name in self.scenarios if fnmatchcase(name, pattern)]
        if not matches:
            built_in_scenario(pattern, self.scenarios)
        return matches or [pattern]
