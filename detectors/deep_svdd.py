"""Deep support vector data description, by Ruff and others (ICML 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._networks.devices import check_device
from occbench.detectors._numerics.rows import map_blocks, squared_norms
from occbench.detectors._numerics.scaling import min_and_range, scaled
from occbench.detectors.base import Detector, SearchSpace, check_sizes, row_shape
from occbench.detectors.registry import register
from occbench.detectors.sharing import shared

IMAGE_FILTERS, TABLE_UNITS = (8, 4), (128, 64)


@register("deep-svdd")
@dataclass(kw_only=True, eq=False, repr=False)
class DeepSVDD(Detector):
    """A network that draws the normal rows into a small sphere.

    The network φ starts as the encoder of an autoencoder, and the centre c is its mean output
    then. Adam minimises one of these, with weight decay::

        one-class        mean ‖φ(x) − c‖²
        soft-boundary    R² + (1/ν)·mean max(0, ‖φ(x) − c‖² − R²)

    The score is −‖φ(x) − c‖². Rows are first scaled to [0, 1]: each column of a table by its own
    range, and all pixels by one.

    Parameters
    ----------
    objective : "one-class" or "soft-boundary"
    nu : float
        ν, the share of the training rows outside the soft boundary, which is the native one.
    image_shape : (height, width), (channels, height, width) or None
        How to reshape a row for convolutions. None is a table, with dense layers.
    hidden_sizes : sequence of int or None
        Each hidden layer's filters or units. None is (8, 4) for images, and (128, 64) for tables.
    code_size : int
        The length of φ(x).
    affine : bool
        Whether batch normalisation learns a scale and a shift. It does in the code behind the
        paper's tables, but a shift is a bias, with which φ can learn to send every row to c.
    first_filters : "random" or "dictionary"
        The paper learns the first layer's starting filters as a dictionary of image patches.
    pretraining_epochs, epochs, learning_rate
        After the first third of ``epochs``, the learning rate falls to a tenth. The paper has 150,
        150 and 0.0001; the defaults take a fifth as many steps, five times as large.
    batch_size, weight_decay
        For Adam. Pretraining has its own weight decay, of 0.001.
    device : str
        Where to train: "cpu" or "cuda". Scoring is on the CPU.
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    encoder_, normalisers_ : list of ndarray
        Each layer's weights, and the gains and offsets that normalise each hidden one.
    leak_ : float
        The rectifiers' slope below zero.
    centre_ : ndarray
    squared_radius_ : float or None
    loss_curve_ : ndarray
        Each epoch's mean objective, after the pretraining.

    Examples
    --------
    >>> t = np.random.default_rng(0).normal(size=(500, 1))
    >>> DeepSVDD(random_state=0).fit(np.hstack([t, -t])).predict([[0.5, -0.5], [2, 2]]).tolist()
    [1, -1]
    """

    objective: str = "one-class"
    nu: float = 0.1
    image_shape: Sequence[int] | None = None
    hidden_sizes: Sequence[int] | None = None
    code_size: int = 32
    affine: bool = False
    first_filters: str = "random"
    pretraining_epochs: int = 30
    epochs: int = 30
    learning_rate: float = 5e-4
    batch_size: int = 200
    weight_decay: float = 1e-6
    device: str = "cpu"
    search_space: ClassVar[SearchSpace] = {
        "code_size": [4, 8, 32],
        "learning_rate": [1e-4, 5e-4, 2e-3],
        "epochs": [10, 30, 100],
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array:
        self._check_parameters()
        self.row_shape_ = np.array(row_shape(self.image_shape, X.shape[1]))
        is_table = self.image_shape is None
        self.origin_, self.unit_ = min_and_range(X, are_pixels=not is_table)
        rows = map_blocks(lambda block: self._network_input(block).astype(np.float32), X)
        usual_sizes = TABLE_UNITS if is_table else IMAGE_FILTERS
        sizes = usual_sizes if self.hidden_sizes is None else tuple(self.hidden_sizes)
        nu = self.nu if self.objective == "soft-boundary" else None

        from occbench.detectors._networks import deep_svdd_network as network

        architecture = network.Architecture(rows.shape[1:], sizes, self.code_size)
        trainer = network.Trainer(self.batch_size, self.learning_rate, self.affine, self.device)
        has_dictionary, seed = self.first_filters == "dictionary", int(rng.integers(2**31))
        pretraining = rows, architecture, has_dictionary, trainer, self.pretraining_epochs, seed
        start = shared(network.pretrained, *pretraining)
        trained = network.trained_encoder(
            rows, start, nu, trainer, self.epochs, self.weight_decay, rng
        )
        self.encoder_, self.normalisers_, self.centre_, self.loss_curve_ = trained
        self.leak_ = network.LEAK
        scores = self._checked_scores(X)
        self.squared_radius_ = None if nu is None else float(np.quantile(-scores, 1 - nu))
        return scores

    def _score(self, X: Array) -> Array:
        from occbench.detectors._networks.deep_svdd_network import codes

        def score(block: Array) -> Array:
            rows = self._network_input(block)
            encoded = codes(self.encoder_, self.normalisers_, self.leak_, rows)
            return -squared_norms(encoded - self.centre_)

        return map_blocks(score, X, max(map(len, self.encoder_)))

    def _boundary(self) -> float | None:
        return None if self.squared_radius_ is None else -self.squared_radius_

    def _network_input(self, X: Array) -> Array:
        return scaled(X, self.origin_, self.unit_).reshape(-1, *self.row_shape_)

    def _check_parameters(self) -> None:
        self._require_choice("objective", "one-class", "soft-boundary")
        self._require_choice("first_filters", "random", "dictionary")
        self._require_positive("code_size", "epochs", "batch_size", whole=True)
        self._require_positive("pretraining_epochs", whole=True, or_zero=True)
        self._require_positive("learning_rate")
        self._require_fraction("nu")
        self._require_positive("weight_decay", or_zero=True)
        self._require_choice("affine", True, False)
        if self.first_filters == "dictionary" and self.image_shape is None:
            raise ValueError("first_filters can be a dictionary only for images, not for a table")
        if self.batch_size < 2:
            raise ValueError("batch_size must be at least 2: each batch is normalised")
        if self.hidden_sizes is not None:
            check_sizes("hidden_sizes", self.hidden_sizes)
        check_device(self.device)
