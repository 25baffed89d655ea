"""The SIMD filter that finds which pairs may be close, so that only those are measured exactly.

It compares a *strip* of queries with a *panel* of points, without leaving the vector registers.
"""

from functools import reduce
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from occbench.detectors._numerics.products import TILE_COLUMNS
from occbench.detectors._numerics.vectors import VectorCode

STRIP, PANEL = 6, TILE_COLUMNS  # Their sums take twelve registers.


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
