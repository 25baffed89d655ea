import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from torch.nn import functional

from occbench.detectors import GOAD
from occbench.detectors._networks.goad_network import Classifier, first_layers

RNG = np.random.default_rng(0)
X = RNG.normal(3, 2, size=(300, 4))
SMALL = {"n_transformations": 5, "transformed_size": 3, "hidden_sizes": (6, 2)}


def fitted(**params):
    return GOAD(threshold="mean-std", random_state=0, **SMALL | params).fit(X)


def plain_codes(model, rows):
    """One transformation at a time."""
    first, second = model.trunk_
    hidden = [
        (rows @ W.T + b) @ first.T for W, b in zip(model.matrices_, model.shifts_, strict=True)
    ]
    return [np.maximum(values, 0.2 * values) @ second.T for values in hidden]


@pytest.mark.parametrize("standardise", [True, False])
def test_centres_and_scores_follow_the_equations(standardise):
    model = fitted(standardise=standardise)
    codes = plain_codes(model, (X - X.mean(axis=0)) / X.std(axis=0) if standardise else X)
    centres = np.mean(codes, axis=1)
    logs = [
        log_softmax(-cdist(z, centres, "sqeuclidean"), axis=1)[:, m] for m, z in enumerate(codes)
    ]
    assert_allclose(model.centres_, centres)
    assert_allclose(model.score_samples(X), np.sum(logs, axis=0))


def test_the_released_form_has_no_shifts_and_averages_the_batches_centres():
    model = fitted(form="released", standardise=False, batch_size=100, epochs=2, learning_rate=1e-9)
    assert not model.shifts_.any()
    assert_allclose(model.centres_, np.mean(plain_codes(model, X), axis=1), atol=1e-5)


def test_loss_and_gradient_on_weighted_rows_are_those_of_all_pairs_on_the_copies():
    matrices, shifts = RNG.normal(size=(5, 3, 4)), RNG.normal(size=(5, 3))
    network, head = first_layers(matrices, shifts, (6, 4), RNG, "cpu")
    weights = [each.requires_grad_() for each in [*network.trunk, *head]]
    counts = np.array([1, 4, 2, 1])
    ours, _ = Classifier(network, head, 0.3, 0.05).loss(X[:4], counts / 8)

    codes = network.codes(np.repeat(X[:4], counts, axis=0))
    distances = (codes[:, :, None] - codes.mean(dim=0)).square().sum(dim=3)
    others = distances.masked_fill(torch.eye(5, dtype=bool), torch.inf)
    triplets = (distances.diagonal(dim1=1, dim2=2) + 0.05 - others.amin(dim=2)).relu()
    logs = (functional.leaky_relu(codes, 0.2) @ head[0].T + head[1]).log_softmax(dim=2)
    plain = -logs.diagonal(dim1=1, dim2=2).mean() + 0.3 * triplets.mean()

    assert 0 < triplets.count_nonzero() < triplets.numel()
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights) for loss in (ours, plain)))
