"""Judge each subject by its own level and spread."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from occbench.datasets.preprocessing.series import Series
from occbench.datasets.preprocessing.steps import Array

PRIOR_ROWS = 3  # A subject's spread is shrunk towards the others', by the weight of this many rows.
LONG_ENOUGH = 50


@dataclass(frozen=True)
class Baselines:
    centres: Array
    scales: Array
    """Both have a row for each subject. They leave a category's code as it is."""

    @classmethod
    def fit(cls, X: Array, is_numeric: NDArray[np.bool_], series: Series) -> Self:
        import pandas as pd

        means = pd.DataFrame(series.means(X))
        centres = means.fillna(means.mean()).fillna(0).to_numpy()
        spreads = np.sqrt(series.means(np.square(X - centres[series.subject])))
        logs = pd.DataFrame(np.log(np.where(spreads > 1e-12 * np.abs(centres), spreads, np.nan)))
        counts = series.totals(np.isfinite(X))
        shrunk = (counts * logs + PRIOR_ROWS * logs.median()) / (counts + PRIOR_ROWS)
        # A value that never changed is a constant of a long series. In a short one it may be
        # chance, and gets the least spread that any other subject has.
        shrunk = shrunk.mask(
            logs.isna() & (counts >= LONG_ENOUGH), np.log(np.abs(centres).clip(1) / 100)
        )
        between = np.log(means.std().where(lambda spread: spread > 0, 1) / 10)
        scales = np.exp(shrunk.fillna(logs.min()).fillna(between).to_numpy())
        return cls(np.where(is_numeric, centres, 0), np.where(is_numeric, scales, 1))

    def transform(self, X: Array, series: Series) -> Array:
        return np.asarray((X - self.centres[series.subject]) / self.scales[series.subject])
