"""Make a detector of any estimator that has ``fit`` and a way to score rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from occbench.common.arrays import Array
from occbench.common.wording import some_of
from occbench.detectors.base import Detector
from occbench.detectors.plugins import enter_for
from occbench.detectors.third_party import follows_pyod

NEW_CATEGORY = "(new category)"  # Any that the training table lacked, since they share one code.


@dataclass(eq=False, repr=False)
class Adapter(Detector):
    """Wraps a third-party estimator, to give it occbench's sign of scores and its thresholds.

    Parameters
    ----------
    estimator : estimator
        It is cloned before fitting. If its own ``random_state`` is None, it is given a seed.
    headings : dict or None
        With these the estimator gets a DataFrame. Each column has its dtype and any categories, of
        which the rows hold the codes.
    threshold, random_state
        See `Detector`.
    """

    estimator: Any
    headings: dict[str, tuple[Any, tuple[Any, ...]]] | None = None
    _merges_copies = False  # The estimator gets the whole batch, since it may be transductive.

    @property
    def loss_curve_(self) -> Any:
        """The estimator's loss in each epoch. If it keeps none, there is no such attribute."""
        history: Any = getattr(self.estimator_, "history_", ())
        if follows_pyod(type(self.estimator_)) and "loss" in history:
            return history["loss"]
        return self.estimator_.loss_curve_

    @property
    def _last_step(self) -> Any:
        """A pipeline scores as its last step does."""
        return self.estimator_[-1] if type(self.estimator_) is Pipeline else self.estimator_

    @property
    def _takes_blanks(self) -> bool:
        return isinstance(self.estimator, Pipeline)  # It may have an imputer.

    def set_window_shape(self, shape: tuple[int, int]) -> None:
        self.estimator = clone(self.estimator, safe=False)
        for owner in self.estimator if isinstance(self.estimator, Pipeline) else [self.estimator]:
            if hasattr(owner, "window_shape"):
                owner.window_shape = shape

    def _estimator_input(self, X: Array) -> Any:
        """A copy, because the estimator may change its input in place."""
        if self.headings is None:
            return X.copy()
        import pandas as pd

        columns = {}
        for (name, (dtype, categories)), values in zip(self.headings.items(), X.T, strict=True):
            column = pd.Series(values)
            if categories:
                spellings = dict(enumerate([*categories, NEW_CATEGORY]))
                column = column.clip(upper=len(categories)).map(spellings)
            match dtype:
                case {"categories": levels, "ordered": ordered}:  # The same for every batch.
                    new = [NEW_CATEGORY] * bool((values >= len(categories)).any())
                    column = pd.Categorical(column, [*levels, *new], ordered)
                case int(width):
                    texts = column.map(partial(_spelt, width=width), na_action="ignore")
                    column = pd.Series(texts.to_numpy(object))  # It is text even if all is blank.
                case "int64" | "bool" if _converts_exactly(column, dtype):
                    column = column.astype(dtype)
            columns[name] = column
        return pd.DataFrame(columns)

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array | None:
        enter_for(type(self.estimator))
        self.estimator_ = clone(self.estimator, safe=False)
        params = self.estimator_.get_params() if hasattr(self.estimator_, "get_params") else {}
        for name, value in params.items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                self.estimator_.set_params(**{name: int(rng.integers(2**31))})
            if name.rpartition("__")[2] == "novelty":  # Or LocalOutlierFactor scores no new rows.
                self.estimator_.set_params(**{name: True})
            if name == "n_features" and value is None and follows_pyod(type(self.estimator_)):
                self.estimator_.set_params(n_features=X.shape[1])
        self.estimator_.fit(self._estimator_input(X))
        # Neighbour methods keep training scores in which no row is its own neighbour.
        if follows_pyod(type(self._last_step)):
            return -np.ravel(self._last_step.decision_scores_)
        return getattr(self._last_step, "negative_outlier_factor_", None)

    def _score(self, X: Array) -> Array:
        enter_for(type(self.estimator_))
        if follows_pyod(type(self._last_step)):
            return -np.ravel(self.estimator_.decision_function(self._estimator_input(X)))
        return self.estimator_.score_samples(self._estimator_input(X))

    def _boundary(self) -> float | None:
        if follows_pyod(type(self._last_step)):
            return -float(self._last_step.threshold_)
        offset = getattr(self._last_step, "offset_", None)
        return float(np.ravel(offset)[0]) if offset is not None and np.size(offset) == 1 else None

    def _name(self) -> str:
        return type(self.estimator).__name__


def check_positions(detector: Detector, given: Iterable[str] | None, whole: Sequence[str]) -> None:
    """Refuse a pipeline whose positions pick other columns of those given than of the table."""
    if given is None or not isinstance(detector, Adapter):
        return
    from sklearn.compose import ColumnTransformer  # It is slow to load.

    parts, features = detector.estimator.get_params().values(), list(given)
    for transformer in (part for part in parts if isinstance(part, ColumnTransformer)):
        for name, _, picked in transformer.transformers:
            is_all = isinstance(picked, slice) and picked in (slice(None), slice(0, None))
            if not is_all and _at(picked, features) != _at(picked, whole):
                raise ValueError(
                    f"the pipeline's step {name!r} picks columns by position, but it gets only "
                    f"{some_of(features)}; give it a table of just those, or pick only by name"
                )


def _at(positions: Any, names: Sequence[str]) -> Any:
    """The names that a ColumnTransformer's positions pick. None if those are no positions in it."""
    try:
        return np.array(names, object)[positions, None].tolist()
    except (IndexError, TypeError):
        return None


def _spelt(number: float, width: int) -> str:
    return np.format_float_positional(number, trim="-").zfill(width)


def _converts_exactly(column: Any, dtype: str) -> bool:
    if column.dtype.kind not in "iuf" or not np.isfinite(column).all():
        return False
    return bool((column.astype(dtype) == column).all())
