"""Which rows a trial trains on, and which it scores."""

import math
from dataclasses import dataclass

import numpy as np

from occbench.benchmarks.splitting.facts import ScenarioFacts
from occbench.detectors._numerics.rows import Array

MAX_VALIDATION_ROWS = 5000
_VALIDATION, _REPEAT, _DETECTOR = range(3)  # Independent streams of random numbers.


@dataclass(frozen=True)
class Rows:
    """Indices into one class's rows."""

    train: Array
    test: Array
    validation: Array


@dataclass(frozen=True)
class Split:
    """One draw. It depends on the rows themselves, never on the detector or the scenario's name."""

    seed: int
    repeat: int
    train_fraction: float
    validation: float = 0.0
    """The share of each class that every repeat leaves alone."""
    contamination: float = 0.0
    """The share of the training rows that are anomalies."""
    max_train_rows: int | None = None
    max_scored_rows: int | None = None
    """Of each class, in each of test and validation. Only screening has this limit."""

    def normal_rows(self, facts: ScenarioFacts) -> Rows:
        pool, validation = self._drawn(facts.normal_id, facts.n_normal)
        cut = self._n_drawn(facts)
        return self._limited(pool[:cut][: self.max_train_rows], pool[cut:], validation)

    def anomalous_rows(self, facts: ScenarioFacts) -> Rows:
        pool, validation = self._drawn(facts.anomalous_id, facts.n_anomalous)
        cut = self._n_mixed_in(facts)
        return self._limited(pool[:cut], pool[cut:], validation)

    def test_sizes(self, facts: ScenarioFacts) -> tuple[int, int]:
        """How many normal and anomalous rows a test at full size has."""
        return (
            self._n_pooled(facts.n_normal) - self._n_drawn(facts),
            self._n_pooled(facts.n_anomalous) - self._n_mixed_in(facts),
        )

    def detector_seed(self, facts: ScenarioFacts) -> int:
        return int(self._rng(facts.normal_id, _DETECTOR, self.repeat).integers(2**31))

    def check(self, facts: ScenarioFacts) -> None:
        n_normal, n_anomalous = self.test_sizes(facts)
        if self._n_drawn(facts) < 2 or n_normal < 1 or n_anomalous < 1:
            parts = "training, validation and test" if self.validation else "training and test"
            raise ValueError(
                f"{facts.n_normal} normal and {facts.n_anomalous} anomalous rows are too few to "
                f"divide among {parts}"
            )

    def _n_pooled(self, count: int) -> int:
        return count - min(math.ceil(self.validation * count - 1e-9), MAX_VALIDATION_ROWS)

    def _n_drawn(self, facts: ScenarioFacts) -> int:
        return math.floor(self.train_fraction * self._n_pooled(facts.n_normal) + 1e-9)

    def _n_mixed_in(self, facts: ScenarioFacts) -> int:
        """Half of the anomalies always stay for the test."""
        n_train = min(self._n_drawn(facts), self.max_train_rows or facts.n_normal)
        wanted = round(n_train * self.contamination / (1 - self.contamination))
        return min(wanted, self._n_pooled(facts.n_anomalous) // 2)

    def _drawn(self, rows_id: str, count: int) -> tuple[Array, Array]:
        """Return this repeat's order of the rows in use, and the rows that are set aside."""
        order = self._rng(rows_id, _VALIDATION).permutation(count)
        pool, validation = np.split(order, [self._n_pooled(count)])
        return self._rng(rows_id, _REPEAT, self.repeat).permutation(pool), validation

    def _limited(self, train: Array, test: Array, validation: Array) -> Rows:
        limit = self.max_scored_rows
        return Rows(train, np.sort(test[:limit]), np.sort(validation[:limit]))

    def _rng(self, rows_id: str, *stream: int) -> np.random.Generator:
        return np.random.default_rng([int(rows_id, 16), self.seed, *stream])
