"""The control chart of multivariate process monitoring: Hotelling's T² and Q on a PCA."""

from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from occbench.common.arrays import Array
from occbench.detectors._numerics.rows import map_blocks, squared_norms
from occbench.detectors._numerics.scaling import mean_and_std, min_mean_max, scaled
from occbench.detectors.base import Detector, SearchSpace
from occbench.detectors.registry import register

NEGLIGIBLE = 1e-9  # Of a standardised column's variance. Less than this may be rounding.


@register("pca")
@dataclass(kw_only=True, eq=False, repr=False)
class PCA(Detector):
    """Hotelling's T² on the leading principal components, and the squared error Q on the rest.

    A standardised row z has the coordinates t = Pz on components P with the variances λ. The score
    is minus Yue and Qin's (2001) combined index φ, in which τ² and δ² are the control limits::

        T² = Σ t_j² / λ_j        Q = ‖z − Pᵀt‖²        φ = T²/τ² + Q/δ²

    Parameters
    ----------
    n_components : float or int
        The share of the variance that the leading components hold, or their number. If the rows
        vary in more than one direction, at least one is left to set Q's limit.
    alpha : float
        The share of Gaussian rows beyond each control limit. The "native" threshold is φ's.
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    components_, variances_ : ndarray
        P and λ.
    t2_limit_, q_limit_, limit_ : float
        τ², δ², and the control limit of φ.

    Examples
    --------
    >>> model = PCA(threshold="native").fit([[-1], [0], [1]])
    >>> model.predict([[2], [4]]).tolist()
    [1, -1]
    """

    n_components: float = 0.9
    alpha: float = 0.01
    search_space: ClassVar[SearchSpace] = {
        "n_components": [0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99, 0.999]
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> None:
        self._require_positive("alpha")
        if self.alpha >= 1:
            raise ValueError(f"alpha must be less than 1, not {self.alpha!r}")
        self.origin_, self.unit_ = min_mean_max(X)[1], mean_and_std(X)[1]
        variances, components = principal_components(scaled(X, self.origin_, self.unit_))
        count = self._n_leading(variances)
        self.components_, self.variances_ = components[:count].copy(), variances[:count].copy()

        for_t2, for_q = np.ones(count), variances[count:]
        self.t2_limit_ = control_limit(for_t2, self.alpha)
        self.q_limit_ = control_limit(for_q, self.alpha)
        for_index = np.concatenate([for_t2 / self.t2_limit_, for_q / self.q_limit_])
        self.limit_ = control_limit(for_index, self.alpha)

    def _score(self, X: Array) -> Array:
        return -map_blocks(lambda block: squared_norms(self._weighted(block)), X)

    def _boundary(self) -> float:
        return -self.limit_

    def explain(self, X: ArrayLike) -> Array:
        """Return each column's contribution to φ, by complete decomposition. They sum to φ."""
        return self._weighted(self._validated(X)) ** 2

    def _weighted(self, X: Array) -> Array:
        """Φ^½ z, where φ = zᵀΦz. Its two terms are orthogonal, and give T²/τ² and Q/δ²."""
        rows = scaled(X, self.origin_, self.unit_)
        coordinates = rows @ self.components_.T
        residuals = rows - coordinates @ self.components_
        whitened = coordinates / np.sqrt(self.variances_ * self.t2_limit_)
        return whitened @ self.components_ + residuals / np.sqrt(self.q_limit_)

    def _n_leading(self, variances: Array) -> int:
        if isinstance(self.n_components, Integral):
            self._require_positive("n_components", whole=True)
            count = int(self.n_components)
        else:
            self._require_fraction("n_components")
            count = 1 + int(np.sum(variances.cumsum() < self.n_components * variances.sum()))
        return min(count, len(variances) - 1 if len(variances) > 1 else len(variances))


def principal_components(rows: Array) -> tuple[Array, Array]:
    """Return the variances, largest first, and the directions in which centred rows vary at all."""
    if len(rows) < rows.shape[1]:  # Then the covariance matrix is larger than the rows.
        _, singular_values, components = np.linalg.svd(rows, full_matrices=False)
        variances = singular_values**2 / len(rows)
    else:
        variances, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
        variances, components = variances[::-1], vectors.T[::-1]
    return variances[variances > NEGLIGIBLE], components[variances > NEGLIGIBLE]


def control_limit(weights: Array, alpha: float) -> float:
    """The upper ``alpha`` quantile of a weighted sum of squared standard normal variables.

    Box (1954) approximates the sum by the g·χ²(h) that has its mean and variance.
    """
    if not len(weights):  # The statistic is 0 on every training row, so any more is a departure.
        return NEGLIGIBLE
    g = weights @ weights / weights.sum()
    return float(g * chdtri(weights.sum() / g, alpha))
