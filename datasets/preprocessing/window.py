"""Give each row of a log its series' latest rows, for a method that works on sequences."""

from dataclasses import dataclass

import numpy as np

from occbench.datasets import limits
from occbench.datasets.preprocessing.series import Series
from occbench.datasets.preprocessing.steps import Array


@dataclass(frozen=True)
class Window:
    """A row becomes ``length`` rows end to end, from the oldest to itself.

    Where a series has too few earlier rows, its first is repeated.
    """

    length: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.length, self.width

    def transform(self, X: Array, series: Series) -> Array:
        limits.check("the log", X.size * self.length, limits.VALUES, "values", "shorten the window")
        lags = np.minimum(np.arange(self.length)[::-1], series.n_earlier[:, None])
        places = np.argsort(series.order)[:, None] - lags
        return X[series.order[places]].reshape(len(X), self.length * self.width)
