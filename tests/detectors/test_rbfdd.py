"""RBFDD against autograd on its loss, and its starting kernels against scikit-learn."""

import numpy as np
import pytest
import torch
from sklearn.cluster import kmeans_plusplus

from occbench.detectors import RBFDD
from occbench.detectors._rbf import rbf
from occbench.detectors._rbf.rbfdd_steps import run_epoch


def outputs(X, centres, spreads, weights):
    distances = ((X[:, None] - centres) ** 2).sum(dim=2)
    return 1.7159 * torch.tanh(2 / 3 * torch.exp(-distances / (2 * spreads**2)) @ weights)


@pytest.mark.parametrize(
    ("columns", "n_kernels", "batch_size"), [(3, 4, 1), (5, 3, 32), (70, 43, 32), (40, 16, 50)]
)
def test_steps_follow_autograd(columns, n_kernels, batch_size):
    rng, rate, beta, lam = np.random.default_rng(0), 0.05, 0.1, 0.3
    X = rng.uniform(size=(205, columns)).astype(np.float32)
    spreads = rng.uniform(0.2, 0.4, n_kernels) * np.sqrt(columns)
    start = X[:n_kernels] + 0.1, spreads, rng.normal(0.2, 0.5, n_kernels) / np.sqrt(n_kernels)
    start = [values.astype(np.float32) for values in start]
    order = rng.permutation(len(X))

    ours = [values.copy() for values in start]
    loss = run_epoch(X, order, *ours, batch_size, rate, beta, lam)

    theirs = [torch.tensor(v, dtype=torch.float64, requires_grad=True) for v in start]
    optimiser = torch.optim.SGD(theirs, lr=rate)
    errors = 0
    for batch in torch.tensor(X[order], dtype=torch.float64).split(batch_size):
        error = 0.5 * ((1 - outputs(batch, *theirs)) ** 2).mean()
        penalty = beta * (theirs[1] ** 2).sum() + lam * (theirs[2] ** 2).sum()
        optimiser.zero_grad()
        (error + penalty / (2 * len(batch))).backward()
        optimiser.step()
        errors += error.item() * len(batch)

    assert loss == pytest.approx(errors / len(X), rel=1e-4)
    for before, after, expected in zip(start, ours, theirs, strict=True):
        change = expected.detach().numpy() - before
        assert after - before == pytest.approx(change, abs=2e-3 * np.abs(change).max())


def test_the_score_is_the_papers_output_in_the_units_of_the_data():
    X = np.random.default_rng(0).normal(100, 30, size=(300, 4))
    model = RBFDD(threshold="mean-std", random_state=0).fit(X)
    expected = outputs(*map(torch.tensor, (X, model.centres_, model.spreads_, model.weights_)))
    assert model.score_samples(X) == pytest.approx(expected.numpy())
    assert model.offset_ == pytest.approx(float(expected.mean() - expected.std(correction=0)))


def test_a_spread_starts_at_half_the_way_to_the_farthest_row():
    X = np.array([[0.0], [1], [5], [100], [102], [1000]])
    centres, spreads = rbf.initial_kernels(X, 3, seed=0)
    order = np.argsort(centres[:, 0])
    assert centres[order, 0] == pytest.approx([2, 101, 1000])
    assert spreads[order] == pytest.approx([1.5, 0.5, 1])  # The lone row takes the median.


@pytest.mark.parametrize("seed", range(3))
def test_seeding_draws_the_rows_that_scikit_learn_draws(seed):
    rng = np.random.default_rng(seed)
    X, counts = rng.normal(50, 1, size=(400, 6)), rng.integers(1, 9, 400)
    expected = kmeans_plusplus(X, 25, sample_weight=counts, random_state=seed)[1]
    assert rbf.spread_out(X, counts, 25, seed).tolist() == expected.tolist()


def test_seeding_never_draws_a_row_twice():
    X = np.array([[0.0], [1e-9], [2e-9], [1], [1 + 1e-9]])
    assert sorted(rbf.spread_out(X, np.ones(5), 5, seed=0)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("distinct", [1, 2, 5])
def test_fewer_distinct_rows_than_kernels(distinct):
    X = np.repeat(np.random.default_rng(0).normal(size=(distinct, 3)), 40, axis=0)
    model = RBFDD(n_kernels=10, threshold="mean-std", random_state=0).fit(X)
    assert len(model.spreads_) == distinct
    assert (model.spreads_ > 0).all()
    assert model.score_samples(X).min() > model.score_samples(X + 100).max()


def test_kernels_that_all_collapse_are_an_error():
    X = np.random.default_rng(0).uniform(size=(640, 50))
    with pytest.raises(ValueError, match="same score"):
        RBFDD(beta=1000, learning_rate=0.03, threshold="mean-std", random_state=0).fit(X)
