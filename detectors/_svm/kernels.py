"""Kernels for the SVM family, as the solver and the scoring need them.

The solver works on squared distances in feature space, D(x, y) = K(x, x) + K(y, y) − 2K(x, y).
It never holds the whole matrix D. `Distances` gives it these parts instead::

    square(chosen)            D[chosen][:, chosen]
    times(chosen, weights)    D[:, chosen] @ weights
"""

from dataclasses import dataclass

import numpy as np

from occbench.common.arrays import Array, tiles
from occbench.detectors._numerics.rows import TILE, map_blocks, squared_norms


@dataclass(frozen=True)
class GaussianDistances:
    """D = −2·expm1(−γ‖x − y‖²). With exp, a small γ would lose every digit to the leading 1."""

    rows: Array
    """Centred and multiplied by √(2γ)."""
    half_norms: Array

    def subset(self, chosen: Array) -> "GaussianDistances":
        return GaussianDistances(self.rows[chosen], self.half_norms[chosen])

    def square(self, chosen: Array) -> Array:
        from occbench.detectors._svm.svm_steps import gaussian_distances

        rows = self.rows[chosen]
        products = rows @ rows.T
        gaussian_distances(products, self.half_norms[chosen])
        return products

    def times(self, chosen: Array, weights: Array) -> Array:
        from occbench.detectors._svm.svm_steps import add_gaussian_sums

        columns, column_halves = self.rows[chosen], self.half_norms[chosen]

        def block_sums(block: Array) -> Array:
            span = slice(block[0], block[-1] + 1)
            rows, halves, sums = self.rows[span], self.half_norms[span], np.zeros(len(block))
            for tile in tiles(len(chosen), TILE):
                products = rows @ columns[tile].T
                add_gaussian_sums(products, halves, column_halves[tile], weights[tile], sums)
            return sums

        return map_blocks(block_sums, np.arange(len(self.rows)), min(TILE, len(chosen)))


@dataclass(frozen=True)
class PolynomialDistances:
    """For K = (γ·x·y + coef0)^degree, of which the linear kernel is a case."""

    rows: Array
    kernel: "Polynomial"

    def subset(self, chosen: Array) -> "PolynomialDistances":
        return PolynomialDistances(self.rows[chosen], self.kernel)

    def square(self, chosen: Array) -> Array:
        rows = self.rows[chosen]
        own = self.kernel.diagonal(rows)
        return own[:, None] + own - 2 * self.kernel.of_products(rows @ rows.T)

    def times(self, chosen: Array, weights: Array) -> Array:
        own = self.kernel.diagonal(self.rows)
        sums = self.kernel.sums(self.rows, self.rows[chosen], weights)
        return own * weights.sum() + own[chosen] @ weights - 2 * sums


Distances = GaussianDistances | PolynomialDistances


@dataclass(frozen=True)
class Gaussian:
    gamma: float

    def distances(self, centred: Array, tol: float) -> GaussianDistances:
        # Single precision is twice as fast. It is used where its rounding is well below tol.
        rounding = np.finfo(np.float32).eps * max(10, self.gamma * squared_norms(centred).max())
        dtype = np.float32 if rounding < tol and len(centred) > TILE else np.float64
        varies, scale = centred.any(axis=0), np.sqrt(2 * self.gamma)
        rows = map_blocks(
            lambda block: (block.compress(varies, axis=1) * scale).astype(dtype, order="C"), centred
        )
        return GaussianDistances(rows, squared_norms(rows) / 2)

    def diagonal(self, X: Array, origin: Array | float = 0) -> Array:
        return np.ones(len(X))

    def sums(self, X: Array, support: Array, weights: Array, origin: Array | float = 0) -> Array:
        """Σ_j weights_j·K(x − origin, support_j) for each row x."""
        from occbench.detectors._svm.svm_steps import add_exponentials

        # With two more columns, one matrix product gives the whole exponent.
        used = support.any(axis=0)
        right = self.gamma * np.column_stack(
            [2 * support.compress(used, axis=1), -np.ones(len(support)), -squared_norms(support)]
        )

        def block_sums(block: Array) -> Array:
            block = block - origin
            left = np.column_stack(
                [block.compress(used, axis=1), squared_norms(block), np.ones(len(block))]
            )
            sums = np.zeros(len(block))
            for tile in tiles(len(support), TILE // 4):  # Their float64 exponents fit the cache.
                add_exponentials(left @ right[tile].T, weights[tile], sums)
            return sums

        return map_blocks(block_sums, X, TILE)


@dataclass(frozen=True)
class Polynomial:
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0

    def distances(self, X: Array, tol: float) -> PolynomialDistances:
        return PolynomialDistances(X, self)

    def of_products(self, products: Array) -> Array:
        return (self.gamma * products + self.coef0) ** self.degree

    def diagonal(self, X: Array, origin: Array | float = 0) -> Array:
        return self.of_products(map_blocks(lambda block: squared_norms(block - origin), X))

    def sums(self, X: Array, support: Array, weights: Array, origin: Array | float = 0) -> Array:
        return map_blocks(
            lambda block: self.of_products((block - origin) @ support.T) @ weights, X, len(support)
        )
