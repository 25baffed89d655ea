"""RBFDD's gradient steps, compiled. The tests hold them to PyTorch's autograd."""

from typing import Any

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.jit import compiled, exp, f32
from occbench.detectors._numerics.products import multiply, transposed
from occbench.detectors._rbf.rbf import GAIN, SLOPE

MIN_SPREAD = 1e-4  # Below this, float32 distances between rows of unit scale are noise.
_GROUP = 16  # The centres that move together, while their gradient is still in the cache.


def run_epoch(
    X: Array, order: Array, kernels: tuple[Array, ...], batch_size: int, *rates: float
) -> float:
    """Take one step for each batch of ``X[order]``, and return the mean of ½(1 − y)².

    ``kernels`` are the centres, spreads and weights in float32, and change in place. ``rates`` are
    the learning rate, β and λ.
    """
    return _run_epoch(X, order, kernels, batch_size, tuple(map(f32, (*rates, GAIN, SLOPE))))


@compiled
def _run_epoch(X: Array, order: Array, kernels: Any, batch_size: int, constants: Any) -> float:
    centres, spreads, weights = kernels
    rate, beta, lam, gain, slope = constants
    n_kernels, n_features = centres.shape
    batch = np.empty((batch_size, n_features), f32)
    row_norms = np.empty(batch_size, f32)
    by_kernel = np.empty(n_kernels * batch_size, f32)
    scratch = np.empty(batch_size * max(n_kernels, n_features), f32)
    pulls = np.empty((batch_size, n_kernels), f32)
    pulled_rows = np.empty((_GROUP, n_features), f32)
    centre_norms = (centres * centres).sum(axis=1)
    precisions, activations = np.empty_like(spreads), np.empty_like(spreads)
    weight_gradient, spread_gradient = np.empty_like(spreads), np.empty_like(spreads)
    total_pull, loss = np.empty_like(spreads), 0.0

    for start in range(0, len(order), batch_size):
        size = min(batch_size, len(order) - start)
        for i in range(size):
            row, norm = X[order[start + i]], f32(0)
            for j in range(n_features):
                batch[i, j] = row[j]
                norm += row[j] * row[j]
            row_norms[i] = norm
        products = by_kernel[: n_kernels * size].reshape(n_kernels, size)
        multiply(centres, transposed(batch[:size], scratch), products)
        products = transposed(products, scratch)
        for h in range(n_kernels):
            precisions[h] = f32(1) / (spreads[h] * spreads[h])
            weight_gradient[h] = spread_gradient[h] = total_pull[h] = 0

        for i in range(size):
            distances, pull, z = products[i], pulls[i], f32(0)
            for h in range(n_kernels):
                distance = max(row_norms[i] + centre_norms[h] - f32(2) * distances[h], f32(0))
                distances[h] = distance
                activations[h] = exp(f32(-0.5) * distance * precisions[h])
                z += weights[h] * activations[h]
            tanh = np.tanh(slope * z)
            loss += (np.float64(gain) * tanh - 1) ** 2
            error = (gain * tanh - f32(1)) * gain * slope * (f32(1) - tanh * tanh)  # ∂E/∂z
            for h in range(n_kernels):
                weight_gradient[h] += error * activations[h]
                # ∂E/∂m_h = pull·(x − m_h) and ∂E/∂s_h = pull·‖x − m_h‖² / s_h
                pull[h] = error * activations[h] * weights[h] * precisions[h]
            for h in range(n_kernels):
                total_pull[h] += pull[h]
                spread_gradient[h] += pull[h] * distances[h]

        step = rate / f32(size)
        for h in range(n_kernels):
            if h % _GROUP == 0:
                group = pulls[:size, h : h + _GROUP].T
                multiply(group, batch[:size], pulled_rows[: len(group)])
            centre, pulled, total, norm = centres[h], pulled_rows[h % _GROUP], total_pull[h], f32(0)
            for j in range(n_features):
                moved = centre[j] - step * (pulled[j] - total * centre[j])
                centre[j] = moved
                norm += moved * moved
            centre_norms[h] = norm
        for h in range(n_kernels):
            spread = spreads[h] - step * (spread_gradient[h] / spreads[h] + beta * spreads[h])
            spreads[h] = max(abs(spread), f32(MIN_SPREAD))  # Only its square matters.
            weights[h] -= step * (weight_gradient[h] + lam * weights[h])
    return loss / (2 * len(order))
