"""The smallest soft sphere round a set of rows in feature space, solved to optimality.

With D the squared distances in feature space and Σα = 1, SVDD's dual is::

    maximise ½ αᵀDα    subject to    0 ≤ α_i ≤ upper_i

The gradient g = Dα is each row's squared distance from the centre, plus the constant ½ αᵀDα. So α
is optimal when no row with room for more weight lies farther out than a row that has some.

The solver keeps g for every row, and improves α on a few rows near the sphere at a time. Memory
is linear in the rows, and nearly all the time goes into matrix products.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._svm.kernels import Distances

WORKING_SET = 1024
MAX_WORKING_SET = 6144
COARSE_STRIDE = 12


@dataclass(frozen=True)
class Sphere:
    alpha: Array
    squared_distances: Array
    """From the centre to each training row."""
    squared_radius: float
    steps: int
    converged: bool


def solve(D: Distances, upper: Array, tol: float, max_steps: int) -> Sphere:
    """Solve the dual, for rows in no particular order and ``upper`` that sums to 1 or more.

    It stops when the optimality conditions hold to within ``tol`` standard deviations of g.
    """

    def tolerance_for(gradient: Array) -> float:
        level = abs(gradient.mean())
        # Where every row lies on the sphere, g has no spread to be relative to.
        return float(max(tol * gradient.std(), tol * 1e-4 * level, 1e-14 * level))

    start = _starting_point(D, upper, max_steps)
    # Each working set is solved further, so that fewer of them are needed.
    return improved(D, upper, start, tolerance_for, 4, max_steps)


def filled(upper: Array) -> Array:
    """Give each row its full weight in turn, until the weights sum to 1."""
    left = 1 - np.concatenate([[0], np.cumsum(upper)[:-1]])
    return np.clip(left, 0, upper)


def improved(
    D: Distances,
    upper: Array,
    alpha: Array,
    tolerance_for: Callable[[Array], float],
    overshoot: float,
    max_steps: int,
) -> Sphere:
    """Improve ``alpha``, solving each working set to 1 / ``overshoot`` of the tolerance."""
    from occbench.detectors._svm.svm_steps import optimise_pairs

    support = np.flatnonzero(alpha)
    gradient = D.times(support, alpha[support])
    steps = 0
    while True:
        if not np.isfinite(gradient).all():  # No step could ever bring it to an end.
            raise ValueError(
                "the kernel overflows; its hyperparameters do not suit the data's scale"
            )
        tolerance = tolerance_for(gradient)
        farthest = gradient.max(where=alpha < upper, initial=-np.inf)
        nearest = gradient.min(where=alpha > 0, initial=np.inf)
        converged = farthest - nearest <= tolerance
        if converged or steps >= max_steps:
            break
        chosen = _working_set(alpha, upper, gradient)
        updated = alpha[chosen]
        steps += optimise_pairs(
            D.square(chosen),
            updated,
            upper[chosen],
            gradient[chosen],
            tolerance / overshoot,
            max_steps - steps,
        )
        change = updated - alpha[chosen]
        alpha[chosen] = updated
        gradient += D.times(chosen[change != 0], change[change != 0])

    distances = gradient - alpha @ gradient / 2
    return Sphere(alpha, distances, _squared_radius(alpha, upper, distances), steps, converged)


def _starting_point(D: Distances, upper: Array, max_steps: int) -> Array:
    """Give full weight to the rows farthest from a centre that is estimated from a sample."""
    sample = np.flatnonzero(upper)[::COARSE_STRIDE]
    weights = upper[sample] / upper[sample].sum()
    if len(upper) > WORKING_SET:
        weights = solve(D.subset(sample), weights * upper.sum(), 1e-2, max_steps).alpha
    order = np.argsort(-D.times(sample[weights > 0], weights[weights > 0]), kind="stable")
    alpha = np.empty_like(upper)
    alpha[order] = filled(upper[order])
    return alpha


def _working_set(alpha: Array, upper: Array, gradient: Array) -> Array:
    """Choose the rows on the sphere, and the worst violators of optimality on either side."""
    free = np.flatnonzero((alpha > 0) & (alpha < upper))
    # A sphere that rests on many rows needs them together, or they undo each other's steps.
    size = WORKING_SET if len(free) < WORKING_SET // 2 else min(MAX_WORKING_SET, 8 * len(free))
    if len(alpha) <= size:
        return np.arange(len(alpha))
    if len(free) > size // 2:
        free = free[:0]
    half = (size - len(free)) // 2
    gaining = np.argpartition(np.where(alpha < upper, -gradient, np.inf), half)[:half]
    losing = np.argpartition(np.where(alpha > 0, gradient, np.inf), half)[:half]
    return np.unique(np.concatenate([free, gaining, losing]))


def _squared_radius(alpha: Array, upper: Array, distances: Array) -> float:
    slack = 1e-12 * alpha.max()  # For the rounding in a sum of many bounds.
    has_weight, has_room = alpha > np.minimum(slack, upper / 2), alpha < upper - slack
    inner = distances.max(where=has_room, initial=0)
    if (has_weight & has_room).any():
        return float(inner)  # The outermost of the rows on the sphere, so that none is flagged.
    return float(inner + distances[has_weight].min()) / 2
