"""Elliptical kernels that take their centre and shape from a patch of neighbouring rows.

A kernel's covariance, s²(I + AᵀA), is never formed or stored. The few rows of A are the patch's own
rows, so a kernel costs a few indices to keep and a few dot products to use, at any width.
"""

from typing import NamedTuple

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics import neighbours
from occbench.detectors._numerics.rows import map_blocks, squared_norms

PULL = 0.5  # How far a centre lies along the way from its row to the mean of its patch.


class Ellipses(NamedTuple):
    """A network's kernels, with s = 1."""

    centres: Array
    rows: Array
    patches: Array
    """For each kernel, the indices of its rows."""
    elongation: float

    def checked(self) -> "Ellipses":
        """The compiled loops check no bounds, and a stored model can hold anything."""
        fits = self.centres.shape == self.rows.shape and len(self.patches) == len(self.rows)
        fits = fits and self.patches.ndim == 2 and self.patches.shape[1] <= len(self.rows)
        if not fits or self.patches.min() < 0 or self.patches.max() >= len(self.rows):
            raise ValueError("the kernels' patches do not match their rows")
        return self

    def squared_distances(self, rows: Array, kernels: Array, absent: Array | None = None) -> Array:
        """Return how far each row is from each of its ``kernels``.

        ``absent`` is each row's index among the kernels' rows, to leave it out of patches, or −1.
        """
        from occbench.detectors._rbf.ellipse_steps import squared_distances

        def measure(places: Array) -> Array:
            named, members = kernels.ravel()[places], places // kernels.shape[1]
            found, stretches = squared_distances(self, rows, named, members, rows[:0])
            if absent is not None:
                # Sherman and Morrison's formula takes out the row's axis. The centre would also
                # lie a little farther off, which is allowed for to first order.
                own = (absent[members, None] == self.patches[named]).any(axis=1)
                recoil = 1 + PULL / self.patches.shape[1]
                found[own] *= recoil**2 / (1 - stretches[own] * found[own])
            return found

        by_kernel, distances = np.argsort(kernels, axis=None), np.empty(kernels.shape)
        distances.flat[by_kernel] = map_blocks(measure, by_kernel, self.patches.shape[1])
        return distances

    def gradients(self, rows: Array, kernels: Array) -> tuple[Array, Array]:
        """Return each row's squared distance from its one kernel, and half of its gradient."""
        from occbench.detectors._rbf.ellipse_steps import squared_distances

        order, distances, halves = np.argsort(kernels), np.empty(len(rows)), np.empty_like(rows)
        distances[order], _ = squared_distances(self, rows, kernels[order], order, halves)
        return distances, halves


def centres_and_radii(rows: Array, patches: Array) -> tuple[Array, Array]:
    """Return each kernel's centre, and its patch's root-mean-square distance from it."""
    size = patches.shape[1]
    centres = rows + PULL * sum(rows[members] - rows for members in patches.T) / size
    scatter = sum(squared_norms(rows[members] - centres) for members in patches.T)
    return centres, np.sqrt(scatter / size)


def nearest(points: Array, queries: Array, count: int) -> Array:
    """Return the indices of each query's nearest points, nearest first; ties go to the earlier."""
    # Discrete columns make many ties, and the rounding of their units would settle them at random.
    # An extra column adds to each distance by index, a little more than rounding can.
    typical = np.median(squared_norms(points[:, np.ptp(points, axis=0) > 0]))
    points = np.column_stack([points, np.sqrt(1e-12 * typical * np.arange(len(points)))])
    return neighbours.nearest(points, count, np.pad(queries, [(0, 0), (0, 1)])).indices
