"""The preprocessing steps that a suite can name under ``prepare``."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import NDArray

from occbench.common.arrays import Array
from occbench.common.wording import check_name
from occbench.datasets import limits
from occbench.datasets.dataset import Step
from occbench.datasets.preprocessing.series import Series

BASELINE, HISTORY = "baseline", "history"
"""The steps that need each row's group ID, and which rows came before it."""
WINDOW = "window"
PLAIN_STEPS = ("robust", BASELINE, HISTORY, "standardise", "min-max", "contrast")


PRIOR_ROWS = 3  # A subject's spread is shrunk towards the others', by the weight of this many rows.
LONG_ENOUGH = 50


def check_step(step: object) -> Step:
    if isinstance(step, dict) and len(step) == 1:
        ((name, value),) = step.items()
    elif isinstance(step, str):
        name, value = step, None
    else:
        raise ValueError(f"a step is a name, or one name with a value as in {{pca: 0.95}}: {step}")
    check_name("step", str(name), [*PLAIN_STEPS, "pca", WINDOW, "embed", "patches"])
    if name in PLAIN_STEPS:
        if value is not None:
            raise ValueError(f"the step {name} takes no value")
        return name
    is_count = type(value) is int and value >= 1
    if name == WINDOW and not is_count:
        raise ValueError("window needs a number of rows, as in {window: 10}")
    if not (is_count or (isinstance(value, Real) and 0 < float(value) < 1)):
        raise ValueError("pca needs a share of the variance, as in {pca: 0.95}, or a whole number")
    return {name: value}


@dataclass(frozen=True)
class MinMax:
    """Bring the training rows to [0, 1]: each column of a table, or all of the pixels at once."""

    lowest: Array
    span: Array

    @classmethod
    def fit(cls, X: Array, *, by_column: bool) -> Self:
        axis = 0 if by_column else None
        span = np.ptp(X, axis=axis)
        return cls(np.atleast_1d(X.min(axis=axis)), np.atleast_1d(np.where(span > 0, span, 1)))

    def transform(self, X: Array) -> Array:
        return (X - self.lowest) / self.span


@dataclass(frozen=True)
class Contrast:
    """Global contrast normalisation: centre each row, and divide by its mean absolute value."""

    def transform(self, X: Array) -> Array:
        centred = X - X.mean(axis=1, keepdims=True)
        size = np.abs(centred).mean(axis=1, keepdims=True)
        return centred / np.where(size > 0, size, 1)


@dataclass(frozen=True)
class Projection:
    """The leading principal components, not whitened."""

    mean: Array
    components: Array

    @classmethod
    def fit(cls, X: Array, kept: float) -> Self:
        from sklearn.decomposition import PCA

        solver = "covariance_eigh" if len(X) > X.shape[1] else "full"
        pca = PCA(min(kept, *X.shape), svd_solver=solver).fit(X.astype(np.float64))
        return cls(pca.mean_.astype(X.dtype), pca.components_.astype(X.dtype))

    def transform(self, X: Array) -> Array:
        return (X - self.mean) @ self.components.T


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
