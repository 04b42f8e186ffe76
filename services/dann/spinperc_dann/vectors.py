"""The vector operations that the network's kernels add to `spinperc_core.simd`."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic
from numpy.typing import NDArray

from spinperc_core.simd import VECTOR_BYTES, VectorType

Floats = NDArray[np.float32]


def aligned_floats(*shape: int) -> Floats:
    """Zeros that start on a cache line."""
    size = 4 * math.prod(shape)
    buffer = np.zeros(size + VECTOR_BYTES, np.uint8)
    start = -buffer.ctypes.data % VECTOR_BYTES
    return buffer[start : start + size].view(np.float32).reshape(shape)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """Of floats, or of unsigned integers."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = isinstance(a.dtype, types.Float)
        compare = builder.fcmp_ordered if floats else builder.icmp_unsigned
        return builder.select(compare(">", *args), *args)

    return a(a, b), build


@intrinsic
def where_positive(typing: Any, test: Any, value: Any) -> Any:
    """`value` in the lanes where `test` > 0, and 0 in the others."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = args[0].type(None)
        return builder.select(builder.fcmp_ordered(">", args[0], zero), args[1], zero)

    return value(test, value), build


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, in one instruction where the CPU has it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type] * 3)
        name = f"llvm.fmuladd.v{a.lanes}f32"
        return builder.call(get_or_insert_function(builder.module, kind, name), args)

    return a(a, b, c), build


@intrinsic
def square_root(typing: Any, a: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type])
        name = f"llvm.sqrt.v{a.lanes}f32"
        return builder.call(get_or_insert_function(builder.module, kind, name), args)

    return a(a), build


@intrinsic
def divide(typing: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda context, builder, _, args: builder.fdiv(*args)


@intrinsic
def to_floats(typing: Any, integers: Any) -> Any:
    """The values of 32-bit lanes, each below 2³¹."""
    floats = VectorType(types.float32)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(floats))

    return floats(integers), build


@intrinsic
def add_where(typing: Any, bits: Any, total: Any, value: Any) -> Any:
    """`total` + `value` in the lanes whose bit is set in a 16-bit word, and `total` elsewhere."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.bitcast(args[0], ir.VectorType(ir.IntType(1), total.lanes))
        return builder.select(lanes, builder.fadd(args[1], args[2]), args[1])

    return total(types.uint16, total, value), build
