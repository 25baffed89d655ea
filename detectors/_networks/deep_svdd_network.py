"""Deep SVDD's encoder, and the decoder that pretrains it. Importing this file loads torch.

In training, the last axis runs over a batch's rows, as the loops of `convolution_steps` need.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from occbench.common.arrays import Array
from occbench.detectors._networks import convolution_steps as steps
from occbench.detectors._networks.descent import tensor

SIDE = 5
LEAK = 0.01
VARIANCE_FLOOR = 1e-4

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
            mean, variance = moments(values := signed @ values)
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
        still_to_come = len(decoder.scales) - depth
        values = doubled_and_convolved(values, weights) if weights.ndim == 4 else weights @ values
        if still_to_come < 2:  # The authors trim their maps only here, from 16 × 16 to 14 × 14.
            for axis, side in enumerate(architecture.sides(still_to_come), 1):
                values = values.narrow(axis, (values.shape[axis] - side) // 2, side)
        if still_to_come:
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
            filters = (
                (layer * _by_channel(gain, layer)).float().to(memory_format=torch.channels_last)
            )
            responses = functional.conv2d(values.float(), filters, offset.float(), padding="same")
            values = functional.max_pool2d(responses, 2, ceil_mode=True)
        else:
            values = values @ layer.T * gain + offset
        values = functional.leaky_relu(values, leak)
    return values.flatten(1).double().numpy() @ weights[-1].T


def _by_channel(numbers: Tensor, like: Tensor) -> Tensor:
    return numbers.view(-1, *[1] * (like.ndim - 1))


def convolved(maps: Tensor, filters: Tensor) -> Tensor:
    """Return responses of the same height and width, with zeros beyond the edges."""
    if _is_compiled(maps):
        return _Convolution.apply(maps, filters)
    return functional.conv2d(maps.movedim(-1, 0), filters, padding="same").movedim(0, -1)


def doubled_and_convolved(maps: Tensor, filters: Tensor) -> Tensor:
    """Repeat each pixel 2 × 2, then convolve with 5 × 5 filters, at a third of the cost.

    Such a window covers only 3 × 3 of the original pixels, in one of four ways.
    """
    sources = (torch.arange(2)[:, None] + torch.arange(5)) // 2
    covers = functional.one_hot(sources).to(filters)
    folded = torch.einsum("oiyx,ayu,bxv->oabiuv", filters, covers, covers).flatten(0, 2)
    by_way = convolved(maps, folded).unflatten(0, (-1, 2, 2))
    return by_way.permute(0, 3, 1, 4, 2, 5).flatten(3, 4).flatten(1, 2)


def convolved_and_pooled(maps: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
    """Return the largest of each 2 × 2 responses, and the `moments` of all the responses."""
    responses = convolved(maps, filters)
    if _is_compiled(maps):
        return _PoolAndMeasure.apply(responses)
    pooled = functional.max_pool2d(responses.movedim(-1, 0), 2, ceil_mode=True)
    return pooled.movedim(0, -1), moments(responses)


def moments(values: Tensor) -> Tensor:
    """Each channel's mean and variance."""
    variance, mean = torch.var_mean(values.flatten(1), dim=1, correction=0)
    return torch.stack([mean, variance])


def _is_compiled(maps: Tensor) -> bool:
    return maps.is_cpu and maps.dtype == torch.float32 and maps[0, 0].numel() >= steps.TILE_LENGTH


def _array(values: Tensor) -> Any:
    return values.detach().contiguous().numpy()


def _padded(maps: Tensor, filters: Tensor) -> Tensor:
    return functional.pad(maps, (0, 0, *[filters.shape[-1] // 2] * 4))


def _correlated(padded: Tensor, filters: Tensor, like: Tensor) -> Tensor:
    responses = like.new_empty(len(filters), *like.shape[1:])
    steps.correlate(_array(padded), _array(filters), responses.numpy())
    return responses


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, filters: Tensor) -> Tensor:
        context.save_for_backward(padded := _padded(maps, filters), filters)
        return _correlated(padded, filters, maps)

    @staticmethod
    def backward(context: Any, by_responses: Tensor) -> tuple[Tensor | None, Tensor]:
        padded, filters = context.saved_tensors
        by_filters = filters.new_empty(filters.shape)
        steps.filter_gradient(_array(padded), _array(by_responses), by_filters.numpy())
        if not context.needs_input_grad[0]:
            return None, by_filters
        mirrored = filters.transpose(0, 1).flip(2, 3)
        return _correlated(_padded(by_responses, filters), mirrored, by_responses), by_filters


class _PoolAndMeasure(torch.autograd.Function):
    """One pass over the network's largest array each way, where autograd would take five."""

    @staticmethod
    def forward(context: Any, maps: Tensor) -> tuple[Tensor, Tensor]:
        n_channels, height, width, n_images = maps.shape
        pooled = maps.new_empty(n_channels, (height + 1) // 2, (width + 1) // 2, n_images)
        measured = maps.new_empty(2, n_channels)
        steps.pool_and_measure(_array(maps), pooled.numpy(), measured.numpy())
        context.save_for_backward(maps, pooled, measured)
        return pooled, measured

    @staticmethod
    def backward(context: Any, by_pooled: Tensor, by_moments: Tensor) -> Tensor:
        maps, pooled, (mean, _) = context.saved_tensors
        by_mean, by_variance = by_moments / maps[0].numel()
        slopes, levels = 2 * by_variance, by_mean - 2 * by_variance * mean
        # Nothing else reads the responses, so their gradient can take their place.
        steps.unpool(*map(_array, (maps, pooled, by_pooled, slopes, levels)))
        return maps.detach()
