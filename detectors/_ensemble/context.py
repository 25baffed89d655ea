"""A value that is out of context: none of its row's nearest neighbours comes close to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from occbench.detectors._ensemble.tail_probabilities import TailProbability, ceilings, log_mean_exp
from occbench.detectors._numerics.rows import Array

LEAST_P = 1 / 40


@dataclass(frozen=True)
class ContextGaps:
    """Judges each column alone, so that the noise of the others does not drown it in a distance.

    Coarse rounding opens such gaps too, so the score has a ceiling. ``points`` is the sample,
    transposed, and ``nearest`` gives each query's neighbours in it.
    """

    p_values: TailProbability
    ceiling: Array

    @classmethod
    def fit(cls, points: Array, nearest: Array) -> tuple[Self, Array]:
        p_values = TailProbability.of(gaps := _least_gaps(points, points.T, nearest))
        scores = log_mean_exp(p_values(gaps))[None]
        member = cls(p_values, ceilings(scores, LEAST_P))
        return member, np.minimum(scores, member.ceiling)

    def anomaly_scores(self, points: Array, queries: Array, nearest: Array) -> Array:
        neg_log_p = self.p_values(_least_gaps(points, queries, nearest), log_excess=True)
        return np.minimum(log_mean_exp(neg_log_p), self.ceiling)


def _least_gaps(points: Array, queries: Array, nearest: Array) -> Array:
    least = np.full(queries.T.shape, np.inf, np.float32)
    for each in nearest.T:
        np.minimum(least, np.abs(queries.T - points[:, each]), out=least)
    return least.astype(float)
