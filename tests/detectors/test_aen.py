"""The autoencoder's training and scores against a plain PyTorch model."""

from functools import partial

import numpy as np
import pytest
import torch
from numpy.linalg import norm
from torch import nn

from occbench.detectors import AEN

ACTIVATIONS = {"linear": nn.Identity, "relu": nn.ReLU, "sigmoid": nn.Sigmoid}
OPTIMISERS = {
    "adam": (0.001, torch.optim.Adam),
    "adadelta": (1, partial(torch.optim.Adadelta, rho=0.95, eps=1e-7)),
}


@pytest.mark.parametrize("name", OPTIMISERS)
@pytest.mark.parametrize("trainer", ["_train_compiled", "_train_with_autograd"])
@pytest.mark.parametrize(
    ("columns", "n_hidden", "hidden", "output", "batch_size"),
    [
        (9, 2, "sigmoid", "relu", 32),
        (6, 4, "linear", "linear", 1),
        (70, 45, "relu", "sigmoid", 32),
        (301, 131, "sigmoid", "sigmoid", 32),  # Several tiles, and ragged ones.
        (40, 33, "sigmoid", "linear", 500),
    ],
)
def test_a_fit_takes_the_steps_of_a_plain_autoencoder(
    columns, n_hidden, hidden, output, batch_size, trainer, name, draws, monkeypatch
):
    # A GPU's trainer runs on a CPU too, though no parameter asks for that.
    monkeypatch.setattr(AEN, "_train_compiled", getattr(AEN, trainer))
    X = np.random.default_rng(0).uniform(size=(205, columns)).astype(np.float32)
    X[:, 1] = 0
    settings = {
        "n_hidden": n_hidden,
        "epochs": 3,
        "hidden_activation": hidden,
        "output_activation": output,
        "batch_size": batch_size,
        "rescale": False,
        "threshold": "mean-std",
        "random_state": 0,
    }
    untrained = AEN(learning_rate=1e-30, **settings).fit(X)
    start = untrained.encoder_, untrained.decoder_
    draws.clear()
    rate, descent = OPTIMISERS[name]
    model = AEN(optimiser=name, learning_rate=rate, **settings).fit(X)

    layers = nn.Linear(columns, n_hidden), nn.Linear(n_hidden, columns)
    plain = nn.Sequential(layers[0], ACTIVATIONS[hidden](), layers[1], ACTIVATIONS[output]())
    for layer, values in zip(layers, start, strict=True):
        # The authors' layers are Keras's, which start with Glorot's weights and zero biases.
        assert 0.8 < abs(values).max() / np.sqrt(6 / (columns + n_hidden)) <= 1
        layer.weight.data = torch.tensor(values[:-1].T.copy())
        nn.init.zeros_(layer.bias)

    rows, optimiser = torch.tensor(X), descent(plain.parameters(), lr=rate)
    losses = np.zeros(3)
    for epoch, order in enumerate(draws["permutation"]):
        for batch in rows[order].split(batch_size):
            loss = nn.MSELoss()(plain(batch), batch)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses[epoch] += loss.item() * len(batch) / len(rows)

    assert model.loss_curve_ == pytest.approx(losses, rel=1e-4)
    for before, ours, layer in zip(start, (model.encoder_, model.decoder_), layers, strict=True):
        theirs = torch.vstack([layer.weight.T, layer.bias]).numpy(force=True)
        assert norm(ours - theirs) < 1e-3 * norm(theirs - before)
    errors = (plain(rows) - rows).square().numpy(force=True)
    assert model.explain(X) == pytest.approx(errors, abs=1e-4)
    assert model.score_samples(X) == pytest.approx(-errors.sum(axis=1), rel=1e-3)


def test_the_default_output_rebuilds_negative_values():
    t = np.random.default_rng(0).normal(size=(600, 1))
    model = AEN(rescale=False, learning_rate=0.01, random_state=0).fit(np.hstack([t, t, t, t]))
    assert model.score_samples([[-1, -1, -1, -1]])[0] > -0.1  # An output of 0 or more gives −4.


@pytest.mark.parametrize(
    ("device", "message"), [("cuda:99", "not available"), ("tpu", "cpu, cuda")]
)
def test_a_missing_device_is_refused(device, message):
    with pytest.raises(ValueError, match=message):
        AEN(device=device, threshold="mean-std").fit(np.eye(5))
