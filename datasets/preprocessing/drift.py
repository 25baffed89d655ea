"""Find the columns whose level differs from one period of a log to another."""

import numpy as np

from occbench.datasets.preprocessing.series import Series, means_by
from occbench.datasets.preprocessing.steps import Array

PERIODS = 5


def _drifts(X: Array, series: Series) -> Array:
    """How far each period's mean is from its own series', scaled so that the squares sum to B."""
    periods = series.periods(PERIODS)
    means = means_by(periods, X, PERIODS * (periods.max() // PERIODS + 1))
    by_series = means.reshape(-1, PERIODS, X.shape[1])
    drifts = np.nan_to_num(by_series - np.nanmean(by_series, axis=1, keepdims=True))
    shares = np.bincount(periods, minlength=len(means)) / len(X)
    return np.asarray(drifts.reshape(means.shape) * np.sqrt(shares)[:, None])


def drifting_columns(X: Array, series: Series) -> list[int]:
    """Those with over a quarter of their variance between periods, the worst first."""
    X = np.nan_to_num(X - series.means(X)[series.subject], posinf=0, neginf=0)
    shares = np.square(_drifts(X, series)).sum(axis=0) / np.maximum(X.var(axis=0), 1e-300)
    return [int(at) for at in np.argsort(-shares, kind="stable") if shares[at] > 0.25]
