"""The nearest-neighbour baseline."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from occbench.detectors._numerics.neighbours import neighbour_distances
from occbench.detectors._numerics.rows import Array
from occbench.detectors.base import Detector
from occbench.detectors.registry import register
from occbench.detectors.thresholds import Threshold


@register("knn")
class KNN(Detector):
    """Minus the mean distance to the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int
        k, or all the other rows if there are fewer.
    threshold, random_state
        See `Detector`.

    Examples
    --------
    >>> KNN(n_neighbors=2, threshold="mean-std").fit([[0], [1], [5]]).score_samples([[2]]).tolist()
    [-1.5]
    """

    def __init__(
        self, *, n_neighbors: int = 5, threshold: Threshold = 0.05, random_state: Any = None
    ) -> None:
        self.n_neighbors = n_neighbors
        self.threshold = threshold
        self.random_state = random_state

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array | None:
        self._require_positive("n_neighbors", whole=True)
        self.origin_ = np.median(X, axis=0).astype(np.float64)
        self.rows_ = X - self.origin_
        self.n_neighbors_ = max(1, min(self.n_neighbors, len(X) - 1))
        if len(X) == 1:
            return None
        # A fresh row is not its own neighbour, so a training row must not be either.
        return -neighbour_distances(X, self.n_neighbors_).mean(axis=1)

    def _score(self, X: Array) -> Array:
        total = sum(gaps.sum(axis=1) ** 0.5 for gaps in self._squared_gaps(X))
        return -np.asarray(total) / self.n_neighbors_

    def explain(self, X: ArrayLike) -> Array:
        """Return each column's mean squared gap to each row's neighbours."""
        return np.asarray(sum(self._squared_gaps(self._validated(X)))) / self.n_neighbors_

    def _squared_gaps(self, X: Array) -> Iterator[Array]:
        """Yield (x − neighbour)² for the nearest neighbour, then the next, and so on."""
        from sklearn.neighbors import NearestNeighbors

        X = X - self.origin_
        search = NearestNeighbors(n_neighbors=self.n_neighbors_).fit(self.rows_)
        for neighbours in search.kneighbors(X, return_distance=False).T:
            yield (X - self.rows_[neighbours]) ** 2
