"""The contract that every detector keeps: checked input, checked scores and a threshold."""

import math
import warnings
from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from occbench.detectors import thresholds
from occbench.detectors._numerics.rows import Array, distinct_rows, row_hashes
from occbench.detectors.thresholds import Calibration, Threshold


class Detector(OutlierMixin, BaseEstimator, ABC):
    """A scikit-learn outlier estimator that learns from normal rows alone.

    A subclass takes ``threshold`` and ``random_state`` and writes ``_train`` and ``_score``.

    Parameters
    ----------
    threshold : float, "mean-std" or "native"
        A float is a false-alarm rate, calibrated on a fifth of the rows, which training does not
        see. "mean-std" cuts one standard deviation below the mean training score, and "native" at
        the method's own boundary; both train on every row.

    Attributes
    ----------
    offset_ : float
        The cut: a row that scores lower is anomalous.
    calibration_ : Calibration
        Gives the cut for other rules.
    """

    threshold: Threshold
    random_state: Any

    @abstractmethod
    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array | None:
        """Learn from ``X``, and return its scores if they come for free.

        ``weights`` are all 1 unless the subclass's ``fit`` takes ``sample_weight``.
        """

    @abstractmethod
    def _score(self, X: Array) -> Array:
        """Return one number per row, higher for more normal rows."""

    def _boundary(self) -> float | None:
        """The score on the method's own boundary, if it has one."""
        return None

    def _remote_score(self) -> float | None:
        """The score of a row that is infinitely far away, if that is finite."""
        return None

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn what is normal from the rows of ``X``, and set the threshold."""
        rows = self._validated(X, reset=True)
        return self._fit(rows, np.ones(len(rows)))

    def score_samples(self, X: ArrayLike) -> Array:
        """Return one score per row; higher is more normal."""
        return self._checked_scores(self._validated(X))

    def decision_function(self, X: ArrayLike) -> Array:
        """Return the scores less the cut; negative is anomalous."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Array:
        """Return +1 for each normal row and −1 for each anomalous one."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "offset_")

    def _validated(self, X: ArrayLike, *, reset: bool = False) -> Array:
        if reset:
            self.__dict__.pop("offset_", None)  # A refit that fails must not leave half a model.
        else:
            check_is_fitted(self)
        return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], order="C")

    def _fit(self, X: Array, weights: Array) -> Self:
        rule = thresholds.check_rule(self.threshold)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        held_out = X[:0]
        if thresholds.is_rate(rule):
            X, weights, held_out = _hold_out(X, weights, rng)
            if shortfall := thresholds.rate_shortfall(float(rule), len(held_out)):
                warnings.warn(shortfall, stacklevel=3)

        scores = self._train(X, weights, rng)
        scores = self._checked_scores(X) if scores is None else self._finite(scores)
        # Two rows can rightly tie, on opposite sides of a sphere.
        if np.ptp(scores) == 0 and len(distinct_rows(X)[0]) > 2:
            raise ValueError(
                f"{self._name()} gave every training row the same score, so it learned nothing; "
                "check its parameters against the scale of the data"
            )

        deviations = scores - scores[0]  # Equal scores then have a spread of exactly zero.
        shift = np.average(deviations, weights=weights)
        self.calibration_ = Calibration(
            mean=float(scores[0] + shift),
            std=float(np.sqrt(np.average((deviations - shift) ** 2, weights=weights))),
            held_out=self._checked_scores(held_out) if len(held_out) else np.empty(0),
            boundary=self._boundary(),
            remote=self._remote_score(),
        )
        self.offset_ = self.calibration_.cut(rule)
        return self

    def _checked_scores(self, X: Array) -> Array:
        first, inverse = distinct_rows(X)
        rows = X if len(first) > 0.95 * len(X) else X[first]  # A few copies do not pay for this.
        scores = self._finite(self._score(rows))
        if scores.shape != (len(rows),):
            raise ValueError(
                f"{self._name()} must give one score per row, but gave an array of shape "
                f"{scores.shape} for {len(rows)} rows"
            )
        return scores if rows is X else scores[inverse]

    def _finite(self, scores: Array) -> Array:
        scores = np.asarray(scores, dtype=np.float64)
        if not np.isfinite(scores).all():
            raise ValueError(f"{self._name()} gave scores that are not finite numbers")
        return scores

    def _name(self) -> str:
        return type(self).__name__

    def _require_positive(self, *names: str, whole: bool = False, or_zero: bool = False) -> None:
        for name in names:
            value = getattr(self, name)
            is_number = isinstance(value, Integral if whole else Real) and math.isfinite(value)
            if not is_number or value < 0 or (value == 0 and not or_zero):
                sign = "non-negative" if or_zero else "positive"
                kind = "whole number" if whole else "number"
                raise ValueError(f"{name} must be a {sign} {kind}, not {value!r}")

    def _require_choice(self, name: str, *choices: str) -> None:
        if (value := getattr(self, name)) not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def row_counts(weights: Array) -> Array:
    """How many rows each row stands for: whole-number weights are counts, as in scikit-learn."""
    are_counts = np.array_equal(weights, np.round(weights)) and weights.sum() < 2**53
    return weights.astype(np.int64) if are_counts else np.ones(len(weights), dtype=np.int64)


def _hold_out(X: Array, weights: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return the training rows, their weights, and the rows drawn out for calibration."""
    counts = row_counts(weights)
    total = int(counts.sum())
    if total < 2:
        raise ValueError("1 sample is too few to both train on and calibrate a false-alarm rate")
    # Drawing in order of content gives the same rows however they are ordered or merged.
    order = np.argsort(row_hashes(X), kind="stable")
    places = rng.choice(total, thresholds.held_out_size(total), replace=False)
    drawn = order[np.searchsorted(np.cumsum(counts[order]), places, side="right")]
    left = counts - np.bincount(drawn, minlength=len(X))
    kept = left > 0
    return X[kept], (weights / counts * left)[kept], X[drawn]
