"""Support vector data description, of Tax and Duin (2004)."""

from dataclasses import dataclass

from occbench.common.arrays import Array
from occbench.detectors._svm.kernels import Gaussian, Polynomial
from occbench.detectors._svm.support_vectors import SupportVectorDetector
from occbench.detectors.registry import register


@register("svdd")
@dataclass(kw_only=True, eq=False, repr=False)
class SVDD(SupportVectorDetector):
    """The smallest sphere in a kernel's space that holds most of the normal rows.

    ::

        maximise Σ α_i K(x_i, x_i) − ΣΣ α_i α_j K(x_i, x_j)    subject to    Σα = 1,  0 ≤ α_i ≤ C

    The centre is Σ α_i φ(x_i), and the score is minus the squared distance from it.

    Parameters
    ----------
    nu : float
        Sets C = 1 / νn, which keeps its meaning at any number of rows.
    C : float or None
        If given, it is used instead of ``nu``.
    kernel : "rbf", "linear" or "poly"
        exp(−γ‖x − y‖²), x·y, or (γ·x·y + coef0)^degree.
    gamma, tol, max_iter
        See `OCSVM`.
    threshold, random_state
        See `Detector`.

    Examples
    --------
    >>> SVDD(kernel="linear", C=1, threshold="native").fit([[0], [1], [10]]).squared_radius_
    25.0
    """

    nu: float = 0.1
    C: float | None = None
    kernel: str = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 1.0
    tol: float = 1e-4
    max_iter: int = 10_000_000

    def _kernel(self) -> Gaussian | Polynomial:
        self._require_choice("kernel", "rbf", "linear", "poly")
        if self.kernel != "poly":
            return Gaussian(self.gamma_) if self.kernel == "rbf" else Polynomial()
        self._require_positive("degree", whole=True)
        self._require_positive("coef0", or_zero=True)
        return Polynomial(self.gamma_, self.degree, self.coef0)

    def _upper_bounds(self, weights: Array) -> Array:
        if self.C is None:
            return super()._upper_bounds(weights)
        self._require_positive("C")
        if self.C * weights.sum() < 1 - 1e-12:
            raise ValueError(
                f"C={self.C:g} is infeasible: with these rows and weights it must be at least "
                f"{1 / weights.sum():.6g}. Giving nu instead is always feasible"
            )
        return self.C * weights

    def _score(self, X: Array) -> Array:
        own = self._kernel().diagonal(X, self.origin_)
        return 2 * self._similarities(X) - (own + self.centre_norm_)

    def _remote_score(self) -> float | None:
        return -(1 + self.centre_norm_) if self.kernel == "rbf" else None
