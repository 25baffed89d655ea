"""The inner loop of a forest. Importing this file loads numba."""

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.jit import compiled

ROWS_AT_ONCE = 64


@compiled
def leaf_sums(
    X: Array,
    roots: Array,
    columns: Array,
    thresholds: Array,
    children: Array,
    values: Array,
    depth: int,
) -> Array:
    """Many rows descend a tree in step, without branches, so the processor overlaps them."""
    sums, nodes = np.zeros(len(X)), np.empty(ROWS_AT_ONCE, dtype=np.uint32)
    for start in range(0, len(X), ROWS_AT_ONCE):
        rows, totals = X[start : start + ROWS_AT_ONCE], sums[start : start + ROWS_AT_ONCE]
        for root in roots:
            nodes[:] = root
            for _ in range(depth):
                for at in range(len(rows)):
                    node = nodes[at]
                    nodes[at] = children[
                        node, np.uint32(rows[at, columns[node]] > thresholds[node])
                    ]
            for at in range(len(rows)):
                totals[at] += values[nodes[at]]
    return sums
