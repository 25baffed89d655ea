"""Classification-based anomaly detection, by Bergman and Hoshen (ICLR 2020), for tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from occbench.common.arrays import Array, tiles
from occbench.detectors._networks.devices import check_device
from occbench.detectors._numerics.rows import MIN_BLOCK_ROWS, distinct_rows, map_blocks
from occbench.detectors._numerics.scaling import mean_and_std, scaled
from occbench.detectors.base import Detector, SearchSpace, check_sizes
from occbench.detectors.registry import register

MOMENTUM = 0.5


@register("goad")
@dataclass(kw_only=True, eq=False, repr=False)
class GOAD(Detector):
    """Classifies which of M random transformations a row went through, and fails on anomalies.

    The entries of each W_m are drawn from N(0, 1). The trunk f gives codes, whose means over the
    rows are the centres c_m, and the linear head g classifies them::

        z_m   = f(W_m x)
        L     = −log softmax(g(z_m))_m + λ·max(0, ‖z_m − c_m‖² + s − min_{j≠m} ‖z_m − c_j‖²)
        score = Σ_m log [exp(−‖z_m − c_m‖²) / Σ_j exp(−‖z_m − c_j‖²)]

    Adam minimises the mean of L, with each batch's own centres. The defaults are the paper's for
    its small data sets.

    Parameters
    ----------
    n_transformations, transformed_size : int
        M, and the length of W_m x.
    hidden_sizes : sequence of int
        The widths of f's layers, which have no biases. A leaky rectifier follows each.
    triplet_weight, margin : float
        λ and s.
    form : "released" or "affine"
        "released" is the authors', in which c_m is the mean of the last epoch's batch centres.
        "affine" is our own variant: it adds a random b_m to W_m x, and measures c_m at the end.
    standardise : bool
        False takes the columns as they come, so that indicators can stay 0 and 1.
    epochs, batch_size, learning_rate
        For Adam.
    device : str
        Where to train: "cpu" or "cuda". Scoring is on the CPU.
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    matrices_, shifts_, centres_ : ndarray
        W, b and c.
    trunk_ : list of ndarray
    code_leak_ : float
        The last rectifier's slope below zero.
    loss_curve_ : ndarray
        Each epoch's mean L.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> GOAD(random_state=0).fit(X).predict([[1, 0], [6, 6]]).tolist()
    [1, -1]
    """

    n_transformations: int = 256
    transformed_size: int = 32
    hidden_sizes: Sequence[int] = (8,)
    triplet_weight: float = 0.1
    margin: float = 1.0
    form: str = "released"
    standardise: bool = True
    epochs: int = 1
    batch_size: int = 64
    learning_rate: float = 0.001
    device: str = "cpu"
    search_space: ClassVar[SearchSpace] = {
        "n_transformations": [64, 256],
        "hidden_sizes": [[8], [32], [128]],
        "epochs": [1, 5, 25],
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> None:
        self._check_parameters()
        self.origin_, self.unit_ = np.zeros(X.shape[1]), np.ones(X.shape[1])
        if self.standardise:
            self.origin_, self.unit_ = mean_and_std(X)
        shape = self.n_transformations, self.transformed_size
        self.matrices_ = rng.standard_normal((*shape, X.shape[1]))
        self.shifts_ = rng.standard_normal(shape) * (self.form == "affine")

        from occbench.detectors._networks import descent
        from occbench.detectors._networks.goad_network import initial_layers

        network, head = initial_layers(
            self.matrices_, self.shifts_, self.hidden_sizes, rng, self.device
        )
        first, inverse = distinct_rows(X)
        n_batches = math.ceil(len(X) / self.batch_size)
        batch_centres = np.zeros((self.epochs, len(self.shifts_), self.hidden_sizes[-1]))

        def loss(batch: Array, epoch: int) -> Any:
            # Copies go through the network once. On KDD99 they are most of every batch.
            distinct, counts = np.unique(inverse[batch], return_counts=True)
            rows, shares = self._scaled(X[first[distinct]]), counts / len(batch)
            value, centres = network.loss(rows, shares, head, self.triplet_weight, self.margin)
            batch_centres[epoch] += centres.numpy(force=True) / n_batches
            return value

        sizes = np.full(self.epochs * n_batches, self.learning_rate)
        self.loss_curve_ = descent.descend(
            [*network.trunk, *head], loss, sizes, len(X), self.batch_size, rng, momentum=MOMENTUM
        )
        self.trunk_, self.code_leak_ = descent.arrays(network.trunk), network.code_leak
        self.centres_ = self._mean_codes(X) if self.form == "affine" else batch_centres[-1].copy()

    def _score(self, X: Array) -> Array:
        network = self._network()

        def score(block: Array) -> Array:
            return network.log_likelihoods(self._scaled(block), self.centres_)

        return map_blocks(score, X, self.shifts_.size)

    def _mean_codes(self, X: Array) -> Array:
        network = self._network()
        blocks = (self._scaled(X[tile]) for tile in tiles(len(X), MIN_BLOCK_ROWS))
        return np.sum([network.codes(block).numpy().sum(axis=0) for block in blocks], 0) / len(X)

    def _network(self) -> Any:
        import torch

        from occbench.detectors._networks.goad_network import GOADNetwork

        matrices, shifts, *trunk = map(torch.tensor, [self.matrices_, self.shifts_, *self.trunk_])
        return GOADNetwork(matrices, shifts, trunk, self.code_leak_)

    def _scaled(self, X: Array) -> Array:
        return scaled(X, self.origin_, self.unit_)

    def _check_parameters(self) -> None:
        self._require_choice("form", "released", "affine")
        check_sizes("hidden_sizes", self.hidden_sizes)
        self._require_positive("n_transformations", "transformed_size", whole=True)
        self._require_positive("epochs", "batch_size", whole=True)
        self._require_positive("learning_rate")
        self._require_positive("triplet_weight", "margin", or_zero=True)
        if self.n_transformations < 2:
            raise ValueError("n_transformations must be at least 2: the task is to tell them apart")
        self._require_choice("standardise", True, False)
        check_device(self.device)
