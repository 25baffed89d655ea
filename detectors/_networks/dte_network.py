"""DTE's classifier of diffusion times. Importing this file loads torch."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from occbench.common.arrays import Array
from occbench.detectors._networks.descent import initial_biases, initial_weights, tensor


def initial_layers(widths: Sequence[int], rng: np.random.Generator, device: str) -> list[Tensor]:
    """Each layer's weights, then its biases."""
    matrices = [initial_weights((n_out, n_in), rng, device) for n_in, n_out in pairwise(widths)]
    return [part for matrix in matrices for part in (matrix, initial_biases(matrix, rng))]


def loss(layers: list[Tensor], rows: Array, bins: Array, rng: np.random.Generator) -> Tensor:
    device = str(layers[0].device)
    probabilities = _bin_probabilities(layers, tensor(rows, device), rng)
    return functional.cross_entropy(probabilities, torch.tensor(bins, device=device))


def expected_bins(layers: list[Array], rows: Array) -> Array:
    probabilities = _bin_probabilities(
        [torch.tensor(part) for part in layers], torch.from_numpy(rows)
    )
    return probabilities.numpy() @ np.arange(probabilities.shape[1])


def _bin_probabilities(
    layers: list[Tensor], values: Tensor, dropout: np.random.Generator | None = None
) -> Tensor:
    *hidden, last = zip(layers[::2], layers[1::2], strict=True)
    for depth, layer in enumerate(hidden):
        values = functional.linear(values, *layer).relu()
        if dropout and depth:
            is_kept = dropout.integers(2, size=tuple(values.shape), dtype=bool)
            values = values * tensor(is_kept * np.float32(2), str(values.device))
    return functional.linear(values, *last).softmax(dim=1)
