"""The scaling that detectors do for themselves: x becomes (x − origin) / unit.

Each method has its own rule for the origin and the unit, and for a constant column, which has no
scale of its own. The rules are not interchangeable: each decides published scores.
"""

import numpy as np

from occbench.common.arrays import Array, tiles
from occbench.detectors._numerics.rows import BLOCK_VALUES, in_threads

FARTHEST = 1e12  # In units: far beyond every normal row, and far short of float32's overflow.


def scaled(X: Array, origin: Array, unit: Array) -> Array:
    """Scale rows, and clip them to ±`FARTHEST`."""
    limit = FARTHEST * unit
    return np.clip(X - origin, -limit, limit) / unit


def scaled_float32(X: Array, origin: Array, unit: float) -> Array:
    """Scale training rows into float32, without a full copy in float64 on the way."""
    rows = np.empty(X.shape, dtype=np.float32)
    blocks = tiles(len(X), 1 + BLOCK_VALUES // X.shape[1])
    in_threads(lambda block: np.divide(X[block] - origin, unit, out=rows[block]), blocks)
    return rows


def mean_and_std(X: Array, *, are_pixels: bool = False) -> tuple[Array, Array]:
    """Standard scaling. Pixels, and constant columns, get the root of the mean variance."""
    variances = X.var(axis=0, dtype=np.float64) * (np.ptp(X, axis=0) > 0)
    variances = np.where((variances > 0) & (not are_pixels), variances, variances.mean() or 1.0)
    return X.mean(axis=0, dtype=np.float64), np.sqrt(variances)


def min_and_range(X: Array, *, are_pixels: bool) -> tuple[Array, Array]:
    """Min-max scaling. Pixels share one range, and a constant column gets the mean range."""
    axis = None if are_pixels else 0
    lowest = X.min(axis=axis, keepdims=True).astype(np.float64)
    ranges = X.max(axis=axis, keepdims=True) - lowest
    return lowest, np.where(ranges > 0, ranges, ranges.mean() or 1.0)


def min_mean_max(X: Array) -> tuple[Array, Array, Array]:
    """Each column's, in float64. A constant column's mean is exactly its value."""
    lowest, highest = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
    return lowest, X.mean(axis=0, dtype=np.float64).clip(lowest, highest), highest


def median_where_constant(units: Array, varying: Array) -> Array:
    """Give each column that is not ``varying`` the median unit of those that are."""
    return np.where(varying, units, np.median(units[..., varying]) if varying.any() else 1.0)
