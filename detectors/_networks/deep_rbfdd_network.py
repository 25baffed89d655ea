"""Deep RBFDD's layers, kernels, loss and training. Importing this file loads torch."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from occbench.common.arrays import Array
from occbench.detectors._networks.descent import arrays, tensor
from occbench.detectors._numerics.rows import MIN_BLOCK_ROWS
from occbench.detectors._rbf import rbf

HIDDEN_UNITS = 128
FIRST_CHANNELS, MAX_CHANNELS = 16, 64
LAST_SIDE = 4  # Convolutions halve an image until it is no larger than this.
LEAK = 0.1  # Unlike tanh, a leaky rectifier does not saturate, so far rows get far codes.
SAMPLE_ROWS = 2000  # Enough to place the kernels, and to measure the code's mean and spread.
MIN_FIRST_SPREAD = 0.5  # The residual starts at 1, and no gradient reaches a much narrower kernel.
MIN_LOG_ACTIVATION = -20  # Lower ones give subnormal gradients, which are slow and move nothing.
VARIANCE_FLOOR = 1e-6
WARM_UP = 0.1  # The share of the steps over which the step size rises.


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

    def encode(self, rows: Tensor) -> Tensor:
        return _through(self.encoder, rows.view(-1, *self.row_shape))

    def decode(self, codes: Tensor) -> Tensor:
        return _through(self.decoder, codes)

    def residuals(self, rows: Tensor, codes: Tensor) -> Tensor:
        return (self.decode(codes) - rows).square().mean(dim=1)

    def log_activations(self, codes: Tensor, residuals: Tensor) -> Tensor:
        distances = (codes[:, None] - self.centres).square().mean(dim=2) + residuals[:, None]
        return -0.5 * distances * torch.exp(-2 * self.log_spreads)


def _initial_encoder(
    row_shape: tuple[int, ...], code_size: int, rng: np.random.Generator
) -> list[Array]:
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


def _dense_layers(widths: list[int], rng: np.random.Generator) -> list[Array]:
    return [array for n_in, n_out in pairwise(widths) for array in _layer((n_out, n_in), rng)]


def _layer(shape: tuple[int, ...], rng: np.random.Generator) -> list[Array]:
    """Weights that keep the variance of their input, and zero biases."""
    weights = rng.uniform(-1, 1, shape) * math.sqrt(3 / math.prod(shape[1:]))
    return [weights, np.zeros(shape[0])]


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


@dataclass(frozen=True)
class Loss:
    """E + G of `DeepRBFDD`, given the weight of each term."""

    beta: float
    lam: float
    contrast: float
    whitening: float
    reconstruction: float

    def __call__(self, network: DeepRBFDDNetwork, rows: Tensor, copies: Tensor) -> Tensor:
        size = len(rows)
        codes = network.encode(torch.cat([rows, copies]))
        mean, std = _moments(codes[:size])
        codes, copy_codes = ((codes - mean) / std).split(size)
        residuals = network.residuals(rows, codes)

        # Only the reconstruction term trains the decoder, and a copy is judged by its code alone.
        outputs = _outputs(network, codes, residuals.detach())
        copy_outputs = _outputs(network, copy_codes, torch.zeros_like(residuals))
        spreads, weights = network.log_spreads.exp(), network.log_weights.exp()
        penalty = self.beta * spreads.square().sum() + self.lam * weights.square().sum()
        identity = torch.eye(codes.shape[1], dtype=codes.dtype, device=codes.device)
        return (
            (1 - outputs).square().mean() / 2
            + penalty / (2 * size)
            + self.contrast * copy_outputs.square().mean() / 2
            + self.whitening * (codes.T @ codes / size - identity).square().sum() / len(identity)
            + self.reconstruction * residuals.mean()
        )


@dataclass(frozen=True)
class Training:
    """One fit's rows and randomness. Only the rows in use are ever on the device."""

    X: Array
    origin: Array
    unit: Array
    row_shape: tuple[int, ...]
    device: str
    rng: np.random.Generator

    def start(self, code_size: int, n_kernels: int) -> DeepRBFDDNetwork:
        """Return random layers, with kernels from k-means on their codes."""
        encoder = [*map(self._tensor, _initial_encoder(self.row_shape, code_size, self.rng))]
        widths = [code_size, HIDDEN_UNITS, self.X.shape[1]]
        decoder = [*map(self._tensor, _dense_layers(widths, self.rng))]
        decoder[-2] *= 0  # The first guess at every row is the mean row.
        no_kernels = [torch.empty(0)] * 3
        network = DeepRBFDDNetwork(self.row_shape, encoder, decoder, *no_kernels)

        codes = self._sample_codes(network)
        mean, std = _moments(codes)
        standardised = ((codes - mean) / std).numpy(force=True)
        seed = int(self.rng.integers(2**31))
        centres, spreads = rbf.initial_kernels(standardised, n_kernels, seed)
        spreads = np.maximum(spreads / math.sqrt(code_size), MIN_FIRST_SPREAD)
        return replace(
            network,
            centres=self._tensor(centres),
            log_spreads=self._tensor(spreads).log(),
            log_weights=self._tensor(np.full(len(centres), 3 / len(centres))).log(),
        )

    @torch.enable_grad()
    def descend(
        self, network: DeepRBFDDNetwork, loss: Loss, steps: int, size: int, rate: float
    ) -> None:
        """Take Adam's steps on batches of ``size`` rows, changing the network in place."""
        kernels = network.centres, network.log_spreads, network.log_weights
        learned = [each.requires_grad_() for each in (*network.encoder, *network.decoder, *kernels)]
        optimiser = torch.optim.Adam(learned, fused=True)
        # Distort before centring, so that the image is rotated and not its gap to the mean.
        offset = self._tensor(self.origin / self.unit) if len(self.row_shape) > 1 else 0
        for step in range(steps):
            rows = self._rows(self.rng.integers(len(self.X), size=size))
            copies = distorted((rows + offset).view(size, *network.row_shape), self.rng)
            optimiser.param_groups[0]["lr"] = rate * _share_of_peak((step + 0.5) / steps)
            optimiser.zero_grad()
            loss(network, rows, copies.flatten(1) - offset).backward()
            optimiser.step()

    @torch.no_grad()
    def finish(self, network: DeepRBFDDNetwork) -> list[list[Array]]:
        """Return the encoder, the decoder and the kernels, in float64.

        The last layer takes over standardising, so that no row's code depends on other rows.
        """
        mean, std = (moment.double() for moment in _moments(self._sample_codes(network)))
        *hidden, weights, biases = network.encoder
        encoder = [*hidden, weights / std[:, None], (biases - mean) / std]
        kernels = [network.centres, network.log_spreads.exp(), network.log_weights.exp()]
        return [arrays(part) for part in (encoder, network.decoder, kernels)]

    def _sample_codes(self, network: DeepRBFDDNetwork) -> Tensor:
        sample = self.rng.permutation(len(self.X))[:SAMPLE_ROWS]
        blocks = np.array_split(sample, math.ceil(len(sample) / MIN_BLOCK_ROWS))
        return torch.cat([network.encode(self._rows(block)) for block in blocks])

    def _rows(self, indices: Array) -> Tensor:
        return self._tensor((self.X[indices] - self.origin) / self.unit)

    def _tensor(self, values: Array) -> Tensor:
        return tensor(values, self.device)


def _outputs(network: DeepRBFDDNetwork, codes: Tensor, residuals: Tensor) -> Tensor:
    activations = network.log_activations(codes, residuals).clamp(min=MIN_LOG_ACTIVATION).exp()
    return rbf.GAIN * torch.tanh(rbf.SLOPE * activations @ network.log_weights.exp())


def _moments(codes: Tensor) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(codes, dim=0, correction=0)
    return mean, torch.sqrt(variance + VARIANCE_FLOOR)


def _share_of_peak(progress: float) -> float:
    """A short rise, and then half a cosine down to zero."""
    return min(progress / WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2


def distorted(rows: Tensor, rng: np.random.Generator) -> Tensor:
    """Distort each image, or each row of a table, in one of the ways that suit it."""
    warps = partial(_warped, size=0.25, knots=4), partial(_warped, size=0.15, knots=7)
    ways: list[Any] = [_rotated, *warps, _patched] if rows.ndim == 4 else [_swapped, _noised]
    parts = rows.chunk(len(ways))
    return torch.cat([way(part, rng) for way, part in zip(ways, parts, strict=False)])


def _rotated(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Rotate by an eighth of a turn or more, and mirror half of them."""
    angles = rng.uniform(0.25, 1.75, len(images)) * np.pi
    cos, sin, mirror = np.cos(angles), np.sin(angles), rng.choice([-1, 1], len(images))
    maps = np.stack([mirror * cos, -sin, mirror * sin, cos], axis=1).reshape(-1, 1, 2, 2)
    return _resampled(images, _grid(images) @ _like(images, maps).mT)


def _warped(images: Tensor, rng: np.random.Generator, size: float, knots: int) -> Tensor:
    shifts = size * _smooth_noise(images, rng, knots, channels=2)
    return _resampled(images, _grid(images) + shifts.permute(0, 2, 3, 1))


def _patched(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Cover about half of each image with patches of another, rotated."""
    cover = torch.sigmoid(6 * _smooth_noise(images, rng, knots=4, channels=1))
    return images.lerp(_rotated(images.roll(1, 0), rng), cover)


def _swapped(rows: Tensor, rng: np.random.Generator) -> Tensor:
    """Take half of the values from another row, which breaks the correlations of columns."""
    return rows.lerp(rows.roll(1, 0), _like(rows, rng.random(rows.shape) < 0.5))


def _noised(rows: Tensor, rng: np.random.Generator) -> Tensor:
    """Add noise of two standard deviations to a share of each row's values."""
    is_hit = rng.random(rows.shape) < rng.uniform(0.1, 1, (len(rows), 1))
    return rows + _like(rows, is_hit * rng.normal(0, 2, rows.shape))


def _resampled(images: Tensor, places: Tensor) -> Tensor:
    return functional.grid_sample(images, places, padding_mode="border", align_corners=False)


def _grid(images: Tensor) -> Tensor:
    """Each pixel's x and y, where the image's edges are at ±1."""
    identity = _like(images, np.eye(2, 3)[None])
    return functional.affine_grid(identity, [1, *images.shape[1:]], align_corners=False)


def _smooth_noise(images: Tensor, rng: np.random.Generator, knots: int, channels: int) -> Tensor:
    noise = _like(images, rng.normal(size=(len(images), channels, knots, knots)))
    return functional.interpolate(noise, images.shape[2:], mode="bilinear", align_corners=True)


def _like(model: Tensor, values: Array) -> Tensor:
    return torch.from_numpy(values).to(model)
