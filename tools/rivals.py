"""What a researcher would write without occbench. Each trains, and returns its scoring function.

The networks start from occbench's weights and see its batches, so both should learn the same.
"""

from collections.abc import Callable

import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import OneClassSVM
from torch import Tensor, nn

from occbench.common.arrays import Array
from occbench.detectors import AEN, DWSVDD, OCSVM, RBFDD
from occbench.detectors._rbf import rbf
from occbench.detectors.aen import _initial_state

Scorer = Callable[[Array], Array]
ACTIVATIONS = {"linear": nn.Identity, "relu": nn.ReLU, "sigmoid": nn.Sigmoid}


def ocsvm(X: Array, like: OCSVM) -> Scorer:
    return OneClassSVM(nu=like.nu, gamma=like.gamma).fit(X).score_samples


def dwsvdd(X: Array, like: DWSVDD) -> Scorer:
    reach = NearestNeighbors(n_neighbors=like.n_neighbors).fit(X).kneighbors()[0][:, -1]
    weights = 1 - reach / reach.max()
    model = OneClassSVM(nu=like.nu, gamma=like.gamma)
    return model.fit(X, sample_weight=weights / weights.mean()).score_samples


def rbfdd(X: Array, like: RBFDD) -> Scorer:
    seed, mean = _seed(like.random_state), X.mean(axis=0, dtype=np.float64)
    rng, origin = np.random.default_rng(seed), torch.tensor(mean, dtype=torch.float32)
    kernels = rbf.initial_kernels((X - mean).astype(np.float32), int(like.n_kernels), seed)
    centres, spreads, weights = (
        torch.tensor(values, dtype=torch.float32, requires_grad=True)
        for values in (*kernels, rbf.initial_weights(len(kernels[0]), rng))
    )

    def outputs(rows: Tensor) -> Tensor:
        activations = torch.exp(-(torch.cdist(rows - origin, centres) ** 2) / (2 * spreads**2))
        return 1.7159 * torch.tanh(2 / 3 * activations @ weights)

    def loss(batch: Tensor) -> Tensor:
        penalty = like.beta * spreads.square().sum() + like.lam * weights.square().sum()
        return (1 - outputs(batch)).square().mean() / 2 + penalty / (2 * len(batch))

    optimiser = torch.optim.SGD([centres, spreads, weights], lr=like.learning_rate)
    return _trained(X, like, rng, optimiser, loss, outputs)


def aen(X: Array, like: AEN) -> Scorer:
    layers, rng, _ = _initial_state(X.shape[1], int(like.n_hidden), _seed(like.random_state))
    network = nn.Sequential(
        _linear(layers[0][0]),
        ACTIVATIONS[like.hidden_activation](),
        _linear(layers[1][0]),
        ACTIVATIONS[like.output_activation](),
    )
    return _trained(
        X,
        like,
        rng,
        torch.optim.Adam(network.parameters(), lr=like.learning_rate, fused=True),
        loss=lambda batch: nn.functional.mse_loss(network(batch), batch),
        scores=lambda rows: -(network(rows) - rows).square().sum(dim=1),
    )


def _trained(
    X: Array,
    like: RBFDD | AEN,
    rng: np.random.Generator,
    optimiser: torch.optim.Optimizer,
    loss: Callable[[Tensor], Tensor],
    scores: Callable[[Tensor], Tensor],
) -> Scorer:
    assert like.epochs
    rows = torch.as_tensor(X, dtype=torch.float32)
    for _ in range(like.epochs):
        for indices in torch.from_numpy(rng.permutation(len(X))).split(like.batch_size):
            optimiser.zero_grad()
            loss(rows[indices]).backward()
            optimiser.step()

    @torch.no_grad()
    def score(Z: Array) -> Array:
        return scores(torch.as_tensor(Z, dtype=torch.float32)).numpy()

    score(X)  # The paper's threshold needs these, and occbench's fit includes them.
    return score


def _linear(weights_then_bias: Array) -> nn.Linear:
    layer = nn.Linear(*weights_then_bias[:-1].shape)
    layer.weight.data = torch.tensor(weights_then_bias[:-1].T.copy())
    layer.bias.data = torch.tensor(weights_then_bias[-1])
    return layer


def _seed(random_state: int) -> int:
    """The seed that a detector with this ``random_state`` gives to its training."""
    rng = np.random.default_rng(np.random.RandomState(random_state).randint(2**31))
    return int(rng.integers(2**31))
