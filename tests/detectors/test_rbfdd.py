"""RBFDD against autograd on its loss, and its starting kernels against scikit-learn."""

import numpy as np
import pytest
import torch
from sklearn.cluster import kmeans_plusplus

from occbench.detectors import RBFDD
from occbench.detectors._rbf import rbf


def outputs(X, centres, spreads, weights):
    distances = ((X[:, None] - centres) ** 2).sum(dim=2)
    return 1.7159 * torch.tanh(2 / 3 * torch.exp(-distances / (2 * spreads**2)) @ weights)


def kernels(model):
    return model.centres_, model.spreads_, model.weights_


@pytest.mark.parametrize(
    ("columns", "n_kernels", "batch_size"), [(3, 4, 1), (5, 3, 32), (70, 43, 32), (40, 16, 50)]
)
def test_a_fit_descends_the_papers_loss(columns, n_kernels, batch_size, draws):
    X = np.random.default_rng(0).uniform(size=(205, columns))
    settings = {
        "n_kernels": n_kernels,
        "epochs": 3,
        "beta": 0.1,
        "lam": 0.3,
        "batch_size": batch_size,
        "rescale": False,
        "threshold": "mean-std",
        "random_state": 0,
    }
    start = kernels(RBFDD(learning_rate=1e-30, **settings).fit(X))
    assert 0.3 < abs(start[2]).max() / (0.001 / np.sqrt(n_kernels)) <= 1
    draws.clear()
    model = RBFDD(learning_rate=0.2, **settings).fit(X)

    rows, plain = torch.tensor(X), [torch.tensor(values, requires_grad=True) for values in start]
    optimiser, errors = torch.optim.SGD(plain, lr=0.2), np.zeros(3)
    for epoch, order in enumerate(draws["permutation"]):
        for batch in rows[order].split(batch_size):
            error = 0.5 * ((1 - outputs(batch, *plain)) ** 2).mean()
            penalty = 0.5 * (0.1 * (plain[1] ** 2).sum() + 0.3 * (plain[2] ** 2).sum())
            optimiser.zero_grad()
            # This is Eq. 10 for a batch of one. The authors' later code does not divide.
            (error + penalty / len(batch)).backward()
            optimiser.step()
            errors[epoch] += error.item() * len(batch) / len(rows)

    assert model.loss_curve_ == pytest.approx(errors, rel=1e-4)
    for before, ours, theirs in zip(start, kernels(model), plain, strict=True):
        change = theirs.numpy(force=True) - before
        assert ours - before == pytest.approx(change, abs=2e-3 * np.abs(change).max())
    expected = outputs(rows, *plain).numpy(force=True)
    assert model.score_samples(X) == pytest.approx(expected, abs=1e-3 * expected.max())


def test_the_score_is_the_papers_output_in_the_units_of_the_data():
    X = np.random.default_rng(0).normal(100, 30, size=(300, 4))
    model = RBFDD(threshold="mean-std", random_state=0).fit(X)
    expected = outputs(*map(torch.tensor, (X, *kernels(model))))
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
    assert rbf.kmeans_plusplus(X, counts, 25, seed).tolist() == expected.tolist()


def test_seeding_never_draws_a_row_twice():
    X = np.array([[0.0], [1e-9], [2e-9], [1], [1 + 1e-9]])
    assert sorted(rbf.kmeans_plusplus(X, np.ones(5), 5, seed=0)) == [0, 1, 2, 3, 4]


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
