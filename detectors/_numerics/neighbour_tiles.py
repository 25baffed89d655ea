"""Rule out a strip of queries against a panel of points, without leaving the vector registers."""

from functools import reduce
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from occbench.detectors._numerics.products import TILE_COLUMNS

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
    """Return whether any ½‖x‖² + ½‖y‖² − x·y fails to exceed the limits of both x and y.

    The rows x start at ``top``, the points y at ``left``, and their limits at ``limits_left``.
    If any does, ``masks`` gets a number for each row, with a bit set for each such point.
    """
    strip = rows, row_halves, row_limits, top
    panel = panels, point_halves, point_limits, left, limits_left
    return numba.boolean(*strip, *panel, masks), _generate


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    # This is LLVM's own language, because numba has no vector type to keep the sums in.
    values = [
        context.make_array(kind)(context, builder, value) if hasattr(kind, "ndim") else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]
    rows, row_halves, row_limits, top, panels, halves, limits, left, limits_left, masks = values
    vector, bits = ir.VectorType(ir.FloatType(), PANEL), ir.IntType(PANEL)
    first_lane_everywhere = ir.Constant(ir.VectorType(ir.IntType(32), PANEL), None)
    width = builder.extract_value(rows.shape, 1)

    def along(array: Any, place: Any) -> Any:
        pointer = builder.bitcast(builder.gep(array.data, [place]), vector.as_pointer())
        return builder.load(pointer, align=4)

    def repeated(array: Any, place: Any) -> Any:
        value = builder.load(builder.gep(array.data, [place]))
        lanes = builder.insert_element(ir.Constant(vector, None), value, ir.IntType(32)(0))
        return builder.shuffle_vector(lanes, lanes, first_lane_everywhere)

    strip = [builder.add(top, top.type(offset)) for offset in range(STRIP)]
    starts = [builder.fadd(along(halves, left), repeated(row_halves, row)) for row in strip]
    sums = [cgutils.alloca_once_value(builder, start) for start in starts]
    with cgutils.for_range(builder, width) as loop:
        place = builder.add(builder.mul(left, width), builder.mul(loop.index, left.type(PANEL)))
        y = along(panels, place)
        for row, total in zip(strip, sums, strict=True):
            x = repeated(rows, builder.add(builder.mul(row, width), loop.index))
            product = builder.fmul(x, y, flags=["contract"])
            builder.store(builder.fsub(builder.load(total), product, flags=["contract"]), total)

    close = []
    for row, total in zip(strip, sums, strict=True):
        one, other = repeated(row_limits, row), along(limits, limits_left)
        limit = builder.select(builder.fcmp_ordered(">", other, one), other, one)
        close.append(builder.fcmp_unordered("<=", builder.load(total), limit))
    any_close = builder.icmp_unsigned(
        "!=", builder.bitcast(reduce(builder.or_, close), bits), bits(0)
    )
    with builder.if_then(any_close, likely=False):
        for offset, lanes in enumerate(close):
            mask = builder.zext(builder.bitcast(lanes, bits), ir.IntType(64))
            builder.store(mask, builder.gep(masks.data, [top.type(offset)]))
    return any_close
