"""Convolution and pooling on a CPU, compiled. The tests hold them to PyTorch's own.

PyTorch's kernels fill a vector register with channels, which leaves most of it empty when a layer
has four or eight. Here maps are channels × height × width × images, so it is filled with images,
and each entry of a filter meets one contiguous line of the input.
"""

from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from occbench.common.arrays import Array
from occbench.detectors._numerics.jit import compiled, f32
from occbench.detectors._numerics.products import TILE_COLUMNS, VectorCode

# A tile's sums stay in the vector registers, of which AVX-512 has 32 and others 16.
LANES = TILE_COLUMNS // 2
TILE_FILTERS = 4
TILE_LENGTH, TILE_TAPS = (4 * LANES, 5) if LANES == 16 else (2 * LANES, 2)


@compiled
def correlate(padded: Array, filters: Array, out: Array) -> None:
    """Set ``out`` to the filters' responses. Its width × images must be `TILE_LENGTH` or more."""
    n_filters, height, width, n_images = out.shape
    taps, length = _taps(padded, filters.shape[-1]), width * n_images
    weights, lines = filters.reshape(n_filters, -1), out.reshape(n_filters, height, length)
    for y in range(height):
        source = padded.reshape(-1)[y * padded[0, 0].size :]
        for start in range(0, length, TILE_LENGTH):
            start = min(start, length - TILE_LENGTH)  # The last tile overlaps the one before.
            for first in range(0, n_filters, TILE_FILTERS):
                _response_tile(source, taps, weights, lines, first, y, start)  # type: ignore[call-arg]


@compiled
def filter_gradient(padded: Array, by_responses: Array, out: Array) -> None:
    """Set ``out`` to the gradient of `correlate`'s filters."""
    n_filters, height, width, n_images = by_responses.shape
    taps, length = _taps(padded, out.shape[-1]), width * n_images
    lines = by_responses.reshape(n_filters, height, length)
    # Whole tiles, whose spare rows and columns are dropped.
    sums = np.zeros((n_filters + TILE_FILTERS, len(taps) + TILE_TAPS, LANES), f32)
    for y in range(height):
        source = padded.reshape(-1)[y * padded[0, 0].size :]
        for first in range(0, n_filters, TILE_FILTERS):
            for tap in range(0, len(taps), TILE_TAPS):
                _gradient_tile(source, taps, sums, lines, first, y, tap)  # type: ignore[call-arg]
        rest = length - length % LANES
        for row in range(n_filters if rest < length else 0):
            for tap in range(len(taps)):
                for i in range(rest, length):
                    sums[row, tap, i - rest] += lines[row, y, i] * source[taps[tap] + i]
    out.reshape(n_filters, -1)[:] = sums[:n_filters, : len(taps)].sum(axis=2)


@compiled
def pool_and_measure(maps: Array, pooled: Array, moments: Array) -> None:
    """Take the largest of each 2 × 2, and each channel's mean and variance before that."""
    n_channels, height, width, n_images = maps.shape
    for channel in range(n_channels):
        total = squares = 0.0
        for y in range(0, height, 2):
            values = maps[channel].reshape(-1)[y * width * n_images : (y + 2) * width * n_images]
            part_total = part_squares = f32(0)
            for i in range(len(values)):
                part_total += values[i]
                part_squares += values[i] * values[i]
            total, squares = total + float(part_total), squares + float(part_squares)
            top, bottom = maps[channel, y], maps[channel, min(y + 1, height - 1)]
            for x in range(0, width, 2):
                right, largest = min(x + 1, width - 1), pooled[channel, y // 2, x // 2]
                a, b, c, d = top[x], top[right], bottom[x], bottom[right]
                for i in range(n_images):
                    largest[i] = max(max(a[i], b[i]), max(c[i], d[i]))
        mean = total / maps[channel].size
        moments[:, channel] = mean, max(0.0, squares / maps[channel].size - mean**2)


@compiled
def unpool(maps: Array, pooled: Array, by_pooled: Array, slopes: Array, levels: Array) -> None:
    """Turn ``maps`` into their gradient, of which the moments' share is slope · value + level."""
    n_channels, height, width, n_images = maps.shape
    remaining = np.empty(n_images, f32)  # Of tied values, the first takes the gradient.
    for channel in range(n_channels):
        slope, level = slopes[channel], levels[channel]
        for row in range(pooled.shape[1]):
            for column in range(pooled.shape[2]):
                largest, given = pooled[channel, row, column], by_pooled[channel, row, column]
                for i in range(n_images):
                    remaining[i] = given[i]
                for y in range(2 * row, min(2 * row + 2, height)):
                    for x in range(2 * column, min(2 * column + 2, width)):
                        values = maps[channel, y, x]
                        for i in range(n_images):
                            taken = remaining[i] * f32(values[i] == largest[i])
                            remaining[i] -= taken
                            values[i] = taken + slope * values[i] + level


@compiled
def _taps(padded: Array, side: int) -> Array:
    """How far into the flat input each entry of a filter reads."""
    n_channels, height, width, n_images = padded.shape
    return np.array(
        [
            ((channel * height + y) * width + x) * n_images
            for channel in range(n_channels)
            for y in range(side)
            for x in range(side)
        ]
    )


@intrinsic
def _response_tile(
    _context: Any, source: Any, taps: Any, weights: Any, lines: Any, _f: Any, _y: Any, _i: Any
) -> Any:
    """For a few filters f and places i, lines[f, y, i] = Σ_t weights[f, t]·source[taps[t] + i]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = VectorCode(context, builder, signature, arguments, TILE_LENGTH)
        source, taps, weights, lines, first, y, start = code.arguments
        rows = code.indices(first, TILE_FILTERS, code.size(lines, 0))
        sums = [cgutils.alloca_once_value(builder, code.zeros) for _ in rows]
        with cgutils.for_range(builder, code.size(taps, 0)) as loop:
            place = builder.add(code.load(code.item(taps, loop.index)), start)
            values = code.load(code.vector(source, place))
            for row, total in zip(rows, sums, strict=True):
                code.add_product(total, code.broadcast(weights, row, loop.index), values)
        for row, total in zip(rows, sums, strict=True):
            builder.store(code.load(total), code.vector(lines, row, y, start), align=4)

    return numba.void(source, taps, weights, lines, *[numba.intp] * 3), generate


@intrinsic
def _gradient_tile(
    _context: Any, source: Any, taps: Any, sums: Any, lines: Any, _f: Any, _y: Any, _t: Any
) -> Any:
    """For a few filters f and taps t, add lines[f, y, i]·source[taps[t] + i] to sums[f, t]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = VectorCode(context, builder, signature, arguments, LANES)
        source, taps, sums, lines, first, y, tap = code.arguments
        rows = code.indices(first, TILE_FILTERS, code.size(lines, 0))
        starts = [
            code.load(code.item(taps, each))
            for each in code.indices(tap, TILE_TAPS, code.size(taps, 0))
        ]
        pointers = [
            code.vector(sums, row, column, y.type(0))
            for column in code.indices(tap, TILE_TAPS)
            for row in code.indices(first, TILE_FILTERS)
        ]
        totals = [cgutils.alloca_once_value(builder, code.load(pointer)) for pointer in pointers]
        with cgutils.for_range(builder, builder.udiv(code.size(lines, 2), y.type(LANES))) as loop:
            i, targets = builder.mul(loop.index, y.type(LANES)), iter(totals)
            errors = [code.load(code.vector(lines, row, y, i)) for row in rows]
            for start in starts:
                values = code.load(code.vector(source, builder.add(start, i)))
                for error in errors:
                    code.add_product(next(targets), error, values)
        for pointer, total in zip(pointers, totals, strict=True):
            builder.store(code.load(total), pointer, align=4)

    return numba.void(source, taps, sums, lines, *[numba.intp] * 3), generate
