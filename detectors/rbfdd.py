"""The Radial Basis Function Data Descriptor (RBFDD) of Bazargani and Mac Namee (2018)."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from occbench.common.arrays import Array
from occbench.detectors import thresholds
from occbench.detectors._numerics.rows import map_blocks, squared_distances
from occbench.detectors._numerics.scaling import scaled_float32
from occbench.detectors._rbf import adaptation, rbf
from occbench.detectors.base import Detector, SearchSpace, resolve_width
from occbench.detectors.registry import register
from occbench.detectors.sharing import shared, shared_training

_State = tuple[tuple[Array, ...], np.random.Generator, list[float]]
"""The kernels, the generator that shuffles the rows, and the losses so far."""


@register("rbfdd")
@dataclass(kw_only=True, eq=False, repr=False)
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
    memory, update_size : int
        For `partial_fit`: the rows over which old rows fade to a tenth, and the rows per update.
    max_kernels : int or None
        The most kernels that `partial_fit` keeps. None is 3H.
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    centres_, spreads_, weights_ : ndarray
        The kernels, in the units of the data.
    loss_curve_ : ndarray
        The mean of ½(1 − y)² during each epoch.
    usage_, pending_, held_out_, n_updates_
        For `partial_fit`: each kernel's share of recent rows, the rows that await an update, the
        rows that set the threshold, and the updates since `fit`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> RBFDD(n_kernels=5, random_state=0).fit(X).predict([[0, 0], [6, 6]]).tolist()
    [1, -1]
    """

    n_kernels: int | float = 10
    epochs: int = 20
    learning_rate: float = 0.01
    beta: float = 0.01
    lam: float = 0.01
    batch_size: int = 32
    rescale: bool = True
    memory: int = 500
    update_size: int = 100
    max_kernels: int | None = None
    search_space: ClassVar[SearchSpace] = {
        "n_kernels": [5, 10, 40],
        "learning_rate": [0.001, 0.01],
        "beta": [0.001, 0.01, 0.1],
        "epochs": [5, 20],
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> None:
        from occbench.detectors._rbf.rbfdd_steps import run_epoch

        self._require_positive("epochs", "batch_size", whole=True)
        self._require_positive("learning_rate")
        self._require_positive("beta", "lam", or_zero=True)
        n_kernels = resolve_width("n_kernels", self.n_kernels, X.shape[1])

        self.origin_ = X.mean(axis=0, dtype=np.float64)
        self.unit_ = (float(np.ptp(X, axis=0).max()) or 1.0) if self.rescale else 1.0
        rows = scaled_float32(X, self.origin_, self.unit_)
        seed = int(rng.integers(2**31))
        centres, spreads = shared(rbf.initial_kernels, rows, n_kernels, seed)

        def epoch(state: _State) -> None:
            kernels, shuffler, losses = state
            losses.append(run_epoch(rows, shuffler.permutation(len(rows)), kernels, *self._descent))

        start, settings = (centres, spreads, seed), (rows, self._descent)
        kernels, _, losses = shared_training(_initial_state, start, epoch, settings, self.epochs)
        self._keep(*kernels)
        self.loss_curve_ = np.array(losses)
        self.usage_ = np.full(len(centres), 1 / len(centres))
        self.pending_ = self.held_out_ = np.empty((0, X.shape[1]))
        self.n_updates_ = 0

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Follow a stream of normal rows: move, add and drop kernels, and reset the threshold.

        An unfitted model is fitted to ``X``. After that there is one update for every
        ``update_size`` rows, however they are divided among calls.
        """
        self._require_positive("memory", "update_size", whole=True)
        if self.update_size < 2:
            raise ValueError("update_size must be at least 2: a row to learn and a row to hold out")
        self._require_positive("max_kernels", whole=True, or_none=True)
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        rows = self._validated(X)
        while len(self.pending_) + len(rows) >= self.update_size:
            room = max(self.update_size - len(self.pending_), 0)
            self._update(np.vstack([self.pending_, rows[:room]]))
            self.pending_, rows = np.empty((0, rows.shape[1])), rows[room:]
        self.pending_ = np.vstack([self.pending_, rows])
        return self

    def _update(self, X: Array) -> None:
        rule = thresholds.check_rule(self.threshold)
        rng = np.random.default_rng(self.n_updates_)
        drawn = thresholds.draw_held_out(X, np.ones(len(X), dtype=np.int64), rng)
        learned = rng.permutation(np.delete(X, drawn, axis=0))
        self._adapt(learned, adaptation.fading(len(X), self.memory))
        # Every update changes the scale of the scores, so held-out rows are kept, not their scores:
        # those among the last `memory` rows, or more if the rate needs them.
        needed = math.ceil(1 / float(rule)) if thresholds.is_rate(rule) else 0
        n_kept = max(len(drawn), int(thresholds.HELD_OUT_SHARE * self.memory), needed)
        self.held_out_ = np.vstack([self.held_out_, X[drawn]])[-n_kept:]
        scores = self._finite(self._score(self.held_out_))
        mean, std = thresholds.score_moments(scores)
        self.calibration_ = replace(self.calibration_, mean=mean, std=std)
        older = self.calibration_.held_out[: max(needed - len(scores), 0)]  # To make up `needed`.
        self.calibrate(np.concatenate([older, scores]))
        self.n_updates_ += 1

    def _adapt(self, X: Array, fade: float) -> None:
        n_kernels = resolve_width("n_kernels", self.n_kernels, X.shape[1])
        max_kernels = self.max_kernels or 3 * n_kernels
        self.origin_ = X.mean(axis=0)
        if self.rescale and (widest := float(np.ptp(X, axis=0).max())):
            self.unit_ += fade * (widest - self.unit_)
        rows, centres = ((values - self.origin_) / self.unit_ for values in (X, self.centres_))
        kernels = adaptation.Kernels(
            centres, self.spreads_ / self.unit_, self.weights_, self.usage_
        )
        kernels = adaptation.adapted(kernels, rows, fade, min(n_kernels, max_kernels), max_kernels)
        kernels = adaptation.descended(kernels, rows, *self._descent)
        self._keep(kernels.centres, kernels.spreads, kernels.weights)
        self.usage_ = kernels.usage

    @property
    def _descent(self) -> tuple[int, float, float, float]:
        return self.batch_size, self.learning_rate, self.beta, self.lam

    def _keep(self, centres: Array, spreads: Array, weights: Array) -> None:
        self.centres_ = self.origin_ + self.unit_ * centres.astype(np.float64)
        self.spreads_ = self.unit_ * spreads.astype(np.float64)
        self.weights_ = weights.astype(np.float64)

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


def _initial_state(centres: Array, spreads: Array, seed: int) -> _State:
    rng = np.random.default_rng(seed)
    weights = rbf.initial_weights(len(centres), rng).astype(np.float32)
    return (centres.copy(), spreads.copy(), weights), rng, []
