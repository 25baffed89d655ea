"""Nearest neighbours among patches, after PatchCore (Roth et al., 2022)."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from occbench.common.arrays import Array, tiles
from occbench.detectors._numerics.rows import TILE, map_blocks, squared_norms
from occbench.detectors.base import Detector, SearchSpace
from occbench.detectors.registry import register

SCORED_IN_TRAINING = 64
FARTHEST = 1e15  # Squares of this are still finite in single precision.


@register("patch-knn")
@dataclass(kw_only=True, eq=False, repr=False)
class PatchKNN(Detector):
    """Compares each patch of an image with a bounded bank of normal patches.

    With x_p the features of patch p, and B the bank::

        d_p   = min ‖x_p − b‖ over b in B
        score = −(the mean of the largest d_p)

    A patch may match one from anywhere in any training image, so parts need not be aligned.

    Parameters
    ----------
    bank_size : int
        The most patches to keep.
    worst : float
        The share of an image's patches, the most distant, that its score averages; one at least.
    patch_shape : (down, across, width), optional
        What a row unflattens to. A run supplies it, with a pretrained network's patches as the
        rows. Without it, a row is one patch.
    threshold, random_state
        See `Detector`.

    Attributes
    ----------
    bank_ : ndarray
        The patches, minus ``origin_``.

    Examples
    --------
    >>> good, scratched = [[0, 0, 1, 1], [1, 1, 0, 0]], [[0, 1, 4, 1]]
    >>> model = PatchKNN(patch_shape=(2, 2, 1), threshold="mean-std").fit(good)
    >>> model.patch_distances(scratched).tolist()
    [[[0.0, 0.0], [3.0, 0.0]]]
    """

    bank_size: int = 20_000
    worst: float = 0.01
    patch_shape: tuple[int, int, int] | None = None
    search_space: ClassVar[SearchSpace] = {
        "bank_size": [5000, 10_000, 20_000],
        "worst": [0.001, 0.01, 0.05, 0.2],
    }

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array | None:
        self._require_positive("bank_size", whole=True)
        self._require_fraction("worst")
        if self.patch_shape is not None and math.prod(self.patch_shape) != X.shape[1]:
            raise ValueError(f"patch_shape {self.patch_shape} does not fit rows of {X.shape[1]}")

        patches = X.reshape(-1, self._grid[2])
        chosen = np.sort(rng.permutation(len(patches))[: self.bank_size])
        self.origin_ = patches[chosen].mean(axis=0, dtype=np.float64)
        self.bank_ = self._centred(patches[chosen])
        owners = chosen // (len(patches) // len(X))
        if owners[0] == owners[-1]:
            return None
        # Only their mean and spread are used, so a sample will do. No image matches itself.
        sample = rng.permutation(len(X))[:SCORED_IN_TRAINING]
        distances = [self._distances(X[[image]], owners == image) for image in sample]
        return np.resize(self._from_distances(np.vstack(distances)), len(X))

    def _score(self, X: Array) -> Array:
        return self._from_distances(self._distances(X))

    def patch_distances(self, X: ArrayLike) -> Array:
        """Return d for each patch of each row, as a map of shape (rows, down, across)."""
        return self._distances(self._validated(X)).reshape(-1, *self._grid[:2])

    def _from_distances(self, distances: Array) -> Array:
        count = math.ceil(self.worst * distances.shape[1] - 1e-9)
        return -np.sort(distances, axis=1)[:, -max(count, 1) :].mean(axis=1)

    def _distances(self, X: Array, left_out: Array | None = None) -> Array:
        half_norms = squared_norms(self.bank_) / 2
        if left_out is not None:
            half_norms[left_out] = np.inf

        def measure(block: Array) -> Array:
            rows, places = self._centred(block), np.arange(len(block))
            best, nearest = np.full(len(rows), -np.inf), np.zeros(len(rows), dtype=np.intp)
            for tile in tiles(len(self.bank_), TILE):
                nearness = rows @ self.bank_[tile].T
                nearness -= half_norms[tile]
                found = nearness.argmax(axis=1)
                is_nearer = nearness[places, found] > best
                best[is_nearer] = nearness[places, found][is_nearer]
                nearest[is_nearer] = tile.start + found[is_nearer]
            # The products only chose the neighbour. Their rounding stays out of the distance.
            return np.sqrt(squared_norms(rows.astype(np.float64) - self.bank_[nearest]))

        return map_blocks(measure, X.reshape(-1, self._grid[2])).reshape(len(X), -1)

    def _centred(self, patches: Array) -> Array:
        return (patches - self.origin_).clip(-FARTHEST, FARTHEST).astype(np.float32)

    @property
    def _grid(self) -> tuple[int, ...]:
        return tuple(self.patch_shape or (1, 1, self.n_features_in_))
