"""A Gaussian mixture whose number of components is chosen by the Bayesian information criterion."""

import warnings
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

from occbench.common.arrays import Array
from occbench.detectors._numerics.rows import distinct_rows, map_blocks, squared_norms
from occbench.detectors._numerics.scaling import mean_and_std, scaled
from occbench.detectors.base import Detector, SearchSpace
from occbench.detectors.registry import register

SIZES = (1, 2, 4, 8, 16)


@register("gmm")
@dataclass(kw_only=True, eq=False, repr=False)
class GMM(Detector):
    """A mixture of Gaussians with full covariances, scored by its log density.

    For a standardised row z, with weights π, means μ and covariances Σ from scikit-learn's EM::

        score = log Σ_k π_k N(z; μ_k, Σ_k + ridge · I)

    Parameters
    ----------
    n_components : int or "bic"
        "bic" doubles their number, up to 16, for as long as that lowers the criterion. There are
        never more of them than distinct rows.
    ridge : float
        Added to each variance, so that a component cannot collapse onto repeated values.
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    weights_, means_, whiteners_ : ndarray
        π, μ, and the Cholesky factor of each inverse covariance.

    Examples
    --------
    >>> rows = [[0], [0.1], [0.2], [9.8], [9.9], [10]]
    >>> model = GMM(n_components=2, threshold="mean-std", random_state=0).fit(rows)
    >>> model.predict([[0.1], [5]]).tolist()
    [1, -1]
    """

    n_components: int | str = "bic"
    ridge: float = 1e-3
    search_space: ClassVar[SearchSpace] = {
        "n_components": ["bic", 1, 2, 4, 8, 16],
        "ridge": [1e-6, 1e-4, 1e-3, 1e-2, 0.1],
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> None:
        from sklearn.mixture import GaussianMixture

        self._require_positive("ridge")
        if self.n_components != "bic":
            self._require_positive("n_components", whole=True)
        self.origin_, self.unit_ = mean_and_std(X)
        rows, seed = scaled(X, self.origin_, self.unit_), int(rng.integers(2**31))
        sizes = SIZES if self.n_components == "bic" else [int(self.n_components)]
        n_distinct, lowest = len(distinct_rows(rows)[0]), np.inf
        for size in dict.fromkeys(min(size, n_distinct) for size in sizes):
            mixture = GaussianMixture(size, reg_covar=self.ridge, random_state=seed)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                criterion = mixture.fit(rows).bic(rows)
            if criterion >= lowest:
                break
            lowest, self.weights_, self.means_ = criterion, mixture.weights_, mixture.means_
            self.whiteners_ = mixture.precisions_cholesky_

    def _score(self, X: Array) -> Array:
        log_determinants = np.log(np.diagonal(self.whiteners_, axis1=1, axis2=2)).sum(axis=1)
        log_peaks = np.log(self.weights_) + log_determinants - X.shape[1] * np.log(2 * np.pi) / 2

        def log_density(block: Array) -> Array:
            rows = scaled(block, self.origin_, self.unit_)
            components = zip(self.means_, self.whiteners_, strict=True)
            squares = [squared_norms((rows - mean) @ whitener) for mean, whitener in components]
            return np.asarray(logsumexp(log_peaks - np.column_stack(squares) / 2, axis=1))

        return map_blocks(log_density, X)
