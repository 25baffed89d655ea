"""The nearest-neighbour members. They search each of 64 groups of the training rows separately.

The closest of a row's 64 neighbours is its nearest of all. Their mean distance acts like that of a
far larger k, at no more cost, and a few training anomalies are in too few groups to move it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd

from occbench.common.arrays import Array, tiles
from occbench.detectors._ensemble.scaler import Neighbours, ScaledRows

WEIGHTS = 2, 1  # Of remoteness and isolation.
GROUPS = 64
LOCAL = 12  # How many of those neighbours make up a row's neighbourhood.
FLOOR = 0.02  # Times the mean distance. It is added before a log, since copies are at distance 0.
TRUSTED_SHARE = 0.8  # Of the training rows: the most central, which have no penalty.
PENALTY = 2
SHRINKAGE = 0.1  # Added to the eigenvalues of the correlation matrix before whitening.
FULL_WIDTH = 512  # With more columns than this, only the leading principal axes are whitened.
MOST_AXES = 128
QUERIES = 256  # At a time, so that their results stay in the cache.


@dataclass(frozen=True)
class NeighbourDistance:
    """A row is anomalous if it is far from the sample, or more isolated than its neighbours."""

    points: Array
    floor: float
    isolations: Array
    penalties: Array
    """Added to the distance to each outlying point, since that may itself be an anomaly."""
    weights: tuple[float, float] = (1.5, 1)
    """This default is for models that were stored without weights."""

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        points, distances, nearest = neighbours_of(sample)
        remoteness, floor = distances.mean(axis=1), _floor(distances)
        penalties = PENALTY * (remoteness - np.quantile(remoteness, TRUSTED_SHARE)).clip(min=0)
        member = cls(points, floor, _isolation(distances[:, :LOCAL], floor, 1), penalties, WEIGHTS)
        return member, member._anomaly_scores(distances, nearest)

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        _, distances, nearest = neighbours_of(rows, self.points)
        return self._anomaly_scores(distances, nearest)

    def attribution(self, rows: ScaledRows) -> Array:
        return _squared_gaps(self.points, blended(rows), neighbours_of(rows, self.points).nearest)

    def _anomaly_scores(self, distances: Array, nearest: Array) -> Array:
        remoteness = np.log((distances + self.penalties[nearest]).mean(axis=1) + self.floor)
        isolation = _isolation(distances[:, :LOCAL], self.floor, 1)
        return np.array([remoteness, isolation - self.isolations[nearest[:, :LOCAL]].mean(axis=1)])


@dataclass(frozen=True)
class WhitenedDistance:
    """A row is anomalous if it has no close neighbour once the columns are decorrelated."""

    whitener: Array
    points: Array
    floor: float
    axes: Array | None = None
    """A wide table's leading axes. The whitener then maps a row's projections to a correction."""
    weights = (1,)

    @classmethod
    def fit(cls, sample: ScaledRows, rng: np.random.Generator) -> tuple[Self, Array]:
        if len(sample.standard) <= FULL_WIDTH:
            whitener, axes = _full_whitener(sample.standard), None
        else:
            whitener, axes = _low_rank_whitener(sample.standard, rng)
        points = np.ascontiguousarray(_whitened(sample, whitener, axes).T)
        distances, _ = _search(points)
        floor = _floor(distances)
        return cls(whitener, points, floor, axes), _isolation(distances, floor, 2)[None]

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        distances, _ = _search(self.points, _whitened(rows, self.whitener, self.axes))
        return _isolation(distances, self.floor, 2)[None]

    def attribution(self, rows: ScaledRows) -> Array:
        queries = _whitened(rows, self.whitener, self.axes)
        return _squared_gaps(self.points, queries, _search(self.points, queries)[1])


def neighbours_of(rows: ScaledRows, points: Array | None = None) -> Neighbours:
    """Search only once for all of the members. With no ``points``, the rows are the sample."""
    if rows.neighbours is None:
        queries = None if points is None else blended(rows)
        points = np.ascontiguousarray(blended(rows).T) if points is None else points
        rows.neighbours = Neighbours(points, *_search(points, queries))
    return rows.neighbours


def blended(rows: ScaledRows) -> Array:
    """Add z-scores, which keep a column's gaps, to Gaussianised ranks, which undo its skew."""
    blend = rows.standard + ndtri(rows.ranks) + np.arcsinh(rows.beyond)
    return np.ascontiguousarray(blend.T, dtype=np.float32)


def _full_whitener(standard: Array) -> Array:
    """ZCA whitening keeps the columns' own axes, so a distance can be attributed to columns."""
    variances, axes = np.linalg.eigh(standard @ standard.T / standard.shape[1])
    return (axes / np.sqrt(variances + SHRINKAGE) @ axes.T).astype(np.float32, order="C")


def _low_rank_whitener(standard: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Shrink the leading axes to the mean variance of the rest, as in probabilistic PCA."""
    width, count = standard.shape
    # Axes fit the sample better than they do new rows, so there are far fewer axes than rows.
    rank = min(MOST_AXES, max(1, count // 8))
    axes, lengths, _ = randomized_svd(standard, rank, random_state=int(rng.integers(2**31)))
    variances = lengths**2 / count
    rest = (np.vdot(standard, standard) / count - variances.sum()) / (width - rank)
    gains = np.sqrt((rest + SHRINKAGE) / (variances + SHRINKAGE))
    whitener = (gains - 1)[:, None] * axes.T
    return whitener.astype(np.float32, order="C"), axes.astype(np.float32, order="C")


def _whitened(rows: ScaledRows, whitener: Array, axes: Array | None) -> Array:
    from occbench.detectors._ensemble.steps import batch_invariant_product

    standard = np.ascontiguousarray(rows.standard.T, dtype=np.float32)
    if axes is None:
        return batch_invariant_product(standard, whitener)
    return standard + batch_invariant_product(batch_invariant_product(standard, axes), whitener)


def _search(points: Array, queries: Array | None = None) -> tuple[Array, Array]:
    """Each group's nearest point, closest first. With no queries, the points skip themselves."""
    from occbench.detectors._ensemble.steps import nearest_in_groups

    count = points.shape[1]
    own = np.arange(count) if queries is None else np.full(len(queries), -1)
    queries = np.ascontiguousarray(points.T) if queries is None else queries
    found = [
        nearest_in_groups(points, queries[tile], own[tile], min(GROUPS, count // 2))
        for tile in tiles(len(queries), QUERIES)
    ]
    distances, nearest = map(np.concatenate, zip(*found, strict=True))
    # A distance's bits sort as it does, so one sort orders both, and settles ties by index.
    both = np.sort(distances.view(np.int32).astype(np.int64) << 32 | nearest, axis=1)
    return (both >> 32).astype(np.int32).view(np.float32).astype(float), both.astype(np.int32)


def _floor(distances: Array) -> float:
    return FLOOR * float(distances.mean()) + 1e-9


def _isolation(distances: Array, floor: float, decay: int) -> Array:
    """The mean log distance, in which the k-th nearest has the weight 1 / k^decay."""
    weights = 1 / np.arange(1, distances.shape[1] + 1) ** decay
    return (np.log(distances + floor) * (weights / weights.sum())).sum(axis=1)


def _squared_gaps(points: Array, queries: Array, nearest: Array) -> Array:
    gaps = (queries - points.T[each].astype(float) for each in nearest.T[:LOCAL])
    return np.asarray(sum(each**2 for each in gaps))
