"""The parts of a radial basis function network that the RBFDD family has in common."""

import numpy as np

from occbench.common.arrays import Array, tiles
from occbench.detectors._numerics.rows import TILE, distinct_rows, map_blocks, squared_norms

# LeCun's scaled tanh, y = GAIN·tanh(SLOPE·z), reaches the target y = 1 before it saturates.
GAIN = 1.7159
SLOPE = 2 / 3


def output(z: Array) -> Array:
    """The paper's Eq. 11."""
    return GAIN * np.tanh(SLOPE * z)


def initial_weights(n_kernels: int, rng: np.random.Generator) -> Array:
    return rng.uniform(-1, 1, n_kernels) * 0.001 / np.sqrt(n_kernels)


def initial_kernels(X: Array, n_kernels: int, seed: int) -> tuple[Array, Array]:
    """Return k-means centres, and spreads of half the way to each cluster's farthest row.

    There are fewer than ``n_kernels`` if ``X`` has fewer distinct rows.
    """
    from sklearn.cluster import KMeans

    first, inverse = distinct_rows(X)
    varying = np.ptp(X, axis=0) > 0
    if not varying.any():
        return X[:1].copy(), np.ones(1, dtype=X.dtype)
    rows, counts = X[np.ix_(first, varying)], np.bincount(inverse)
    n_kernels = min(n_kernels, len(rows))
    seeds = rows[kmeans_plusplus(rows, counts, n_kernels, seed)]
    clusters = KMeans(n_kernels, init=seeds, n_init=1).fit(rows, sample_weight=counts)

    labels, means = clusters.labels_, clusters.cluster_centers_
    reach = np.zeros(n_kernels, dtype=X.dtype)
    distances = map_blocks(
        lambda block: squared_norms(rows[block] - means[labels[block]]),
        np.arange(len(rows)),
        rows.shape[1],
    )
    np.maximum.at(reach, labels, np.sqrt(distances))
    # A cluster of one row has no reach of its own, and takes the typical one.
    is_point = (np.bincount(labels, minlength=n_kernels) < 2) | (reach == 0)
    typical = np.sqrt(rows.var(axis=0).sum()) if is_point.all() else np.median(reach[~is_point])
    reach[is_point] = typical
    centres = np.repeat(X[:1], n_kernels, axis=0)
    centres[:, varying] = means
    return centres, reach / 2


def kmeans_plusplus(rows: Array, counts: Array, n_chosen: int, seed: int) -> Array:
    """Return the indices of the distinct rows that greedy k-means++ starts from.

    This is scikit-learn's ``kmeans_plusplus`` in float32, at half the cost. Rounding changes an
    occasional draw, so swapping one for the other would move the scores of published fits.
    """
    rng, n_candidates = np.random.RandomState(seed), 2 + int(np.log(n_chosen))
    columns, mean = np.empty(rows.shape[::-1], dtype=rows.dtype), rows.mean(axis=0)
    for block in tiles(len(rows), TILE):
        columns[:, block] = (rows[block] - mean).T
    columns /= max(columns.max(), -columns.min())
    columns = columns.astype(np.float32, copy=False)
    norms, mass = squared_norms(columns.T), counts.astype(np.float64)

    chosen, nearest = [], np.full(len(rows), np.inf, dtype=np.float32)
    candidates = np.array([rng.choice(len(rows), p=mass / mass.sum())])
    for _ in range(n_chosen):
        distances = (-2 * columns[:, candidates].T) @ columns
        distances += norms
        distances += norms[candidates, None]
        # Rounding must not take away the chance of a row that differs from every chosen one.
        np.maximum(np.minimum(distances, nearest, out=distances), 1e-30, out=distances)
        best = np.argmin(distances @ mass)
        chosen.append(candidates[best])
        nearest = distances[best]
        nearest[chosen] = 0
        chances = np.cumsum(mass * nearest)
        candidates = np.searchsorted(chances, rng.uniform(size=n_candidates) * chances[-1])
    return np.array(chosen)
