"""Distort normal rows into synthetic anomalies for Deep RBFDD. Importing this loads torch."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from occbench.detectors._numerics.rows import Array


def distorted(rows: Tensor, rng: np.random.Generator) -> Tensor:
    """Distort each image, or each row of a table, in one of the ways that suit it."""
    ways = (
        (_rotated, _coarsely_warped, _finely_warped, _patched)
        if rows.ndim == 4
        else (_swapped, _noised)
    )
    parts = rows.chunk(len(ways))
    return torch.cat([way(part, rng) for way, part in zip(ways, parts, strict=False)])


def _rotated(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Rotate by an eighth of a turn or more, and mirror half of them."""
    angles = rng.uniform(0.25, 1.75, len(images)) * np.pi
    cos, sin, mirror = np.cos(angles), np.sin(angles), rng.choice([-1, 1], len(images))
    maps = np.stack([mirror * cos, -sin, mirror * sin, cos], axis=1).reshape(-1, 1, 2, 2)
    return _resampled(images, _grid(images) @ _like(images, maps).mT)


def _coarsely_warped(images: Tensor, rng: np.random.Generator) -> Tensor:
    return _warped(images, 0.25 * _smooth_noise(images, rng, knots=4, channels=2))


def _finely_warped(images: Tensor, rng: np.random.Generator) -> Tensor:
    return _warped(images, 0.15 * _smooth_noise(images, rng, knots=7, channels=2))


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


def _warped(images: Tensor, shifts: Tensor) -> Tensor:
    return _resampled(images, _grid(images) + shifts.permute(0, 2, 3, 1))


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
