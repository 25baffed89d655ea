"""The contract that every detector keeps: checked input, checked scores and a threshold."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from occbench.common.arrays import Array
from occbench.detectors import thresholds
from occbench.detectors._numerics.rows import distinct_rows
from occbench.detectors.thresholds import Calibration, Threshold

SearchSpace = dict[str, list[Any]]


@dataclass(kw_only=True, eq=False, repr=False)
class Detector(OutlierMixin, BaseEstimator, ABC):
    """A scikit-learn outlier estimator that learns from normal rows alone.

    A subclass writes ``_train`` and ``_score``. It can list its hyperparameters as dataclass
    fields, which gives the constructor that scikit-learn expects: one that only stores them.

    Parameters
    ----------
    threshold : float, "mean-std" or "native"
        A float is a false-alarm rate, calibrated on a fifth of the rows, which training does not
        see (split conformal calibration). "mean-std" is one standard deviation below the mean
        training score, and "native" is the method's own boundary; both train on every row.

    Attributes
    ----------
    offset_ : float
        The threshold: a row that scores lower is anomalous.
    calibration_ : Calibration
        Gives the threshold for other rules.
    """

    threshold: Threshold = 0.05
    random_state: Any = None
    search_space: ClassVar[SearchSpace] = {}
    """The values that a suite's ``budget`` may try for each hyperparameter, with its default."""
    _merges_copies = True
    """Whether to score copies of a row once, which is right if no score depends on the batch."""

    @abstractmethod
    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array | None:
        """Learn from ``X``, and return its scores if training has already computed them.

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

    @staticmethod
    def wrapped_detectors(params: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
        """Return the name and hyperparameters of each detector that a fit with these creates."""
        return []

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn what is normal from the rows of ``X``, and set the threshold."""
        rows = self._validated(X, reset=True)
        return self._fit(rows, np.ones(len(rows)))

    def set_window_shape(self, shape: tuple[int, int]) -> None:
        """Fill in the hyperparameter ``window_shape``, if there is one."""
        if hasattr(self, "window_shape"):
            self.window_shape = shape

    def new_generator(self) -> np.random.Generator:
        """Return the generator for every random draw in one fit."""
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def fit_uncalibrated(self, X: ArrayLike, rng: np.random.Generator) -> Self:
        """Learn from every row, for a caller that holds out its own and will call `calibrate`."""
        rows = self._validated(X, reset=True)
        self._learn(rows, np.ones(len(rows)), rng).offset_ = -math.inf
        return self

    def calibrate(self, held_out_scores: Array) -> Self:
        """Set the threshold. A rate needs the scores of normal rows that training never saw."""
        self.calibration_: Calibration = replace(self.calibration_, held_out=held_out_scores)
        if self.threshold == "mean-std" and not self.calibration_.std:
            warnings.warn(
                "The training rows all have one score, so 'mean-std' flags any row that scores "
                "lower. Use a false-alarm rate.",
                stacklevel=2,
            )
        self.offset_: float = self.calibration_.threshold(thresholds.check_rule(self.threshold))
        return self

    def score_samples(self, X: ArrayLike) -> Array:
        """Return one score per row; higher is more normal."""
        return self._checked_scores(self._validated(X))

    def decision_function(self, X: ArrayLike) -> Array:
        """Return the scores minus the threshold; negative is anomalous."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Array:
        """Return +1 for each normal row and −1 for each anomalous one."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "offset_")

    def _validated(self, X: ArrayLike, *, reset: bool = False) -> Array:
        if reset:
            self.__dict__.pop("offset_", None)  # A refit that fails must not leave half a model.
        elif self._is_valid_already(X):  # scikit-learn's checks take longer than scoring a row.
            return X  # type: ignore[return-value]
        else:
            check_is_fitted(self)
        form = {"dtype": [np.float64, np.float32], "order": "C"}
        return validate_data(self, X, reset=reset, ensure_all_finite=not self._takes_blanks, **form)

    def _is_valid_already(self, X: Any) -> bool:
        is_plain = type(X) is np.ndarray and X.dtype == np.float64 and X.flags.c_contiguous
        if not is_plain or not hasattr(self, "offset_") or hasattr(self, "feature_names_in_"):
            return False
        return X.shape[1:] == (self.n_features_in_,) and X.size > 0 and np.isfinite(X).all()

    @property
    def _takes_blanks(self) -> bool:
        return False

    def _fit(self, X: Array, weights: Array) -> Self:
        rule, rng = thresholds.check_rule(self.threshold), self.new_generator()
        if not thresholds.is_rate(rule):
            return self._learn(X, weights, rng).calibrate(np.empty(0))
        counts = row_counts(weights)
        held_out = thresholds.draw_held_out(X, counts, rng)
        if shortfall := thresholds.rate_shortfall(float(rule), len(held_out)):
            warnings.warn(shortfall, stacklevel=3)
        left = counts - np.bincount(held_out, minlength=len(X))
        self._learn(X[left > 0], (weights / counts * left)[left > 0], rng)
        return self.calibrate(self._checked_scores(X[held_out]))

    def _learn(self, X: Array, weights: Array, rng: np.random.Generator) -> Self:
        scores = self._train(X, weights, rng)
        scores = self._checked_scores(X) if scores is None else self._finite(scores)
        if np.ptp(scores) == 0 and self._learned_nothing(X, scores[0]):
            raise ValueError(
                f"{self._name()} gave every training row the same score, so it learned nothing; "
                "check its hyperparameters against the scale of the data"
            )

        self.calibration_ = Calibration(
            *thresholds.score_moments(scores, weights),
            held_out=np.empty(0),
            boundary=self._boundary(),
            remote=self._remote_score(),
        )
        return self

    def _learned_nothing(self, X: Array, score: float) -> bool:
        """The training rows ``X`` all have one score. Say whether that shows a failed fit."""
        first, inverse = distinct_rows(X)
        # Copies of a row can rightly tie, and so can two rows on opposite sides of a sphere.
        if np.count_nonzero(np.bincount(inverse) == 1) <= 2:
            return False
        if self._remote_score() is not None:  # Its kernels are too narrow, or too wide.
            return True
        # Rows that are each their own nearest neighbour tie, but points between them do not.
        rows = X[first[:100]]
        shares = np.linspace(0.3, 0.5, len(rows), dtype=X.dtype)[:, None]
        between = self._checked_scores(rows + shares * (np.roll(rows, 1, axis=0) - rows))
        return bool(np.ptp(between) <= 1e-9 * np.abs(between - score).max())

    def _checked_scores(self, X: Array) -> Array:
        rows = X
        if self._merges_copies and len(X) > 1:
            first, inverse = distinct_rows(X)
            rows = X if len(first) > 0.95 * len(X) else X[first]  # Too few copies to save time.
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

    def _require_positive(
        self, *names: str, whole: bool = False, or_zero: bool = False, or_none: bool = False
    ) -> None:
        for name in names:
            if (value := getattr(self, name)) is None and or_none:
                continue
            is_number = isinstance(value, Integral if whole else Real) and math.isfinite(value)
            if not is_number or value < 0 or (value == 0 and not or_zero):
                sign = "non-negative" if or_zero else "positive"
                kind = "whole number" if whole else "number"
                raise ValueError(f"{name} must be a {sign} {kind}, not {value!r}")

    def _require_fraction(self, name: str, *, or_zero: bool = False) -> None:
        self._require_positive(name, or_zero=or_zero)
        if (value := getattr(self, name)) > 1:
            raise ValueError(f"{name} must be at most 1, not {value!r}")

    def _require_choice(self, name: str, *choices: object) -> None:
        if (value := getattr(self, name)) not in choices:
            raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")


def row_counts(weights: Array) -> Array:
    """How many rows each row stands for: whole-number weights are counts, as in scikit-learn."""
    are_counts = np.array_equal(weights, np.round(weights)) and weights.sum() < 2**53
    return weights.astype(np.int64) if are_counts else np.ones(len(weights), dtype=np.int64)


def resolve_width(name: str, width: object, n_features: int) -> int:
    """Return a width that is given as a count, or as a fraction of the number of columns."""
    if isinstance(width, Integral) and int(width) >= 1:
        return int(width)
    if isinstance(width, Real) and 0 < float(width) < 1:
        return max(1, round(float(width) * n_features))
    raise ValueError(
        f"{name} must be a positive whole number, or a fraction of the columns between 0 and 1, "
        f"not {width!r}"
    )


def row_shape(image_shape: Any, n_features: int) -> tuple[int, ...]:
    """Return (columns,) for a table, and (channels, height, width) for images."""
    if image_shape is None:
        return (n_features,)
    if not _are_sizes(image_shape) or len(image_shape) not in (2, 3):
        raise ValueError(
            "image_shape must be (height, width) or (channels, height, width) in positive whole "
            f"numbers, not {image_shape!r}"
        )
    if (n_values := math.prod(image_shape)) != n_features:
        raise ValueError(
            f"image_shape {image_shape!r} has {n_values} values, but a row has {n_features}"
        )
    return (1, *image_shape)[-3:]


def check_sizes(name: str, sizes: Any) -> None:
    if not _are_sizes(sizes) or not len(sizes):
        raise ValueError(f"{name} must be a list of positive whole numbers, not {sizes!r}")


def _are_sizes(sizes: Any) -> bool:
    is_list = isinstance(sizes, Sequence | np.ndarray)
    return is_list and all(isinstance(n, Integral) and int(n) > 0 for n in sizes)


def optional_method(detector: Detector, name: str) -> Callable[[Array], Any] | None:
    """A method such as ``explain``, of the detector or of the estimator that it adapts."""
    return getattr(getattr(detector, "estimator_", detector), name, None)


def occlusion(score_samples: Callable[[Array], Array], X: Array, typical: Array) -> Array:
    """How much more normal each row scores with one column at a time set to its typical value."""
    columns = np.arange(X.shape[1])
    occluded = [score_samples(np.where(columns == at, typical, X)) for at in columns]
    return (np.array(occluded) - score_samples(X)).T
