"""The neighbour search's inner loops, compiled."""

import numpy as np

from occbench.detectors._numerics.jit import compiled, f32
from occbench.detectors._numerics.rows import Array

# ‖x‖² + ‖y‖² − 2x·y is wrong in float32 by less than this share of ‖x‖² + ‖y‖².
_ROUNDING = 2e-6
_CANCELLED = 1e-3  # A result below this share of the same has lost too many digits to rank by.


@compiled
def keep_nearest(
    X: Array,
    unit: float,
    best: Array,
    nearest: Array,
    products: Array,
    query_norms: Array,
    member_norms: Array,
    queries: Array,
    members: Array,
) -> None:
    """Merge the members into each query's sorted squared distances and neighbours, in place."""
    last = best.shape[1] - 1
    for i, query in enumerate(queries):
        at_least, distances, neighbours = products[i], best[query], nearest[query]
        own, limit, hits = query_norms[i], distances[last], 0
        # This loop vectorises, and usually shows that the next is idle.
        for j in range(len(at_least)):
            at_least[j] = f32(1 - _ROUNDING) * (own + member_norms[j]) - f32(2) * at_least[j]
            hits += at_least[j] < limit
        for j in range(len(at_least) if hits and limit > 0 else 0):
            if at_least[j] >= limit or members[j] == query:
                continue
            norms = own + member_norms[j]
            distance = at_least[j] + f32(_ROUNDING) * norms
            if distance < _CANCELLED * norms:
                distance = f32(_squared_distance(X[query], X[members[j]]) / unit**2)
            if distance < limit:
                place = last
                while place and distances[place - 1] > distance:
                    distances[place] = distances[place - 1]
                    neighbours[place] = neighbours[place - 1]
                    place -= 1
                distances[place], neighbours[place] = distance, members[j]
                limit = distances[last]


@compiled
def exact_distances(X: Array, neighbours: Array) -> Array:
    distances = np.empty(neighbours.shape)
    for i in range(len(X)):
        for k in range(neighbours.shape[1]):
            distances[i, k] = np.sqrt(_squared_distance(X[i], X[neighbours[i, k]]))
    return distances


@compiled
def _squared_distance(row: Array, other: Array) -> float:
    total = 0.0
    for j in range(len(row)):
        total += (np.float64(row[j]) - np.float64(other[j])) ** 2
    return total
