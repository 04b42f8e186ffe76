"""The floating-point vector operations that the network's kernels add to `spinperc_core.simd`."""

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
    """Empty, and starting on a cache line, which also lets TensorFlow take it with no copy."""
    size = 4 * math.prod(shape)
    buffer = np.empty(size + VECTOR_BYTES, np.uint8)
    start = -buffer.ctypes.data % VECTOR_BYTES
    return buffer[start : start + size].view(np.float32).reshape(shape)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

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
def load_halves(typing: Any, array: Any, first: Any, second: Any) -> Any:
    """Rows `first` and `second` of an array whose rows are half a vector long, as one vector."""
    vector = VectorType(array.dtype)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        half = ir.VectorType(context.get_value_type(array.dtype), vector.lanes // 2)
        data = context.make_array(array)(context, builder, args[0]).data
        rows = builder.bitcast(data, half.as_pointer())
        halves = [builder.load(builder.gep(rows, [row]), align=1) for row in args[1:]]
        order = ir.VectorType(ir.IntType(32), vector.lanes)(list(range(vector.lanes)))
        return builder.shuffle_vector(*halves, order)

    return vector(array, types.intp, types.intp), build
