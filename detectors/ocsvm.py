"""The one-class support vector machine of Schölkopf and others (2001), with a Gaussian kernel."""

from dataclasses import dataclass

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._svm.kernels import Gaussian
from occbench.detectors._svm.solver import Sphere, filled, improved
from occbench.detectors._svm.support_vectors import SupportVectorDetector
from occbench.detectors.registry import register


@register("ocsvm")
@dataclass(kw_only=True, eq=False, repr=False)
class OCSVM(SupportVectorDetector):
    """The hyperplane that separates the normal rows from the origin in a kernel's feature space.

    With K(x, y) = exp(−γ‖x − y‖²)::

        minimise ΣΣ α_i α_j K(x_i, x_j)    subject to    Σα = 1,  0 ≤ α_i ≤ 1 / νn

    The score is Σ α_i K(x_i, x), which is scikit-learn's divided by νn. Because K(x, x) = 1, this
    is also SVDD's problem, and the same solver does the work.

    Parameters
    ----------
    nu : float
        The largest share of training rows that the native boundary may leave out.
    gamma : float or "scale"
        "scale" is 1 over the summed variance of the columns.
    tol : float
        How far from optimal the solver may stop, in standard deviations of the training scores.
    libsvm_tol : float or None
        Stop as libsvm does with this ``tol``, whose default in scikit-learn is 0.001. It starts
        from the first νn rows and its tolerance is absolute, so with a small γ it takes no step.
    max_iter : int
        The most steps that the solver may take. It warns if it needs more.
    threshold, random_state
        See `Detector`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> OCSVM(random_state=0).fit(X).predict([[0, 0], [6, 6]]).tolist()
    [1, -1]
    """

    nu: float = 0.1
    gamma: float | str = "scale"
    tol: float = 1e-4
    libsvm_tol: float | None = None
    max_iter: int = 10_000_000

    def _kernel(self) -> Gaussian:
        return Gaussian(self.gamma_)

    def _solved(self, rows: Array, upper: Array, weights: Array, inverse: Array) -> Sphere:
        self._require_positive("libsvm_tol", or_none=True)
        if self.libsvm_tol is None:
            return super()._solved(rows, upper, weights, inverse)
        start = np.minimum(np.bincount(inverse, filled(self._upper_bounds(weights))), upper)
        # libsvm's α sum to νn, and a squared distance is 2 − 2K.
        gap = 2 * self.libsvm_tol / (self.nu * weights.sum())
        distances = self._kernel().distances(rows, self.tol)
        return improved(distances, upper, start, lambda _: gap, 1, self.max_iter)

    def _score(self, X: Array) -> Array:
        return self._similarities(X)

    def _from_squared_distances(self, distances: Array) -> Array:
        return (1 + self.centre_norm_ - distances) / 2

    def _remote_score(self) -> float:
        return 0.0
