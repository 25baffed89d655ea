"""Deep RBFDD's encoder, decoder and kernels. Importing this file loads torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from occbench.common.arrays import Array

HIDDEN_UNITS = 128
FIRST_CHANNELS, MAX_CHANNELS = 16, 64
LAST_SIDE = 4  # Convolutions halve an image until it is no larger than this.
LEAK = 0.1  # Unlike tanh, a leaky rectifier keeps remote rows remote.


@dataclass(frozen=True)
class DeepRBFDDNetwork:
    """Plain tensors rather than torch's layers, which draw on its global random state."""

    row_shape: tuple[int, ...]
    encoder: list[Tensor]
    """Each layer's weights, then its biases, like ``decoder``."""
    decoder: list[Tensor]
    centres: Tensor
    log_spreads: Tensor
    log_weights: Tensor
    """A negative weight would rank some rows below those that no kernel reaches."""

    @classmethod
    def of(
        cls,
        row_shape: Array,
        encoder: Sequence[Array],
        decoder: Sequence[Array],
        kernels: Sequence[Array],
        device: str,
    ) -> "DeepRBFDDNetwork":
        def tensors(arrays: Sequence[Array]) -> list[Tensor]:
            return [torch.tensor(array, device=device) for array in arrays]

        centres, spreads, weights = tensors(kernels)
        shape = tuple(row_shape.tolist())
        return cls(shape, tensors(encoder), tensors(decoder), centres, spreads.log(), weights.log())

    def parameters(self) -> list[Tensor]:
        return [*self.encoder, *self.decoder, self.centres, self.log_spreads, self.log_weights]

    def encode(self, rows: Tensor) -> Tensor:
        return _through(self.encoder, rows.view(-1, *self.row_shape))

    def decode(self, codes: Tensor) -> Tensor:
        return _through(self.decoder, codes)

    def residuals(self, rows: Tensor, codes: Tensor) -> Tensor:
        return (self.decode(codes) - rows).square().mean(dim=1)

    def log_activations(self, codes: Tensor, residuals: Tensor) -> Tensor:
        distances = (codes[:, None] - self.centres).square().mean(dim=2) + residuals[:, None]
        return -0.5 * distances * torch.exp(-2 * self.log_spreads)

    def log_activations_of(self, X: Array) -> Array:
        """Return the log activations of standardised rows."""
        rows = torch.from_numpy(X).to(self.centres)
        codes = self.encode(rows)
        return self.log_activations(codes, self.residuals(rows, codes)).numpy(force=True)


def initial_encoder(row_shape: Array, code_size: int, rng: np.random.Generator) -> list[Array]:
    if len(row_shape) == 1:
        return _dense_layers([row_shape[0], HIDDEN_UNITS, code_size], rng)
    channels, height, width = row_shape
    layers: list[Array] = []
    filters, side = FIRST_CHANNELS, 5
    while not layers or max(height, width) > LAST_SIDE:
        layers += _layer((filters, channels, side, side), rng)
        channels, height, width = filters, math.ceil(height / 2), math.ceil(width / 2)
        filters, side = min(2 * filters, MAX_CHANNELS), 3
    return layers + _dense_layers([channels * height * width, code_size], rng)


def initial_decoder(code_size: int, n_features: int, rng: np.random.Generator) -> list[Array]:
    layers = _dense_layers([code_size, HIDDEN_UNITS, n_features], rng)
    layers[-2] *= 0  # The first guess at every row is the mean row.
    return layers


def _dense_layers(widths: list[int], rng: np.random.Generator) -> list[Array]:
    return [array for n_in, n_out in pairwise(widths) for array in _layer((n_out, n_in), rng)]


def _layer(shape: tuple[int, ...], rng: np.random.Generator) -> list[Array]:
    """Weights that keep the variance of their input, and zero biases."""
    weights = rng.uniform(-1, 1, shape) * math.sqrt(3 / math.prod(shape[1:]))
    return [weights.astype(np.float32), np.zeros(shape[0], dtype=np.float32)]


def _through(layers: list[Tensor], values: Tensor) -> Tensor:
    for depth, (weights, biases) in enumerate(zip(layers[::2], layers[1::2], strict=True)):
        if depth:
            values = functional.leaky_relu(values, LEAK)
        if weights.ndim == 4:
            filters = weights.to(memory_format=torch.channels_last)  # The quicker layout.
            values = functional.conv2d(values, filters, biases, 2, weights.shape[-1] // 2)
        else:
            values = functional.linear(values.flatten(1), weights, biases)
    return values
