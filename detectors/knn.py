"""The nearest-neighbour baseline."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from occbench.common.arrays import Array
from occbench.detectors._numerics.neighbours import nearest
from occbench.detectors.base import Detector, SearchSpace
from occbench.detectors.registry import register


@register("knn")
@dataclass(kw_only=True, eq=False, repr=False)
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

    n_neighbors: int = 5
    search_space: ClassVar[SearchSpace] = {
        "n_neighbors": [1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100]
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array | None:
        self._require_positive("n_neighbors", whole=True)
        self.rows_ = X.astype(np.float64)
        self.n_neighbors_ = max(1, min(self.n_neighbors, len(X) - 1))
        if len(X) == 1:
            return None
        # A fresh row is not its own neighbour, so a training row must not be either.
        return -nearest(self.rows_, self.n_neighbors_, share=True).distances.mean(axis=1)

    def _score(self, X: Array) -> Array:
        found = nearest(self.rows_, self.n_neighbors_, X.astype(np.float64, copy=False), share=True)
        return -found.distances.mean(axis=1)

    def explain(self, X: ArrayLike) -> Array:
        """Return each column's mean squared gap to each row's neighbours."""
        rows = self._validated(X).astype(np.float64, copy=False)
        found = nearest(self.rows_, self.n_neighbors_, rows).indices
        return np.asarray(sum((rows - self.rows_[each]) ** 2 for each in found.T)) / found.shape[1]
