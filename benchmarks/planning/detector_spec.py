"""One of a suite's detectors: its parameters, and the grid that is searched."""

import json
import math
from collections.abc import Collection
from fnmatch import fnmatchcase
from itertools import product
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, JsonValue, model_validator

from occbench.benchmarks.planning.sections import OneOrMore, Params, Section, Steps, validated
from occbench.common.lists import as_list
from occbench.detectors.registry import (
    check_parameters,
    default_parameters,
    has_own_threshold,
    resolved,
    search_space,
)
from occbench.detectors.thresholds import Threshold, check_rule

MAX_CANDIDATES = 100_000


class DetectorSpec(Section):
    detector: str | None = None
    """The registry's name for it, where the suite's name is only a label."""
    params: Params = {}
    scenarios: dict[str, Params] = {}
    """Parameters for one scenario, over ``params``."""
    grid: dict[str, Annotated[list[JsonValue], *OneOrMore]] = {}
    prepare: Steps | None = None
    notes: dict[str, str] = {}
    """A footnote to the detector's result on one scenario."""
    developed_on: Annotated[list[str], BeforeValidator(as_list)] = []
    """The scenarios whose labels had a part in its design or defaults. * matches anything."""
    held_back: Annotated[list[str], BeforeValidator(as_list)] = []
    """Exceptions to those."""

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if (count := self.n_candidates) > MAX_CANDIDATES:
            raise ValueError(f"its grid has {count:,} candidates; the limit is {MAX_CANDIDATES:,}")
        return self

    @property
    def n_candidates(self) -> int:
        return math.prod(map(len, self.grid.values()))

    def candidates(self, scenario: str, budget: int | None = None, seed: int = 0) -> list[Params]:
        """Every choice of hyperparameters but the rule. The grid's last key changes fastest.

        A ``budget`` keeps that many: the defaults, if the grid has them, and others at random.
        """
        spec = self.without_rule()
        fixed = spec.params | spec.scenarios.get(scenario, {})
        choices = [dict(zip(spec.grid, at, strict=True)) for at in product(*spec.grid.values())]
        if budget:
            drawn = np.random.default_rng(seed).permutation(len(choices)).tolist()
            defaults = json.loads(json.dumps(default_parameters(str(self.detector)), default=repr))
            drawn.sort(key=lambda place: not choices[place].items() <= defaults.items())
            choices = [choices[place] for place in sorted(drawn[:budget])]
        return [fixed | choice for choice in choices]

    def with_search_space(self) -> "DetectorSpec":
        """With no grid, search the detector's own space, but for the parameters that are set."""
        if self.without_rule().grid:
            return self
        fixed = set(self.params).union(*self.scenarios.values())
        space = {k: v for k, v in search_space(str(self.detector)).items() if k not in fixed}
        check_parameters(str(self.detector), space)
        return validated(DetectorSpec, vars(self) | {"grid": space | self.grid})

    def rules(self, scenario: str, default: list[Threshold]) -> list[Threshold]:
        given = (self.params | self.scenarios.get(scenario, {}) | self.grid).get("threshold")
        if given is None or self._owns_threshold:
            return default
        return [check_rule(rule, has_labels=True) for rule in as_list(given) or [given]]

    def is_developed_on(self, scenario: str) -> bool:
        def matches(patterns: list[str]) -> bool:
            return any(fnmatchcase(scenario, pattern) for pattern in patterns)

        return matches(self.developed_on) and not matches(self.held_back)

    def named(self, label: str) -> "DetectorSpec":
        return self.model_copy(update={"detector": resolved(self.detector or label)})

    def without_rule(self) -> "DetectorSpec":
        return self if self._owns_threshold else self.without(["threshold"])

    def without(self, names: Collection[str]) -> "DetectorSpec":
        """Forget some parameters wherever they are set, so that others can take their place."""

        def others(params: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in params.items() if name not in names}

        scenarios = {name: others(params) for name, params in self.scenarios.items()}
        changes = {"params": others(self.params), "grid": others(self.grid), "scenarios": scenarios}
        return self.model_copy(update=changes)

    def with_params(self, params: Params) -> "DetectorSpec":
        spec = self.without(params)
        return spec.model_copy(update={"params": spec.params | params})

    @property
    def _owns_threshold(self) -> bool:
        """Whether ``threshold`` is the method's own parameter, and not occbench's rule."""
        return self.detector is not None and has_own_threshold(self.detector)
