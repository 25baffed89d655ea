import numpy as np
import plain_networks
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from occbench.detectors import GOAD

RNG = np.random.default_rng(0)
X = RNG.normal(3, 2, size=(300, 4))


def fitted(rows=X, **params):
    return GOAD(threshold="mean-std", random_state=0, **params).fit(rows)


@pytest.mark.parametrize(
    "params",
    [{}, {"n_transformations": 8, "hidden_sizes": [32] * 5, "epochs": 2}],
    ids=["the small sets' network", "KDD99's"],
)
def test_training_and_scores_are_those_of_a_plain_model_of_the_authors_code(params, trainings):
    rows = X[RNG.integers(60, size=150)]  # With copies, and a short last batch.
    model = fitted(rows, **params)
    standardised = torch.tensor((X - rows.mean(axis=0)) / rows.std(axis=0)).float()
    own = torch.tensor((rows - rows.mean(axis=0)) / rows.std(axis=0)).float()

    plain = plain_networks.GOAD(torch.tensor(model.matrices_).float(), model.hidden_sizes)
    (training,) = trainings
    for weights, start in zip(plain.parameters(), training.start, strict=True):
        weights.data = start.clone().view_as(weights)
    plain.fit([own[batch] for batch in batches] for batches in training.epochs.values())

    for ours, theirs, start in zip(model.trunk_, plain.parameters(), training.start, strict=False):
        assert abs(ours - start.numpy()).mean() > 5e-4
        assert_allclose(ours, theirs.detach()[..., 0], atol=2e-5)
    assert_allclose(model.score_samples(X[:80]), plain.score(standardised[:80]), rtol=1e-4)


def test_the_defaults_are_the_papers():
    papers = {"n_transformations": 256, "transformed_size": 32, "hidden_sizes": (8,), "epochs": 1}
    assert GOAD().get_params().items() >= (papers | {"form": "released"}).items()


@pytest.mark.parametrize("standardise", [True, False])
def test_the_affine_form_follows_its_equations(standardise):
    model = fitted(form="affine", standardise=standardise, n_transformations=5)
    rows = (X - X.mean(axis=0)) / X.std(axis=0) if standardise else X
    linear = [
        (rows @ W.T + b) @ model.trunk_[0].T
        for W, b in zip(model.matrices_, model.shifts_, strict=True)
    ]
    codes = np.maximum(linear, 0.2 * np.array(linear))
    centres = codes.mean(axis=1)
    logs = [
        log_softmax(-cdist(z, centres, "sqeuclidean"), axis=1)[:, m] for m, z in enumerate(codes)
    ]
    assert model.shifts_.all()
    # Near zero, each of the five terms is the log of 1 plus a rounding error.
    assert_allclose(model.score_samples(X), np.sum(logs, axis=0), atol=5 * np.finfo(float).eps)
