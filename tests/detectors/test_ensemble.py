"""The ensemble: its loops against plain versions, and what each member is there to catch."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from occbench.detectors import KNN, Ensemble
from occbench.detectors._ensemble import steps
from occbench.detectors._ensemble.scaler import Scaler
from occbench.detectors._ensemble.tail_probabilities import TailProbability

OWN = ["columns", "pairs", "neighbours", "whitened"]


def table(n, seed=0):
    """Two related columns, a skewed one, whole numbers, a constant and noise."""
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.normal(size=(4, n))
    return np.column_stack([a, a + 0.1 * b, np.exp(c), rng.integers(9, size=n), np.ones(n), d])


def fitted(X, **params):
    return Ensemble(random_state=0, **params).fit(X)


@pytest.mark.parametrize(("count", "width", "groups"), [(700, 7, 64), (5, 1, 2), (130, 4, 64)])
def test_each_group_gives_its_nearest_point_but_never_the_query_itself(count, width, groups):
    points = np.random.default_rng(0).normal(size=(count, width)).astype(np.float32)
    gaps = cdist(points, points, "cityblock") + np.diag(np.full(count, np.inf))
    found, nearest = steps.nearest_in_groups(points.T.copy(), points, np.arange(count), groups)
    expected = np.column_stack([gaps[:, group::groups].min(axis=1) for group in range(groups)])
    assert found == pytest.approx(expected, rel=1e-5)
    assert np.take_along_axis(gaps, nearest, axis=1) == pytest.approx(expected, rel=1e-5)


def test_counts_include_both_ends_of_each_width():
    column = np.sort(np.random.default_rng(0).integers(40, size=300) / 4)
    values, widths = np.arange(-3, 14, 0.125), np.array([0, 0.25, 1, 30])
    expected = (abs(values[:, None] - column) <= widths[:, None, None]).sum(axis=2)
    assert np.array_equal(steps.counts_within(column, values, widths), expected)


def test_ranks_are_middle_ranks_joined_by_straight_lines():
    X, Z = table(200), 2 * table(50, seed=1)
    found = Scaler.of(X).transform(np.vstack([X, Z])).ranks
    for ranks, known, fresh in zip(found, X.T, Z.T, strict=True):
        middle = (rankdata(known) - 0.5) / len(X)
        between = np.interp(fresh, np.sort(known), np.sort(middle))
        assert ranks == pytest.approx(np.concatenate([middle, between]))


def test_loops_refuse_arrays_that_do_not_match():
    rows = np.zeros((4, 3), np.float32)
    with pytest.raises(ValueError, match="damaged"):
        steps.nearest_in_groups(rows, rows, np.arange(4), 1)
    with pytest.raises(ValueError, match="damaged"):
        steps.batch_invariant_product(rows, rows)
    with pytest.raises(ValueError, match="damaged"):
        steps.ranks(np.zeros((3, 2)), np.zeros((4, 2)))


def test_minus_log_p_is_right_and_keeps_rising_in_the_tail():
    normal = np.array([[1.0, 1, 1, 1, 1, 1, 2, 3, 4]])
    found = TailProbability.of(normal)(np.array([[0, 1, 3, 4, 4 + 2 * normal.std()]]))
    assert found[0] == pytest.approx(-np.log([0.65, 0.65, 0.2, 0.1, 0.1]) + np.eye(5)[4] * 2)


@pytest.mark.parametrize("member", [*OWN, "kde"])
def test_training_rows_are_scored_as_fresh_ones_would_be(member):
    model = fitted(table(1500), members=[member], threshold="mean-std")
    fresh = model.score_samples(table(1500, seed=1))
    assert np.median(fresh) == pytest.approx(np.log(0.5), abs=0.25)


@pytest.mark.parametrize(
    ("member", "row", "guilty"),
    [
        ("columns", [0, 0, 1, 4.5, 1, 0], {3}),
        ("columns", [0, 0, 1, 4, 1.001, 0], {4}),
        ("pairs", [1, -1, 1, 4, 1, 0], {0, 1}),
        ("neighbours", [0, 0, 1, 4, 1, 7], {5}),
        ("whitened", [1, -1, 1, 4, 1, 0], {0, 1}),
        ("knn", [0, 0, 1, 4, 1, 7], {5}),
        ("sklearn.covariance.EllipticEnvelope", [0, 0, 1, 4, 1, 9], {5}),
    ],
)
@pytest.mark.filterwarnings("ignore:The covariance matrix")
def test_each_member_catches_its_kind_of_fault_and_names_the_columns(member, row, guilty):
    model = fitted(table(600), members=[member])
    assert model.predict([[0, 0, 1, 4, 1, 0], row]).tolist() == [1, -1]
    assert set(np.argsort(-model.explain([row])[0])[: len(guilty)]) == guilty


def test_a_gross_fault_in_any_one_of_many_columns_is_an_alarm_that_keeps_growing():
    X = np.hstack([table(500, seed) for seed in range(6)])
    model, faults = fitted(X, threshold=0.01), np.eye(X.shape[1])
    scores = [model.score_samples(X[0] + size * faults) for size in (1e2, 1e4, 1e6)]
    assert (scores[0] < model.offset_).all()
    assert (np.diff(scores, axis=0) < 0).all()
    assert np.array_equal(model.explain(X[0] + 100 * faults).argmax(axis=1), np.arange(36))
    assert (model.predict(-1e308 * faults) == -1).all()


def test_the_parts_add_up_to_minus_the_score():
    model, Z = fitted(table(300), members=[*OWN, "iforest"]), 1.5 * table(40, seed=1)
    parts = model.explain(Z)
    assert (parts >= 0).all()
    assert parts.sum(axis=1) == pytest.approx(-model.score_samples(Z))


def test_a_cluster_of_anomalies_in_the_history_hides_them_from_knn_alone():
    def cluster(n, seed):
        return 4 + 0.1 * np.random.default_rng(seed).normal(size=(n, 5))

    X = np.vstack([np.random.default_rng(0).normal(size=(1960, 5)), cluster(40, 1)])
    assert np.mean(KNN(random_state=0).fit(X).predict(cluster(200, 2)) == -1) < 0.1
    assert np.mean(fitted(X).predict(cluster(200, 2)) == -1) > 0.95


@pytest.mark.parametrize("shape", [(1, 3), (2, 1), (3, 1), (3, 40), (200, 1)])
def test_tiny_tables(shape):
    X = np.random.default_rng(0).normal(size=shape)
    model = fitted(X, threshold="mean-std")
    assert model.score_samples(X + 1e3).max() < min(model.offset_, model.score_samples(X).min())


def test_keeps_no_more_than_max_rows():
    model = fitted(table(3000), max_rows=400, threshold="mean-std")
    assert model.scaler_.ordered.shape == (6, 400)
    fresh = model.score_samples(table(2000, seed=1))
    assert model.calibration_.mean == pytest.approx(fresh.mean(), abs=0.15)


def test_a_lone_guest_keeps_its_order_and_takes_its_parameters():
    X, Z = table(300), table(100, seed=1)
    model = fitted(X, members=[{"knn": {"n_neighbors": 2}}], threshold="mean-std")
    alone = KNN(n_neighbors=2, threshold="mean-std").fit(X).score_samples(Z)
    assert (np.diff(model.score_samples(Z)[np.argsort(alone)]) >= 0).all()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ("knn", "members must be a list"),
        ([], "members must be a list"),
        (["neighbors"], "no member 'neighbors'; did you mean 'neighbours'"),
        ([{"knn": {"k": 1}}], "knn has no hyperparameter 'k'"),
        ([{"knn": 1}], "a member is a name, or"),
        ([{"knn": {}, "lof": {}}], "a member is a name, or"),
        ([{"pairs": {"k": 1}}], "pairs has no hyperparameters"),
    ],
)
def test_mistakes_in_members_are_named(members, message):
    with pytest.raises(ValueError, match=message):
        fitted(table(100), members=members)
