"""Reuse between consecutive fits saves work and never changes a result."""

import numpy as np
import pytest

from occbench.detectors import create
from occbench.detectors.sharing import SharedWork, sharing

X = np.random.default_rng(0).normal(size=(300, 6))

# Each candidate changes one thing, so that any input missing from a key shows.
CHANGES = {
    "rbfdd": [
        ("epochs", 2), ("epochs", 4), ("epochs", 3), ("beta", 0.5), ("lam", 0.5),
        ("learning_rate", 0.1), ("batch_size", 8), ("n_kernels", 4), ("rescale", False),
        ("random_state", 1), ("threshold", "mean-std"),
    ],
    "aen": [
        ("epochs", 2), ("epochs", 4), ("epochs", 3), ("hidden_activation", "relu"),
        ("rescale", False), ("output_activation", "sigmoid"), ("learning_rate", 0.1),
        ("batch_size", 8), ("n_hidden", 2), ("random_state", 1), ("threshold", "mean-std"),
    ],
    "dwsvdd": [("nu", 0.2), ("gamma", 0.5), ("n_neighbors", 2), ("random_state", 1)],
}  # fmt: skip


@pytest.mark.parametrize("name", CHANGES)
def test_sharing_changes_no_score(name):
    work, params = SharedWork(), {"random_state": 0}
    for key, value in CHANGES[name]:
        params[key] = value
        with sharing(work):
            shared = create(name, **params).fit(X)
        assert np.array_equal(
            shared.score_samples(X), create(name, **params).fit(X).score_samples(X)
        )
    assert work.seconds_saved > 0

    with sharing(work):
        shared = create(name, **params).fit(X**2)
    assert np.array_equal(
        shared.score_samples(X), create(name, **params).fit(X**2).score_samples(X)
    )
