"""GOAD's transformations, trunk, loss and score. Importing this file loads torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from occbench.common.arrays import Array
from occbench.detectors._networks.descent import initial_biases, initial_weights, tensor
from occbench.detectors._numerics.rows import BLOCK_VALUES

LEAK = 0.2


@dataclass(frozen=True)
class GOADNetwork:
    matrices: Tensor
    """Transformations × outputs × columns."""
    shifts: Tensor
    trunk: list[Tensor]
    code_leak: float = LEAK
    """The authors' head starts with an in-place rectifier, which changes the codes as well."""

    def codes(self, rows: Array) -> Tensor:
        """Return rows × transformations × units."""
        inputs = torch.from_numpy(rows).to(self.matrices)
        values = functional.linear(inputs, self.matrices.flatten(0, 1), self.shifts.flatten())
        values = values.view(len(rows), *self.shifts.shape) @ self.trunk[0].T
        for weights in self.trunk[1:]:
            values = functional.leaky_relu(values, LEAK) @ weights.T
        return functional.leaky_relu(values, self.code_leak)

    def log_likelihoods(self, rows: Array, centres: Array) -> Array:
        """Σ_m log P(m | T_m(x)), a few rows at a time: each has M² distances."""
        targets = torch.tensor(centres)
        return torch.cat(
            [
                _nearness(codes, targets).log_softmax(dim=2).diagonal(dim1=1, dim2=2).sum(dim=1)
                for codes in self.codes(rows).split(max(1, BLOCK_VALUES // len(centres) ** 2))
            ]
        ).numpy()

    def loss(
        self, rows: Array, shares: Array, head: list[Tensor], triplet_weight: float, margin: float
    ) -> tuple[Tensor, Tensor]:
        """Return a batch's loss and centres. ``shares`` weight its rows, and sum to 1."""
        codes = self.codes(rows)
        weights = torch.from_numpy(shares).to(codes)
        centres = torch.tensordot(weights, codes, dims=1)

        logits = functional.linear(codes, *head)
        labels = torch.arange(len(centres), device=codes.device).repeat(len(codes))
        entropies = functional.cross_entropy(logits.flatten(0, 1), labels, reduction="none")

        with torch.no_grad():  # Only the nearest of the other centres has a gradient.
            nearness = _nearness(codes, centres)
            nearness.diagonal(dim1=1, dim2=2).fill_(-torch.inf)
            rivals = nearness.max(dim=2).indices
        to_own = (codes - centres).square().sum(dim=2)
        to_rival = (codes - functional.embedding(rivals, centres)).square().sum(dim=2)
        triplets = (to_own + margin - to_rival).relu()

        losses = entropies.view_as(triplets) + triplet_weight * triplets
        return weights @ losses.mean(dim=1), centres.detach()


def initial_layers(
    matrices: Array,
    shifts: Array,
    hidden_sizes: Sequence[int],
    rng: np.random.Generator,
    device: str,
) -> tuple[GOADNetwork, list[Tensor]]:
    """Return the network and its head, which only training needs."""
    widths = shifts.shape[1], *hidden_sizes, len(shifts)
    *trunk, head = (initial_weights((n_out, n_in), rng, device) for n_in, n_out in pairwise(widths))
    network = GOADNetwork(tensor(matrices, device), tensor(shifts, device), trunk)
    return network, [head, initial_biases(head, rng)]


def _nearness(codes: Tensor, centres: Tensor) -> Tensor:
    """−‖code − centre‖², but for the code's own norm, which is the same for every centre."""
    return functional.linear(codes, 2 * centres, -centres.square().sum(dim=1))
