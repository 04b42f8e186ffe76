"""Fixed-width vectors as a Numba type, for loops that the compiler cannot vectorise itself.

A vector is 64 bytes on every machine. LLVM splits it over whatever registers there are, so
results do not depend on the CPU. The functions here work only inside kernels. Indices count
elements from the start of a C-contiguous array, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

VECTOR_BYTES = 64

Vector = Any  # how annotations name a value of the type below


class VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(function)


def _address(context: Any, builder: Any, array_type: Any, args: Any, to: Any) -> Any:
    array, index = args[:2]
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(to).as_pointer())


def _as_vector(context: Any, builder: Any, value: Any, source: Any, vector: VectorType) -> Any:
    if isinstance(source, VectorType):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    scalar = context.cast(builder, value, source, vector.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), vector.lanes)(None))


@_intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The vector that starts at an element of the array."""
    vector = VectorType(array.dtype)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args, vector), align=1)

    return vector(array, types.intp), build


@_intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector's bytes, starting at an element of the array."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args, vector), align=1)

    return types.void(array, types.intp, vector), build


@_intrinsic
def gather(typing: Any, array: Any, first: Any, indices: Any) -> Any:
    """The 32-bit elements at `first` plus each lane of `indices`."""
    vector = VectorType(array.dtype)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = _address(context, builder, array, args, array.dtype)
        result = context.get_value_type(vector)
        # LLVM makes single loads of this where the CPU has no such instruction.
        pointers = builder.gep(start, [args[2]], source_etype=result.element)
        pointers.type = ir.VectorType(start.type, vector.lanes)
        every = ir.VectorType(ir.IntType(1), vector.lanes)([1] * vector.lanes)
        arguments = [pointers, ir.IntType(32)(4), every, result(ir.Undefined)]
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        name = f"llvm.masked.gather.v{vector.lanes}i32.v{vector.lanes}p0"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, name), arguments
        )

    return vector(array, types.intp, indices), build


@_intrinsic
def broadcast(typing: Any, scalar: Any) -> Any:
    """A vector with the scalar in every lane."""
    vector = VectorType(types.unliteral(scalar))

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], scalar, vector)

    return vector(scalar), build


@_intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bytes as lanes of another type, such as `np.uint64`."""
    result = VectorType(dtype.instance_type)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(vector, dtype), build


@_intrinsic
def any_bit(typing: Any, value: Any) -> Any:
    """Whether any bit of a vector, or of a plain word, is set."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = args[0]
        if isinstance(value, VectorType):  # as one wide integer, it would be taken apart in scalars
            lanes = builder.icmp_unsigned("!=", whole, whole.type(None))
            whole = builder.bitcast(lanes, ir.IntType(value.lanes))
        return builder.icmp_unsigned("!=", whole, whole.type(0))

    return types.boolean(value), build


@_intrinsic
def nonzero_lanes(typing: Any, vector: Any) -> Any:
    """A word whose bit i says whether integer lane i is not zero."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.icmp_unsigned("!=", args[0], args[0].type(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(vector.lanes)), ir.IntType(64))

    return types.uint64(vector), build


@_intrinsic
def in_lanes(typing: Any, bits: Any, vector: Any) -> Any:
    """The vector in the lanes whose bit of a word is set, and 0 in the others."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.trunc(args[0], ir.IntType(vector.lanes))
        lanes = builder.bitcast(word, ir.VectorType(ir.IntType(1), vector.lanes))
        return builder.select(lanes, args[1], args[1].type(None))

    return vector(types.uint64, vector), build


@_intrinsic
def popcount(typing: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word."""
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@_intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit word, or 64."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.uint64), build


def _define(operators: tuple[Any, ...], on_integers: str, on_floats: str = "") -> None:
    """Give vectors a binary operator. A scalar operand is converted and broadcast."""

    @_intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        vector = a if isinstance(a, VectorType) else b
        instruction = on_floats if isinstance(vector.dtype, types.Float) else on_integers

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            left = _as_vector(context, builder, args[0], a, vector)
            right = _as_vector(context, builder, args[1], b, vector)
            return getattr(builder, instruction)(left, right)

        return vector(a, b), build

    def resolve(a: Any, b: Any) -> Any:
        if len({operand for operand in (a, b) if isinstance(operand, VectorType)}) != 1:
            return None

        def operate(a: Any, b: Any) -> Any:
            return apply(a, b)

        return operate

    for each in operators:
        overload(each, jit_options={"forceinline": True})(resolve)


_define((operator.add, operator.iadd), "add", "fadd")
_define((operator.sub, operator.isub), "sub", "fsub")
_define((operator.mul, operator.imul), "mul", "fmul")
_define((operator.and_, operator.iand), "and_")
_define((operator.or_, operator.ior), "or_")
_define((operator.xor, operator.ixor), "xor")
_define((operator.lshift, operator.ilshift), "shl")
_define((operator.rshift, operator.irshift), "lshr")


@overload(operator.invert, jit_options={"forceinline": True})
def _invert(a: Any) -> Any:
    def invert(a: Any) -> Any:
        return a ^ -1

    return invert if isinstance(a, VectorType) else None
