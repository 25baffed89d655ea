"""Float32 matrix products for small batches, to be called from compiled loops.

BLAS first copies both matrices into its own layout, which at 32 rows takes as long as the
arithmetic. Here each tile of the result is summed in registers, from the matrices in place.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from occbench.common.arrays import Array

# A tile is two vectors wide, and takes half of the vector registers.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[-1]
TILE_ROWS, TILE_COLUMNS = (8, 32) if "+avx512f" in _FEATURES else (4, 16)


@numba.njit(nogil=True)
def multiply(A: Array, B: Array, out: Array) -> None:
    """Set ``out`` to ``A @ B``. Only ``A`` may have any strides."""
    n_rows, n_columns = out.shape
    if n_rows < TILE_ROWS or n_columns < TILE_COLUMNS:
        np.dot(np.ascontiguousarray(A), B, out)
        return
    for column in range(0, n_columns, TILE_COLUMNS):
        for row in range(0, n_rows, TILE_ROWS):
            # The last tile overlaps the one before, so that every tile is whole.
            top, left = min(row, n_rows - TILE_ROWS), min(column, n_columns - TILE_COLUMNS)
            _tile(A, B, out, top, left)  # type: ignore[call-arg]


@numba.njit(nogil=True)
def transposed(A: Array, scratch: Array) -> Array:
    """Return a contiguous ``A.T`` that lives in the flat array ``scratch``."""
    n_rows, n_columns = A.shape
    result = scratch[: A.size].reshape(n_columns, n_rows)
    for j in range(n_columns):
        for i in range(n_rows):
            result[j, i] = A[i, j]
    return result


@intrinsic
def _tile(_context: Any, A: Any, B: Any, out: Any, _row: Any, _column: Any) -> Any:
    """For each row r of the tile, out[r, columns] = Σ_k A[r, k]·B[k, columns]."""
    if B.layout != "C" or out.layout != "C" or {A.dtype, B.dtype, out.dtype} != {numba.float32}:
        return None
    return numba.void(A, B, out, numba.intp, numba.intp), _generate_tile


def _generate_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    code = VectorCode(context, builder, signature, arguments, TILE_COLUMNS)
    A, B, out, first_row, column = code.arguments
    rows = code.indices(first_row, TILE_ROWS)
    sums = [cgutils.alloca_once_value(builder, code.zeros) for _ in rows]
    with cgutils.for_range(builder, code.size(B, 0)) as loop:
        b = code.load(code.vector(B, loop.index, column))
        for row, total in zip(rows, sums, strict=True):
            code.add_product(total, code.broadcast(A, row, loop.index), b)
    for row, total in zip(rows, sums, strict=True):
        builder.store(code.load(total), code.vector(out, row, column), align=4)


class VectorCode:
    """Emits the body of a numba intrinsic that works on vectors of ``lanes`` float32 values."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, lanes: int):
        self.context, self.builder = context, builder
        self.zeros = ir.Constant(ir.VectorType(ir.FloatType(), lanes), None)
        self.arguments: list[Any] = [
            (kind, context.make_array(kind)(context, builder, value))
            if isinstance(kind, numba.types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def size(self, array: Any, axis: int) -> Any:
        return self.builder.extract_value(array[1].shape, axis)

    def indices(self, first: Any, count: int, limit: Any = None) -> list[Any]:
        """``count`` indices from ``first`` on. Any that would reach ``limit`` repeat the first."""
        indices = [self.builder.add(first, first.type(offset)) for offset in range(count)]
        if limit is None:
            return indices
        return [
            self.builder.select(self.builder.icmp_signed("<", i, limit), i, first) for i in indices
        ]

    def item(self, array: Any, *place: Any) -> Any:
        """A pointer to one value. A single index counts along a contiguous array's memory."""
        if len(place) == 1:
            return self.builder.gep(array[1].data, place)
        return cgutils.get_item_pointer(self.context, self.builder, array[0], array[1], place)

    def vector(self, array: Any, *place: Any) -> Any:
        """A pointer to the vector that starts at an `item`."""
        return self.builder.bitcast(self.item(array, *place), self.zeros.type.as_pointer())

    def load(self, pointer: Any) -> Any:
        return self.builder.load(pointer, align=4)

    def broadcast(self, array: Any, *place: Any) -> Any:
        """An `item`'s value, in every lane."""
        value = self.load(self.item(array, *place))
        first = self.builder.insert_element(self.zeros, value, ir.IntType(32)(0))
        lanes = ir.Constant(ir.VectorType(ir.IntType(32), self.zeros.type.count), None)
        return self.builder.shuffle_vector(first, first, lanes)

    def add_product(self, total: Any, a: Any, b: Any) -> None:
        """Add a·b to the vector at ``total``, as a fused multiply-add if the processor has one."""
        product = self.builder.fmul(a, b, flags=["contract"])
        self.builder.store(self.builder.fadd(self.load(total), product, flags=["contract"]), total)
