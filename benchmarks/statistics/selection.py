"""The variance that a hyperparameter search adds: other rows would have chosen another finalist.

A multiplier bootstrap of the rows that did the choosing gives each finalist's chance of winning.
A metric's variance is that of the finalists' values, weighted by those chances.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from occbench.benchmarks.metrics import Mix, all_metrics, measure, threshold_for
from occbench.benchmarks.outcome import Outcome
from occbench.benchmarks.statistics.jackknife import Repeat
from occbench.detectors._numerics.rows import Array
from occbench.detectors.thresholds import Threshold
from occbench.splitting.jackknife_blocks import in_time

MOST_FINALISTS = 10
N_DRAWS = 2000


@dataclass(frozen=True)
class Validated:
    """A candidate under one threshold rule, on the rows that do the choosing."""

    outcomes: Sequence[Outcome]
    rule: Threshold
    metric: str
    mix: Mix | None
    selection: str = "validation"

    @cached_property
    def measured(self) -> pd.DataFrame:
        """Every metric, in a row for each repeat."""
        rows = []
        for outcome in self.outcomes:
            scores = outcome.selection_scores(self.selection)
            threshold = threshold_for(outcome, scores, self.rule, self.metric, self.mix)
            rows.append(measure(outcome, scores, threshold, self.mix))
        return pd.DataFrame(rows)

    @property
    def sign(self) -> int:
        return all_metrics()[self.metric].sign

    @cached_property
    def value(self) -> float:
        return float(self.measured[self.metric].to_numpy().mean())

    def deviations(self) -> Array:
        """Of `value`: by block of each class, then by repeat. Every candidate has the same ones."""
        scores = self.outcomes[0].selection_scores(self.selection)
        # Consecutive blocks suit independent rows as well as subjects and time.
        normal, anomalous = (in_time(np.arange(size)) for size in scores.sizes)
        first = replace(self.outcomes[0], test=scores, blocks=(normal, anomalous))
        repeat = Repeat(first, self.rule, self.metric, self.mix)
        by_class = repeat.by_normal_rows(), repeat.by_anomalies()
        n_repeats = len(values := self.measured[self.metric])
        by_repeat = (values - self.value) / np.sqrt(max(1, n_repeats * (n_repeats - 1)))
        return np.concatenate([*(each.get(self.metric, []) for each in by_class), by_repeat])


def best_few(candidates: Sequence[Validated]) -> list[Validated]:
    return sorted(candidates, key=lambda each: -each.sign * each.value)[:MOST_FINALISTS]


def selection_variances(finalists: Sequence[Validated]) -> dict[str, float]:
    """By metric, for the choice of the best of these. Times are left out, as they never repeat."""
    deviations = np.array([each.deviations() for each in finalists])
    multipliers = np.random.default_rng(0).normal(size=(N_DRAWS, deviations.shape[1]))
    redrawn = np.array([each.value for each in finalists]) + multipliers @ deviations.T
    means = pd.DataFrame(each.measured.mean() for each in finalists)
    winners = means.iloc[(finalists[0].sign * redrawn).argmax(axis=1)]
    variances = winners.drop(columns=["fit_seconds", "score_seconds"]).var().round(12)
    return {str(name): float(f"{value:.3g}") for name, value in variances.items() if value}
