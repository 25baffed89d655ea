"""Impute, standardise and one-hot encode a table's columns, and pool its evenly used categories."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from occbench.common.arrays import Array, row_blocks
from occbench.datasets.preprocessing.ranges import is_rare
from occbench.datasets.preprocessing.series import totals_by

EMPTY_CODE = -1.0
# Stand-ins for an infinity and an unseen category: large enough to notice, but not to dominate.
INFINITE = 10.0
UNSEEN = 4.0
FARTHEST = 1e6  # Z-scores are clipped to this, or they could overflow a detector.


ORDINARY, ONCE = -2.0, -3.0  # The pools' codes.
COMMON = 0.1  # A value in this share of the rows is never pooled.
SIGNIFICANCE = 0.01  # For all of a column's values together.
MOST_ROWS = 20_000


@dataclass(frozen=True)
class FeatureEncoder:
    """Turns a float matrix with category codes, and NaN for empty cells, into a detector's rows.

    Numbers come first: an empty cell takes the median, and the column is standardised. Then each
    categorical column becomes one indicator per category. An empty cell is a category if training
    had one, and is otherwise the commonest. An unseen category sets the rarest one's indicator to
    UNSEEN, because a column of its own would be constant in training, and trees ignore those.
    """

    numeric: NDArray[np.intp]
    fill: NDArray[np.float64]
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]
    categorical: tuple[int, ...]
    categories: tuple[NDArray[np.float64], ...]
    """For each categorical column, its codes from the commonest to the rarest."""
    standardises: bool = True

    @classmethod
    def fit(
        cls, X: ArrayLike, categorical: Sequence[int] = (), *, standardises: bool = True
    ) -> Self:
        from sklearn.preprocessing import StandardScaler

        X = np.asarray(X, dtype=np.float64)
        numeric = np.setdiff1d(np.arange(X.shape[1]), categorical).astype(np.intp)
        numbers = X.take(numeric, axis=1)
        fill = np.array([_finite_median(column) for column in numbers.T])
        mean, scale = np.empty(0), np.empty(0)
        if len(numeric):
            np.copyto(numbers, fill, where=~np.isfinite(numbers))
            scaler = StandardScaler().fit(numbers)
            mean, scale = scaler.mean_, scaler.scale_
        categories = tuple(_by_frequency(X[:, column]) for column in categorical)
        return cls(
            numeric, fill, mean, scale, tuple(map(int, categorical)), categories, standardises
        )

    @cached_property
    def sources(self) -> NDArray[np.intp]:
        """For each column of the output, the column of the input that it came from."""
        widths = [len(known) for known in self.categories]
        return np.concatenate([self.numeric, np.repeat(self.categorical, widths)]).astype(np.intp)

    def transform(self, X: ArrayLike, *, keeps_blanks: bool = False) -> NDArray[np.float64]:
        X = np.asarray(X, dtype=np.float64)
        rows, start = np.zeros((len(X), len(self.sources))), len(self.numeric)
        for block in row_blocks(X):
            numbers = X[block].take(self.numeric, axis=1)
            is_blank = np.isnan(numbers)
            scaled = self._scaled(np.where(is_blank, self.fill, numbers))
            rows[block, :start] = np.where(is_blank, np.nan, scaled) if keeps_blanks else scaled
        for column, known in zip(self.categorical, self.categories, strict=True):
            empty = EMPTY_CODE if EMPTY_CODE in known else known[0]
            codes = np.nan_to_num(X[:, column], nan=empty)
            order = np.argsort(known)
            places = order[np.searchsorted(known[order], codes).clip(max=len(known) - 1)]
            seen = known[places] == codes
            places[~seen] = len(known) - 1
            rows[np.arange(len(X)), start + places] = np.where(seen, 1, UNSEEN)
            start += len(known)
        return rows

    def _scaled(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        if not self.standardises:
            far = self.mean + np.sign(numbers) * INFINITE * self.scale
            return np.where(np.isinf(numbers), far, numbers)
        scaled = (numbers - self.mean) / self.scale
        np.nan_to_num(scaled, copy=False, posinf=INFINITE, neginf=-INFINITE)
        return scaled.clip(-FARTHEST, FARTHEST, out=scaled)


def _finite_median(column: NDArray[Any]) -> float:
    finite = column[np.isfinite(column)]
    return float(np.median(finite)) if len(finite) else 0.0


def _by_frequency(column: NDArray[Any]) -> NDArray[np.float64]:
    codes, counts = np.unique(np.nan_to_num(column, nan=EMPTY_CODE), return_counts=True)
    return codes[np.argsort(-counts, kind="stable")]


@dataclass(frozen=True)
class Pooling:
    """Makes a category odd only by its frequency or its context.

    With an indicator each, forty evenly used cities would all be rare. And by Good and Turing,
    unseen values come as often as values that training had only once.
    """

    columns: tuple[int, ...]
    codes: tuple[Array, ...]
    """For each column, every code's new code. The last is for all higher ones."""

    @classmethod
    def fit(cls, X: Array, categorical: Sequence[int]) -> Self | None:
        pooled = {at: _pooled(X, at, categorical) for at in categorical}
        pooled = {at: codes for at, codes in pooled.items() if (codes < 0).any()}
        return cls(tuple(map(int, pooled)), tuple(pooled.values())) if pooled else None

    def apply(self, X: Array) -> Array:
        """It works in place."""
        for at, codes in zip(self.columns, self.codes, strict=True):
            is_filled = X[:, at] >= 0
            X[is_filled, at] = codes[X[is_filled, at].clip(max=len(codes) - 1).astype(np.intp)]
        return X


def _pooled(X: Array, at: int, categorical: Sequence[int]) -> Array:
    from scipy.special import pdtr

    X = X[X[:, at] >= 0]
    counts = np.append(np.bincount(X[:, at].astype(np.intp)), 0)
    codes = np.arange(len(counts), dtype=np.float64)
    n_values = max(int(np.count_nonzero(counts)), 1)
    level = SIGNIFICANCE / n_values
    is_ordinary = (counts > 0) & (counts < COMMON * len(X))
    is_ordinary &= pdtr(counts, len(X) / n_values) > level  # It is no rarer than an even share.
    if is_ordinary.any():
        sample = X[:: 1 + len(X) // MOST_ROWS]
        is_ordinary &= ~_are_distinctive(sample, at, categorical, len(counts), level)
    codes[is_ordinary] = ORDINARY
    if not is_rare(counts[X[:, at].astype(np.intp)] == 1):
        codes[counts <= 1] = ORDINARY if is_ordinary[counts == 1].all() else ONCE
    return codes


def _are_distinctive(
    X: Array, at: int, categorical: Sequence[int], n_codes: int, level: float
) -> Array:
    """Whether each value's rows differ from the rest in another column's level or spread."""
    import pandas as pd
    from scipy.special import ndtri

    others = pd.DataFrame(X).drop(columns=at)
    words = others[[place for place in categorical if place != at]]
    ranks = others.drop(columns=words.columns).rank(pct=True) - 0.5
    # Of other categories only the common ones are tested, as a rare one's mean is far from normal.
    flags = [
        words[each] == value
        for each in words
        for value, share in words[each].value_counts(True).items()
        if share >= COMMON
    ]
    tests = pd.concat([others[[]], ranks, ranks.abs(), *flags], axis=1, ignore_index=True)
    tests = tests.astype(float)
    scores = ((tests - tests.mean()) / tests.std()).fillna(0).to_numpy()
    codes = X[:, at].astype(np.intp)
    sizes = np.bincount(codes, minlength=n_codes).clip(min=1)
    largest = np.abs(totals_by(codes, scores, n_codes)).max(axis=1, initial=0) / np.sqrt(sizes)
    return np.asarray(largest > -ndtri(level / 2 / max(scores.shape[1], 1)))
