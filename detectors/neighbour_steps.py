"""The neighbour search's inner loops, compiled."""

import numpy as np

from occbench.detectors.jit import compiled, f32
from occbench.detectors.rows import Array


@compiled
def keep_nearest(
    products: Array,
    query_norms: Array,
    member_norms: Array,
    queries: Array,
    members: Array,
    best: Array,
    nearest: Array,
) -> None:
    """Merge the members into each query's sorted squared distances and neighbours, in place."""
    last = best.shape[1] - 1
    for i, query in enumerate(queries):
        row, distances, neighbours = products[i], best[query], nearest[query]
        own, limit, hits = query_norms[i], distances[last], 0
        for j in range(len(row)):  # This loop vectorises, and usually shows that the next is idle.
            row[j] = own + member_norms[j] - f32(2) * row[j]
            hits += row[j] < limit
        for j in range(len(row) if hits else 0):
            if row[j] < limit and members[j] != query:
                place = last
                while place and distances[place - 1] > row[j]:
                    distances[place] = distances[place - 1]
                    neighbours[place] = neighbours[place - 1]
                    place -= 1
                distances[place], neighbours[place] = row[j], members[j]
                limit = distances[last]


@compiled
def exact_distances(X: Array, neighbours: Array) -> Array:
    distances = np.empty(neighbours.shape)
    for i in range(len(X)):
        for k in range(neighbours.shape[1]):
            row, other, total = X[i], X[neighbours[i, k]], 0.0
            for j in range(len(row)):
                total += (np.float64(row[j]) - np.float64(other[j])) ** 2
            distances[i, k] = np.sqrt(total)
    return distances
