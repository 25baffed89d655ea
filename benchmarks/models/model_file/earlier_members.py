"""A member of the ensemble that models of format 3 hold, and that no new fit makes."""

from dataclasses import dataclass

import numpy as np

from occbench.detectors._ensemble.counting import ColumnRarity, PairRarity
from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors._numerics.rows import Array


@dataclass(frozen=True)
class ExactRarity:
    """The density members again, with no tolerance, and with a ceiling on each of their scores."""

    columns: ColumnRarity
    pairs: PairRarity
    ceilings: Array

    @property
    def weights(self) -> list[float]:
        return [*self.columns.weights, *self.pairs.weights]

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        exact = rows.exactly()
        scores = [self.columns.anomaly_scores(exact), self.pairs.anomaly_scores(exact)]
        return np.minimum(np.vstack(scores), self.ceilings)

    def attribution(self, rows: ScaledRows) -> Array:
        return self.columns.attribution(rows.exactly())
