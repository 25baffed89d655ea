"""Trials, the fits that serve them, and the keys under which they are stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from occbench.benchmarks.planning.code_hasher import digest
from occbench.datasets.preprocessing import Recipe
from occbench.splitting.split import ScenarioFacts, Split


@dataclass(frozen=True, eq=False)
class Trial:
    """One detector, with one choice of parameters, on one split of one scenario."""

    facts: ScenarioFacts
    split: Split
    recipe: Recipe
    detector: str
    params: dict[str, Any]
    code: str
    """The fingerprints of the detector and of those that its parameters name."""
    is_built_in: bool
    """Only built-in detectors may score two scenarios with one fit. Another could tell the normal
    rows by their being in both."""

    @cached_property
    def training_key(self) -> str:
        """Equal for trials that train on the same rows."""
        mixed_in = vars(self.facts.anomalous) if self.split.is_contaminated else None
        return digest([vars(self.facts.normal), mixed_in, vars(self.split), vars(self.recipe)])

    @cached_property
    def fit_key(self) -> str:
        return digest([self.training_key, self.detector, self.params, self.code])

    @cached_property
    def key(self) -> str:
        return digest([self.fit_key, vars(self.facts.anomalous)])


Fit = list[Trial]
"""Trials that differ only in their anomalous rows, and so need one model between them."""

Batch = list[Fit]
"""Fits on the same rows. Run in order on one worker, they share work.

Built-in detectors share a batch. Any other has its own for each scenario.
"""


def batches(trials: Iterable[Trial]) -> list[Batch]:
    """Group the trials: one repeat after another, and the largest first within each.

    Every repeat then takes about as long as the first, which makes the time remaining true. A
    third-party detector has its batches together, since it needs a process of its own.
    """
    grouped: dict[object, dict[str, Fit]] = {}
    for trial in trials:
        apart = None if trial.is_built_in else (trial.detector, trial.facts.anomalous)
        fits = grouped.setdefault((trial.training_key, apart), {})
        fits.setdefault(trial.fit_key, []).append(trial)

    def place(batch: Batch) -> tuple[bool, str, int, int]:
        first = batch[0][0]
        size = len(batch) * first.facts.normal.count * first.facts.n_columns
        process = "" if first.is_built_in else first.detector
        return first.is_built_in, process, first.split.repeat, -size

    return sorted((list(fits.values()) for fits in grouped.values()), key=place)
