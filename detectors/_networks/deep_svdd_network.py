"""Deep SVDD's encoder, its pretraining as an autoencoder, and its training. This loads torch.

In training, the last axis runs over a batch's rows, as `convolution` needs.
"""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from occbench.common.arrays import Array
from occbench.detectors._networks.convolution import (
    convolved_and_pooled,
    doubled_and_convolved,
    moments,
)
from occbench.detectors._networks.descent import arrays, descend, tensor

SIDE = 5
LEAK = 0.01
VARIANCE_FLOOR = 1e-4

# The paper's schedule, as shares of its 150 epochs.
FULL_RATE_SHARE = 50 / 150  # After this, the learning rate falls to a tenth.
WARM_UP_SHARE = 10 / 150  # Until then, the radius is measured after every epoch,
RADIUS_SHARE = 5 / 150  # and from then on, this often.

PRETRAINING_DECAY = 1e-3
MIN_CENTRE = 0.1  # Zero weights would trivially map every row to a centre of zero.
DICTIONARY_IMAGES, DICTIONARY_STEPS, DICTIONARY_BATCH = 500, 1000, 10

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layers:
    """Weights, and a scale and a shift for the batch normalisation after each but the last."""

    weights: list[Tensor]
    scales: list[Tensor]
    shifts: list[Tensor]

    @classmethod
    def glorot(cls, shapes: list[Shape], rng: np.random.Generator, device: str) -> Self:
        """Draw weights by Glorot's uniform rule. Filters have a rectifier's gain."""

        def drawn(shape: Shape) -> Tensor:
            fans = (shape[0] + shape[1]) * math.prod(shape[2:])
            gain = 2 if shape[2:] else 1
            return tensor(rng.uniform(-1, 1, shape) * math.sqrt(6 * gain / fans), device)

        widths = [shape[0] for shape in shapes[:-1]]
        return cls(
            [drawn(shape) for shape in shapes],
            [torch.ones(width, device=device) for width in widths],
            [torch.zeros(width, device=device) for width in widths],
        )


@dataclass(frozen=True)
class Architecture:
    row_shape: Shape
    """(columns,) for a table, and (channels, height, width) for images."""
    hidden_sizes: tuple[int, ...]
    code_size: int

    @property
    def encoder_shapes(self) -> list[Shape]:
        widths = self.row_shape[0], *self.hidden_sizes
        hidden = [(n_out, n_in, *self._window) for n_in, n_out in pairwise(widths)]
        return [*hidden, (self.code_size, widths[-1] * math.prod(self.sides(len(hidden))))]

    @property
    def decoder_shapes(self) -> list[Shape]:
        widths = self.folded_code[0], *reversed(self.hidden_sizes), self.row_shape[0]
        return [(n_out, n_in, *self._window) for n_in, n_out in pairwise(widths)]

    @property
    def folded_code(self) -> Shape:
        """The maps that the decoder starts from: 2 × 4 × 4, in the paper's network for MNIST."""
        sides = self.sides(len(self.hidden_sizes) + 1)
        return math.ceil(self.code_size / math.prod(sides)), *sides

    def sides(self, halvings: int) -> Shape:
        return tuple(math.ceil(side / 2**halvings) for side in self.row_shape[1:])

    @property
    def _window(self) -> Shape:
        return (SIDE, SIDE) if self.row_shape[1:] else ()


def encode(encoder: Layers, values: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Return a batch's codes, and the gains and offsets by which each layer normalised it."""
    normalisers = []
    for weights, scale, shift in zip(encoder.weights, encoder.scales, encoder.shifts, strict=False):
        # With any negative scale's sign moved into the weights, all that follows keeps the order
        # of the values. So pooling can go first, and leave a quarter as many values to normalise.
        sign = torch.ones_like(scale).copysign(scale.detach())
        signed = weights * _by_channel(sign, weights)
        if weights.ndim == 4:
            values, (mean, variance) = convolved_and_pooled(values, signed)
        else:
            values = signed @ values
            mean, variance = moments(values)
        gain = sign * scale * (variance + VARIANCE_FLOOR).rsqrt()
        offset = shift - mean * gain
        values = _by_channel(offset, values).addcmul(values, _by_channel(gain, values))
        values = functional.leaky_relu_(values, LEAK)
        normalisers.append(torch.stack([sign * gain, offset]).detach())
    return encoder.weights[-1] @ values.flatten(0, -2), normalisers


def decode(decoder: Layers, codes: Tensor, architecture: Architecture) -> Tensor:
    # A code that is too short to fill its maps is repeated.
    places = torch.arange(math.prod(architecture.folded_code)) % len(codes)
    values = functional.leaky_relu(codes[places], LEAK).unflatten(0, architecture.folded_code)
    for depth, weights in enumerate(decoder.weights):
        n_later_layers = len(decoder.scales) - depth
        values = doubled_and_convolved(values, weights) if weights.ndim == 4 else weights @ values
        if n_later_layers < 2:  # The authors trim their maps only here, from 16 × 16 to 14 × 14.
            for axis, side in enumerate(architecture.sides(n_later_layers), 1):
                values = values.narrow(axis, (values.shape[axis] - side) // 2, side)
        if n_later_layers:
            affine = decoder.scales[depth], decoder.shifts[depth]
            normalised = functional.batch_norm(
                values.flatten(1)[None], None, None, *affine, training=True, eps=VARIANCE_FLOOR
            )
            values = functional.leaky_relu_(normalised, LEAK).view(values.shape)
    return values.sigmoid()


def codes(
    weights: Sequence[Array], normalisers: Sequence[Array], leak: float, rows: Array
) -> Array:
    """Encode with a trained network. Convolutions are far quicker in single precision."""
    values = torch.from_numpy(rows)
    for layer, normaliser in zip(map(torch.tensor, weights), normalisers, strict=False):
        gain, offset = torch.tensor(normaliser)
        if layer.ndim == 4:
            filters = layer * _by_channel(gain, layer)
            filters = filters.to(torch.float32, memory_format=torch.channels_last)
            responses = functional.conv2d(values.float(), filters, offset.float(), padding="same")
            values = functional.max_pool2d(responses, 2, ceil_mode=True)
        else:
            values = values @ layer.T * gain + offset
        values = functional.leaky_relu(values, leak)
    return values.flatten(1).double().numpy() @ weights[-1].T


def _by_channel(numbers: Tensor, like: Tensor) -> Tensor:
    return numbers.view(-1, *[1] * (like.ndim - 1))


@dataclass(frozen=True)
class Trainer:
    batch_size: int
    learning_rate: float
    affine: bool
    """Whether batch normalisation learns its scales and shifts."""
    device: str

    def n_batches(self, rows: Array) -> int:
        return math.ceil(len(rows) / self._even_size(rows))

    def batch(self, rows: Array) -> Tensor:
        return tensor(rows, self.device).movedim(0, -1).contiguous()

    def run(
        self,
        decayed: list[Tensor],
        undecayed: list[Tensor],
        weight_decay: float,
        loss: Callable[[Tensor, int], Tensor],
        rows: Array,
        rates: Array,
        rng: np.random.Generator,
    ) -> Array:
        """Train for an epoch at each of ``rates``, which are shares of the learning rate."""

        def batch_loss(batch: Array, epoch: int) -> Tensor:
            return loss(self.batch(rows[batch]), epoch)

        sizes = self.learning_rate * rates.repeat(self.n_batches(rows))
        size = self._even_size(rows)
        return descend(
            decayed, batch_loss, sizes, len(rows), size, rng, weight_decay, undecayed=undecayed
        )

    def learned(self, scales_or_shifts: list[Tensor]) -> list[Tensor]:
        return scales_or_shifts if self.affine else []

    def _even_size(self, rows: Array) -> int:
        """A last batch of a few rows would be normalised badly."""
        return math.ceil(len(rows) / math.ceil(len(rows) / self.batch_size))


def pretrained(
    rows: Array,
    architecture: Architecture,
    has_dictionary: bool,
    trainer: Trainer,
    epochs: int,
    seed: int,
) -> Layers:
    """Return the encoder of an autoencoder."""
    rng = np.random.default_rng(seed)
    encoder = Layers.glorot(architecture.encoder_shapes, rng, trainer.device)
    decoder = Layers.glorot(architecture.decoder_shapes, rng, trainer.device)
    if has_dictionary:
        encoder.weights[0] = tensor(dictionary(rows, len(encoder.weights[0]), rng), trainer.device)

    def squared_error(batch: Tensor, _epoch: int) -> Tensor:
        reconstructed = decode(decoder, encode(encoder, batch)[0], architecture)
        return torch.nn.functional.mse_loss(reconstructed, batch, reduction="sum") / batch.shape[-1]

    decayed = encoder.weights + decoder.weights + trainer.learned(encoder.scales + decoder.scales)
    shifts = trainer.learned(encoder.shifts + decoder.shifts)
    trainer.run(decayed, shifts, PRETRAINING_DECAY, squared_error, rows, np.ones(epochs), rng)
    return encoder


def dictionary(images: Array, n_filters: int, rng: np.random.Generator) -> Array:
    """Filters that are the atoms of a sparse code for the images' standardised patches."""
    from sklearn.decomposition import MiniBatchDictionaryLearning

    if min(images.shape[2:]) < SIDE:
        raise ValueError(
            f"first_filters can be a dictionary only on {SIDE} × {SIDE} pixels or more"
        )
    sample = images[rng.permutation(len(images))[:DICTIONARY_IMAGES]]
    windows = np.lib.stride_tricks.sliding_window_view(sample, (SIDE, SIDE), axis=(2, 3))
    patches = np.moveaxis(windows, 1, 3).reshape(-1, images.shape[1] * SIDE**2)
    mean, spread = patches.mean(axis=0, dtype=np.float64), patches.std(axis=0, dtype=np.float64)
    learner = MiniBatchDictionaryLearning(n_filters, random_state=int(rng.integers(2**31)))
    for batch in rng.integers(len(patches), size=(DICTIONARY_STEPS, DICTIONARY_BATCH)):
        learner.partial_fit((patches[batch] - mean) / np.where(spread > 0, spread, 1))
    # The authors' layers mirror their filters, and torch's do not.
    return learner.components_.reshape(n_filters, -1, SIDE, SIDE)[..., ::-1, ::-1].copy()


def trained_encoder(
    rows: Array,
    start: Layers,
    nu: float | None,
    trainer: Trainer,
    epochs: int,
    weight_decay: float,
    rng: np.random.Generator,
) -> tuple[list[Array], list[Array], Array, Array]:
    """Pull the codes to their initial mean. ``nu`` is None for the one-class objective.

    Return the weights, the normalisers, the centre and the loss curve.
    """
    encoder = deepcopy(start)
    mixed = rng.permutation(len(rows))

    @torch.no_grad()
    def measured() -> tuple[Tensor, list[Tensor]]:
        """Return every row's code, and the mean of each layer's normalisers."""
        batches = np.array_split(mixed, trainer.n_batches(rows))
        codes, used = zip(*(encode(encoder, trainer.batch(rows[b])) for b in batches), strict=True)
        return torch.cat(codes, 1), [torch.stack(each).mean(0) for each in zip(*used, strict=True)]

    mean = measured()[0].mean(dim=1, keepdim=True)
    centre = mean.abs().clamp(min=MIN_CENTRE).copysign(mean)
    radius_epochs = radius_schedule(epochs)
    squared_radius = 0.0

    def loss(batch: Tensor, epoch: int) -> Tensor:
        nonlocal squared_radius
        if nu is not None and epoch in radius_epochs:
            radius_epochs.remove(epoch)
            everywhere = (measured()[0] - centre).square().sum(dim=0).numpy(force=True)
            squared_radius = float(np.quantile(everywhere, 1 - nu))
        distances = (encode(encoder, batch)[0] - centre).square().sum(dim=0)
        if nu is None:
            return distances.mean()
        return squared_radius + (distances - squared_radius).relu().mean() / nu

    rates = np.where(np.arange(epochs) < FULL_RATE_SHARE * epochs, 1, 0.1)
    undecayed = trainer.learned(encoder.scales + encoder.shifts)
    curve = trainer.run(encoder.weights, undecayed, weight_decay, loss, rows, rates, rng)
    return arrays(encoder.weights), arrays(measured()[1]), arrays(centre.T)[0], curve


def radius_schedule(epochs: int) -> set[int]:
    """The epochs before which the soft boundary's radius is measured."""
    warm_up, period = round(WARM_UP_SHARE * epochs), max(1, round(RADIUS_SHARE * epochs))
    return {*range(warm_up + 1), *range(warm_up + 1, epochs, period)}
