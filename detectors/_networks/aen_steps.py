"""The autoencoder's training steps on a CPU, compiled. The tests hold them to PyTorch's own.

At 32 rows a step, PyTorch spends most of its time on dispatch, and little on arithmetic.
"""

import math
from typing import Any

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.jit import compiled, exp, f32
from occbench.detectors._numerics.products import TILE_ROWS, multiply, transposed

ACTIVATION_CODES = {"linear": 0, "relu": 1, "sigmoid": 2}
_RELU, _SIGMOID = ACTIVATION_CODES["relu"], ACTIVATION_CODES["sigmoid"]
_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8  # PyTorch's defaults.
RHO, ADADELTA_EPSILON = 0.95, 1e-7  # Keras's defaults.
_NEGLIGIBLE = 1e-30  # Moments stop decaying here, short of the slow denormal numbers.
_TILE_VALUES = 2**14  # A gradient is used in tiles that are still in the cache.
_BLAS_ROWS = 128  # In a batch this large, BLAS's packing of the matrices pays for itself.

# A layer is an array of its parameters and the optimiser's two running means, each of shape
# (inputs + 1, outputs), whose last row is the bias.


@compiled
def run_epoch(
    X: Array,
    order: Array,
    encoder: Array,
    decoder: Array,
    hidden_activation: int,
    output_activation: int,
    batch_size: int,
    is_adam: bool,
    rate: float,
    epochs_done: int,
) -> float:
    """Take one step for each batch of ``X[order]``, in place, and return the mean squared error."""
    n_features, n_hidden = X.shape[1], encoder.shape[2]
    batches = np.empty((batch_size, n_features), f32)
    codes = np.empty((batch_size, n_hidden), f32)
    code_errors = np.empty(codes.size, f32)
    outputs = np.empty((batch_size, n_features), f32)
    tile = np.empty(_TILE_VALUES + TILE_ROWS * max(n_features, n_hidden), f32)
    scratch = np.empty(batch_size * max(n_features, n_hidden), f32)
    loss, steps_done = 0.0, epochs_done * math.ceil(len(order) / batch_size)

    for start in range(0, len(order), batch_size):
        size = min(batch_size, len(order) - start)
        batch, code, output = batches[:size], codes[:size], outputs[:size]
        for i in range(size):
            row = X[order[start + i]]
            for j in range(n_features):
                batch[i, j] = row[j]
        _forward(batch, encoder[0], hidden_activation, code)
        _forward(code, decoder[0], output_activation, output)

        # The output is overwritten by the loss's gradient before the output activation.
        scale, errors, targets = f32(2 / output.size), output.reshape(-1), batch.reshape(-1)
        squares = f32(0)
        for i in range(len(errors)):
            squares += (errors[i] - targets[i]) * (errors[i] - targets[i])
        loss += float(squares)
        for i in range(len(errors)):
            errors[i] = scale * (errors[i] - targets[i]) * _slope(errors[i], output_activation)
        if size >= _BLAS_ROWS:
            code_error = np.dot(output, decoder[0, :-1].T)
        else:  # Transposing the batch twice is far cheaper than transposing the decoder.
            by_unit = code_errors[: code.size].reshape(n_hidden, size)
            multiply(decoder[0, :-1], transposed(output, scratch), by_unit)
            code_error = transposed(by_unit, scratch)
        errors, values = code_error.reshape(-1), code.reshape(-1)
        for i in range(len(errors)):
            errors[i] *= _slope(values[i], hidden_activation)

        steps_done += 1
        step, epsilon = rate, ADADELTA_EPSILON
        if is_adam:
            correction = math.sqrt(1 - _BETA2**steps_done)
            step, epsilon = rate * correction / (1 - _BETA1**steps_done), _EPSILON * correction
        optimiser = is_adam, f32(step), f32(epsilon)
        _update(decoder, code, output, optimiser, tile)
        _update(encoder, batch, code_error, optimiser, tile)
    return loss / (len(order) * n_features)


@compiled
def _forward(inputs: Array, layer: Array, activation: int, outputs: Array) -> None:
    if len(inputs) >= _BLAS_ROWS:
        np.dot(inputs, layer[:-1], outputs)
    else:
        multiply(inputs, layer[:-1], outputs)
    bias = layer[-1]
    for i in range(len(outputs)):
        row = outputs[i]
        for j in range(len(row)):
            row[j] += bias[j]
    values = outputs.reshape(-1)
    if activation == _RELU:
        for i in range(len(values)):
            values[i] = max(values[i], f32(0))
    elif activation == _SIGMOID:
        for i in range(len(values)):
            small = exp(-abs(values[i]))
            values[i] = (f32(1) if values[i] > 0 else small) / (f32(1) + small)


@compiled
def _slope(value: np.float32, activation: int) -> np.float32:
    """The activation's derivative, from its output."""
    if activation == _SIGMOID:
        return value * (f32(1) - value)
    return f32(0) if activation == _RELU and value <= 0 else f32(1)


@compiled
def _update(layer: Array, inputs: Array, errors: Array, optimiser: Any, tile: Array) -> None:
    (size, n_inputs), n_outputs = inputs.shape, errors.shape[1]
    if size >= _BLAS_ROWS:
        _descend(layer, 0, np.dot(inputs.T, errors).reshape(-1), optimiser)
    else:
        tile_rows = TILE_ROWS * max(1, _TILE_VALUES // (TILE_ROWS * n_outputs))
        for start in range(0, n_inputs, tile_rows):
            rows = min(tile_rows, n_inputs - start)
            gradient = tile[: rows * n_outputs]
            multiply(inputs[:, start : start + rows].T, errors, gradient.reshape(rows, n_outputs))
            _descend(layer, start * n_outputs, gradient, optimiser)

    gradient = tile[:n_outputs]
    gradient[:] = 0
    for i in range(size):
        for j in range(n_outputs):
            gradient[j] += errors[i, j]
    _descend(layer, n_inputs * n_outputs, gradient, optimiser)


@compiled
def _descend(layer: Array, start: int, gradient: Array, optimiser: Any) -> None:
    is_adam, step, epsilon = optimiser
    flat, stop = layer.reshape(3, -1), start + len(gradient)
    state = flat[0, start:stop], flat[1, start:stop], flat[2, start:stop]
    if is_adam:
        _adam(state, gradient, step, epsilon)
    else:
        _adadelta(state, gradient, step, epsilon)


@compiled
def _adam(state: Any, gradient: Array, step: np.float32, epsilon: np.float32) -> None:
    parameters, means, squares = state
    for i in range(len(gradient)):
        mean = f32(_BETA1) * means[i] + f32(1 - _BETA1) * gradient[i]
        square = f32(_BETA2) * squares[i] + f32(1 - _BETA2) * gradient[i] * gradient[i]
        means[i] = mean = f32(0) if abs(mean) < f32(_NEGLIGIBLE) else mean
        squares[i] = square = f32(_NEGLIGIBLE) if square < f32(_NEGLIGIBLE) else square
        parameters[i] -= step * mean / (np.sqrt(square) + epsilon)


@compiled
def _adadelta(state: Any, gradient: Array, step: np.float32, epsilon: np.float32) -> None:
    parameters, moves, squares = state  # With the mean squares of the moves and of the gradient.
    for i in range(len(gradient)):
        square = f32(RHO) * squares[i] + f32(1 - RHO) * gradient[i] * gradient[i]
        move = gradient[i] * np.sqrt((moves[i] + epsilon) / (square + epsilon))
        squares[i] = max(square, f32(_NEGLIGIBLE))
        moves[i] = max(f32(RHO) * moves[i] + f32(1 - RHO) * move * move, f32(_NEGLIGIBLE))
        parameters[i] -= step * move
