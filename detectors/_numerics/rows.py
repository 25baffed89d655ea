"""Work on the rows of a matrix: find the distinct ones, and take them a block at a time."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from occbench.common.arrays import Array, tiles

T = TypeVar("T")

BLOCK_VALUES = 2**18  # About what a core's own cache holds.
MIN_BLOCK_ROWS = 256  # Matrix products on fewer rows run well below their peak.
TILE = BLOCK_VALUES // MIN_BLOCK_ROWS  # A block of rows by this many points fits the cache.


def row_hashes(X: Array) -> Array:
    """Return 64 bits per row, equal for equal rows of the same dtype."""
    salts = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64) | 1

    def hash_block(block: Array) -> Array:
        bits = (block + 0.0).view(f"u{block.itemsize}").astype(np.uint64, copy=False)  # -0.0 is 0
        # Round numbers differ only in their top bits, which a product would overflow away.
        bits ^= bits >> 29
        return bits @ salts

    return map_blocks(hash_block, X)


def distinct_rows(X: Array) -> tuple[Array, Array]:
    """Return indices such that ``X[first][inverse]`` is ``X``, with no row twice in ``X[first]``.

    The order of the distinct rows depends on their values alone, not on their order in ``X``.
    """
    _, first, inverse = np.unique(row_hashes(X), return_index=True, return_inverse=True)
    copies = np.flatnonzero(first[inverse] != np.arange(len(X)))
    for rows in np.array_split(copies, 1 + copies.size * X.shape[1] // BLOCK_VALUES):
        if not np.array_equal(X[rows], X[first[inverse[rows]]]):  # Two hashes collided.
            _, first, inverse = np.unique(X, axis=0, return_index=True, return_inverse=True)
            break
    return first, inverse


def squared_norms(X: Array) -> Array:
    return np.einsum("ij,ij->i", X, X)


def squared_distances(A: Array, B: Array) -> Array:
    """Return ‖a − b‖² for every pair. Centre both first: the expansion cancels far from zero."""
    distances = A @ B.T
    distances *= -2
    distances += squared_norms(A)[:, None]
    distances += squared_norms(B)
    return np.maximum(distances, 0, out=distances)


def map_blocks(function: Callable[[Array], Array], X: Array, width: int = 0) -> Array:
    """Apply ``function`` to blocks of rows and join the results, on as many cores as BLAS may use.

    ``width`` is the number of values that ``function`` makes for each row.
    """
    size = max(MIN_BLOCK_ROWS, BLOCK_VALUES // max(width, X.shape[-1] if X.ndim > 1 else 1))
    if len(X) <= size:
        return function(X)
    return np.concatenate(in_threads(function, (X[block] for block in tiles(len(X), size))))


def in_threads(function: Callable[[Any], T], jobs: Iterable[Any]) -> list[T]:
    """Apply ``function`` to each job, on as many cores as BLAS may use."""
    threads = min((library["num_threads"] for library in _blas().info()), default=1)
    if threads == 1:
        return [function(job) for job in jobs]
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, jobs))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
