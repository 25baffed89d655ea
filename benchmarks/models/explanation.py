"""Say which of a table's columns drove a row's score."""

from collections.abc import Callable
from typing import Any

import numpy as np

from occbench.benchmarks.models.model import Model
from occbench.detectors._numerics.rows import Array

MOST_NAMED = 3
LEAST_SHARE = 0.1


def method(model: Model, name: str) -> Callable[[Array], Any] | None:
    """An optional method of the detector, or of the estimator that it adapts."""
    return getattr(getattr(model.detector, "estimator_", model.detector), name, None)


def explain(model: Model, rows: Array) -> list[str]:
    """Name the main columns for each prepared row, with their shares: "load (71%); site (20%)"."""
    if not len(rows):
        return []
    typical = _typical_row(model)
    if own := method(model, "explain"):
        parts = np.asarray(own(rows))
        if parts.shape != rows.shape:
            raise ValueError(
                f"the explain(X) of {model.name} must give an array shaped like X, {rows.shape}, "
                f"not {parts.shape}"
            )
        parts = _by_column(model, parts)
    else:
        parts = _occlusion(model, rows, typical)
    parts = parts.clip(min=0)
    # Where a score has saturated, no single column moves it.
    is_stuck = ~(parts.sum(axis=1) > 0)
    parts[is_stuck] = _by_column(model, (rows[is_stuck] - typical) ** 2)
    return [_worded(model, row) for row in parts]


def _occlusion(model: Model, rows: Array, typical: Array) -> Array:
    """How much more normal each row scores with one column at a time made typical."""
    scores, sources = model.detector.score_samples(rows), model.preparation.sources
    mended = (np.where(sources == place, typical, rows) for place in range(len(model.columns)))
    return np.column_stack([model.detector.score_samples(X) - scores for X in mended])


def _typical_row(model: Model) -> Array:
    """Each number's median and each category's commonest value."""
    row = np.full((1, len(model.columns)), np.nan)
    row[0, list(model.preparation.categorical)] = [c[0] for c in model.preparation.categories]
    return model.preparation.transform(row)


def _by_column(model: Model, parts: Array) -> Array:
    totals = np.zeros((len(model.columns), len(parts)))
    np.add.at(totals, model.preparation.sources, parts.T)
    return totals.T


def _worded(model: Model, parts: Array) -> str:
    shares = parts / (parts.sum() or 1)
    ranked = np.argsort(-shares, kind="stable")[:MOST_NAMED]
    named = [place for place in ranked if shares[place] >= min(LEAST_SHARE, shares.max())]
    return "; ".join(f"{model.columns[at].name} ({shares[at]:.0%})" for at in named if shares[at])
