"""Expand a suite into the cells of its table, each with the candidates that might fill it."""

from dataclasses import dataclass, replace
from typing import Any

from occbench.benchmarks.planning.fingerprint import fingerprint
from occbench.benchmarks.planning.plan import Trial
from occbench.benchmarks.planning.suite import Params, Suite
from occbench.benchmarks.splitting.facts import ScenarioFacts
from occbench.benchmarks.splitting.split import Split
from occbench.detectors.registry import parameter_names
from occbench.detectors.thresholds import Threshold, is_rate

MIN_SCREENING_ROWS = 200


@dataclass(frozen=True, eq=False)
class Cell:
    scenario: str
    label: str
    detector: str
    facts: ScenarioFacts
    split: Split
    """The first repeat's, at full size."""
    candidates: list[Params]
    searched: list[str]
    """The parameters in which the candidates differ, in the order of the grid."""
    rules: list[Threshold]
    supplied: dict[str, Any]
    """Parameters that come from the run, not the suite: the device and the shape of an image."""
    code: str
    note: str
    ignored: list[str]

    def trials(self, params: Params, repeats: int, max_values: int | None = None) -> list[Trial]:
        split, facts = self.split, self.facts
        if (rows := self.screening_rows(max_values)) is not None:
            train_rows = min(rows, split.max_train_rows or rows)
            split = replace(split, max_train_rows=train_rows, max_scored_rows=rows)
        holds_out = any(map(is_rate, self.rules))  # One such fit serves every rule.
        params = self.supplied | params
        return [
            Trial(facts, replace(split, repeat=repeat), self.detector, params, holds_out, self.code)
            for repeat in range(repeats)
        ]

    def screening_rows(self, max_values: int | None) -> int | None:
        """The limit on rows that ``max_values`` comes to, or None if nothing exceeds it."""
        if max_values is None:
            return None
        rows = max(MIN_SCREENING_ROWS, max_values // self.facts.n_columns)
        return rows if rows < max(self.facts.n_normal, self.facts.n_anomalous) else None


def expand(suite: Suite, scenarios: dict[str, ScenarioFacts], device: str) -> list[Cell]:
    detectors = {label: suite.detector_name(label) for label in suite.detectors}
    codes = {name: fingerprint(name) for name in set(detectors.values())}
    first = Split(suite.seed, 0, suite.train_fraction, suite.validation_share())
    cells = []
    for contamination in dict.fromkeys(suite.contamination):
        split = replace(first, contamination=contamination, max_train_rows=suite.max_train_rows)
        suffix = f" +{contamination * 100:g}%" if contamination and suite.contamination[1:] else ""
        for scenario, facts in scenarios.items():
            try:
                split.check(facts)
            except ValueError as error:
                raise ValueError(f"{scenario}: {error}") from None
            for label, name in detectors.items():
                spec = suite.detectors[label]
                cell = Cell(
                    scenario=scenario + suffix,
                    label=label,
                    detector=name,
                    facts=facts,
                    split=split,
                    candidates=spec.candidates(scenario),
                    searched=[n for n, v in spec.grid.items() if v[1:] and n != "threshold"],
                    rules=spec.rules(scenario, suite.threshold),
                    supplied=_supplied(name, facts, device),
                    code=codes[name],
                    note=spec.notes.get(scenario, ""),
                    ignored=suite.scenarios[scenario].ignore,
                )
                cells.append(cell)
    return cells


def _supplied(detector: str, facts: ScenarioFacts, device: str) -> dict[str, Any]:
    offered = {"device": None if device == "cpu" else device, "image_shape": facts.image_shape}
    taken = parameter_names(detector)
    return {name: value for name, value in offered.items() if value and name in taken}
