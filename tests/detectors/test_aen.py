"""The autoencoder's compiled steps and its scores against PyTorch."""

import numpy as np
import pytest
import torch

from occbench.detectors import AEN
from occbench.detectors._networks.aen_network import Autoencoder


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
def test_compiled_steps_and_scores_follow_pytorch(columns, n_hidden, hidden, output, batch_size):
    X = np.random.default_rng(0).uniform(size=(205, columns)).astype(np.float32)
    X[:, 1] = 0
    model = AEN(
        n_hidden=n_hidden,
        epochs=3,
        hidden_activation=hidden,
        output_activation=output,
        batch_size=batch_size,
        rescale=False,
        threshold="mean-std",
        random_state=0,
    )
    start = X, n_hidden, 7
    untrained, ours = model._train_compiled(start, 0), model._train_compiled(start, 3)
    theirs = model._train_with_autograd(start, 3)
    for before, after, expected in zip(untrained[:2], ours[:2], theirs[:2], strict=True):
        assert np.linalg.norm(after - expected) < 1e-3 * np.linalg.norm(expected - before)
    assert ours[2] == pytest.approx(theirs[2], rel=1e-4)  # The loss in each epoch.

    model.fit(X)
    rebuilt = Autoencoder(model.encoder_, model.decoder_, hidden, output)(torch.tensor(X))
    errors = (rebuilt.detach().numpy() - X) ** 2
    assert model.explain(X) == pytest.approx(errors, abs=1e-5)
    assert model.score_samples(X) == pytest.approx(-errors.sum(axis=1), rel=1e-4)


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
