"""Trials, the fits that serve them, and the keys under which they are stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from occbench.benchmarks.planning.fingerprint import digest
from occbench.benchmarks.splitting.facts import ScenarioFacts
from occbench.benchmarks.splitting.split import Split


@dataclass(frozen=True, eq=False)
class Trial:
    """One detector, with one choice of parameters, on one split of one scenario."""

    facts: ScenarioFacts
    split: Split
    detector: str
    params: dict[str, Any]
    holds_out: bool
    """Whether the fit keeps rows back, so that it can serve a false-alarm rate."""
    code: str
    """The fingerprint of the source and the libraries that compute the scores."""

    @cached_property
    def training_key(self) -> str:
        """Equal for trials that train on the same rows."""
        facts = self.facts
        mixed_in = facts.anomalous_id if self.split.contamination else None
        rows = facts.normal_id, mixed_in, facts.categorical, facts.needs_preparing
        return digest([rows, vars(self.split), self.holds_out])

    @cached_property
    def fit_key(self) -> str:
        return digest([self.training_key, self.detector, self.params, self.code])

    @cached_property
    def key(self) -> str:
        return digest([self.fit_key, self.facts.anomalous_id])


Fit = list[Trial]
"""Trials that differ only in their anomalous rows, and so need one model between them."""

Batch = list[Fit]
"""One detector's fits on the same rows. Run in order on one worker, they share work."""


def batches(trials: Iterable[Trial]) -> list[Batch]:
    """Group the trials: one repeat after another, and the largest first within each.

    Every repeat then takes about as long as the first, which makes the time remaining true.
    """
    grouped: dict[tuple[str, str], dict[str, Fit]] = {}
    for trial in trials:
        fits = grouped.setdefault((trial.training_key, trial.detector), {})
        fits.setdefault(trial.fit_key, []).append(trial)

    def place(batch: Batch) -> tuple[int, int]:
        first = batch[0][0]
        return first.split.repeat, -len(batch) * first.facts.n_normal * first.facts.n_columns

    return sorted((list(fits.values()) for fits in grouped.values()), key=place)
