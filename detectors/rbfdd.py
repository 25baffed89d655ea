"""The Radial Basis Function Data Descriptor of Bazargani and Mac Namee (2018)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from occbench.detectors import rbf
from occbench.detectors.base import Detector
from occbench.detectors.registry import register
from occbench.detectors.rows import Array, map_blocks, squared_distances
from occbench.detectors.sharing import shared, shared_training
from occbench.detectors.sizes import resolve_width
from occbench.detectors.thresholds import Threshold


@register("rbfdd")
class RBFDD(Detector):
    """A network of Gaussian kernels, trained to output 1 on normal rows and to stay compact.

    With centres m, spreads s and weights w::

        p_h = exp(−‖x − m_h‖² / 2s_h²)                        (Eq. 1)
        y   = 1.7159·tanh(⅔ Σ w_h p_h)                        (Eqs. 11 and 12)
        E   = mean ½(1 − y)² + (β‖s‖² + λ‖w‖²) / 2B           (Eq. 10, on a batch of B rows)

    The kernels start from k-means, and gradient descent on E moves all three. The score is y.

    Parameters
    ----------
    n_kernels : int or float
        H, or a fraction of the number of columns.
    epochs, learning_rate, batch_size
        The passes over the rows, the step size η, and B.
    beta, lam : float
        The penalties β on the spreads and λ on the weights.
    rescale : bool
        Train in units of the widest column's range, so that η means the same at any scale.
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    centres_, spreads_, weights_ : ndarray
        The kernels, in the units of the data.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> RBFDD(n_kernels=5, random_state=0).fit(X).predict([[0, 0], [6, 6]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        *,
        n_kernels: int | float = 10,
        epochs: int = 20,
        learning_rate: float = 0.01,
        beta: float = 0.01,
        lam: float = 0.01,
        batch_size: int = 32,
        rescale: bool = True,
        threshold: Threshold = 0.05,
        random_state: Any = None,
    ) -> None:
        self.n_kernels = n_kernels
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.beta = beta
        self.lam = lam
        self.batch_size = batch_size
        self.rescale = rescale
        self.threshold = threshold
        self.random_state = random_state

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> None:
        self._require_positive("epochs", "batch_size", whole=True)
        self._require_positive("learning_rate")
        self._require_positive("beta", "lam", or_zero=True)
        n_kernels = resolve_width("n_kernels", self.n_kernels, X.shape[1])

        self.origin_ = X.mean(axis=0, dtype=np.float64)
        self.unit_ = (float(np.ptp(X, axis=0).max()) or 1.0) if self.rescale else 1.0
        rows = self._in_training_units(X)
        seed = int(rng.integers(2**31))
        centres, spreads = shared(rbf.initial_kernels, rows, n_kernels, seed)
        steps = self.batch_size, self.learning_rate, self.beta, self.lam
        trained = shared_training(
            _Descent.start,
            (centres, spreads, seed, *steps, rows),
            lambda descent: descent.run_epoch(rows, *steps),
            self.epochs,
        )
        self.centres_ = self.origin_ + self.unit_ * trained.centres.astype(np.float64)
        self.spreads_ = self.unit_ * trained.spreads.astype(np.float64)
        self.weights_ = trained.weights.astype(np.float64)

    def _score(self, X: Array) -> Array:
        return map_blocks(
            lambda block: rbf.output(np.exp(self._log_activations(block)) @ self.weights_),
            X,
            len(self.weights_),
        )

    def _remote_score(self) -> float:
        return 0.0

    def nearest_kernel(self, X: ArrayLike) -> Array:
        """Return the index of the kernel that each row is the fewest spreads away from."""
        return map_blocks(
            lambda block: self._log_activations(block).argmax(axis=1),
            self._validated(X),
            len(self.weights_),
        )

    def explain(self, X: ArrayLike) -> Array:
        """Return each column's part in each row's squared distance from its nearest kernel."""
        return (self._validated(X) - self.centres_[self.nearest_kernel(X)]) ** 2

    def _log_activations(self, X: Array) -> Array:
        distances = squared_distances(X - self.origin_, self.centres_ - self.origin_)
        distances *= -0.5 / self.spreads_**2
        return distances

    def _in_training_units(self, X: Array) -> Array:
        return map_blocks(lambda block: ((block - self.origin_) / self.unit_).astype(np.float32), X)


@dataclass(frozen=True)
class _Descent:
    """Where gradient descent has got to."""

    centres: Array
    spreads: Array
    weights: Array
    rng: np.random.Generator

    @classmethod
    def start(cls, centres: Array, spreads: Array, seed: int, *_: object) -> "_Descent":
        rng = np.random.default_rng(seed)
        weights = rbf.initial_weights(len(centres), rng).astype(np.float32)
        return cls(centres.copy(), spreads.copy(), weights, rng)

    def run_epoch(self, X: Array, batch_size: int, rate: float, beta: float, lam: float) -> None:
        from occbench.detectors.rbfdd_steps import run_epoch

        order = self.rng.permutation(len(X))
        run_epoch(X, order, self.centres, self.spreads, self.weights, batch_size, rate, beta, lam)
