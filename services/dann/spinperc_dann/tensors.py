"""Lattices from the tensors of TensorFlow Serving's requests."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.core.framework.tensor_pb2 import TensorProto

from spinperc_core.errors import InputError
from spinperc_core.lattice import Lattices
from spinperc_core.limits import MAX_MESSAGE_BYTES
from spinperc_dann.models import pack_input
from spinperc_dann.registry import Version, in_words

_HEADER = ("dtype", "tensor_shape", "version_number")
_TYPED_FIELDS = {
    "bool_val": ["bool"],
    "half_val": ["float16", "bfloat16"],
    "float_val": ["float32"],
    "double_val": ["float64"],
    "int_val": ["int8", "int16", "int32", "uint8", "uint16"],
    "int64_val": ["int64"],
    "uint32_val": ["uint32"],
    "uint64_val": ["uint64"],
}


def lattices_of(tensor: TensorProto, served: Version, mask: bool) -> Lattices:
    """One lattice or a batch, with or without a last axis of one channel."""
    given = tuple(axis.size for axis in tensor.tensor_shape.dim)
    shape = given[:-1] if given[-1:] == (1,) else given
    if len(shape) == served.dim:
        shape = (1, *shape)
    if shape[1:] not in served.shapes or shape[0] < 0:
        axes = ", ".join("L" * served.dim)
        raise InputError(
            f"model {served.name!r} takes the shape ({axes}) or (count, {axes}), with or without "
            f"a last axis of 1, for L = {', '.join(map(in_words, served.shapes))}; not {given[:8]}"
        )
    return pack_input(_values(tensor, math.prod(shape)).reshape(shape), mask)


def _values(tensor: TensorProto, count: int) -> NDArray:
    try:
        dtype = tf.as_dtype(tensor.dtype)
    except (TypeError, KeyError):
        dtype = tf.string
    typed_field = _typed_field(dtype)
    # One typed value can fill a shape of any size, so the message's own limit does not bound it.
    if count * dtype.size > MAX_MESSAGE_BYTES:
        raise InputError(f"a tensor may hold {MAX_MESSAGE_BYTES >> 20} MiB; split the batch")
    filled = [field.name for field, _ in tensor.ListFields() if field.name not in _HEADER]
    if filled == ["tensor_content"]:
        values = _from_bytes(tensor.tensor_content, dtype, count)
    elif filled in ([typed_field], []):
        values = _from_list(getattr(tensor, typed_field), dtype, count)
    else:
        raise InputError(
            f"a tensor of type {dtype.name} has its values in either tensor_content or "
            f"{typed_field}, but this one fills {' and '.join(filled)}"
        )
    return values if values.dtype.kind in "biuf" else values.astype(np.float32)  # bfloat16


def _typed_field(dtype: tf.DType) -> str:
    for field, names in _TYPED_FIELDS.items():
        if dtype.name in names:
            return field
    raise InputError(
        "the tensor's type must be bool, an integer of 8 to 64 bits, or a float of 16 to 64"
    )


def _from_bytes(content: bytes, dtype: tf.DType, count: int) -> NDArray:
    if len(content) != count * dtype.size:
        raise InputError(
            f"tensor_content has {len(content)} bytes, but the shape and the type "
            f"{dtype.name} need {count * dtype.size}"
        )
    return np.frombuffer(content, np.uint8 if dtype.is_bool else dtype.as_numpy_dtype)


def _from_list(listed: Sequence[float], dtype: tf.DType, count: int) -> NDArray:
    # One value for all sites is TensorFlow's form of a constant. It would pad any other short
    # list with its last value, which hides a truncated lattice.
    if len(listed) not in (count, 1):
        raise InputError(f"the tensor has {len(listed)} values, but its shape needs {count}")
    is_half = _typed_field(dtype) == "half_val"  # which lists the bits of each value
    try:
        values = np.fromiter(listed, np.uint16 if is_half else dtype.as_numpy_dtype)
    except OverflowError:
        raise InputError(f"the tensor's values do not fit its type, {dtype.name}") from None
    return np.broadcast_to(values.view(dtype.as_numpy_dtype), count)
