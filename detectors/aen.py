"""The autoencoder network (AEN): one hidden layer, as in Bazargani and Mac Namee (2018)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from occbench.common.arrays import Array
from occbench.detectors._networks.devices import check_device
from occbench.detectors._numerics.rows import map_blocks
from occbench.detectors._numerics.scaling import scaled_float32
from occbench.detectors.base import Detector, SearchSpace, resolve_width
from occbench.detectors.registry import register
from occbench.detectors.sharing import shared_training

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),  # Unlike exp, it cannot overflow.
}
_State = tuple[list[Array], np.random.Generator, list[float]]
"""The layers, the generator that shuffles the rows, and the losses so far."""


@register("aen")
@dataclass(kw_only=True, eq=False, repr=False)
class AEN(Detector):
    """An autoencoder that learns to reconstruct normal rows, and fails on others.

    With hidden activation f and output activation g::

        x̂ = g(V·f(W·x + b) + c)

    Training minimises the mean of (x − x̂)² from Glorot-uniform weights and zero biases. The score
    is −‖x − x̂‖².

    Parameters
    ----------
    n_hidden : int or float
        The number of hidden units, or a fraction of the number of columns.
    epochs : int or None
        The passes over the rows. None is 20, or as many as make 2,000 steps if that is more.
    hidden_activation, output_activation : "linear", "relu" or "sigmoid"
    optimiser : "adam" or "adadelta"
        Adadelta has ρ = 0.95 and ε = 10⁻⁷, and as published it takes a ``learning_rate`` of 1.
    learning_rate, batch_size
        The optimiser's step size, and the rows in each step.
    rescale : bool
        Shift the columns and divide them all by one number, to suit the output activation: to
        zero mean and unit variance for a linear one, and otherwise into [0, 1].
    device : str
        Where to train: "cpu" or "cuda". A fitted model scores on the CPU, so it can go anywhere.
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    loss_curve_ : ndarray
        The mean of (x − x̂)² during each epoch, after any rescaling.

    Examples
    --------
    >>> t = np.random.default_rng(0).normal(size=(500, 1))
    >>> AEN(random_state=0).fit(np.hstack([t, -t])).predict([[0.5, -0.5], [2, 2]]).tolist()
    [1, -1]
    """

    n_hidden: int | float = 0.5
    epochs: int | None = None
    hidden_activation: str = "sigmoid"
    output_activation: str = "linear"
    optimiser: str = "adam"
    learning_rate: float = 0.001
    batch_size: int = 32
    rescale: bool = True
    device: str = "cpu"
    search_space: ClassVar[SearchSpace] = {
        "n_hidden": [0.25, 0.5, 0.75, 32],
        "hidden_activation": ["sigmoid", "relu"],
        "learning_rate": [0.001, 0.01],
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> None:
        self._require_positive("batch_size", whole=True)
        self._require_positive("learning_rate")
        self._require_choice("hidden_activation", *ACTIVATIONS)
        self._require_choice("output_activation", *ACTIVATIONS)
        self._require_choice("optimiser", "adam", "adadelta")
        self._require_positive("epochs", whole=True, or_none=True)
        check_device(self.device)
        n_hidden = resolve_width("n_hidden", self.n_hidden, X.shape[1])
        epochs = self.epochs or max(20, math.ceil(2000 / math.ceil(len(X) / self.batch_size)))

        self.origin_, self.unit_ = self._origin_and_unit(X)
        rows = scaled_float32(X, self.origin_, self.unit_)
        train = self._train_compiled if self.device == "cpu" else self._train_with_autograd
        start = X.shape[1], n_hidden, int(rng.integers(2**31))
        self.encoder_, self.decoder_, self.loss_curve_ = train(rows, start, epochs)

    def _train_compiled(self, rows: Array, start: tuple[int, ...], epochs: int) -> list[Array]:
        from occbench.detectors._networks.aen_steps import ACTIVATION_CODES, run_epoch

        codes = ACTIVATION_CODES[self.hidden_activation], ACTIVATION_CODES[self.output_activation]
        settings = *codes, self.batch_size, self.optimiser == "adam", float(self.learning_rate)

        def epoch(state: _State) -> None:
            layers, rng, losses = state
            order = rng.permutation(len(rows))
            losses.append(run_epoch(rows, order, *layers, *settings, len(losses)))

        layers, _, losses = shared_training(_initial_state, start, epoch, (rows, settings), epochs)
        return [*(layer[0].copy() for layer in layers), np.array(losses)]

    def _train_with_autograd(self, rows: Array, start: tuple[int, ...], epochs: int) -> list[Array]:
        """The same steps in PyTorch, for a GPU."""
        import torch

        from occbench.detectors._networks.aen_steps import ADADELTA_EPSILON, RHO

        initial, rng, _ = _initial_state(*start)
        layers = [torch.tensor(each[0], device=self.device, requires_grad=True) for each in initial]
        functions = {"linear": torch.positive, "relu": torch.relu, "sigmoid": torch.sigmoid}
        activations = functions[self.hidden_activation], functions[self.output_activation]
        optimiser = (
            torch.optim.Adam(layers, lr=self.learning_rate, fused=True)
            if self.optimiser == "adam"
            else torch.optim.Adadelta(layers, lr=self.learning_rate, rho=RHO, eps=ADADELTA_EPSILON)
        )
        X, totals = torch.tensor(rows, device=self.device), torch.zeros(epochs, device=self.device)
        for epoch in range(epochs):
            order = torch.tensor(rng.permutation(len(X)), device=self.device)
            for indices in order.split(self.batch_size):
                values = batch = X[indices]
                for layer, activation in zip(layers, activations, strict=True):
                    values = activation(torch.addmm(layer[-1], values, layer[:-1]))
                loss = torch.nn.functional.mse_loss(values, batch)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                totals[epoch] += loss.detach() * len(batch)
        return [each.numpy(force=True) for each in (*layers, totals.double() / len(X))]

    def _score(self, X: Array) -> Array:
        return -self._squared_errors(X, lambda errors: errors.sum(axis=1))

    def explain(self, X: ArrayLike) -> Array:
        """Return each column's part in each row's squared reconstruction error."""
        return self._squared_errors(self._validated(X), lambda errors: errors)

    def _squared_errors(self, X: Array, reduce: Callable[[Array], Array]) -> Array:
        encoder, decoder = self.encoder_.astype(np.float64), self.decoder_.astype(np.float64)

        def errors(block: Array) -> Array:
            rows = (block - self.origin_) / self.unit_
            code = ACTIVATIONS[self.hidden_activation](rows @ encoder[:-1] + encoder[-1])
            reconstructed = ACTIVATIONS[self.output_activation](code @ decoder[:-1] + decoder[-1])
            return reduce((reconstructed - rows) ** 2)

        return map_blocks(errors, X, len(decoder)) * self.unit_**2

    def _origin_and_unit(self, X: Array) -> tuple[Array, float]:
        if not self.rescale:
            return np.zeros(X.shape[1]), 1.0
        widest = float(np.ptp(X, axis=0).max())
        if self.output_activation != "linear" or widest == 0:
            return X.min(axis=0).astype(np.float64), widest or 1.0
        return X.mean(axis=0, dtype=np.float64), math.sqrt(X.var(axis=0, dtype=np.float64).mean())


def _initial_state(n_features: int, n_hidden: int, seed: int) -> _State:
    """Glorot's weights and a last row of zero biases, stacked with the optimiser's two means."""
    rng, layers = np.random.default_rng(seed), []
    for inputs, outputs in (n_features, n_hidden), (n_hidden, n_features):
        layer = np.zeros((3, inputs + 1, outputs), dtype=np.float32)
        layer[0, :-1] = rng.uniform(-1, 1, (inputs, outputs)) * np.sqrt(6 / (inputs + outputs))
        layers.append(layer)
    return layers, rng, []
