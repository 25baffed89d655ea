"""Elo ratings, as the maximum-likelihood fit of Bradley and Terry's model to pairwise wins.

On each data set every two detectors play one game, and a tie is half a win for each. One that is
rated 400 points above another is expected to beat it ten times as often as it loses.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

ANCHOR_RATING = 1000
POINTS = 400 / np.log(10)  # For each unit of log-odds.
RESAMPLES = 1000
RIDGE = 1e-6  # Without it, a detector that never wins would have no finite rating.


def games(scores: pd.DataFrame) -> NDArray[np.float64]:
    """At [s, i, j], what detector i won from j on set s. Higher wins, and NaN does not play."""
    own, other = scores.to_numpy()[:, :, None], scores.to_numpy()[:, None, :]
    return ((own > other) + (own == other) / 2) * (1 - np.eye(scores.shape[1]))


def win_rates(scores: pd.DataFrame) -> pd.Series:
    wins = games(scores).sum(axis=0)
    return pd.Series(wins.sum(axis=1), scores.columns) / (wins + wins.T).sum(axis=1)


def ratings(scores: pd.DataFrame, anchor: str) -> pd.DataFrame:
    """Return each column's rating, and a 95% percentile interval from a bootstrap over the rows.

    The anchor has the same rating in every resample, so an interval is for the distance from it.
    """
    count = len(scores)
    resampled = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
    low, high = np.quantile(_weighted(scores, anchor, resampled), [0.025, 0.975], axis=0)
    return point_ratings(scores, anchor).to_frame("elo").assign(elo_low=low, elo_high=high)


def point_ratings(scores: pd.DataFrame, anchor: str) -> pd.Series:
    return pd.Series(_weighted(scores, anchor, np.ones((1, len(scores))))[0], scores.columns)


def _weighted(scores: pd.DataFrame, anchor: str, weights: NDArray) -> NDArray[np.float64]:
    """The ratings under each row of ``weights``, which says how often each set counts."""
    strengths = _log_strengths(np.tensordot(weights, games(scores), 1))
    return ANCHOR_RATING + POINTS * (strengths - strengths[:, [scores.columns.get_loc(anchor)]])


def _log_strengths(wins: NDArray[np.float64]) -> NDArray[np.float64]:
    """Newton's method on the log-likelihood, for a stack of matrices of wins at once."""
    played, identity = wins + wins.transpose(0, 2, 1), np.eye(wins.shape[1])
    strengths = np.zeros(wins.shape[:2])
    for _ in range(100):
        chances = expit(strengths[:, :, None] - strengths[:, None, :])
        gradient = (wins - played * chances).sum(axis=2) - RIDGE * strengths
        weights = played * chances * (1 - chances)
        curvature = identity * (weights.sum(axis=2, keepdims=True) + RIDGE) - weights
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        strengths += step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / 2)
        if np.abs(step).max() < 1e-6:
            break
    return strengths
