"""The Radial Basis Function Data Descriptor (RBFDD), trained together with an encoder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from occbench.common.arrays import Array
from occbench.detectors._networks.devices import check_device
from occbench.detectors._numerics.rows import map_blocks
from occbench.detectors._numerics.scaling import mean_and_std, scaled
from occbench.detectors._rbf import rbf
from occbench.detectors.base import Detector, SearchSpace, row_shape
from occbench.detectors.registry import register


@register("deep-rbfdd")
@dataclass(kw_only=True, eq=False, repr=False)
class DeepRBFDD(Detector):
    """RBFDD's kernels on top of an encoder, with a guard against collapse.

    The encoder gives a row x its code c, and the decoder reconstructs x̂ from that. With ⟨·⟩ the
    mean over a vector's entries::

        r   = ⟨(x − x̂)²⟩                                      the reconstruction error
        p_h = exp(−(⟨(c − m_h)²⟩ + r) / 2s_h²)
        y   = 1.7159·tanh(⅔ Σ w_h p_h)
        E   = mean ½(1 − y)² + (β‖s‖² + λ‖w‖²) / 2B           RBFDD's loss, on B rows
        G   = κ·mean ½ỹ² + ω‖cov(c) − I‖² / D + ρ·mean r      the guard

    E alone is least when all rows look alike. G asks for an output ỹ of 0 on distorted copies of
    the rows, for D uncorrelated code entries, and for a code from which the row can be decoded.
    Adam minimises E + G. The score is y.

    This is our own design. The D-RBFDD of RBFDD's authors has neither r nor G.

    Parameters
    ----------
    image_shape : (height, width), (channels, height, width) or None
        How to reshape a row for the convolutional encoder. None is a table, with a dense encoder.
    n_kernels, code_size : int
        H and D. The code is never longer than a row.
    steps : int or None
        Adam's steps. None is as many as make 15 passes over the rows, but from 20 to 400.
    learning_rate, batch_size
        Adam's peak step size, and B.
    beta, lam : float
        The penalties β on the spreads and λ on the weights.
    contrast, whitening, reconstruction : float
        The guard's weights κ, ω and ρ.
    device : str
        "cpu" or "cuda".
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    encoder_, decoder_ : list of ndarray
        Each layer's weights, then its biases.
    centres_, spreads_, weights_ : ndarray
        The kernels, in the units of the code.

    Examples
    --------
    >>> t = np.random.default_rng(0).normal(size=(500, 1))
    >>> DeepRBFDD(random_state=0).fit(np.hstack([t, -t])).predict([[0.5, -0.5], [2, 2]]).tolist()
    [1, -1]
    """

    image_shape: Sequence[int] | None = None
    n_kernels: int = 10
    code_size: int = 64
    steps: int | None = None
    learning_rate: float = 0.003
    batch_size: int = 64
    beta: float = 0.01
    lam: float = 0.01
    contrast: float = 1.0
    whitening: float = 0.03
    reconstruction: float = 0.5
    device: str = "cpu"
    search_space: ClassVar[SearchSpace] = {
        "n_kernels": [3, 10, 30],
        "code_size": [16, 64],
        "reconstruction": [0.1, 0.5, 2.0],
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> None:
        loss_weights = "beta", "lam", "contrast", "whitening", "reconstruction"
        self._require_positive("n_kernels", "code_size", "batch_size", whole=True)
        self._require_positive("learning_rate")
        self._require_positive(*loss_weights, or_zero=True)
        self._require_positive("steps", whole=True, or_none=True)
        if self.batch_size < 2:
            raise ValueError("batch_size must be at least 2: each batch's codes are standardised")
        check_device(self.device)
        # More passes than this overfit a small set of rows.
        steps = self.steps or min(max(15 * len(X) // self.batch_size, 20), 400)
        shape = row_shape(self.image_shape, X.shape[1])
        self.row_shape_ = np.array(shape)
        self.origin_, self.unit_ = mean_and_std(X, are_pixels=self.image_shape is not None)

        from occbench.detectors._networks.deep_rbfdd_network import Loss, Training

        training = Training(X, self.origin_, self.unit_, shape, self.device, rng)
        network = training.start(min(self.code_size, X.shape[1]), self.n_kernels)
        loss = Loss(*(float(getattr(self, name)) for name in loss_weights))
        training.descend(network, loss, steps, self.batch_size, self.learning_rate)
        self.encoder_, self.decoder_, kernels = training.finish(network)
        self.centres_, self.spreads_, self.weights_ = kernels

    def _score(self, X: Array) -> Array:
        return self._map_log_activations(lambda logs: rbf.output(np.exp(logs) @ self.weights_), X)

    def _remote_score(self) -> float:
        return 0.0

    def nearest_kernel(self, X: ArrayLike) -> Array:
        """Return the index of the kernel that each row is the fewest spreads away from."""
        return self._map_log_activations(lambda logs: logs.argmax(axis=1), self._validated(X))

    def explain(self, X: ArrayLike) -> Array:
        """Return each column's squared standardised gap to the nearest kernel's decoded centre."""
        rows, network = self._validated(X), self._network()
        prototypes = network.decode(network.centres).numpy(force=True)
        return (scaled(rows, self.origin_, self.unit_) - prototypes[self.nearest_kernel(X)]) ** 2

    def _map_log_activations(self, function: Callable[[Array], Array], X: Array) -> Array:
        import torch

        network = self._network()

        def from_block(block: Array) -> Array:
            rows = torch.from_numpy(scaled(block, self.origin_, self.unit_)).to(network.centres)
            codes = network.encode(rows)
            logs = network.log_activations(codes, network.residuals(rows, codes))
            return function(logs.numpy(force=True))

        return map_blocks(from_block, X)

    def _network(self) -> Any:
        import torch

        from occbench.detectors._networks.deep_rbfdd_network import DeepRBFDDNetwork

        kernels = self.centres_, self.spreads_, self.weights_
        encoder, decoder, (centres, spreads, weights) = (
            [torch.tensor(array, device=self.device) for array in part]
            for part in (self.encoder_, self.decoder_, kernels)
        )
        shape = tuple(self.row_shape_.tolist())
        return DeepRBFDDNetwork(shape, encoder, decoder, centres, spreads.log(), weights.log())
