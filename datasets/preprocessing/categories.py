"""Pool a column's categories, so that one is odd only by its frequency or its context.

With an indicator each, forty evenly used cities would all be rare, and any row could be blamed on
its city. And by Good and Turing, unseen values come as often as values that training had only once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from occbench.datasets.preprocessing.ranges import is_rare
from occbench.datasets.preprocessing.series import totals_by
from occbench.datasets.preprocessing.steps import Array

ORDINARY, ONCE = -2.0, -3.0  # The pools' codes.
COMMON = 0.1  # A value in this share of the rows is never pooled.
SIGNIFICANCE = 0.01  # For all of a column's values together.
MOST_ROWS = 20_000


@dataclass(frozen=True)
class Pooling:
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
