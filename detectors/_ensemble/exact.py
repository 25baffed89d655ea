"""The member that sees values exactly as given, in finer detail than survives rounding."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from occbench.detectors._ensemble.counting import ColumnRarity, PairRarity
from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors._ensemble.tail_probabilities import ceilings
from occbench.detectors._numerics.rows import Array

LEAST_P = 1 / 8


@dataclass(frozen=True)
class ExactRarity:
    """The density members again, with no tolerance, and with a ceiling on their scores.

    A rounded row looks to them like an anomaly, so they may rank rows but must not raise an alarm.
    """

    columns: ColumnRarity
    pairs: PairRarity
    ceilings: Array

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        exact = sample.exactly()
        columns, by_column = ColumnRarity.fit(exact, rng)
        pairs, by_pair = PairRarity.fit(exact, rng)
        scores = np.vstack([by_column, by_pair])
        member = cls(columns, pairs, ceilings(scores, LEAST_P))
        return member, np.minimum(scores, member.ceilings)

    @property
    def weights(self) -> list[float]:
        return [*self.columns.weights, *self.pairs.weights]

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        exact = rows.exactly()
        scores = [self.columns.anomaly_scores(exact), self.pairs.anomaly_scores(exact)]
        return np.minimum(np.vstack(scores), self.ceilings)

    def attribution(self, rows: ScaledRows) -> Array:
        return self.columns.attribution(rows.exactly())
