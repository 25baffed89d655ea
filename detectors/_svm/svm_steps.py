"""The inner loops of the solver and of scoring, compiled."""

import math

import numba
import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.jit import compiled, expm1

_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # The first has 32 bits.


@compiled
def optimise_pairs(
    D: Array, alpha: Array, upper: Array, gradient: Array, tolerance: float, max_steps: int
) -> int:
    """Run sequential minimal optimisation in place, and return the number of steps taken.

    Each step moves weight to the row farthest from the centre that has room, from the row for
    which that gains the most (the second-order choice of Fan, Chen and Lin, 2005).
    """
    merits = np.empty_like(gradient)  # Filled without branches, so that the loops vectorise.
    least = 1e-6 * tolerance  # Rounding can put two rows at distance 0.
    for step in range(max_steps):
        for k in range(len(alpha)):
            value = gradient[k]
            merits[k] = value if alpha[k] < upper[k] else -np.inf
        taker = _argmax(merits)
        highest, to_taker, violations = merits[taker], D[taker], 0
        for k in range(len(alpha)):
            slope = highest - gradient[k]
            slope = slope if (alpha[k] > 0) & (slope > 0) else 0.0
            violations += slope > tolerance
            merits[k] = slope * (slope / max(to_taker[k], least))
        if not violations:
            return step
        giver = _argmax(merits)

        room, to_giver = upper[taker] - alpha[taker], D[giver]
        wanted = (highest - gradient[giver]) / (2 * max(to_taker[giver], least))
        moved = min(wanted, room, alpha[giver])
        alpha[taker] = upper[taker] if moved == room else alpha[taker] + moved
        alpha[giver] -= moved
        for k in range(len(alpha)):
            gradient[k] += moved * (np.float64(to_taker[k]) - np.float64(to_giver[k]))
    return max_steps


@compiled
def _argmax(values: Array) -> int:
    """The first of the largest. Counting vectorises, and shows that most groups can be skipped."""
    place, largest = 0, values[0]
    for start in range(0, len(values), 64):
        group, larger = values[start : start + 64], 0
        for k in range(len(group)):
            larger += group[k] > largest
        for k in range(len(group) if larger else 0):
            if group[k] > largest:
                place, largest = start + k, group[k]
    return place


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


@compiled
def add_exponentials(exponents: Array, weights: Array, sums: Array) -> None:
    """Add ``exp(exponents) @ weights`` to ``sums``. NumPy's exp vectorises only with AVX-512."""
    for i in range(len(sums)):
        total = 0.0
        for j in range(len(weights)):
            total += weights[j] * _raised_exp(exponents[i, j])
        sums[i] += total * 2.0**-64


@numba.njit(fastmath={"contract"}, forceinline=True)
def _raised_exp(x: float) -> float:
    """2^64·e^x, which is never denormal, as 2^(k + 64)·e^r with x = k·ln 2 + r and |r| ≤ ½ ln 2."""
    # Adding 2^52 rounds to a whole number in the low bits, and 1023 is the exponent's bias.
    shift = 2.0**52 + 1023 + 64
    shifted = min(x, 960 * math.log(2)) * (1 / math.log(2)) + shift  # 2^1024 is infinite.
    k, series = shifted - shift, 0.0
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    for coefficient in _SERIES:
        series = series * r + coefficient
    return (
        0.0
        if x < -746
        else series * np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)
    )
