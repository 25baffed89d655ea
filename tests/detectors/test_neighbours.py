"""The neighbour search, and the detectors that rest on it, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.neighbors import LocalOutlierFactor
from threadpoolctl import threadpool_limits

from occbench.detectors import DWSVDD, KNN, LOF, SVDD
from occbench.detectors._numerics import neighbour_tree
from occbench.detectors._numerics.neighbours import nearest

rng = np.random.default_rng(0)
CASES = {
    "small": rng.normal(size=(12, 3)),
    "many leaves": rng.normal(size=(5000, 3)),
    "wide": rng.normal(size=(1500, 60)).astype(np.float32),
    "copies": rng.integers(0, 12, size=(3000, 3)).astype(float),
    "far from zero": rng.normal(1e9, 1, size=(2000, 4)),
    "tiny": rng.normal(0, 1e-100, size=(2000, 4)),
    "huge": rng.normal(0, 1e100, size=(2000, 4)),
    "heavy tails": rng.lognormal(0, 20, size=(3000, 4)),
    "tight clusters": rng.normal(size=(3000, 4)) + 1e9 * rng.integers(0, 90, size=(3000, 1)),
    "ties in float32": np.eye(40).repeat(10, axis=0) + rng.normal(0, 1e-9, size=(400, 40)),
    "identical": np.ones((20, 2)),
    "ties in 16 bits": np.linalg.qr(rng.normal(size=(301, 301)))[0] + rng.normal(0, 1e-6, 301),
    "lengths of every size": rng.normal(size=(1300, 23)) * rng.lognormal(0, 3, size=(1300, 1)),
    "more ties than the list of candidates holds": np.eye(600),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("k", [1, 11])
def test_each_rows_nearest_others_are_exact(case, k):
    X = CASES[case].astype(float)
    distances, indices = nearest(CASES[case], k)
    np.testing.assert_allclose(distances, KDTree(X).query(X, k + 1)[0][:, 1:], rtol=1e-13)
    np.testing.assert_allclose(np.linalg.norm(X[indices] - X[:, None], axis=2), distances)


@pytest.mark.parametrize("case", CASES)
def test_new_rows_nearest_points_are_exact(case):
    X = np.pad(CASES[case].astype(float), [(0, 0), (0, 1)])  # With a constant column.
    points, queries = X[len(X) // 4 :], X[: len(X) // 4].copy()
    queries[::2, -1], queries[-1, 0] = queries[::2, 0], 1e40
    distances, indices = nearest(points, 5, queries)
    np.testing.assert_allclose(distances, KDTree(points).query(queries, 5)[0], rtol=1e-13)
    np.testing.assert_allclose(
        np.linalg.norm(points[indices] - queries[:, None], axis=2), distances
    )


def test_a_tied_rows_neighbours_depend_on_no_order_and_on_no_other_query():
    points, queries = (np.random.default_rng(n).integers(2, size=(n, 14)) for n in (2000, 30))
    together = points[nearest(points, 9, queries).indices]
    alone = [points[nearest(points, 9, query[None]).indices[0]] for query in queries]
    assert np.array_equal(alone, together)
    assert np.array_equal(points[::-1][nearest(points[::-1], 9, queries).indices], together)
    assert np.array_equal(points[nearest(points, 20, queries).indices[:, :9]], together)


@pytest.mark.parametrize("threads", [1, 3])
def test_pairs_that_meet_once_give_what_queries_give(threads, monkeypatch):
    monkeypatch.setattr(neighbour_tree, "GROUP", 600)
    X = np.random.default_rng(0).integers(3, size=(2900, 30))
    with threadpool_limits(threads):
        own, queried = nearest(X, 6), nearest(X, 7, X)
    assert np.array_equal(own.indices, queried.indices[:, 1:])
    assert np.array_equal(own.distances, queried.distances[:, 1:])


def test_there_are_fewer_neighbours_when_the_points_run_out():
    X = np.array([[0.0], [3], [0]])
    assert nearest(X, 10**9).distances.tolist() == [[0, 3], [3, 3], [0, 3]]
    assert nearest(X, 9, np.array([[1.0]])).indices.tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    ("points", "count", "queries"),
    [
        (np.eye(3), 0, None),
        (np.eye(3), 1, np.eye(2)),
        (np.ones((0, 3)), 1, np.eye(3)),
        (np.ones(3), 1, None),
        (np.eye(3), 1, np.full((1, 3), np.nan)),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(points, count, queries):
    with pytest.raises(ValueError, match="neighbours"):
        nearest(points, count, queries)


def test_knn_scores_the_mean_distance_and_no_row_is_its_own_neighbour():
    X, Z = np.split(CASES["wide"].astype(float), [1400])
    model, tree = KNN(threshold="mean-std").fit(X), KDTree(X)
    assert model.score_samples(Z) == pytest.approx(-tree.query(Z, 5)[0].mean(axis=1))
    assert model.calibration_.mean == pytest.approx(-tree.query(X, 6)[0][:, 1:].mean())


@pytest.mark.parametrize(("case", "k"), [("many leaves", 20), ("wide", 3), ("small", 5)])
def test_lof_is_scikit_learns_on_distinct_rows(case, k):
    X, Z = np.split(CASES[case].astype(float), 2)
    model = LOF(n_neighbors=k, threshold="native").fit(X)
    plain = LocalOutlierFactor(n_neighbors=k, novelty=True).fit(X)
    np.testing.assert_allclose(model.score_samples(Z), plain.score_samples(Z), rtol=1e-8)
    assert np.array_equal(model.predict(Z), plain.predict(Z))
    assert model.calibration_.mean == pytest.approx(plain.negative_outlier_factor_.mean())


def test_lof_does_not_depend_on_the_unit():
    X, Z = np.split(CASES["many leaves"][:400], 2)
    tiny = LOF(threshold="native").fit(X * 1e-15).score_samples(Z * 1e-15)
    assert tiny == pytest.approx(LOF(threshold="native").fit(X).score_samples(Z))


@pytest.mark.parametrize("kind", [KNN, LOF])
@pytest.mark.parametrize("most", [(3, 3, 2), (9, 9, 9)])
def test_repeated_rows_are_ordinary(kind, most):
    counts = np.random.default_rng(0).poisson(2, size=(4000, 3)).clip(max=np.subtract(most, 1))
    model = kind(random_state=0).fit(counts[:3000])
    assert np.mean(model.predict(counts[3000:]) == -1) < 0.08
    assert (model.predict(counts[3000:] + 20) == -1).all()


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid value")
@pytest.mark.parametrize(
    ("model", "scale", "message"),
    [(DWSVDD(), 1e200, "rescale"), (SVDD(kernel="poly", gamma=1), 1e100, "overflows")],
)
def test_values_that_overflow_are_refused(model, scale, message):
    with pytest.raises(ValueError, match=message):
        model.fit(CASES["many leaves"][:200] * scale)
