"""The parts of a radial basis function network that the RBFDD family has in common."""

import numpy as np

from occbench.detectors.rows import Array, distinct_rows, map_blocks, squared_norms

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
    from sklearn.cluster import KMeans, kmeans_plusplus

    first, inverse = distinct_rows(X)
    varying = np.ptp(X, axis=0) > 0
    if not varying.any():
        return X[:1].copy(), np.ones(1, dtype=X.dtype)
    rows, counts = np.ascontiguousarray(X[first][:, varying]), np.bincount(inverse)
    n_kernels = min(n_kernels, len(rows))
    # Given float32, scikit-learn's seeding converts every row anew for every centre.
    seeds, _ = kmeans_plusplus(
        rows.astype(np.float64), n_kernels, sample_weight=counts, random_state=seed
    )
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
    reach[is_point] = (
        np.sqrt(rows.var(axis=0).sum()) if is_point.all() else (np.median(reach[~is_point]))
    )
    centres = np.repeat(X[:1], n_kernels, axis=0)
    centres[:, varying] = means
    return centres, reach / 2
