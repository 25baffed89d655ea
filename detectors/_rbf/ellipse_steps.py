"""Distances from elliptical kernels, compiled."""

from typing import Any

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.jit import compiled


@compiled
def squared_distances(
    ellipses: Any, rows: Array, kernels: Array, members: Array, residuals: Array
) -> tuple[Array, Array]:
    """Return xᵀ(I + AᵀA)⁻¹x for the offset x of each ``rows[member]`` from its kernel's centre.

    Also return the squared factor that turns the kernel's patch into its axes. Unless it is empty,
    ``residuals[member]`` is set to (I + AᵀA)⁻¹x. Sort by kernel, to factorise each once.
    """
    centres, patch_rows, patches, elongation = ellipses
    size, width = patches.shape[1], rows.shape[1]
    axes, factor = np.empty((size, width)), np.empty((size, size))
    offset, along = np.empty(width), np.empty(size)
    distances, stretches = np.empty(len(members)), np.empty(len(members))
    stretch = 0.0
    for pair, kernel in enumerate(kernels):
        if pair == 0 or kernel != kernels[pair - 1]:
            scatter = 0.0
            for i in range(size):
                for j in range(width):
                    axes[i, j] = patch_rows[patches[kernel, i], j] - centres[kernel, j]
                    scatter += axes[i, j] ** 2
            stretch = np.sqrt(elongation / scatter) if scatter else 0.0
            for i in range(size):
                for j in range(width):
                    axes[i, j] *= stretch
            _factorise(axes, factor)

        # By Woodbury's identity, the distance is ‖x‖² − ‖L⁻¹Ax‖².
        distance = 0.0
        for j in range(width):
            offset[j] = rows[members[pair], j] - centres[kernel, j]
            distance += offset[j] ** 2
        for i in range(size):
            total = 0.0
            for j in range(width):
                total += axes[i, j] * offset[j]
            for j in range(i):
                total -= factor[i, j] * along[j]
            along[i] = total * factor[i, i]
            distance -= along[i] ** 2
        distances[pair], stretches[pair] = max(distance, 0.0), stretch**2

        if len(residuals):
            for i in range(size - 1, -1, -1):
                along[i] *= factor[i, i]
                for j in range(i):
                    along[j] -= factor[i, j] * along[i]
                for j in range(width):
                    offset[j] -= along[i] * axes[i, j]
            for j in range(width):
                residuals[members[pair], j] = offset[j]
    return distances, stretches


@compiled
def _factorise(axes: Array, factor: Array) -> None:
    """Set ``factor`` to Cholesky's L, with LLᵀ = I + AAᵀ, but with its diagonal inverted."""
    for i in range(len(axes)):
        for k in range(i + 1):
            total = 0.0
            for j in range(axes.shape[1]):
                total += axes[i, j] * axes[k, j]
            for j in range(k):
                total -= factor[i, j] * factor[k, j]
            factor[i, k] = total * factor[k, k] if k < i else 1 / np.sqrt(1 + max(total, 0.0))
