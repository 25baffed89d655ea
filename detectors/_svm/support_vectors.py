"""What OCSVM, SVDD and DW-SVDD have in common: one weighted problem and its support vectors."""

import warnings
from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array

from occbench.common.arrays import Array
from occbench.detectors._numerics.rows import (
    distinct_rows,
    map_blocks,
    squared_distances,
    squared_norms,
)
from occbench.detectors._svm.kernels import Gaussian, Polynomial
from occbench.detectors._svm.solver import Sphere, solve
from occbench.detectors.base import Detector, SearchSpace, row_counts

LARGEST = 1e150


class SupportVectorDetector(Detector):
    """Fits the smallest soft sphere round the rows in a kernel's feature space.

    Attributes
    ----------
    support_vectors_, dual_coef_ : ndarray
        The distinct rows with α > 0, and their α, which sums to 1.
    squared_radius_ : float
    n_iter_ : int
    """

    search_space: ClassVar[SearchSpace] = {
        "nu": [0.01, 0.1, 0.5],
        "gamma": ["scale", 0.01, 0.1, 0.3, 1, 3, 10],
    }
    nu: float
    gamma: float | str
    tol: float
    max_iter: int

    @abstractmethod
    def _kernel(self) -> Gaussian | Polynomial: ...

    def _from_squared_distances(self, distances: Array) -> Array:
        """The scores of rows that lie this far from the centre."""
        return -distances

    def _slack_weights(self, rows: Array, counts: Array) -> Array:
        """How much it costs to leave out one copy of each distinct row."""
        return np.ones(len(rows))

    def _upper_bounds(self, weights: Array) -> Array:
        self._require_fraction("nu")
        return weights / weights.sum() / self.nu

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn what is normal. A row of weight w counts as w rows."""
        rows = self._validated(X, reset=True)
        if sample_weight is None:
            return self._fit(rows, np.ones(len(rows)))
        weights = check_array(
            sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
        if weights.shape != (len(rows),):
            raise ValueError(f"sample_weight has shape {weights.shape}, for {len(rows)} rows")
        if weights.min() < 0 or not weights.any():
            raise ValueError("sample weights must not be negative, nor all zero")
        return self._fit(rows[weights > 0], weights[weights > 0])

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array:
        self._require_positive("tol")
        self._require_positive("max_iter", whole=True)
        # Copies of a row are one row with their summed bound, which is the same problem.
        first, inverse = distinct_rows(X)
        rows, mass = X[first], np.bincount(inverse, weights)
        counts = np.bincount(inverse, row_counts(weights)).astype(np.int64)
        if max(float(rows.max()), -float(rows.min())) > LARGEST:
            raise ValueError(
                f"{self._name()} cannot square values beyond {LARGEST:g}; rescale the data"
            )
        # A bound above 1 never binds; the cap keeps sums of bounds exact enough.
        upper = np.minimum(self._upper_bounds(mass * self._slack_weights(rows, counts)), 2)

        centred = rows.astype(np.float64)
        centred -= rows[0]  # Constant columns become exactly zero, and drop out of the products.
        mean = mass @ centred / mass.sum()
        centred -= mean
        self.gamma_ = self._resolved_gamma(centred, mass)
        kernel = self._kernel()
        moves_with_origin = isinstance(kernel, Polynomial) and kernel.degree > 1
        self.origin_ = np.zeros_like(mean) if moves_with_origin else rows[0] + mean
        if moves_with_origin:
            centred = rows.astype(np.float64)

        sphere = self._solved(centred, upper, weights, inverse)
        if not sphere.converged:
            warnings.warn(
                f"{self._name()} reached max_iter={self.max_iter} before it converged",
                ConvergenceWarning,
                stacklevel=4,
            )
        is_support = sphere.alpha > 0
        self.support_vectors_ = rows[is_support].astype(np.float64)
        self.dual_coef_ = sphere.alpha[is_support]
        self.squared_radius_, self.n_iter_ = sphere.squared_radius, sphere.steps
        # ‖centre‖² = Σα·K(x, x) − Σα·‖x − centre‖²
        lengths = kernel.diagonal(centred[is_support]) - sphere.squared_distances[is_support]
        self.centre_norm_ = float(self.dual_coef_ @ lengths)
        return self._from_squared_distances(sphere.squared_distances)[inverse]

    def _solved(self, rows: Array, upper: Array, weights: Array, inverse: Array) -> Sphere:
        """``inverse`` gives each training row's place among the distinct ``rows``."""
        return solve(self._kernel().distances(rows, self.tol), upper, self.tol, self.max_iter)

    def _resolved_gamma(self, centred: Array, mass: Array) -> float:
        if self.gamma != "scale":
            self._require_positive("gamma")
            return float(self.gamma)
        variance = np.average(squared_norms(centred), weights=mass)
        return 1 / float(variance or 1)

    def _similarities(self, X: Array) -> Array:
        """Σ α_i K(x_i, x), the product of each row with the centre in feature space."""
        support = self.support_vectors_ - self.origin_
        return self._kernel().sums(X, support, self.dual_coef_, self.origin_)

    def _boundary(self) -> float:
        return float(self._from_squared_distances(np.array(self.squared_radius_)))

    def explain(self, X: ArrayLike) -> Array:
        """Return each column's squared gap to the support vectors, weighted by α·K."""
        support = self.support_vectors_ - self.origin_

        def gaps(block: Array) -> Array:
            block, pulls = block - self.origin_, self.dual_coef_
            if isinstance(self._kernel(), Gaussian):
                exponents = np.log(pulls) - self.gamma_ * squared_distances(block, support)
                pulls = softmax(exponents, axis=1)
            return (block - pulls @ support) ** 2

        return map_blocks(gaps, self._validated(X), len(support))
