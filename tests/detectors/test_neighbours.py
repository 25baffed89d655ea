"""The neighbour search and the three baselines against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor

from occbench.detectors import KNN, create
from occbench.detectors._numerics.neighbours import nearest

rng = np.random.default_rng(0)
CASES = {
    "small": rng.normal(size=(8, 3)),
    "many cells": rng.normal(size=(5000, 3)),
    "wide": rng.normal(size=(1500, 60)).astype(np.float32),
    "copies": rng.integers(0, 12, size=(3000, 3)).astype(float),
    "far from zero": rng.normal(1e9, 1, size=(2000, 4)),
    "tiny": rng.normal(0, 1e-30, size=(2000, 4)),
    "heavy tails": rng.lognormal(0, 3, size=(3000, 4)),
    "tight clusters": rng.normal(size=(3000, 4)) + 1e5 * rng.integers(0, 30, size=(3000, 1)),
    "identical": np.ones((20, 2)),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("k", [1, 7])
def test_neighbour_distances_are_exact(case, k):
    X = CASES[case]
    expected = KDTree(X).query(X, k + 1)[0][:, 1:]
    np.testing.assert_allclose(nearest(X, k).distances, expected, rtol=1e-12)


def test_knn_scores_the_mean_distance_and_no_row_is_its_own_neighbour():
    X, Z = np.split(CASES["wide"].astype(float), [1400])
    model, tree = KNN(threshold="mean-std").fit(X), KDTree(X)
    assert model.score_samples(Z) == pytest.approx(-tree.query(Z, 5)[0].mean(axis=1))
    assert model.calibration_.mean == pytest.approx(-tree.query(X, 6)[0][:, 1:].mean())


@pytest.mark.parametrize(
    ("name", "plain"),
    [("iforest", IsolationForest(random_state=0)), ("lof", LocalOutlierFactor(novelty=True))],
)
def test_baselines_are_scikit_learns(name, plain):
    X, Z = np.split(CASES["many cells"][:600], 2)
    model = create(name, threshold="native", random_state=0).fit(X)
    assert model.score_samples(Z) == pytest.approx(plain.fit(X).score_samples(Z))
    assert np.array_equal(model.predict(Z), plain.predict(Z))
