"""Expand a suite into configurations: a detector, on a scenario, at a point of any sweep."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from occbench.benchmarks.metrics import Mix
from occbench.benchmarks.planning.fingerprint import fingerprint
from occbench.benchmarks.planning.scenario_spec import ScenarioSpec
from occbench.benchmarks.planning.sections import Params, checked_level
from occbench.benchmarks.planning.suite import Point, Suite
from occbench.benchmarks.planning.trials import Trial
from occbench.datasets.dataset import Step
from occbench.datasets.images.embedding import Embedding, split_embedding
from occbench.datasets.preprocessing import Recipe
from occbench.detectors.adapter import check_positions
from occbench.detectors.registry import (
    create,
    detectors_in,
    is_built_in,
    is_pipeline,
    names,
    parameter_names,
)
from occbench.detectors.thresholds import Threshold, is_rate
from occbench.splitting.split import NATURAL, ScenarioFacts, Split

MIN_SCREENING_ROWS = 200


@dataclass(frozen=True, eq=False)
class Configuration:
    scenario: str
    point: Point
    label: str
    detector: str
    facts: ScenarioFacts
    split: Split
    """The first repeat's split, with no limit for screening."""
    recipe: Recipe
    candidates: list[Params]
    searched: list[str]
    """The parameters in which the candidates differ, in the order of the grid."""
    rules: list[Threshold]
    mix: Mix | None
    supplied: dict[str, Any]
    """Parameters that come from the run, not the suite: the device and the shape of an image."""
    code: Callable[[str], str]
    """Gives the fingerprint of the detector, or of one that its parameters name."""
    note: str

    def trials(self, params: Params, repeats: int, max_values: int | None = None) -> list[Trial]:
        split = replace(self.split, screening_rows=self.screening_rows(max_values))
        params = self.supplied | params
        is_ours = is_built_in(self.detector, params)
        code = " ".join(map(self.code, detectors_in(self.detector, params, names())))
        first = Trial(self.facts, split, self.recipe, self.detector, params, code, is_ours)
        return [replace(first, split=replace(split, repeat=repeat)) for repeat in range(repeats)]

    def screening_rows(self, max_values: int | None) -> int | None:
        """The limit on rows that ``max_values`` comes to, or None if nothing exceeds it."""
        if max_values is None:
            return None
        rows = max(MIN_SCREENING_ROWS, max_values // self.facts.n_columns)
        return rows if rows < max(self.facts.normal.count, self.facts.anomalous.count) else None


def expand(
    suite: Suite,
    scenarios: dict[str, ScenarioFacts],
    device: str,
    describe: Callable[[ScenarioSpec], ScenarioFacts],
) -> list[Configuration]:
    """``scenarios`` describes the raw rows, and ``describe`` is called for embeddings of images."""

    @cache
    def embedded(scenario: str, embedding: Embedding) -> ScenarioFacts:
        return describe(suite.scenario(scenario).with_steps([embedding.step]))

    code = cache(fingerprint)
    validation, configs = suite.validation_share(), []
    for point in suite.points:
        specs = {label: suite.detector_at(label, point) for label in suite.detectors}
        for scenario, plain in scenarios.items():
            split = _split(suite, scenario, plain, point, validation)
            usual = suite.scenario(scenario).prepare
            for label, spec in specs.items():
                name, rules = suite.detector_name(label), spec.rules(scenario, suite.threshold)
                given = usual if spec.prepare is None else spec.prepare
                embedding, steps = _steps(name, given, plain)
                facts = embedded(scenario, embedding) if embedding else plain
                recipe = replace(facts.recipe, steps=steps)
                if is_pipeline(name) and not given:
                    recipe = recipe.as_given(facts.headings)
                    check_positions(create(name, **spec.params), facts.headings, facts.unlabelled)
                config = Configuration(
                    scenario=scenario,
                    point=point,
                    label=label,
                    detector=name,
                    facts=facts,
                    # One fit that holds rows out serves every rule.
                    split=replace(split, holds_out=any(map(is_rate, rules))),
                    recipe=recipe,
                    candidates=spec.candidates(scenario, suite.budget, suite.seed),
                    searched=[n for n, values in spec.without_rule().grid.items() if values[1:]],
                    rules=rules,
                    mix=_mix(suite, facts),
                    supplied=_supplied(name, recipe, facts, device),
                    code=code,
                    note=spec.notes.get(scenario, ""),
                )
                configs.append(config)
    return configs


def _steps(
    detector: str, given: list[Step] | None, facts: ScenarioFacts
) -> tuple[Embedding | None, tuple[Step, ...] | None]:
    takes_patches = bool(facts.recipe.image_shape) and "patch_shape" in parameter_names(detector)
    if given is None and not takes_patches:
        return None, facts.recipe.steps
    return split_embedding(given or [], takes_patches=takes_patches)


def _split(suite: Suite, name: str, facts: ScenarioFacts, point: Any, validation: float) -> Split:
    own = suite.scenarios[name].contamination
    levels = suite.axes.get("contamination", suite.contamination if own is None else [own])
    fraction = suite.ordered_fraction if facts.split == "ordered" else None
    return Split(
        seed=suite.seed,
        repeat=0,
        train_fraction=fraction or suite.scenarios[name].train_fraction or suite.train_fraction,
        validation=validation,
        kind=facts.split,
        dependence=facts.dependence,
        contamination=checked_level(point.get("contamination", levels[0])),
        most_contamination=0.0 if NATURAL in levels else float(max(levels)),
        max_train_rows=point.get("train_rows", suite.max_train_rows),
    )


def _mix(suite: Suite, facts: ScenarioFacts) -> Mix | None:
    """The classes' weights. An official test part has its natural proportions, so it needs none."""
    if suite.mix == "test" or facts.split == "official":
        return None
    return facts.normal.count, facts.anomalous.count


def _supplied(detector: str, recipe: Recipe, facts: ScenarioFacts, device: str) -> dict[str, Any]:
    offered = {"device": None if device == "cpu" else device, "image_shape": recipe.prepared_shape}
    offered["patch_shape"] = facts.patch_shape
    taken = parameter_names(detector)
    return {name: value for name, value in offered.items() if value and name in taken}
