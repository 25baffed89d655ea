"""The neighbour search's inner loops, compiled. A ``tree`` is a `neighbour_tree.Tree`.

Rows rounded to 16 bits give each pair a lower and an upper bound on its squared distance. A query's
k-th least upper bound rules points out, and the *candidates* that it leaves are measured last.
"""

from functools import reduce
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from occbench.common.arrays import Array
from occbench.detectors._numerics.jit import compiled, f32, uncounted
from occbench.detectors._numerics.products import TILE_COLUMNS, VectorCode

STRIP, PANEL = 4, TILE_COLUMNS  # The queries and the points whose sums fit in vector registers.
LEVELS = 2**14 - 1  # The length of a rounded row, so that two values add up within 16 bits.
CACHED_VALUES = 2**17  # Query values to keep in the cache while they are compared with a leaf.
MOST_CANDIDATES = 2**17
UNDERFLOW = 1e-30  # More than float32 can lose from a squared length, in a leaf's units.
N_TERMS = 4
STEP, HALF, CORRECTION, LIMIT = range(N_TERMS)
"""A rounded row's *terms*: the size of a level, ½‖x‖² less its `_margin`, the bits of Winograd's
−Σ x₁x₂, and half of the squared distance beyond which a pair is ruled out."""


class Best(NamedTuple):
    """The queries, and what is known so far of each one's nearest points, nearest first."""

    queries: Array
    upper_bounds: Array
    squares: Array
    indices: Array


@compiled
def measure(tree: Any) -> None:
    """Fill in the tree's boxes, and its leaves' centres, units, panels and terms."""
    points, boxes, width = tree.points, tree.boxes, tree.points.shape[1]
    for node in range(len(boxes) - 1, -1, -1):
        start, stop, right = tree.spans[node, 0], tree.spans[node, 1], tree.right[node]
        low, high, centre = boxes[node, 0], boxes[node, 1], tree.centres[node]
        if right:
            for j in range(width):
                low[j] = min(boxes[node + 1, 0, j], boxes[right, 0, j])
                high[j] = max(boxes[node + 1, 1, j], boxes[right, 1, j])
            continue
        low[:], high[:], unit = np.inf, -np.inf, 1e-140
        for i in range(start, stop):
            for j in range(width):
                low[j], high[j] = min(low[j], points[i, j]), max(high[j], points[i, j])
                centre[j] += points[i, j] * (1 / (stop - start))
        for j in range(width):
            unit = max(unit, high[j] - low[j])
        # Between these limits, a unit's square neither underflows nor overflows.
        tree.units[node] = unit = unit if unit < 1e140 else 1e140
        rows, terms = _rounded(points, np.arange(start, stop), centre, 1 / unit)
        for i in range(stop - start):
            panel, lane = divmod(start + i, PANEL)
            for j in range(rows.shape[1]):
                tree.panels[panel, j, lane] = rows[i, j]
            for term in range(N_TERMS):
                tree.terms[panel, term, lane] = terms[i, term]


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
    boxes, queries, upper_bounds = tree.boxes, best.queries, best.upper_bounds
    candidates, one_way = [(0, 0, 0.0)][:0], np.bool_(False)  # A literal would compile twice.
    pairs = start = 0
    for stop in range(1, len(block) + 1):
        if stop == len(block) or homes[block[stop]] != homes[block[start]]:
            pairs += _scan(tree, best, block[start:stop], homes[block[start]], one_way, candidates)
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
            reach = upper_bounds[query, -1] * (1 + 1e-9)
            count += (homes[query] != node) & (_box_distance(boxes, node, queries, query) <= reach)
        counts[depth + 1] = count
        if count and tree.right[node]:
            near, far = _children(boxes, tree.right, node, queries, active[depth + 1, count // 2])
            pending.append((far, depth + 1))
            pending.append((near, depth + 1))
        elif count:
            pairs += _scan(tree, best, active[depth + 1, :count], node, one_way, candidates)
    _settle(tree, best, candidates)
    return pairs


@compiled
def meet(tree: Any, best: Best, pairs_of_leaves: Array) -> None:
    """Update the neighbours of the points in each two leaves from each other."""
    candidates = [(0, 0, 0.0)][:0]  # Empty, but numba knows its type.
    for one, other in pairs_of_leaves:
        chosen = np.arange(tree.spans[one, 0], tree.spans[one, 1])
        _scan(tree, best, chosen, other, one != other, candidates)
    _settle(tree, best, candidates)


@compiled
def _scan(tree: Any, best: Best, chosen: Array, leaf: int, both_ways: bool, candidates: Any) -> int:
    """List the chosen queries' candidates in a leaf, and with ``both_ways`` the reverse."""
    points, queries, upper_bounds = tree.points, best.queries, best.upper_bounds
    start, stop, width = tree.spans[leaf, 0], tree.spans[leaf, 1], points.shape[1]
    unit, scale = tree.units[leaf], 1 / tree.units[leaf]
    gap_share = 2 * _margin(width) / (1 - _margin(width))
    masks, lows = np.empty(STRIP, np.int64), np.empty((STRIP, PANEL), f32)
    for point in range(start, stop if both_ways else start):
        tree.terms[point // PANEL, LIMIT, point % PANEL] = _limit(upper_bounds[point, -1], scale)

    size = STRIP * (1 + CACHED_VALUES // (width + 256) // STRIP)
    for first in range(0, len(chosen), size):
        part = chosen[first : first + size]
        rows, terms = _rounded(queries, part, tree.centres[leaf], scale)
        for i in range(len(part)):
            terms[i, LIMIT] = _limit(upper_bounds[part[i], -1], scale)
        for left in range(start, stop, PANEL):
            panel, point_terms = tree.panels[left // PANEL], tree.terms[left // PANEL]
            for top in range(0, len(part), STRIP):
                if not close_pairs(rows, terms, top, panel, point_terms, masks, lows):  # type: ignore[call-arg]
                    continue
                for i in range(top, min(top + STRIP, len(part))):
                    query, mask = part[i], masks[i - top] & ((1 << min(PANEL, stop - left)) - 1)
                    while mask:
                        lane = trailing_zeros(mask)
                        mask &= mask - 1
                        point, low = left + lane, lows[i - top, lane] - 4 * UNDERFLOW
                        gap = gap_share * (terms[i, HALF] + point_terms[HALF, lane]) + 8 * UNDERFLOW
                        lower, upper = 2 * unit**2 * low, 2 * unit**2 * (low + gap)
                        if not upper < 1.1 * lower:  # Such loose bounds would rule out little.
                            upper = _squared_distance(queries, query, points, point)
                            lower = upper * (1 - 1e-9)
                        if lower <= upper_bounds[query, -1]:
                            candidates.append((query, point, lower))
                            terms[i, LIMIT] = _limit(_tighten(upper_bounds, query, upper), scale)
                        if both_ways and lower <= upper_bounds[point, -1]:
                            candidates.append((point, query, lower))
                            reach = _tighten(upper_bounds, point, upper)
                            point_terms[LIMIT, lane] = _limit(reach, scale)
            if len(candidates) > MOST_CANDIDATES:
                _settle(tree, best, candidates)
    return len(chosen) * (stop - start)


@compiled
def _settle(tree: Any, best: Best, candidates: Any) -> None:
    """Measure the candidates that are still within reach, and empty the list."""
    points, point_indices = tree.points, tree.indices
    queries, upper_bounds, squares, indices = best
    for query, point, lower in candidates:
        if lower <= upper_bounds[query, -1]:
            square = _squared_distance(queries, query, points, point)
            if square <= squares[query, -1]:
                _insert(squares, indices, query, square, point_indices[point])
    candidates.clear()


@compiled
def _rounded(X: Array, chosen: Array, centre: Array, scale: float) -> tuple[Array, Array]:
    """Return rows in a leaf's units as pairs of 16-bit integers, and their terms.

    Zeros pad them to whole strips, and to two halves of whole pairs. A float32 holds each pair's
    bits, since `VectorCode` moves nothing else.
    """
    width, n_rows = X.shape[1], len(chosen) + -len(chosen) % STRIP
    rows, terms = np.zeros((n_rows, width + -width % 4), np.int16), np.zeros((n_rows, N_TERMS), f32)
    terms[:, LIMIT] = -np.inf
    values, middle, kept = np.empty(width, f32), rows.shape[1] // 2, 1 - _margin(width)
    for i in range(len(chosen)):
        row, length = chosen[i], f32(UNDERFLOW)
        for j in range(width):
            values[j] = value = f32((X[row, j] - centre[j]) * scale)
            length += value * value
        if not length < 1e37:  # It may have overflowed, so it must rule nothing out.
            terms[i, HALF] = -np.inf
            continue
        levels, correction = f32(LEVELS) / np.sqrt(length), np.int32(0)
        for j in range(width):
            rows[i, j] = np.int32(np.rint(values[j] * levels))
        for j in range(middle):
            correction = np.int32(correction - rows[i, j] * rows[i, np.uint64(middle + j)])
        terms[i, STEP], terms[i, HALF] = f32(1) / levels, kept * length / 2
        terms[i, CORRECTION] = np.int32(correction).view(np.float32)
    return rows.view(f32), terms


@uncounted
def _margin(width: int) -> float:
    """The most that 16 bits and float32 can move ½‖x − y‖², as a share of ½‖x‖² + ½‖y‖²."""
    return np.sqrt(width) / LEVELS + (width + 8) * 2.0**-22


@uncounted
def _limit(square: float, scale: float) -> float:
    """Half of a squared distance in a leaf's units, raised by more than rounding can take off."""
    return square * scale * scale * 0.500001 + 4 * UNDERFLOW


@uncounted
def _tighten(upper_bounds: Array, query: int, upper: float) -> float:
    """Put a bound in its place among a query's least, without a branch, and return the last."""
    row, before = np.uint64(query), -np.inf
    for place in range(upper_bounds.shape[1]):
        own = upper_bounds[row, place]
        upper_bounds[row, place] = max(before, min(own, upper))
        before = own
    return upper_bounds[row, -1]


@uncounted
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
def _squared_distance(queries: Array, query: int, points: Array, point: int) -> float:
    square = 0.0
    for j in range(points.shape[1]):
        square += (queries[query, j] - points[point, j]) ** 2
    return square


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
    terms: Any,
    top: Any,
    panel: Any,
    point_terms: Any,
    masks: Any,
    lows: Any,
) -> Any:
    """Return whether any lower bound ½‖x‖² + ½‖y‖² − x·y is within the limit of x or of y.

    It compares the *strip* of rows x from ``top`` with a *panel* of points y, in vector registers.
    If any is, ``lows`` gets the bounds, and ``masks`` gets each row's bit for each close point.
    Winograd's (1968) inner product takes half as many multiplications. With a row's two halves::

        x·y = Σ (x₁ + y₂)(x₂ + y₁) − Σ x₁x₂ − Σ y₁y₂
    """
    return numba.boolean(rows, terms, top, panel, point_terms, masks, lows), _generate


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    code = VectorCode(context, builder, signature, arguments, PANEL)
    rows, terms, top, panel, point_terms, masks, lows = code.arguments
    strip, index = code.indices(top, STRIP), top.type
    ints = ir.VectorType(ir.IntType(32), PANEL)
    shorts, widened = (ir.VectorType(ir.IntType(bits), 2 * PANEL) for bits in (16, 32))

    def of_points(term: int) -> Any:
        return code.load(code.vector(point_terms, index(term * PANEL)))

    def of_row(term: int, row: Any) -> Any:
        return code.broadcast(terms, builder.add(builder.mul(row, index(N_TERMS)), index(term)))

    def added(kind: Any, one: Any, other: Any) -> Any:
        return builder.add(builder.bitcast(one, kind), builder.bitcast(other, kind))

    def signs(lanes: Any) -> Any:
        is_negative = builder.icmp_signed("<", lanes, ints(None))
        return builder.zext(builder.bitcast(is_negative, ir.IntType(PANEL)), index)

    starts = [added(ints, of_points(CORRECTION), of_row(CORRECTION, row)) for row in strip]
    sums = [cgutils.alloca_once_value(builder, start) for start in starts]
    middle = builder.udiv(code.size(rows, 1), index(2))
    with cgutils.for_range(builder, middle) as loop:
        columns = loop.index, builder.add(loop.index, middle)
        y1, y2 = (code.load(code.vector(panel, builder.mul(j, index(PANEL)))) for j in columns)
        for row, total in zip(strip, sums, strict=True):
            x1, x2 = (code.broadcast(rows, row, j) for j in columns)
            factors = added(shorts, x1, y2), added(shorts, x2, y1)
            # LLVM makes one instruction of multiplying, and adding the products in pairs.
            products = builder.mul(*(builder.sext(factor, widened) for factor in factors))
            places = (ints([*range(first, 2 * PANEL, 2)]) for first in (0, 1))
            even, odd = (builder.shuffle_vector(products, products, each) for each in places)
            builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)

    bounds, excesses = [], []
    for row, total in zip(strip, sums, strict=True):
        product = builder.fmul(
            builder.sitofp(builder.load(total), code.zeros.type), of_points(STEP)
        )
        product = builder.fmul(product, of_row(STEP, row), flags=["contract"])
        halves = builder.fadd(of_points(HALF), of_row(HALF, row))
        bounds.append(builder.fsub(halves, product, flags=["contract"]))
        one, other = of_row(LIMIT, row), of_points(LIMIT)
        limit = builder.select(builder.fcmp_ordered(">", other, one), other, one)
        excesses.append(builder.bitcast(builder.fsub(bounds[-1], limit), ints))
    any_close = builder.icmp_unsigned("!=", signs(reduce(builder.or_, excesses)), index(0))
    with builder.if_then(any_close, likely=False):
        for offset in range(STRIP):
            builder.store(signs(excesses[offset]), code.item(masks, index(offset)))
            builder.store(bounds[offset], code.vector(lows, index(offset * PANEL)), align=4)
    return any_close
