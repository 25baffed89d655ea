"""The type of any array, its blocks of rows, and its runs of True values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def tiles(count: int, size: int) -> list[slice]:
    """Split ``range(count)`` into slices of this size."""
    return [slice(start, start + size) for start in range(0, count, size)]


def row_blocks(X: Array) -> list[slice]:
    """Split a matrix into blocks that are small enough for several copies to stay in the cache."""
    return tiles(len(X), max(256, 2**16 // max(X.shape[1], 1)))


def true_runs(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return starts and stops, so that each run is ``mask[start:stop]``."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]
