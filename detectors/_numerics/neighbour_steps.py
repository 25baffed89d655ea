"""The neighbour search's inner loops, compiled. A ``tree`` is a `neighbour_tree.Tree`."""

from functools import reduce
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from occbench.common.arrays import Array
from occbench.detectors._numerics.jit import compiled, f32
from occbench.detectors._numerics.products import TILE_COLUMNS, VectorCode

CACHED_VALUES = 2**16  # Query values to keep in the cache while they are compared with a leaf.


STRIP, PANEL = 6, TILE_COLUMNS  # Their sums take twelve registers.


class Best(NamedTuple):
    """The queries, and the squared distances and indices of each one's nearest points so far."""

    queries: Array
    squares: Array
    indices: Array


@compiled
def measure(tree: Any) -> None:
    """Fill in the tree's boxes, and its leaves' centres, units and panels."""
    points, boxes, width = tree.points, tree.boxes, tree.points.shape[1]
    for node in range(len(boxes) - 1, -1, -1):
        start, stop, right = tree.spans[node, 0], tree.spans[node, 1], tree.right[node]
        low, high, centre = boxes[node, 0], boxes[node, 1], tree.centres[node]
        if right:
            for j in range(width):
                low[j] = min(boxes[node + 1, 0, j], boxes[right, 0, j])
                high[j] = max(boxes[node + 1, 1, j], boxes[right, 1, j])
            continue
        low[:], high[:], unit = np.inf, -np.inf, 1e-150
        for i in range(start, stop):
            for j in range(width):
                low[j], high[j] = min(low[j], points[i, j]), max(high[j], points[i, j])
                centre[j] += points[i, j] * (1 / (stop - start))
        for j in range(width):
            unit = max(unit, high[j] - low[j])
        tree.units[node] = unit
        for i in range(start, stop):
            length = 0.0
            for j in range(width):
                value = (points[i, j] - centre[j]) * (1 / unit)
                tree.panels[i // PANEL, j, i % PANEL] = value
                length += value * value
            tree.halves[i] = _safe_half(length, width)


@compiled
def home_leaves(tree: Any, queries: Array) -> Array:
    """Return the leaf that each query reaches by always taking the nearer child."""
    homes = np.zeros(len(queries), dtype=np.int64)
    for query in range(len(queries)):
        while tree.right[homes[query]]:
            homes[query] = _children(tree.boxes, tree.right, homes[query], queries, query)[0]
    return homes


@compiled
def walk(tree: Any, best: Best, homes: Array, block: Array) -> int:
    """Find the neighbours of a block of queries, and return how many pairs that compared."""
    boxes, queries, squares = tree.boxes, best.queries, best.squares
    pairs = start = 0
    for stop in range(1, len(block) + 1):
        if stop == len(block) or homes[block[stop]] != homes[block[start]]:
            pairs += scan(tree, best, block[start:stop], homes[block[start]], np.bool_(False))
            start = stop

    # Row d + 1 lists the queries that are within reach of the latest node at depth d.
    active = np.empty((tree.depth + 1, len(block)), dtype=np.int64)
    counts = np.full(tree.depth + 1, len(block))
    for i in range(len(block)):
        active[0, i] = block[i]
    pending = [(0, 0)]
    while pending:
        node, depth = pending.pop()
        count = 0
        for i in range(counts[depth]):
            query = active[depth, i]
            active[depth + 1, count] = query
            reach = squares[query, -1] * (1 + 1e-9)
            count += (homes[query] != node) & (_box_distance(boxes, node, queries, query) <= reach)
        counts[depth + 1] = count
        if count and tree.right[node]:
            near, far = _children(boxes, tree.right, node, queries, active[depth + 1, count // 2])
            pending.append((far, depth + 1))
            pending.append((near, depth + 1))
        elif count:
            pairs += scan(tree, best, active[depth + 1, :count], node, np.bool_(False))
    return pairs


@compiled
def scan(tree: Any, best: Best, chosen: Array, leaf: int, both_ways: bool) -> int:
    """Update the chosen queries' neighbours from a leaf, and with ``both_ways`` the reverse."""
    points, indices, panels, halves = tree.points, tree.indices, tree.panels, tree.halves
    queries, squares, found = best
    start, stop, width = tree.spans[leaf, 0], tree.spans[leaf, 1], points.shape[1]
    centre, scale = tree.centres[leaf], 1 / tree.units[leaf]

    point_limits = np.full(stop - start + PANEL, -np.inf, dtype=np.float32)
    for point in range(start, stop if both_ways else start):
        point_limits[point - start] = _limit(squares[point, -1], scale)
    size = STRIP * (1 + min(len(chosen), CACHED_VALUES // (width + 256)) // STRIP)
    rows = np.empty((size, width), dtype=np.float32)
    row_halves, row_limits = np.empty(size, dtype=np.float32), np.empty(size, dtype=np.float32)
    masks = np.empty(STRIP, dtype=np.int64)

    for first in range(0, len(chosen), size):
        count = min(size, len(chosen) - first)
        for i in range(count + -count % STRIP):  # The last query fills up the last strip.
            query, length = chosen[first + min(i, count - 1)], f32(0)
            for j in range(width):
                rows[i, j] = value = f32((queries[query, j] - centre[j]) * scale)
                length += value * value
            # A length that overflows bounds nothing, and NaN rules nothing out.
            row_halves[i] = _safe_half(length, width) if length < 1e37 else np.nan
            row_limits[i] = _limit(squares[query, -1], scale) if i < count else -np.inf
        for left in range(start, stop, PANEL):
            for top in range(0, count, STRIP):
                if not close_pairs(  # type: ignore[call-arg]
                    rows, row_halves, row_limits, top,
                    panels, halves, point_limits, left, left - start, masks,
                ):  # fmt: skip
                    continue
                for i in range(top, min(top + STRIP, count)):
                    query = chosen[first + i]
                    mask = masks[i - top] & ((1 << min(PANEL, stop - left)) - 1)
                    while mask:
                        point = left + trailing_zeros(mask)
                        mask &= mask - 1
                        square = 0.0
                        for j in range(width):
                            square += (queries[query, j] - points[point, j]) ** 2
                        if square <= squares[query, -1]:
                            _insert(squares, found, query, square, indices[point])
                            row_limits[i] = _limit(squares[query, -1], scale)
                        if both_ways and square <= squares[point, -1]:
                            _insert(squares, found, point, square, indices[query])
                            point_limits[point - start] = _limit(squares[point, -1], scale)
    return len(chosen) * (stop - start)


@compiled
def _insert(squares: Array, indices: Array, query: int, square: float, index: int) -> None:
    """Put a point in its place in a query's list, which is in order of distance and then index."""
    # Unsigned indices cannot count from the end, which spares a test at every step.
    row, place, one = np.uint64(query), np.uint64(squares.shape[1] - 1), np.uint64(1)
    if square == squares[row, place] and index > indices[row, place]:
        return
    while place:
        before, other = squares[row, place - one], indices[row, place - one]
        if before < square or (before == square and other < index):
            break
        squares[row, place], indices[row, place] = before, other
        place -= one
    squares[row, place], indices[row, place] = square, index


@compiled
def _safe_half(length: float, width: int) -> float:
    """½‖x‖², lowered by more than float32 can add to ½‖x‖² + ½‖y‖² − x·y by rounding."""
    return 0.5 * length * (1 - (width + 8) * 2.0**-22)


@compiled
def _limit(square: float, scale: float) -> float:
    """Half of a squared distance in a leaf's units, raised by more than rounding can take off."""
    return square * scale * scale * 0.500001 + 1e-30


@compiled
def _children(boxes: Array, right: Array, node: int, queries: Array, query: int) -> tuple[int, int]:
    """Return a node's children, with the one that is nearer to the query first."""
    one, other = node + 1, right[node]
    if _box_distance(boxes, one, queries, query) <= _box_distance(boxes, other, queries, query):
        return one, other
    return other, one


@compiled
def _box_distance(boxes: Array, node: int, queries: Array, query: int) -> float:
    square = 0.0
    for j in range(queries.shape[1]):
        value = queries[query, j]
        square += (value - min(max(value, boxes[node, 0, j]), boxes[node, 1, j])) ** 2
    return square


@intrinsic
def close_pairs(
    _context: Any,
    rows: Any,
    row_halves: Any,
    row_limits: Any,
    top: Any,
    panels: Any,
    point_halves: Any,
    point_limits: Any,
    left: Any,
    limits_left: Any,
    masks: Any,
) -> Any:
    """Return whether any ½‖x‖² + ½‖y‖² − x·y is within the limit of x or of y, or is NaN.

    This SIMD filter compares a *strip* of queries with a *panel* of points, in vector registers.
    The rows x start at ``top``, the points y at ``left``, and their limits at ``limits_left``.
    If any is, ``masks`` gets a number for each row, with a bit set for each such point.
    """
    strip = rows, row_halves, row_limits, top
    panel = panels, point_halves, point_limits, left, limits_left
    return numba.boolean(*strip, *panel, masks), _generate


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    code = VectorCode(context, builder, signature, arguments, PANEL)
    rows, row_halves, row_limits, top = code.arguments[:4]
    panels, halves, limits, left, limits_left, masks = code.arguments[4:]
    bits, width, strip = ir.IntType(PANEL), code.size(rows, 1), code.indices(top, STRIP)
    point_halves = code.load(code.vector(halves, left))
    starts = [builder.fadd(point_halves, code.broadcast(row_halves, row)) for row in strip]
    sums = [cgutils.alloca_once_value(builder, start) for start in starts]
    with cgutils.for_range(builder, width) as loop:
        place = builder.add(builder.mul(left, width), builder.mul(loop.index, left.type(PANEL)))
        y = code.load(code.vector(panels, place))
        for row, total in zip(strip, sums, strict=True):
            code.add_product(total, code.broadcast(rows, row, loop.index), y, subtract=True)

    close = []
    for row, total in zip(strip, sums, strict=True):
        one, other = code.broadcast(row_limits, row), code.load(code.vector(limits, limits_left))
        limit = builder.select(builder.fcmp_ordered(">", other, one), other, one)
        close.append(builder.fcmp_unordered("<=", builder.load(total), limit))
    any_close = builder.icmp_unsigned(
        "!=", builder.bitcast(reduce(builder.or_, close), bits), bits(0)
    )
    with builder.if_then(any_close, likely=False):
        for offset, lanes in enumerate(close):
            mask = builder.zext(builder.bitcast(lanes, bits), ir.IntType(64))
            builder.store(mask, code.item(masks, top.type(offset)))
    return any_close
