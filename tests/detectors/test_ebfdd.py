"""EBFDD against a dense version of its equations, and on data that breaks kernel methods."""

import doctest
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_t
from sklearn.utils.estimator_checks import check_estimator

from occbench.detectors import EBFDD, create, ebfdd


def fitted(X, **params):
    return EBFDD(**{"threshold": "mean-std", "random_state": 0, **params}).fit(X)


def skewed(n_rows, n_columns, seed=0):
    mixing = np.random.default_rng(n_columns).normal(size=(n_columns, n_columns))
    return np.random.default_rng(seed).gamma(2, size=(n_rows, n_columns)) @ mixing


class DenseNetwork:
    """The documented equations, with a full covariance matrix for every kernel."""

    def __init__(self, X, n_neighbors=24, elongation=10.0, adaptivity=0.25):
        self.mean = X.mean(axis=0)
        self.below = np.maximum(self.mean - X.min(axis=0), 3 * X.std(axis=0))
        self.above = np.maximum(X.max(axis=0) - self.mean, 3 * X.std(axis=0))
        rows, counts = np.unique(self.in_units(X), axis=0, return_counts=True)
        patches = rows[cdist(rows, rows).argsort(axis=1)[:, : n_neighbors + 1]]
        self.weights = counts / len(X)
        self.centres = (rows + patches.mean(axis=1)) / 2
        offsets = patches - self.centres[:, None]
        scatters = offsets.transpose(0, 2, 1) @ offsets / patches.shape[1]
        radii = np.sqrt(np.trace(scatters, axis1=1, axis2=2))[:, None, None]
        spreads = radii**adaptivity * np.median(radii) ** (1 - adaptivity) / 6
        self.covariances = spreads**2 * (np.eye(X.shape[1]) + elongation * scatters / radii**2)

    def in_units(self, X):
        return (X - self.mean) / np.where(self.mean < X, self.above, self.below)

    def activations(self, X):
        """One column for each kernel, zero unless it is among the row's nearest eight."""
        rows = self.in_units(X)
        log_ratios = []
        for centre, covariance in zip(self.centres, self.covariances, strict=True):
            # With one degree of freedom, the density falls as (1 + distance²)^(−(1 + d) / 2).
            cauchy = multivariate_t(centre, covariance, df=1)
            log_ratios.append((cauchy.logpdf(rows) - cauchy.logpdf(centre)) * 2 / (1 + len(centre)))
        active = cdist(rows, self.centres).argsort(axis=1).argsort(axis=1) < 8
        return np.exp(3 * np.transpose(log_ratios)) * active


@pytest.mark.parametrize("n_columns", [1, 3, 40])
@pytest.mark.parametrize(
    "params", [{}, {"elongation": 0}, {"n_neighbors": 4, "elongation": 500, "adaptivity": 1}]
)
def test_scores_match_dense_kernels(n_columns, params):
    X = skewed(90, n_columns)
    X, Z = np.vstack([X, X[:20], X[:5]]), 1.5 * skewed(40, n_columns, seed=1)
    dense = DenseNetwork(X, **params)
    expected = np.log(dense.activations(Z) @ dense.weights)
    np.testing.assert_allclose(fitted(X, **params).score_samples(Z), expected, rtol=1e-7)


def test_explanations_match_dense_kernels():
    X, Z = skewed(90, 5), 2 * skewed(30, 5, seed=1)
    dense, model = DenseNetwork(X), fitted(X)
    nearest = dense.activations(Z).argmax(axis=1)
    np.testing.assert_allclose(model.centres_[model.nearest_kernel(Z)], dense.centres[nearest])

    offsets = dense.in_units(Z) - dense.centres[nearest]
    gradients = np.linalg.solve(dense.covariances[nearest], offsets[..., None])[..., 0]
    shares = gradients**2 / (gradients**2).sum(axis=1, keepdims=True)
    distances = (offsets * gradients).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.explain(Z), shares * distances, rtol=1e-7)


@pytest.mark.parametrize("column", [0, 3, 5])
def test_explanation_names_the_column_that_was_changed(column):
    X = np.random.default_rng(0).normal(size=(400, 6)) * [1, 1e3, 1e-3, 1, 50, 0]
    Z = X[:20].copy()
    Z[:, column] += 12
    assert (fitted(X).explain(Z).argmax(axis=1) == column).all()


def test_kernels_reach_farther_along_the_data_than_across_it():
    X = np.linspace(-1, 1, 101)[:, None] * [1, 1]
    ratios = []
    for elongation in (0, 15):
        model = fitted(X, elongation=elongation)
        along, across = model.explain([[0.002, 0.002], [0.002, -0.002]]).sum(axis=1)
        ratios.append(across / along)
    assert ratios == pytest.approx([1, 16])


@pytest.mark.parametrize("n_columns", [2, 10, 60])
def test_training_scores_are_those_of_refits_without_the_row(n_columns):
    X = skewed(120, n_columns)
    refits = [fitted(np.delete(X, i, axis=0)).score_samples(X[[i]])[0] for i in range(len(X))]
    model = fitted(X)
    assert model.calibration_.mean == pytest.approx(np.mean(refits), abs=0.15 * np.std(refits))
    assert model.calibration_.std == pytest.approx(np.std(refits), rel=0.15)
    assert model.score_samples(X).mean() > np.mean(refits) + 0.3 * np.std(refits)


@pytest.mark.parametrize(("copies", "max_kernels"), [(1, 100), (1, 10_000), (3, 10_000)])
def test_training_scores_resemble_those_of_fresh_rows(copies, max_kernels):
    X = skewed(1000, 8)
    model = fitted(np.repeat(X, copies, axis=0), max_kernels=max_kernels)
    fresh = model.score_samples(X if copies > 1 else skewed(1000, 8, seed=1))
    expected = fresh.mean() + np.log(2 / 3 if copies > 1 else 1)
    assert len(model.centres_) == min(max_kernels, 1000)
    assert model.calibration_.mean == pytest.approx(expected, abs=0.2 * fresh.std())


def test_default_threshold_flags_one_fresh_row_in_twenty():
    model = create("ebfdd", random_state=0).fit(skewed(4000, 4))
    assert np.mean(model.predict(skewed(4000, 4, seed=1)) == -1) == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("units", [1e-200, 255, 1e200, [1e-6, 1, -1e6, 3]])
def test_units_of_columns_do_not_matter(units):
    X, Z = skewed(200, 4), skewed(50, 4, seed=1)
    scores = fitted((X + 1000) * units).score_samples((Z + 1000) * units)
    np.testing.assert_allclose(scores, fitted(X).score_samples(Z), rtol=1e-7)


def test_one_wild_training_row_leaves_the_others_resolved():
    X = skewed(300, 3)
    model = fitted(np.vstack([X, np.full(3, 1e9)]))
    assert model.score_samples(X.max(axis=0, keepdims=True) * 5) < model.score_samples(X).min()


def test_far_rows_are_flagged_and_do_not_tie():
    model = fitted(skewed(200, 3), threshold=0.05)
    far = np.array([1e3, 1e6, 1e30, 1e300])[:, None] * np.ones(3)
    assert (model.predict(far) == -1).all()
    assert (np.diff(model.score_samples(far)) < 0).all()
    assert np.isfinite(model.explain(far)).all()


@pytest.mark.parametrize("n_distinct", [1, 2, 3])
@pytest.mark.parametrize("threshold", ["mean-std", 0.05])
def test_few_distinct_rows(n_distinct, threshold):
    X = np.repeat(skewed(n_distinct, 3), 100, axis=0)
    model = fitted(X, threshold=threshold)
    assert (model.spreads_ > 0).all()
    assert (model.predict(X + 100) == -1).all()
    assert (model.explain(X) >= 0).all()
    if n_distinct == 1:
        assert (model.predict(X) == 1).all()


@pytest.mark.parametrize("n_columns", [5, 12])
def test_tied_rows_score_the_same_alone_and_in_batches(n_columns, monkeypatch):
    rng = np.random.default_rng(0)
    X, Z = (rng.integers(2, size=(n_rows, n_columns)) for n_rows in (300, 150))
    model = fitted(np.vstack([X, 1 - X]), n_neighbors=3)
    together = model.score_samples(Z)
    np.testing.assert_allclose([model.score_samples([row])[0] for row in Z], together, rtol=1e-9)

    monkeypatch.setattr(ebfdd, "BATCH_VALUES", 500)
    batched = fitted(np.vstack([X, 1 - X]), n_neighbors=3)
    assert batched.offset_ == pytest.approx(model.offset_)
    np.testing.assert_allclose(batched.score_samples(Z), together, rtol=1e-9)


def test_no_table_of_rows_by_kernels_is_ever_held():
    X = skewed(40_000, 3)
    fitted(X[:50])  # Imports would count towards the peak.
    tracemalloc.start()
    fitted(X, max_kernels=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1500 * len(X)  # Such a table takes 8,000 bytes a row.


@pytest.mark.parametrize(
    "params",
    [
        {"n_neighbors": 0},
        {"n_neighbors": 2.5},
        {"elongation": -1},
        {"adaptivity": 1.5},
        {"max_kernels": None},
    ],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        fitted(skewed(30, 2), **params)


@pytest.mark.filterwarnings("ignore:With .* held-out rows")
@pytest.mark.parametrize("threshold", [0.05, "mean-std"])
def test_scikit_learn_contract(threshold):
    check_estimator(EBFDD(threshold=threshold), on_skip=None)


def test_docstring_example():
    assert tuple(doctest.testmod(ebfdd)) == (0, 2)
