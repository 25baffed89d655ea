"""Deep SVDD's encoder, and the decoder that mirrors it. Importing this file loads torch.

No layer has a bias, and no normalisation has a shift: with one, a network could send every row to
the centre.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from occbench.detectors._networks.descent import first_weights
from occbench.detectors._numerics.rows import Array

SIDE = 5
LEAK = 0.1
VARIANCE_FLOOR = 1e-4
QUICK_LAYOUT = torch.channels_last

Shape = tuple[int, ...]


def stage_shapes(row_shape: Shape, hidden_sizes: Sequence[int]) -> list[Shape]:
    """The shape of a row, and then of each hidden layer's output. Each halves an image's sides."""
    return [
        (size, *(math.ceil(side / 2**depth) for side in row_shape[1:]))
        for depth, size in enumerate([row_shape[0], *hidden_sizes])
    ]


def first_layers(
    shapes: list[Shape], code_size: int, rng: np.random.Generator, device: str
) -> tuple[list[Tensor], list[Tensor]]:
    """Return the encoder's weights and the decoder's."""
    window = (SIDE, SIDE) if len(shapes[0]) > 1 else ()
    encoder = [(after[0], before[0], *window) for before, after in pairwise(shapes)]
    encoder.append((code_size, math.prod(shapes[-1])))
    decoder = [(n_in, n_out, *rest) for n_out, n_in, *rest in reversed(encoder)]
    return (
        [first_weights(shape, rng, device) for shape in encoder],
        [first_weights(shape, rng, device) for shape in decoder],
    )


def encode(
    encoder: list[Tensor], values: Tensor, fixed: Sequence[Tensor] = ()
) -> tuple[Tensor, list[Tensor]]:
    """Return the codes, and the mean powers that each layer used: the batch's, unless ``fixed``."""
    used = []
    for depth, weights in enumerate(encoder[:-1]):
        if weights.ndim == 4:
            # What follows keeps the order of values, so pooling can go first and spare it work.
            values, powers = _PoolAndMeasure.apply(_convolved(values.to(weights), weights))
        else:
            powers = _mean_powers(values := values @ weights.T)
        used.append(fixed[depth] if fixed else powers)
        values = _activated(values, used[-1])
    return values.flatten(1).to(encoder[-1]) @ encoder[-1].T, used


def codes(encoder: list[Array], powers: list[Array], rows: Array) -> Array:
    """Encode with a trained network. Convolutions are far quicker in single precision."""
    layers = [torch.tensor(w, dtype=torch.float32 if w.ndim == 4 else None) for w in encoder]
    fixed = [torch.tensor(each).to(layer) for each, layer in zip(powers, layers, strict=False)]
    return encode(layers, torch.from_numpy(rows), fixed)[0].numpy()


def decode(decoder: list[Tensor], codes: Tensor, shapes: list[Shape]) -> Tensor:
    values = (codes @ decoder[0].T).view(-1, *shapes[-1])
    for weights, shape in zip(decoder[1:], reversed(shapes[:-1]), strict=True):
        values = _activated(values, _mean_powers(values))
        if weights.ndim == 4:
            values = _doubled_and_convolved(values, weights)[..., : shape[1], : shape[2]]
        else:
            values = values @ weights.T
    return values.sigmoid()


def _convolved(images: Tensor, filters: Tensor) -> Tensor:
    filters = filters.to(memory_format=QUICK_LAYOUT)
    return functional.conv2d(images, filters, padding=filters.shape[-1] // 2)


def _doubled_and_convolved(images: Tensor, filters: Tensor) -> Tensor:
    """Repeat each pixel 2 × 2, then convolve, at a third of the cost.

    A 5 × 5 window covers only 3 × 3 of the original pixels, in one of four ways.
    """
    sources = (torch.arange(2)[:, None] + torch.arange(SIDE)) // 2
    covers = functional.one_hot(sources).to(filters)
    folded = torch.einsum("oiyx,ayu,bxv->oabiuv", filters, covers, covers).flatten(0, 2)
    return functional.pixel_shuffle(_convolved(images, folded), 2)


def _mean_powers(values: Tensor) -> Tensor:
    """Each channel's mean and mean square."""
    pixels = values.movedim(1, -1).reshape(-1, values.shape[1])
    # Sums along a few long lines, and a matrix product, are several times as quick as torch.var.
    sums = pixels.view(len(values), -1).sum(dim=0).view(-1, values.shape[1]).sum(dim=0)
    return torch.stack([sums, (pixels.T @ pixels).diagonal()]) / len(pixels)


def _activated(values: Tensor, powers: Tensor) -> Tensor:
    mean, square = powers
    gain = ((square - mean.square()).clamp(min=0) + VARIANCE_FLOOR).rsqrt()
    return functional.leaky_relu(_scaled(values, gain, -mean * gain), LEAK)


def _scaled(values: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    """By channel. Torch is slow to repeat a few numbers, so they are first laid out as a row."""
    gain, shift = (
        each.expand(1, *values.shape[2:], -1).contiguous().movedim(-1, 1) for each in (gain, shift)
    )
    return torch.addcmul(shift, values, gain)


class _PoolAndMeasure(torch.autograd.Function):
    """Max-pooling and `_mean_powers`. Autograd would take five passes over the largest arrays."""

    @staticmethod
    def forward(context: Any, images: Tensor) -> tuple[Tensor, Tensor]:
        pooled, places = functional.max_pool2d(images, 2, ceil_mode=True, return_indices=True)
        context.save_for_backward(images, places)
        return pooled, _mean_powers(images)

    @staticmethod
    def backward(context: Any, by_pooled: Tensor, by_powers: Tensor) -> Tensor:
        images, places = context.saved_tensors
        by_mean, by_square = by_powers * images.shape[1] / images.numel()
        gradient = _scaled(images, 2 * by_square, by_mean)
        gradient.view(*images.shape[:2], -1).scatter_add_(
            2, places.flatten(2), by_pooled.flatten(2)
        )
        return gradient
