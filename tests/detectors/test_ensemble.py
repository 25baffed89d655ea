"""The ensemble: its loops against plain versions, and what each member is there to catch."""

import itertools
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from occbench.detectors import KNN, Ensemble
from occbench.detectors._ensemble import distances, steps
from occbench.detectors._ensemble.counting import MAX_PAIRS, RepeatedPairs, random_pairs
from occbench.detectors._ensemble.p_values import TailProbability
from occbench.detectors._ensemble.repeats import ContextGaps
from occbench.detectors._ensemble.scaler import Scaler

CORE = ["columns", "pairs", "neighbours", "whitened"]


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


def searched(column):
    return steps.SortedColumns.of(column[None])


@pytest.mark.parametrize("count", [1, 2, 9, 5000])
def test_bucketed_searches_and_interpolation_are_numpys(count):
    rng = np.random.default_rng(count)
    column = np.sort(np.where(rng.random(count) < 0.3, 1, rng.standard_t(1, count).round(2)))
    values = np.concatenate([column, rng.standard_t(1, 500), [-1e300, 1e300, np.inf]])
    equals = np.searchsorted(column, values + 0.5, "right") - np.searchsorted(column, values - 0.5)
    found = steps.counts_within(searched(column), values[None], np.array([0.5]))
    assert np.array_equal(found[0, 0], equals)
    found = steps.interpolated(values[None], column[None], np.tanh(column)[None])
    assert found[0] == pytest.approx(np.interp(values, column, np.tanh(column)), abs=1e-12)


def test_counts_include_both_ends_of_each_width():
    column = np.sort(np.random.default_rng(0).integers(40, size=300) / 4)
    values, widths = np.arange(-3, 14, 0.125), np.array([0, 0.25, 1, 30])
    expected = (abs(values[:, None] - column) <= widths[:, None, None]).sum(axis=2)
    assert np.array_equal(
        steps.counts_within(searched(column), values[None], widths)[:, 0], expected
    )


def test_the_expected_count_has_the_density_of_the_sparser_side():
    column = np.sort(np.random.default_rng(0).integers(40, size=300) / 4)
    gaps = column - (values := np.arange(-3, 14, 0.125))[:, None]
    sides = [((side > 0.25) & (side <= 2)).sum(axis=1) for side in (gaps, -gaps)]
    found = [steps.expected_count(searched(column), 0, value, 0.25) for value in values]
    assert found == pytest.approx(np.min(sides, axis=0) / 1.75 * 0.5)


def test_ranks_are_middle_ranks_joined_by_straight_lines():
    X, Z = table(200), 2 * table(50, seed=1)
    found = Scaler.of(X).transform(np.vstack([X, Z])).within(0.0).ranks
    for ranks, known, fresh in zip(found, X.T, Z.T, strict=True):
        middle = (rankdata(known) - 0.5) / len(X)
        between = np.interp(fresh, np.sort(known), np.sort(middle))
        assert ranks == pytest.approx(np.concatenate([middle, between]))


def test_a_value_becomes_the_median_of_those_near_it_if_there_are_any():
    column = np.sort(np.random.default_rng(0).integers(40, size=60) / 4)
    values = np.arange(-3, 14, 0.125)
    near = [column[abs(column - value) <= 0.25] for value in values]
    expected = [
        np.quantile(own, 0.5, method="lower") if len(own) else value
        for own, value in zip(near, values, strict=True)
    ]
    found = steps.local_medians(searched(column), values[None], np.array([0.25]))
    assert found[0].tolist() == expected


@pytest.mark.parametrize("width", [2, 7, 300])
def test_pairs_are_drawn_as_from_a_list_of_them_all(width):
    columns = 3 * np.arange(width)
    listed = list(itertools.combinations(columns, 2))
    expected = np.random.default_rng(0).choice(listed, min(len(listed), MAX_PAIRS), replace=False)
    assert np.array_equal(random_pairs(columns, np.random.default_rng(0)), expected)


def test_loops_refuse_arrays_that_do_not_match():
    rows = np.zeros((4, 3), np.float32)
    with pytest.raises(ValueError, match="damaged"):
        steps.nearest_in_groups(rows, rows, np.arange(4), 1)
    with pytest.raises(ValueError, match="damaged"):
        steps.batch_invariant_product(rows, rows)
    with pytest.raises(ValueError, match="damaged"):
        steps.ranks(searched(np.zeros(2)), np.zeros((4, 2)))
    with pytest.raises(ValueError, match="damaged"):
        steps.local_medians(searched(np.zeros(2)), np.zeros((4, 2)), np.ones(3))
    with pytest.raises(ValueError, match="damaged"):
        steps.raise_chance_dips(
            np.zeros((2, 1, 3)), searched(np.zeros(5)), np.zeros((1, 4)), np.ones(2), np.ones(1)
        )


def test_minus_log_p_is_right_and_keeps_rising_in_the_tail():
    normal = np.array([[1.0, 1, 1, 1, 1, 1, 2, 3, 4]])
    found = TailProbability.of(normal)(np.array([[0, 1, 3, 4, 4 + 2 * normal.std()]]))
    assert found[0] == pytest.approx(-np.log([0.65, 0.65, 0.2, 0.1, 0.1]) + np.eye(5)[4] * 2)


@pytest.mark.parametrize("member", [*CORE, "kde"])
def test_training_rows_are_scored_as_fresh_ones_would_be(member):
    model = fitted(table(1500), members=[member], threshold="mean-std")
    fresh = model.score_samples(table(1500, seed=1))
    assert np.median(fresh) == pytest.approx(np.log(0.5), abs=0.25)


@pytest.mark.parametrize(
    ("member", "row", "guilty"),
    [
        ("columns", [0, 0, 1, 4.5, 1, 0], {3}),
        ("columns", [0, 0, 1, 4, 1.1, 0], {4}),
        ("pairs", [1, -1, 1, 4, 1, 0], {0, 1}),
        ("neighbours", [0, 0, 1, 4, 1, 7], {5}),
        ("whitened", [1, -1, 1, 4, 1, 0], {0, 1}),
        ("range", [0, 0, 1, 4, 1, -7], {5}),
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


@pytest.mark.parametrize("name", ["5_campaign", "18_Ionosphere", "25_musk", "46_WPBC"])
def test_a_value_far_beyond_its_range_is_an_alarm_in_a_wide_real_table(name, real_data):
    with np.load(real_data / "adbench" / f"{name}.npz") as arrays:
        X = arrays["X"][arrays["y"] == 0][:1500].astype(float)
    model, faults = fitted(X[1:]), np.tile(X[0], (X.shape[1], 1))
    np.fill_diagonal(faults, X.max(axis=0) + 3 * np.maximum(np.ptp(X, axis=0), 1))
    assert (model.predict(faults) == -1).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_whole_number_that_the_sample_happens_to_lack_is_as_normal_as_those_beside_it(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(300, size=3000), rng.normal(size=(3000, 2))])
    lacking = np.array([70, 150, 230])
    model = fitted(X[abs(X[:, :1] - lacking).min(axis=1) > 1][:1000])
    rows = np.column_stack([lacking.repeat(100), rng.normal(size=(300, 2))])
    assert np.mean(model.predict(rows) == -1) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_a_value_between_two_whole_numbers_is_not_forgiven_with_those_that_are_lacking(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(100, size=1000), rng.normal(size=(1000, 3))])
    halves = np.column_stack([rng.integers(10, 90, 100) + 0.5, rng.normal(size=(100, 3))])
    assert (fitted(X).predict(halves) == -1).all()


def priced(n, seed=0, is_swapped=False):
    """One of 40 products, its price, and noise. Products 2k and 2k + 1 cost nearly the same."""
    rng = np.random.default_rng(seed)
    product = rng.integers(40, size=n)
    prices = np.arange(40) // 2 + np.arange(40) % 2 / 100
    return np.column_stack([product, prices[product ^ is_swapped], rng.normal(size=n)])


def test_a_pairs_rarity_counts_the_rows_with_both_values():
    X, Z = np.random.default_rng(0).integers(12, size=(2, 300, 2))
    scaler = Scaler.of(X)
    member, own = RepeatedPairs.fit(scaler.transform(X), np.random.default_rng(0))
    for rows, scores, itself in (X, own, 1), (Z, member.anomaly_scores(scaler.transform(Z)), 0):
        counts = (rows[:, None] == X).all(axis=2).sum(axis=1) - itself
        by_count = [np.unique(scores[0][counts == count]).item() for count in range(6)]
        assert (np.diff(by_count) < 0).all()


def test_context_is_the_least_gap_to_the_neighbours_in_each_column_and_in_all_together():
    scaler = Scaler.of(X := table(300)[:, :1])
    distances.neighbours_of(sample := scaler.transform(X))
    member, _ = ContextGaps.fit(sample, np.random.default_rng(0))
    rows = scaler.transform(Z := 2 * table(80, seed=1)[:, :1])
    distances.neighbours_of(rows, member.sample.T.copy())
    by_column, by_row = member.anomaly_scores(rows)
    gaps = cdist(distances.blended(scaler.transform(Z)), member.sample).min(axis=1)
    assert by_row == pytest.approx(np.log(gaps + 0.01), abs=1e-5)
    assert (np.diff(by_column[np.argsort(gaps)]) >= 0).all()
    assert np.ptp(by_column) > 3


def test_known_values_in_a_new_combination_rank_a_row_but_raise_no_alarm():
    X, fresh, swapped = priced(2000), priced(1000, 1), priced(1000, 1, is_swapped=True)
    rows, is_normal = np.vstack([swapped, fresh]), np.arange(2000) >= 1000
    model, without = fitted(X), fitted(X, members=CORE)
    assert roc_auc_score(is_normal, without.score_samples(rows)) == pytest.approx(0.5, abs=0.02)
    assert roc_auc_score(is_normal, model.score_samples(rows)) > 0.8
    is_otherwise_usual = without.score_samples(swapped) > np.median(without.score_samples(fresh))
    assert (model.predict(swapped[is_otherwise_usual]) == 1).all()


def test_repeats_finds_neighbours_whether_or_not_another_has():
    X, Z = table(300), table(40, seed=1)
    orders = ["repeats", "neighbours"], ["neighbours", "repeats"]
    first, second = (fitted(X, members=members).score_samples(Z) for members in orders)
    assert first == pytest.approx(second)


def test_the_parts_add_up_to_minus_the_score():
    model, Z = (
        fitted(table(300), members=[*CORE, "range", "exact", "repeats", "iforest"]),
        1.5 * table(40, seed=1),
    )
    parts = model.explain(Z)
    assert (parts >= 0).all()
    assert parts.sum(axis=1) == pytest.approx(-model.score_samples(Z))


def test_a_cluster_of_anomalies_in_the_history_hides_them_from_knn_alone():
    def cluster(n, seed):
        return 4 + 0.1 * np.random.default_rng(seed).normal(size=(n, 5))

    X = np.vstack([np.random.default_rng(0).normal(size=(1960, 5)), cluster(40, 1)])
    assert np.mean(KNN(random_state=0).fit(X).predict(cluster(200, 2)) == -1) < 0.1
    assert np.mean(fitted(X).predict(cluster(200, 2)) == -1) > 0.95


def levels(n, seed=0):
    """Repeated values that no decimal spells: sevenths, a multiple, a default and a constant."""
    rng = np.random.default_rng(seed)
    sevenths, noise = rng.integers(20, size=n) / 7, rng.normal(size=n)
    default = np.where(rng.random(n) < 0.6, np.pi, 3 + rng.normal(size=n))
    return np.column_stack([sevenths, np.e * sevenths, default, noise, np.full(n, 190 / 9)])


@pytest.mark.parametrize("step", [1e-4, 0.01, 0.0123])
def test_rounded_rows_keep_the_rate_and_a_value_between_levels_is_still_an_alarm(step):
    model, fresh = fitted(levels(3000)), levels(2000, seed=1)
    rounded = np.round(fresh / step) * step
    exact_rate, rate = (np.mean(model.predict(rows) == -1) for rows in (fresh, rounded))
    assert 0.03 < exact_rate < 0.07
    assert rate == pytest.approx(exact_rate, abs=0.015)
    assert (model.predict(rounded + np.eye(5)[0] / 14) == -1).all()


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.2])
def test_rounding_that_keeps_levels_apart_keeps_any_rate(rate):
    rng = np.random.default_rng(0)
    X = np.take_along_axis(rng.normal(size=(30, 8)), rng.integers(30, size=(4000, 8)), axis=0)
    flagged = np.mean(fitted(X[:2500], threshold=rate).predict(X[2500:].round(3)) == -1)
    assert rate / 2 < flagged < 1.5 * rate


def test_detail_within_the_tolerance_ranks_a_row_but_raises_no_alarm():
    model, fresh = fitted(levels(3000)), levels(1000, seed=1)
    moved = fresh + np.eye(5)[0] / 1000
    scores = model.score_samples(np.vstack([moved, fresh]))
    assert roc_auc_score(np.arange(2000) >= 1000, scores) > 0.6
    assert np.mean(model.predict(moved) == -1) < 0.07


def test_sparse_columns_do_not_hide_a_fault_in_a_dense_one():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(900, 150)) * (rng.random((900, 150)) < 0.003)
    X[:, 0] = rng.normal(size=900)
    model, fresh = fitted(X[:500]), X[500:]
    assert np.mean(model.predict(fresh) == -1) < 0.1
    fresh[:, 0] = 6
    assert (model.predict(fresh) == -1).all()
    assert np.mean(model.explain(fresh).argmax(axis=1) == 0) > 0.8


def factors(n, width, seed=0):
    """Three common factors, and a little noise."""
    loadings, rng = np.random.default_rng(9).normal(size=(3, width)), np.random.default_rng(seed)
    return rng.normal(size=(n, 3)) @ loadings + 0.1 * rng.normal(size=(n, width))


def test_a_wide_table_is_whitened_much_as_by_its_whole_correlation_matrix():
    sample = Scaler.of(X := factors(400, 600)).transform(X)
    member, _ = distances.WhitenedDistance.fit(sample, np.random.default_rng(0))
    assert member.axes.shape == (600, 50)
    found, full = member.points.T, sample.standard.T @ distances._full_whitener(sample.standard)
    assert np.corrcoef(found.ravel(), full.ravel())[0, 1] > 0.98


def test_a_wide_table_keeps_the_rate_and_shows_a_broken_relation():
    model, fresh = fitted(factors(300, 600)), factors(300, 600, seed=1)
    scores = model.score_samples(fresh)
    assert np.mean(scores < model.offset_) < 0.12
    assert model.score_samples(fresh[7:8])[0] == scores[7]
    fresh[:, :60] = fresh[::-1, :60]
    assert np.mean(model.predict(fresh) == -1) > 0.9


def test_memory_is_in_proportion_to_a_wide_table():
    X = factors(40, 3000)
    fitted(X[:, :600], threshold="mean-std")  # Compiling takes memory too.
    tracemalloc.start()
    fitted(X, threshold="mean-std")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50 * X.nbytes < 8 * 3000**2


@pytest.mark.parametrize("shape", [(1, 600), (1, 3), (2, 1), (3, 1), (3, 40), (200, 1)])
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
