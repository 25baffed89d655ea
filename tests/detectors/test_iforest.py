from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import IsolationForest

from occbench.detectors import IForest

ROWS = np.random.default_rng(0).normal(size=(700, 6)).round(1)
FRESH = np.random.default_rng(1).normal(0, 2, size=(150, 6)).round(1)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_samples": 1.0, "contamination": 0.1},
        {"max_features": 0.5, "bootstrap": True},
        {"max_samples": 3},
    ],
    ids=str,
)
def test_a_seed_gives_scikit_learns_scores_and_boundary(params):
    params = params | {"n_estimators": 10, "random_state": 4}
    ours, theirs = IForest(threshold="native", **params), IsolationForest(**params).fit(ROWS)
    assert_allclose(ours.fit(ROWS).score_samples(FRESH), theirs.score_samples(FRESH), rtol=1e-13)
    assert ours.offset_ == pytest.approx(theirs.offset_)


def test_it_has_each_of_scikit_learns_hyperparameters_that_shapes_a_forest():
    unused = {"verbose": 0, "warm_start": False}
    assert IForest().get_params() | unused == IsolationForest().get_params() | {"threshold": 0.05}


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("roots", lambda roots: roots + 10**9),
        ("columns", lambda columns: columns + 6),
        ("children", lambda children: children + 1),
        ("children", lambda children: -children.astype(np.int64)),
        ("children", lambda children: children[:, :1]),
        ("thresholds", lambda thresholds: thresholds[:1]),
        ("depth", lambda _: 10**12),
    ],
)
def test_damaged_trees_never_reach_the_compiled_loop(field, damage):
    forest = IForest(n_estimators=2, random_state=0).fit(ROWS).forest_
    with pytest.raises(ValueError, match="damaged"):
        replace(forest, **{field: damage(getattr(forest, field))}).sums(FRESH)
