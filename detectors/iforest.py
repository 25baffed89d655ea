"""The isolation forest of Liu, Ting and Zhou (2008)."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.forest import Forest
from occbench.detectors.base import Detector, SearchSpace
from occbench.detectors.registry import register


@register("iforest")
@dataclass(kw_only=True, eq=False, repr=False)
class IForest(Detector):
    """Splits the rows at random: an anomaly is isolated after few splits.

    With h(x) the depth of a row's leaf plus c(the rows in that leaf), and ψ rows to a tree::

        c(n)  = 2(ln(n − 1) + γ) − 2(n − 1) / n        the mean depth at which a search fails
        score = −2^(−mean h(x) / c(ψ))

    scikit-learn grows the trees, so a seed gives the scores of its ``IsolationForest``.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_samples : int, float or "auto"
        ψ, or a share of the rows. "auto" is 256, or all of the rows if there are fewer.
    contamination : float or "auto"
        The share of the training rows that the native boundary leaves out. "auto" puts it at −0.5.
    max_features, bootstrap, n_jobs
        As in scikit-learn.
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    forest_ : Forest
        Each leaf's value is its part in the exponent.
    boundary_ : float

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> IForest(random_state=0).fit(X).predict([[0, 0], [6, 6]]).tolist()
    [1, -1]
    """

    n_estimators: int = 100
    max_samples: int | float | str = "auto"
    contamination: float | str = "auto"
    max_features: int | float = 1.0
    bootstrap: bool = False
    n_jobs: int | None = None
    search_space: ClassVar[SearchSpace] = {
        "max_samples": [16, 64, "auto", 0.5, 1.0],
        "max_features": [0.3, 0.6, 1.0],
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> None:
        from sklearn.ensemble import IsolationForest

        params = self.get_params()
        del params["threshold"]
        if not isinstance(self.random_state, Integral):
            params["random_state"] = int(rng.integers(2**31))
        grown = IsolationForest(**params).fit(X)
        trees = [tree.tree_ for tree in grown.estimators_]
        self.forest_ = isolating(trees, grown.estimators_features_, X.shape[1], grown.max_samples_)
        self.boundary_ = float(grown.offset_)

    def _score(self, X: Array) -> Array:
        return -np.exp2(-self.forest_.sums(X))

    def _boundary(self) -> float:
        return self.boundary_


def isolating(
    trees: Sequence[Any], columns: Sequence[Array], n_columns: int, n_rows: int
) -> Forest:
    """Return the forest whose sums are mean h(x) / c(ψ), for trees of ``n_rows`` rows each."""
    usual = _search_depth(np.array(n_rows))
    depths = (_node_depths(tree) + _search_depth(tree.n_node_samples) for tree in trees)
    shares = [(each / usual if usual else np.ones(len(each))) / len(trees) for each in depths]
    # A tree that has every column sees them in their own order, whatever order was drawn.
    return Forest.of(trees, shares, columns if len(columns[0]) < n_columns else None)


def _node_depths(tree: Any) -> Array:
    left, right = tree.children_left, tree.children_right
    depths, parents = np.zeros(len(left)), np.flatnonzero(left >= 0)
    for _ in range(min(tree.max_depth, len(left))):
        depths[left[parents]] = depths[right[parents]] = depths[parents] + 1
    return depths


def _search_depth(n_rows: Array) -> Array:
    many = np.maximum(n_rows, 3)
    estimate = 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many
    return np.where(n_rows > 2, estimate, n_rows == 2)
