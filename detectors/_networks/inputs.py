"""How rows enter a network: in which units, and folded into which shape."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from occbench.detectors._numerics.rows import Array

FARTHEST = 1e12  # In units: far beyond every normal row, and far short of overflow.


def units(X: Array, *, are_pixels: bool = False) -> Array:
    """Each column's standard deviation. Pixels, and constant columns, get the typical one."""
    varies = np.ptp(X, axis=0) > 0
    variances = X.var(axis=0, dtype=np.float64) * varies
    is_own = (variances > 0) & (not are_pixels)
    return np.sqrt(np.where(is_own, variances, variances.mean() or 1.0))


def rescaled(X: Array, origin: Array, unit: Array) -> Array:
    reach = FARTHEST * unit
    return np.clip(X - origin, -reach, reach) / unit


def row_shape(image_shape: Any, n_features: int) -> tuple[int, ...]:
    """Return (columns,) for a table, and (channels, height, width) for images."""
    if image_shape is None:
        return (n_features,)
    if not _are_sizes(image_shape) or len(image_shape) not in (2, 3):
        raise ValueError(
            "image_shape must be (height, width) or (channels, height, width) in positive whole "
            f"numbers, not {image_shape!r}"
        )
    if (n_values := math.prod(image_shape)) != n_features:
        raise ValueError(
            f"image_shape {image_shape!r} has {n_values} values, but a row has {n_features}"
        )
    return (1, *image_shape)[-3:]


def check_sizes(name: str, sizes: Any) -> None:
    if not _are_sizes(sizes) or not len(sizes):
        raise ValueError(f"{name} must be a list of positive whole numbers, not {sizes!r}")


def _are_sizes(sizes: Any) -> bool:
    is_list = isinstance(sizes, Sequence | np.ndarray)
    return is_list and all(isinstance(n, Integral) and int(n) > 0 for n in sizes)
