"""Elliptical kernels that take their centre and shape from a patch of neighbouring rows.

A kernel's covariance, s²(I + AᵀA), is never formed or stored. The few rows of A are the patch's own
rows, so a kernel costs a few indices to keep and a few dot products to use, at any width.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from occbench.detectors._numerics import neighbours
from occbench.detectors._numerics.rows import Array, squared_norms

PULL = 0.5  # How far a centre lies along the way from its row to the mean of its patch.


@dataclass(frozen=True)
class Ellipse:
    """One kernel, with s = 1."""

    centre: Array
    axes: Array
    stretch: float
    """The factor from a patch row's offset to its axis."""

    @classmethod
    def around(cls, centre: Array, patch: Array, elongation: float) -> "Ellipse":
        offsets = patch - centre
        scatter = np.vdot(offsets, offsets)
        stretch = np.sqrt(elongation / scatter) if scatter else 0.0
        return cls(centre, stretch * offsets, stretch)

    def residuals(self, offsets: Array) -> Array:
        """Return (I + AᵀA)⁻¹ times each offset, by Woodbury's identity."""
        inner = self.axes @ self.axes.T
        inner.flat[:: len(inner) + 1] += 1
        return offsets - np.linalg.solve(inner, self.axes @ offsets.T).T @ self.axes

    def squared_distances(self, rows: Array) -> Array:
        offsets = rows - self.centre
        return np.einsum("ij,ij->i", offsets, self.residuals(offsets))

    def without_own_axis(self, distances: Array) -> Array:
        """Turn patch rows' squared distances into those of rows that had no part in the kernel.

        Sherman and Morrison's formula takes out the row's axis. The centre would also lie a
        little farther off, which is allowed for to first order.
        """
        recoil = 1 + PULL / len(self.axes)
        return recoil**2 * distances / (1 - self.stretch**2 * distances)


def centres_and_radii(rows: Array, patches: Array) -> tuple[Array, Array]:
    """Return each kernel's centre, and its patch's root-mean-square distance from it."""
    size = patches.shape[1]
    centres = rows + PULL * sum(rows[members] - rows for members in patches.T) / size
    scatter = sum(squared_norms(rows[members] - centres) for members in patches.T)
    return centres, np.sqrt(scatter / size)


def nearest(points: Array, queries: Array, count: int) -> Array:
    """Return the indices of each query's nearest points, nearest first; ties go to the earlier."""
    # Discrete columns make many ties, and the rounding of their units would settle them at random.
    # One more column sets each point back by a little more than rounding can.
    typical = np.median(squared_norms(points[:, np.ptp(points, axis=0) > 0]))
    points = np.column_stack([points, np.sqrt(1e-12 * typical * np.arange(len(points)))])
    return neighbours.nearest(points, count, np.pad(queries, [(0, 0), (0, 1)])).indices


def by_kernel(kernels: Array) -> Iterator[tuple[int, Array]]:
    """Yield each kernel that is named in ``kernels``, and the flat positions that name it."""
    order = np.argsort(kernels, axis=None, kind="stable")
    named, starts = np.unique(kernels.ravel()[order], return_index=True)
    return zip(named, np.split(order, starts[1:]), strict=True)
