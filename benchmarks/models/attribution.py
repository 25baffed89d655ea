"""Say which of a table's columns drove a row's score."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from occbench.benchmarks.training.train import Trained
from occbench.detectors._numerics.rows import Array, squared_norms

MOST_NAMED = 3
LEAST_SHARE = 0.1


def method(trained: Trained, name: str) -> Callable[[Array], Any] | None:
    """An optional method of the detector, or of the estimator that it adapts."""
    return getattr(getattr(trained.detector, "estimator_", trained.detector), name, None)


def parts(trained: Trained, X: Array, typical: Array) -> Array:
    """Return each cell's part in its row's score."""
    own, sources = method(trained, "explain"), trained.preprocessor.sources
    if own and sources is not None:
        rows = trained.preprocessor.transform(X)
        if (given := np.asarray(own(rows))).shape != rows.shape:
            raise ValueError(
                f"the detector's explain(X) must give an array shaped like X, {rows.shape}, "
                f"not {given.shape}"
            )
        np.add.at((found := np.zeros(X.shape)).T, sources, given.T)
    else:
        found = _occlusion(trained, X, typical)
    found = found.clip(min=0)
    # Where a score has saturated, no single column moves it.
    if (is_stuck := ~(found.sum(axis=1) > 0)).any():
        found[is_stuck] = _departures(trained, X[is_stuck], typical)
    return found


def _occlusion(trained: Trained, X: Array, typical: Array) -> Array:
    """How much more normal each row scores with one column at a time made typical."""
    scores, places = trained.score_samples(X), np.arange(X.shape[1])
    mended = (np.where(places == at, typical, X) for at in places)
    return np.column_stack([trained.score_samples(rows) - scores for rows in mended])


def _departures(trained: Trained, X: Array, typical: Array) -> Array:
    """How far each column alone takes a row from the typical one, squared."""
    prepare, places = trained.preprocessor.transform, np.arange(X.shape[1])
    alone, centre = (np.where(places == at, X, typical) for at in places), prepare(typical)
    return np.column_stack([squared_norms(prepare(rows) - centre) for rows in alone])


def worded(row: Array, names: Sequence[str]) -> str:
    shares = row / (row.sum() or 1)
    ranked = np.argsort(-shares, kind="stable")[:MOST_NAMED]
    named = [place for place in ranked if shares[place] >= min(LEAST_SHARE, shares.max())]
    return "; ".join(f"{names[at]} ({shares[at]:.0%})" for at in named if shares[at])
