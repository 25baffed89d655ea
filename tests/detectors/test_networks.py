"""What DTE, GOAD and Deep SVDD have in common."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from occbench.detectors import create
from occbench.detectors._networks.descent import descend

X = np.random.default_rng(0).normal(size=(130, 4))
each_network = pytest.mark.parametrize("name", ["dte", "goad", "deep-svdd"])


def fitted(name, **params):
    usual = {"threshold": "mean-std", "random_state": 0, "epochs": 3}
    smaller = {"n_transformations": 32} if name == "goad" else {}
    return create(name, **usual | smaller | params).fit(X)


def test_descent_visits_each_row_once_an_epoch_and_stops_with_the_step_sizes():
    weight, seen = torch.zeros(1), []

    def loss(batch, epoch):
        seen.append((epoch, batch))
        return weight.sum()

    curve = descend([weight], loss, np.array([1, 1, 2, 2, 3]), 5, 3, np.random.default_rng(0))
    assert [epoch for epoch, _ in seen] == [0, 0, 1, 1, 2]
    assert sorted([*seen[2][1], *seen[3][1]]) == [0, 1, 2, 3, 4]
    # On a constant gradient, each of Adam's steps is exactly its size.
    assert_allclose(curve, [-0.5, -3, -6], rtol=1e-5)


@each_network
def test_global_generators_are_neither_read_nor_moved(name):
    torch.manual_seed(1)
    before = torch.get_rng_state(), np.random.get_state()[1:3]
    scores = fitted(name).score_samples(X)
    assert torch.equal(before[0], torch.get_rng_state())
    np.testing.assert_equal(before[1], np.random.get_state()[1:3])
    torch.manual_seed(2)
    with torch.no_grad():  # As a caller's own evaluation might have it.
        assert np.array_equal(fitted(name).score_samples(X), scores)
    assert not np.array_equal(fitted(name, random_state=1).score_samples(X), scores)


@each_network
def test_a_model_holds_no_tensors_and_scores_without_its_device(name):
    model = fitted(name)
    scores = model.score_samples(X)
    parts = [p for v in vars(model).values() for p in (v if isinstance(v, list) else [v])]
    assert not any(type(part).__module__.startswith("torch") for part in parts)
    assert np.array_equal(model.set_params(device="cuda:9").score_samples(X), scores)


@each_network
def test_the_loss_curve_has_an_entry_an_epoch_and_falls(name):
    curve = fitted(name, epochs=20, learning_rate=0.001).loss_curve_
    assert len(curve) == 20
    assert curve[-5:].mean() < curve[:5].mean()


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("dte", {"hidden_sizes": 64}),
        ("dte", {"n_bins": 1}),
        ("dte", {"max_steps": 0}),
        ("dte", {"device": "gpu"}),
        ("goad", {"hidden_sizes": []}),
        ("goad", {"n_transformations": 1}),
        ("goad", {"form": "linear"}),
        ("goad", {"standardise": "no"}),
        ("deep-svdd", {"objective": "soft"}),
        ("deep-svdd", {"nu": 1.5}),
        ("deep-svdd", {"batch_size": 1}),
        ("deep-svdd", {"affine": "no"}),
        ("deep-svdd", {"first_filters": "dictionary"}),
        ("deep-svdd", {"hidden_sizes": [8, 0]}),
        ("deep-svdd", {"image_shape": (3, 3)}),
    ],
)
def test_a_bad_parameter_is_named(name, params):
    with pytest.raises(ValueError, match=f"^{next(iter(params))} "):
        fitted(name, **params)
