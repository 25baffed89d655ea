"""The member that sees values exactly as given, in finer detail than survives rounding."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from occbench.detectors._ensemble.counting import ColumnRarity, PairRarity
from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors._numerics.rows import Array

LEAST_P = 1 / 8


@dataclass(frozen=True)
class ExactRarity:
    """The density members again, with no tolerance.

    A rounded row looks to them like an anomaly, so they may rank rows but must not raise an alarm.
    """

    columns: ColumnRarity
    pairs: PairRarity
    least_p: float = 0
    ceilings: Array | float = np.inf
    """On the scores of a model that was stored without a ``least_p``."""

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        exact = sample.within(0.0)
        columns, by_column = ColumnRarity.fit(exact, rng)
        pairs, by_pair = PairRarity.fit(exact, rng)
        return cls(columns, pairs, LEAST_P), np.vstack([by_column, by_pair])

    @property
    def weights(self) -> list[float]:
        return [*self.columns.weights, *self.pairs.weights]

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        exact = rows.within(0.0)
        scores = [self.columns.anomaly_scores(exact), self.pairs.anomaly_scores(exact)]
        return np.minimum(np.vstack(scores), self.ceilings)

    def attribution(self, rows: ScaledRows) -> Array:
        return self.columns.attribution(rows.within(0.0))
