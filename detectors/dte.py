"""Diffusion time estimation, by Livernoche, Jain, Hezaveh and Ravanbakhsh (ICLR 2024)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._networks.devices import check_device
from occbench.detectors._numerics.rows import map_blocks
from occbench.detectors._numerics.scaling import mean_and_std, scaled
from occbench.detectors.base import Detector, SearchSpace, check_sizes
from occbench.detectors.registry import register

FIRST_BETA, LAST_BETA = 1e-4, 1e-2
REACH = 6  # In standard deviations. Every σ is below 1, so no noise carries a value this far.
MAX_STEP_FACTOR = 20  # This makes the authors' step size 0.002, about Adam's stable limit.


@register("dte")
@dataclass(kw_only=True, eq=False, repr=False)
class DTE(Detector):
    """Estimates how much noise was added to a row: an anomaly looks like a very noisy one.

    This is the categorical form. With standardised columns, and β rising evenly over T times::

        σ_t² = 1 − Π_{s ≤ t} (1 − β_s)
        x_t  = x + σ_t·ε                      for a uniform time t, and ε ~ N(0, I)
        p    = softmax f(x_t)                 over B bins of time
        L    = −log softmax(p)[⌊tB / T⌋]

    The second softmax follows the authors' code. The score is minus the expected bin, −Σ b·p_b, of
    the row as it is. f is untrained beyond the reach of the noise, so a row with a value over six
    standard deviations out of the training range gets the last bin plus the excess: our own rule.

    Parameters
    ----------
    hidden_sizes : sequence of int
        The widths of f's rectified layers. In training, all but the first drop half their units.
    n_times, n_bins : int
        T and B.
    epochs, batch_size, learning_rate, weight_decay
        For Adam.
    max_steps : int or None
        A training that would be longer takes this many larger steps instead: see `step_sizes`.
        None is the authors' training, which takes minutes on 10,000 rows.
    device : str
        Where to train: "cpu" or "cuda". Scoring is on the CPU.
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    layers_ : list of ndarray
        Each layer's weights, then its biases.
    loss_curve_ : ndarray
        Each epoch's mean L.

    Examples
    --------
    >>> t = np.random.default_rng(0).normal(size=(500, 1))
    >>> model = DTE(hidden_sizes=[32, 32], random_state=0).fit(np.hstack([t, -t]))
    >>> model.predict([[0.5, -0.5], [2, 2]]).tolist()
    [1, -1]
    """

    hidden_sizes: Sequence[int] = (256, 512, 256)
    n_times: int = 400
    n_bins: int = 7
    epochs: int = 400
    batch_size: int = 64
    learning_rate: float = 1e-4
    weight_decay: float = 5e-4
    max_steps: int | None = 600
    device: str = "cpu"
    search_space: ClassVar[SearchSpace] = {
        "n_times": [100, 400, 1000],
        "n_bins": [3, 7, 15],
        "learning_rate": [1e-4, 1e-3],
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> None:
        self._check_parameters()
        self.origin_, self.unit_ = mean_and_std(X)
        self.range_ = scaled(np.array([X.min(0), X.max(0)]), self.origin_, self.unit_)
        noise_sizes = np.sqrt(1 - np.cumprod(1 - np.linspace(FIRST_BETA, LAST_BETA, self.n_times)))

        import torch

        from occbench.detectors._networks import descent

        widths = X.shape[1], *self.hidden_sizes, self.n_bins
        shapes = [(n_out, n_in) for n_in, n_out in pairwise(widths)]
        matrices = [descent.initial_weights(shape, rng, self.device) for shape in shapes]
        layers = [part for each in matrices for part in (each, descent.initial_biases(each, rng))]

        def loss(batch: Array, _epoch: int) -> Any:
            rows = scaled(X[batch], self.origin_, self.unit_)
            times = rng.integers(self.n_times, size=len(rows))
            noisy = rows + noise_sizes[times, None] * rng.standard_normal(rows.shape)
            bins = torch.tensor(times * self.n_bins // self.n_times, device=self.device)
            probabilities = _bin_probabilities(layers, descent.tensor(noisy, self.device), rng)
            return torch.nn.functional.cross_entropy(probabilities, bins)

        steps = self.epochs * math.ceil(len(X) / self.batch_size)
        sizes = step_sizes(self.learning_rate, steps, self.max_steps or steps)
        self.loss_curve_ = descent.descend(
            layers, loss, sizes, len(X), self.batch_size, rng, self.weight_decay
        )
        self.layers_ = descent.arrays(layers)

    def _score(self, X: Array) -> Array:
        import torch

        layers, bins = [*map(torch.tensor, self.layers_)], np.arange(len(self.layers_[-1]))

        def score(block: Array) -> Array:
            rows = scaled(block, self.origin_, self.unit_)
            excess = abs(rows - rows.clip(*self.range_)).max(axis=1) - REACH
            expected = _bin_probabilities(layers, torch.from_numpy(rows)).numpy() @ bins
            return -np.where(excess > 0, bins[-1] + excess, expected)

        return map_blocks(score, X, max(map(len, self.layers_)))

    def _check_parameters(self) -> None:
        check_sizes("hidden_sizes", self.hidden_sizes)
        self._require_positive("n_times", "n_bins", "epochs", "batch_size", whole=True)
        self._require_positive("learning_rate")
        self._require_positive("weight_decay", or_zero=True)
        self._require_positive("max_steps", whole=True, or_none=True)
        if not 2 <= self.n_bins <= self.n_times:
            raise ValueError(f"n_bins must be from 2 to n_times, not {self.n_bins}")
        check_device(self.device)


def _bin_probabilities(
    layers: list[Any], values: Any, dropout: np.random.Generator | None = None
) -> Any:
    from torch.nn.functional import linear

    *hidden, last = zip(layers[::2], layers[1::2], strict=True)
    for depth, layer in enumerate(hidden):
        values = linear(values, *layer).relu()
        if dropout and depth:
            is_kept = dropout.integers(2, size=tuple(values.shape), dtype=bool)
            values = values * values.new_tensor(is_kept * np.float32(2))
    return linear(values, *last).softmax(dim=1)


def step_sizes(size: float, steps: int, max_steps: int) -> Array:
    """Return ``steps`` equal sizes, or ``max_steps`` with the same sum, as far as that is safe.

    Larger steps end on noisier weights, so they fall to zero over their second half.
    """
    if steps <= max_steps:
        return np.full(steps, size)
    shape = np.minimum(1, np.linspace(2, 0, max_steps, endpoint=False))
    return size * shape * min(steps / shape.sum(), MAX_STEP_FACTOR)
