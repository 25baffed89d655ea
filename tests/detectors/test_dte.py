import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from occbench.detectors import DTE
from occbench.detectors._networks import dte_network
from occbench.detectors.dte import step_sizes

X = np.random.default_rng(0).normal([5, -300], [0.1, 40], size=(128, 2))


def fitted(rows=X, **params):
    return DTE(hidden_sizes=(16, 8), threshold="mean-std", random_state=0, **params).fit(rows)


def test_the_score_is_minus_the_expected_bin_of_a_plain_network():
    model = fitted(epochs=5)
    plain = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, 7))
    for parameter, values in zip(plain.parameters(), model.layers_, strict=True):
        parameter.data = torch.tensor(values)
    chances = plain(torch.tensor((X - X.mean(axis=0)) / X.std(axis=0))).softmax(dim=1)
    assert_allclose(model.score_samples(X), -chances.detach().numpy() @ np.arange(7))


def test_rows_that_no_noise_reaches_rank_last_whatever_the_network_says():
    rows = X.max(axis=0) + np.outer([5, 7, 100], [X[:, 0].std(), 0])
    near, *far = fitted(epochs=1).score_samples(rows)
    assert near > -6
    assert far == pytest.approx([-6 - 1, -6 - 94])


def test_the_loss_by_hand():
    # The chances are ¼ and ¾, and the second softmax sees their gap of ½.
    layers = [
        torch.ones(1, 1),
        torch.zeros(1),
        torch.tensor([[0], [np.log(3)]]).float(),
        torch.zeros(2),
    ]
    loss = dte_network.loss(layers, np.ones((1, 1)), np.array([1]), np.random.default_rng(0))
    assert loss.item() == pytest.approx(np.log(1 + np.exp(-0.5)))


def test_each_bin_gets_the_noise_of_its_times(monkeypatch):
    batches, loss = [], dte_network.loss
    monkeypatch.setattr(
        dte_network, "loss", lambda *given: batches.append(given[1:3]) or loss(*given)
    )
    fitted(np.zeros((4000, 50)), epochs=1, batch_size=1000, n_bins=4)
    rows, bins = map(np.concatenate, zip(*batches, strict=True))
    # Π(1 − β) is close to exp(−Σβ), and Σβ is a quadratic in t.
    t = np.arange(1, 401)
    variances = 1 - np.exp(-1e-4 * t - 0.0099 / 399 * t * (t - 1) / 2)
    expected = variances.reshape(4, 100).mean(axis=1)
    assert_allclose([rows[bins == b].var() for b in range(4)], expected, rtol=0.06)


def test_a_bound_on_the_steps_keeps_their_sum_while_that_is_safe():
    assert step_sizes(1e-4, 500, 600).tolist() == [1e-4] * 500
    assert step_sizes(1e-4, 3000, 600).sum() == pytest.approx(0.3)
    assert step_sizes(1e-4, 60000, 600).max() == pytest.approx(0.002)
    assert len(fitted(epochs=20, max_steps=10).loss_curve_) == 5
    assert len(fitted(epochs=20, max_steps=None).loss_curve_) == 20
