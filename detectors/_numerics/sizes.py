"""Check the hyperparameters that are layer widths or image shapes."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np


def resolve_width(name: str, width: object, n_features: int) -> int:
    """Return a width that is given as a count, or as a fraction of the number of columns."""
    if isinstance(width, Integral) and int(width) >= 1:
        return int(width)
    if isinstance(width, Real) and 0 < float(width) < 1:
        return max(1, round(float(width) * n_features))
    raise ValueError(
        f"{name} must be a positive whole number, or a fraction of the columns between 0 and 1, "
        f"not {width!r}"
    )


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
