"""The local outlier factor of Breunig, Kriegel, Ng and Sander (2000)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.neighbours import NearestNeighbours, nearest
from occbench.detectors._numerics.rows import distinct_rows
from occbench.detectors.base import Detector, SearchSpace
from occbench.detectors.registry import register


@register("lof")
@dataclass(kw_only=True, eq=False, repr=False)
class LOF(Detector):
    """Minus how many times denser a row's neighbours lie than the row itself.

    With N(x) the k nearest distinct training rows, and r(y) the distance from y to its k-th::

        density(x) = 1 / mean max(‖x − y‖, r(y)), over y in N(x)
        LOF(x)     = mean density(y) / density(x), over y in N(x)

    Copies of a training row count once, or k of them would be infinitely dense. On distinct rows
    the scores are those of scikit-learn's ``LocalOutlierFactor``.

    Parameters
    ----------
    n_neighbors : int
        k, or all the other distinct rows if there are fewer.
    threshold, random_state
        See `Detector`. "native" is at a factor of 1.5.

    Attributes
    ----------
    rows_, radii_, densities_ : ndarray
        The distinct training rows, and r and the density of each.
    n_neighbors_ : int
    floor_ : float
        A tiny distance that is added to each mean, so that no density is infinite.

    Examples
    --------
    >>> model = LOF(n_neighbors=1, threshold="native").fit([[0], [0], [1], [2]])
    >>> model.score_samples([[0], [5]]).round(6).tolist()
    [-1.0, -3.0]
    """

    n_neighbors: int = 20
    search_space: ClassVar[SearchSpace] = {
        "n_neighbors": [2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150]
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array:
        self._require_positive("n_neighbors", whole=True)
        first, inverse = distinct_rows(X)
        self.rows_ = X[first].astype(np.float64, copy=False)
        self.n_neighbors_ = max(1, min(self.n_neighbors, len(first) - 1))
        # A lone row has no neighbour but itself.
        queries = self.rows_ if len(first) == 1 else None
        found = nearest(self.rows_, self.n_neighbors_, queries, share=True)
        self.radii_ = found.distances[:, -1].copy()
        self.floor_ = 1e-10 * float(np.median(self.radii_) or 1)
        self.densities_ = 1 / self._mean_reach(found)
        return -self._factors(found)[inverse]

    def _score(self, X: Array) -> Array:
        return -self._factors(nearest(self.rows_, self.n_neighbors_, X, share=True))

    def _boundary(self) -> float:
        return -1.5

    def _mean_reach(self, found: NearestNeighbours) -> Array:
        return np.maximum(found.distances, self.radii_[found.indices]).mean(axis=1) + self.floor_

    def _factors(self, found: NearestNeighbours) -> Array:
        return self.densities_[found.indices].mean(axis=1) * self._mean_reach(found)
