"""Write SIMD loops in LLVM's IR, since numba has no vector type to keep sums in registers."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils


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

    def add_product(self, total: Any, a: Any, b: Any, *, subtract: bool = False) -> None:
        """Add a·b to the vector at ``total``, as a fused multiply-add if the processor has one."""
        combine = self.builder.fsub if subtract else self.builder.fadd
        product = self.builder.fmul(a, b, flags=["contract"])
        self.builder.store(combine(self.load(total), product, flags=["contract"]), total)
