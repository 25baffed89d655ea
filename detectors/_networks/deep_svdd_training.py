"""Deep SVDD's two trainings: as an autoencoder, then to a centre. This file loads torch."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from occbench.detectors._networks import deep_svdd_network as network
from occbench.detectors._networks.descent import arrays, descend, tensor
from occbench.detectors._numerics.rows import Array

QUICK_SHARE = 50 / 150  # After this share of the steps, they are a tenth of the size.
WARM_UP_SHARE = 10 / 150  # For this share of the epochs, the radius is zero.
MEASURED_BATCHES = 10  # Enough to fix each layer's normalisation, and the centre.
LEAST_CENTRE = 0.1  # Zero weights would match an entry of zero for every row.


@dataclass(frozen=True)
class Descent:
    batch_size: int
    learning_rate: float
    weight_decay: float
    device: str

    def run(
        self,
        weights: list[Tensor],
        loss: Callable[[Tensor, int], Tensor],
        rows: Array,
        epochs: int,
        rng: np.random.Generator,
    ) -> Array:
        # Batches are evened out, since a last one of a few rows would be normalised badly.
        size = math.ceil(len(rows) / math.ceil(len(rows) / self.batch_size))
        steps = epochs * math.ceil(len(rows) / size)
        sizes = self.learning_rate * np.where(np.arange(steps) < QUICK_SHARE * steps, 1, 0.1)

        def batch_loss(batch: Array, epoch: int) -> Tensor:
            return loss(tensor(rows[batch], self.device), epoch)

        return descend(weights, batch_loss, sizes, len(rows), size, rng, self.weight_decay)


def pretrained(
    rows: Array,
    hidden_sizes: tuple[int, ...],
    code_size: int,
    descent: Descent,
    epochs: int,
    seed: int,
) -> list[Array]:
    """Return the encoder of an autoencoder."""
    rng, shapes = np.random.default_rng(seed), network.stage_shapes(rows.shape[1:], hidden_sizes)
    encoder, decoder = network.first_layers(shapes, code_size, rng, descent.device)

    def squared_error(batch: Tensor, _epoch: int) -> Tensor:
        rebuilt = network.decode(decoder, network.encode(encoder, batch)[0], shapes)
        return (rebuilt - batch).square().sum() / len(batch)

    descent.run([*encoder, *decoder], squared_error, rows, epochs, rng)
    return arrays(encoder)


def contracted(
    rows: Array,
    start: list[Array],
    nu: float | None,
    descent: Descent,
    epochs: int,
    rng: np.random.Generator,
) -> tuple[list[Array], list[Array], Array, Array]:
    """Return the encoder, its layers' mean powers, the centre and the loss curve.

    ``nu`` is None for the one-class objective.
    """
    encoder = [tensor(weights, descent.device) for weights in start]
    sample = rows[rng.permutation(len(rows))[: MEASURED_BATCHES * descent.batch_size]]
    mean, *_ = _measured(encoder, sample, descent)
    centre = mean.abs().clamp(min=LEAST_CENTRE).copysign(mean)

    def loss(batch: Tensor, epoch: int) -> Tensor:
        distances = (network.encode(encoder, batch)[0] - centre).square().sum(dim=1)
        if nu is None:
            return distances.mean()
        return soft_boundary_loss(distances, nu, has_radius=epoch >= WARM_UP_SHARE * epochs)

    curve = descent.run(encoder, loss, rows, epochs, rng)
    _, *powers = arrays(_measured(encoder, sample, descent))
    return arrays(encoder), powers, arrays([centre])[0], curve


def soft_boundary_loss(distances: Tensor, nu: float, *, has_radius: bool) -> Tensor:
    """Of squared distances. The R² that minimises it leaves a share ν of them outside."""
    squared_radius = distances.detach().quantile(1 - nu) * has_radius
    return squared_radius + (distances - squared_radius).relu().mean() / nu


@torch.no_grad()
def _measured(encoder: list[Tensor], rows: Array, descent: Descent) -> list[Tensor]:
    """Return the mean code, and then each layer's mean powers."""
    by_batch = []
    for batch in np.array_split(rows, math.ceil(len(rows) / descent.batch_size)):
        codes, powers = network.encode(encoder, tensor(batch, descent.device))
        by_batch.append([codes.mean(dim=0), *powers])
    return [torch.stack(each).mean(dim=0) for each in zip(*by_batch, strict=True)]
