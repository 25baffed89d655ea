"""Find the columns that drift among normal rows, and keep the drift from the detector.

A threshold must allow for a drifting column's future values, and can then be too lax to catch a
fault in any other. So the column is dropped, or replaced by its residual from a regression on
other drifting columns. Down-weighting it would not affect a detector that ignores scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from occbench.datasets.preprocessing.ranges import Ranges
from occbench.datasets.preprocessing.steps import Array

PERIODS = 5
CRITICAL_CHI_SQUARED = 23.5  # χ² with four degrees of freedom exceeds it once in 10,000 times.
# Values of η², the share of a column's variance that lies between the periods.
DRIFTING, STEADY = 0.25, 0.05
NEW_CATEGORIES = 0.1  # The share of later rows with an unseen category that counts as drift.
EXTRAPOLATION = 3
MOST_ANCHORS = 3
FEWEST_RELATED = 100  # Rows to fit a relation on.


@dataclass(frozen=True)
class Relation:
    """A regression of a column on drifting ones, its anchors, whose residuals do not drift."""

    column: int
    anchors: tuple[int, ...]
    weights: Array

    def residuals(self, X: Array) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            return np.asarray(X[:, self.column] - X[:, list(self.anchors)] @ self.weights)


@dataclass(frozen=True)
class Drift:
    dropped: tuple[int, ...] = ()
    relations: tuple[Relation, ...] = ()
    kept: tuple[int, ...] = ()
    """Drifting columns that stay as they are, because they drift little or no others are left."""

    @classmethod
    def fit(cls, X: Array, is_numeric: NDArray[np.bool_], varies: NDArray[np.bool_]) -> Self:
        """``X`` is in time order. Its blanks are NaN."""
        shares = _drift_shares(X, is_numeric)
        anchors: list[int] = []
        relations = []
        for column in (int(at) for at in np.argsort(-shares, kind="stable") if shares[at]):
            numeric = [at for at in anchors if is_numeric[at]][:MOST_ANCHORS]
            steady = min(STEADY, shares[column] / 4)
            if is_numeric[column] and (relation := _relation(X, column, numeric, steady)):
                relations.append(relation)
            elif shares[column] > DRIFTING or not is_numeric[column]:
                anchors.append(column)
        if len(anchors) == varies.sum():  # Something must be left to learn from.
            anchors = [at for at in anchors if not is_numeric[at] and is_numeric[anchors].any()]
        dealt_with = [*anchors, *(relation.column for relation in relations)]
        kept = np.setdiff1d(np.flatnonzero(shares * is_numeric), dealt_with)
        return cls(tuple(sorted(anchors)), tuple(relations), tuple(kept.tolist()))

    @property
    def columns(self) -> tuple[int, ...]:
        return *self.dropped, *(relation.column for relation in self.relations)

    def remove(self, X: Array) -> Array:
        """Zero the dropped columns, and replace the related ones by their residuals, in place."""
        for relation in self.relations:
            X[:, relation.column] = relation.residuals(X)
        X[:, list(self.dropped)] = 0
        return X

    def extrapolated(self, earlier: Array, later: Array) -> Array:
        """Return the ``later`` rows, with the kept columns' drift since the ``earlier`` extended.

        Future drift often exceeds any in the past, and a threshold must allow for it. The shift is
        between medians, which ignore bursts and keep whole numbers whole.
        """
        later = later.astype(np.float64)
        for at in self.kept:
            moved = np.nan_to_num(_median(later[:, at]) - _median(earlier[:, at]))
            later[:, at] += (EXTRAPOLATION - 1) * moved
        return later


def drifting_columns(X: Array, categorical: Sequence[int]) -> list[int]:
    """The columns that drift most of all among rows in time order, the worst first."""
    is_numeric = ~np.isin(np.arange(X.shape[1]), categorical)
    is_outlier = Ranges.fit(X, is_numeric).are_outside(X)
    shares = _drift_shares(np.where(is_outlier, np.nan, X), is_numeric)
    least = np.where(is_numeric, DRIFTING, 0)
    return [int(at) for at in np.argsort(-shares, kind="stable") if shares[at] > least[at]]


def _drift_shares(X: Array, is_numeric: NDArray[np.bool_]) -> Array:
    """How much each column drifts, from 0 to 1, or 0 if that is too little to matter.

    For numbers it is η², if a one-way analysis of variance finds it significant. For categories it
    is the share of the later half's rows whose category the earlier half lacks.
    """
    shares = np.zeros(X.shape[1])
    for at, column in enumerate(X.T):
        values = column[np.isfinite(column)]
        if len(values) <= CRITICAL_CHI_SQUARED:
            continue
        if is_numeric[at]:
            share, least = _eta_squared(values), max(STEADY, CRITICAL_CHI_SQUARED / len(values))
        else:
            earlier, later = np.array_split(values, 2)
            # A column of many rare categories brings new ones at any time.
            by_chance = np.isin(values[1::2], values[::2], invert=True).mean()
            share, least = np.isin(later, earlier, invert=True).mean(), NEW_CATEGORIES + by_chance
        shares[at] = share * (share > least)
    return shares


def _median(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(np.quantile(finite, 0.5, method="lower")) if len(finite) else np.nan


def _eta_squared(values: Array) -> float:
    if not (span := np.ptp(values)):
        return 0.0
    scaled = (values - values.min()) / span
    return float(np.var([part.mean() for part in np.array_split(scaled, PERIODS)]) / scaled.var())


def _relation(X: Array, column: int, anchors: list[int], steady: float) -> Relation | None:
    """Regress a column on as few anchors as leave its residuals steady.

    Any two trends correlate spuriously. So weights from the earlier half must hold for the later
    half, and must explain the fluctuations about the trend too.
    """
    for count in range(1, len(anchors) + 1):
        rows = X[:, [column, *anchors[:count]]]
        rows = rows[np.isfinite(rows).all(axis=1)]
        if len(rows) < FEWEST_RELATED:
            break
        residuals = rows[:, 0] - rows[:, 1:] @ _regression_weights(rows[: len(rows) // 2])
        if (
            _eta_squared(residuals) < steady
            and _detrended_variance(residuals) < _detrended_variance(rows[:, 0]) / 2
        ):
            return Relation(column, tuple(anchors[:count]), _regression_weights(rows))
    return None


def _regression_weights(rows: Array) -> Array:
    """Regress the first column on the rest."""
    means = _segment_means(rows)
    spreads = np.where(means.std(axis=0) > 0, means.std(axis=0), 1)
    scaled = (means - means.mean(axis=0)) / spreads
    return np.asarray(np.linalg.lstsq(scaled[:, 1:], scaled[:, 0])[0] * spreads[0] / spreads[1:])


def _detrended_variance(values: Array) -> float:
    """The variance of the segments' means about a quadratic trend."""
    means = _segment_means(values)
    time = np.arange(len(means))
    return float(np.var(means - np.polynomial.Polynomial.fit(time, means, 2)(time)))


def _segment_means(rows: Array) -> Array:
    """Means of consecutive segments, which keep the drift and average out the noise."""
    return np.array([part.mean(axis=0) for part in np.array_split(rows, 4 * PERIODS)])
