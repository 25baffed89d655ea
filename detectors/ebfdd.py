"""An Elliptical Basis Function Data Descriptor (EBFDD).

It is the network of the Radial Basis Function Data Descriptor (RBFDD), with elliptical kernels.
A kernel's covariance, s²(I + AᵀA), is never formed or stored. The few rows of A are the patch's own
rows, so a kernel costs a few indices to keep and a few dot products to use, at any width.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from occbench.common.arrays import Array, tiles
from occbench.detectors._numerics import scaling
from occbench.detectors._numerics.neighbours import nearest
from occbench.detectors._numerics.rows import TILE, distinct_rows, map_blocks, squared_norms
from occbench.detectors.base import Detector, SearchSpace
from occbench.detectors.registry import register

ACTIVE_KERNELS = 8
PULL = 0.5  # How far a centre lies along the way from its row to the mean of its patch.
TAIL = 3  # The exponent of p.
SPREAD = 1 / 6  # Of a typical patch's radius.
MIN_REACH = 3  # In standard deviations.
MIN_RADIUS = 1e-20  # For rows that are all the same.
FARTHEST = 1e100  # Squares of this are still finite.
BATCH_VALUES = 2**24  # Each batch factorises its kernels again, so batches are large.


@register("ebfdd")
@dataclass(kw_only=True, eq=False, repr=False)
class EBFDD(Detector):
    """A network with a heavy-tailed elliptical kernel on every distinct training row.

    Each column is measured from its mean, in units of how far the training rows reach on that side.
    A kernel's patch is its row and that row's nearest neighbours. Its centre m is halfway from the
    row to the patch's mean, C is the patch's scatter about m, and r² is the trace of C::

        s_h = r_h^a · median(r)^(1 − a) / 6
        Σ_h = s_h² (I + γ C_h / r_h²)
        p_h = (1 + (x − m_h)ᵀ Σ_h⁻¹ (x − m_h))⁻³
        z   = Σ w_h p_h, over the 8 nearest centres

    A weight w is the share of rows that equal the kernel's row. The score is log z.

    This is our own design. The EBFDD of RBFDD's authors learns its covariances by gradient descent.

    Parameters
    ----------
    n_neighbors : int
        The other rows in a patch, or all of them if there are fewer.
    elongation : float
        γ. No axis is more than √(1 + γ) times as long as another, and 0 gives spheres.
    adaptivity : float
        a, from 0 (one spread for all) to 1 (each in proportion to its patch).
    max_kernels : int
        With more distinct rows than this, a random sample of them gets kernels.
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    origin_, reach_below_, reach_above_ : ndarray
        Each column's mean, and its units on either side.
    centres_, spreads_, weights_ : ndarray
        The kernels, in those units.
    rows_, patches_ : ndarray
        The kernels' rows in those units, and for each kernel the indices of its patch.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2)) @ [[1, 1], [0, 0.1]]
    >>> EBFDD(random_state=0).fit(X).predict([[1, 1], [1, -1]]).tolist()
    [1, -1]
    """

    n_neighbors: int = 24
    elongation: float = 10.0
    adaptivity: float = 0.25
    max_kernels: int = 10_000
    search_space: ClassVar[SearchSpace] = {
        "n_neighbors": [6, 12, 24, 48],
        "elongation": [0, 10, 100],
        "adaptivity": [0, 0.25, 0.75],
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array | None:
        self._require_positive("n_neighbors", "max_kernels", whole=True)
        self._require_positive("elongation", or_zero=True)
        self._require_fraction("adaptivity", or_zero=True)

        first, inverse = distinct_rows(X)
        counts = np.bincount(inverse)
        chosen = np.arange(len(first))
        if len(first) > self.max_kernels:
            chosen = rng.choice(chosen, self.max_kernels, replace=False, p=counts / len(X))

        self.origin_, self.reach_below_, self.reach_above_ = _column_units(X)
        rows = self.rows_ = self._in_units(X[first[chosen]])
        self.patches_ = _nearest(rows, rows, self.n_neighbors + 1)
        members = self.patches_.T
        self.centres_ = rows + PULL * sum(rows[each] - rows for each in members) / len(members)
        scatter = sum(squared_norms(rows[each] - self.centres_) for each in members)
        radii = np.maximum(np.sqrt(scatter / len(members)), MIN_RADIUS)
        self.spreads_ = SPREAD * radii**self.adaptivity * np.median(radii) ** (1 - self.adaptivity)
        self.weights_ = counts[chosen] / counts[chosen].sum()
        self.elongation_ = float(self.elongation)
        if len(chosen) == 1:
            return None

        own = np.full(len(first), -1)
        own[chosen] = np.arange(len(chosen))
        scores = [
            self._left_out_scores(X[first[batch]], own[batch], counts[batch])
            for batch in self._batches(len(first))
        ]
        return np.concatenate(scores)[inverse]

    def _left_out_scores(self, X: Array, own: Array, counts: Array) -> Array:
        """Score training rows as fresh ones, which have no kernel and are in no patch.

        ``own`` is each row's kernel, or −1. A row with copies loses only its part of the weight.
        """
        rows = self._in_units(X)
        absent = np.where(counts == 1, own, -1)
        kernels = _nearest(self.centres_, rows, ACTIVE_KERNELS + 1)
        own_last = np.argsort(kernels == absent[:, None], axis=1, kind="stable")
        kernels = np.take_along_axis(kernels, own_last[:, :ACTIVE_KERNELS], axis=1)
        weights = self.weights_[kernels] * (1 - (kernels == own[:, None]) / counts[:, None])
        return logsumexp(self._log_activations(rows, kernels, absent), b=weights, axis=1)

    def _score(self, X: Array) -> Array:
        scores = [
            logsumexp(activations, b=self.weights_[kernels], axis=1)
            for kernels, activations in self._responses(X)
        ]
        return np.concatenate(scores)

    def nearest_kernel(self, X: ArrayLike) -> Array:
        """Return the index of the active kernel that each row is the fewest spreads away from."""
        found = [
            kernels[np.arange(len(kernels)), activations.argmax(axis=1)]
            for kernels, activations in self._responses(self._validated(X))
        ]
        return np.concatenate(found)

    def explain(self, X: ArrayLike) -> Array:
        """Return each column's part in each row's squared distance from its nearest kernel.

        The distance is shared out by the squares of its gradient, so an offset along the kernel's
        long axes gets little attribution.
        """
        rows, kernels = self._in_units(self._validated(X)), self.nearest_kernel(X)
        order, distances, parts = np.argsort(kernels), np.empty(len(rows)), np.empty_like(rows)
        distances[order], _ = self._distance_loop()(rows, kernels[order], order, parts)
        parts **= 2
        parts /= parts.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        return parts * (distances / self.spreads_[kernels] ** 2)[:, None]

    def _responses(self, X: Array) -> Iterator[tuple[Array, Array]]:
        """Yield each row's active kernels and their log p, a batch at a time."""
        for batch in self._batches(len(X)):
            rows = self._in_units(X[batch])
            kernels = _nearest(self.centres_, rows, ACTIVE_KERNELS)
            yield kernels, self._log_activations(rows, kernels)

    def _log_activations(self, rows: Array, kernels: Array, absent: Array | None = None) -> Array:
        """Return log p, leaving out of the patches the training row that ``absent`` gives each."""
        squared_distances = self._distance_loop()

        def measure(places: Array) -> Array:
            chosen, members = kernels.ravel()[places], places // kernels.shape[1]
            found, stretches = squared_distances(rows, chosen, members, rows[:0])
            if absent is not None:
                # Sherman and Morrison's formula takes out the row's axis. The centre would also
                # lie a little farther off, which is allowed for to first order.
                own = (absent[members, None] == self.patches_[chosen]).any(axis=1)
                farther = 1 + PULL / self.patches_.shape[1]
                found[own] *= farther**2 / (1 - stretches[own] * found[own])
            return found

        by_kernel, distances = np.argsort(kernels, axis=None), np.empty(kernels.shape)
        distances.flat[by_kernel] = map_blocks(measure, by_kernel, self.patches_.shape[1])
        return -TAIL * np.log1p(distances / self.spreads_[kernels] ** 2)

    def _distance_loop(self) -> Callable[..., tuple[Array, Array]]:
        """The compiled loop checks no bounds, and a stored model can hold anything."""
        from occbench.detectors._rbf.ellipse_steps import squared_distances

        centres, rows, patches = self.centres_, self.rows_, self.patches_
        fits = centres.shape == rows.shape and len(patches) == len(rows)
        fits = fits and patches.ndim == 2 and patches.shape[1] <= len(rows)
        if not fits or patches.min() < 0 or patches.max() >= len(rows):
            raise ValueError("the kernels' patches do not match their rows")
        return partial(squared_distances, (centres, rows, patches, self.elongation_))

    def _in_units(self, X: Array) -> Array:
        def convert(block: Array) -> Array:
            offsets = block - self.origin_
            offsets /= np.where(offsets < 0, self.reach_below_, self.reach_above_)
            return offsets.clip(-FARTHEST, FARTHEST, out=offsets)

        return map_blocks(convert, X)

    def _batches(self, n_rows: int) -> list[slice]:
        return tiles(n_rows, 1 + BATCH_VALUES // (len(self.origin_) + 4 * ACTIVE_KERNELS))


def _nearest(points: Array, queries: Array, count: int) -> Array:
    """Return the indices of each query's nearest points, nearest first; ties go to the earlier."""
    # Discrete columns make many ties, and the rounding of their units would settle them at random.
    # An extra column adds to each distance by index, a little more than rounding can.
    typical = np.median(squared_norms(points[:, np.ptp(points, axis=0) > 0]))
    points = np.column_stack([points, np.sqrt(1e-12 * typical * np.arange(len(points)))])
    return nearest(points, count, np.pad(queries, [(0, 0), (0, 1)])).indices


def _column_units(X: Array) -> tuple[Array, Array, Array]:
    """Return each column's mean, and how far the rows reach below and above it."""
    lowest, origin, highest = scaling.min_mean_max(X)
    varying = highest > lowest
    span = np.where(varying, highest - lowest, 1)  # Dividing first keeps the squares finite.
    squares = sum((((X[block] - origin) / span) ** 2).sum(axis=0) for block in tiles(len(X), TILE))
    deviation = span * np.sqrt(squares / len(X))
    reach = np.maximum([origin - lowest, highest - origin], MIN_REACH * deviation)
    below, above = scaling.median_where_constant(reach, varying)
    return origin, below, above
