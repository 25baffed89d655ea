"""The solver's inner loops, compiled."""

import numpy as np

from occbench.detectors.jit import compiled, expm1
from occbench.detectors.rows import Array


@compiled
def optimise_pairs(
    D: Array, alpha: Array, upper: Array, gradient: Array, tolerance: float, max_steps: int
) -> int:
    """Run sequential minimal optimisation in place, and return the number of steps taken.

    Each step moves weight to the row farthest from the centre that has room, from the row for
    which that gains the most (the second-order choice of Fan, Chen and Lin, 2005).
    """
    for step in range(max_steps):
        taker, highest, lowest = -1, -np.inf, np.inf
        for k in range(len(alpha)):
            if gradient[k] > highest and alpha[k] < upper[k]:
                taker, highest = k, gradient[k]
            if gradient[k] < lowest and alpha[k] > 0:
                lowest = gradient[k]
        if highest - lowest <= tolerance:
            return step

        to_taker, least = D[taker], 1e-6 * tolerance  # Rounding can put two rows at distance 0.
        giver, best = -1, -1.0
        for k in range(len(alpha)):
            if alpha[k] > 0 and gradient[k] < highest:
                slope = highest - gradient[k]
                gain = slope * (slope / max(to_taker[k], least))
                if gain > best:
                    giver, best = k, gain

        room, to_giver = upper[taker] - alpha[taker], D[giver]
        wanted = (highest - gradient[giver]) / (2 * max(to_taker[giver], least))
        moved = min(wanted, room, alpha[giver])
        alpha[taker] = upper[taker] if moved == room else alpha[taker] + moved
        alpha[giver] -= moved
        for k in range(len(alpha)):
            gradient[k] += moved * (np.float64(to_taker[k]) - np.float64(to_giver[k]))
    return max_steps


@compiled
def gaussian_distances(products: Array, half_norms: Array) -> None:
    """Turn the square matrix of x·y into 2 − 2·exp(−½‖x − y‖²), in place."""
    zero, two = products.dtype.type(0), products.dtype.type(2)
    for i in range(len(products)):
        row, own = products[i], half_norms[i]
        for j in range(len(row)):
            row[j] = -two * expm1(min(row[j] - own - half_norms[j], zero))
        row[i] = 0


@compiled
def add_gaussian_sums(
    products: Array, row_halves: Array, column_halves: Array, weights: Array, sums: Array
) -> None:
    """Add each row's weighted sum of the same distances to ``sums``, in float64."""
    zero = products.dtype.type(0)
    for i in range(len(products)):
        row, own, total = products[i], row_halves[i], 0.0
        for j in range(len(row)):
            row[j] = expm1(min(row[j] - own - column_halves[j], zero))
        for j in range(len(row)):
            total += weights[j] * row[j]
        sums[i] -= 2 * total
