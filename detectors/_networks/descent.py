"""What the deep detectors share: initial weights, and Adam. Importing this file loads torch.

Weights are plain tensors drawn from the fit's own generator, because torch's layers draw on its
global one.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from occbench.common.arrays import Array


def tensor(values: Array, device: str) -> Tensor:
    """Training is in single precision. Scoring, which must not depend on the batch, is not."""
    return torch.tensor(values, dtype=torch.float32, device=device)


def arrays(tensors: Iterable[Tensor]) -> list[Array]:
    return [each.double().contiguous().numpy(force=True) for each in tensors]


def initial_weights(shape: Sequence[int], rng: np.random.Generator, device: str) -> Tensor:
    """Uniform within ±1/√inputs, as in torch's layers. ``shape`` starts with the outputs."""
    return tensor(rng.uniform(-1, 1, shape) / math.sqrt(math.prod(shape[1:])), device)


def initial_biases(weights: Tensor, rng: np.random.Generator) -> Tensor:
    return initial_weights(weights.shape, rng, str(weights.device))[:, 0].clone()


@torch.enable_grad()
def descend(
    weights: list[Tensor],
    loss: Callable[[Array, int], Tensor],
    step_sizes: Array,
    n_rows: int,
    batch_size: int,
    rng: np.random.Generator,
    weight_decay: float = 0.0,
    momentum: float = 0.9,
    undecayed: Sequence[Tensor] = (),
) -> Array:
    """Take one of Adam's steps for each step size, in place, and return each epoch's mean loss.

    ``loss`` gets the indices of a batch's rows, and the epoch. Each epoch shuffles the rows.
    """
    groups = [
        {"params": [each.requires_grad_() for each in group], "weight_decay": decay}
        for group, decay in ((weights, weight_decay), (undecayed, 0))
        if group
    ]
    optimiser = torch.optim.Adam(groups, betas=(momentum, 0.999), fused=True)
    starts = range(0, n_rows, batch_size)
    curve = []
    for epoch, first_step in enumerate(range(0, len(step_sizes), len(starts))):
        order, losses = rng.permutation(n_rows), []
        for start, step_size in zip(starts, step_sizes[first_step:], strict=False):
            for group in optimiser.param_groups:
                group["lr"] = float(step_size)
            optimiser.zero_grad()
            value = loss(order[start : start + batch_size], epoch)
            value.backward()
            optimiser.step()
            losses.append(value.detach())
        curve.append(torch.stack(losses).mean().item())
    return np.array(curve)
