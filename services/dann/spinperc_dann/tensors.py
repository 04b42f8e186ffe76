"""Lattices from the tensors of TensorFlow Serving's requests."""

import math

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.core.framework.tensor_pb2 import TensorProto

from spinperc_core.errors import InputError
from spinperc_core.lattice import Lattices
from spinperc_core.limits import MAX_MESSAGE_BYTES
from spinperc_dann.models import pack_input
from spinperc_dann.registry import Version

_VALUE_FIELDS = "bool_val half_val float_val double_val int_val int64_val uint32_val uint64_val"


def lattices_of(tensor: TensorProto, served: Version, mask: bool) -> Lattices:
    """One lattice or a batch, with or without a last axis of one channel."""
    given = tuple(axis.size for axis in tensor.tensor_shape.dim)
    shape = given[:-1] if given[-1:] == (1,) else given
    if len(shape) == served.dim:
        shape = (1, *shape)
    if shape[1:] not in [(size,) * served.dim for size in served.sizes] or shape[0] < 0:
        axes = ", ".join("L" * served.dim)
        raise InputError(
            f"model {served.name!r} takes the shape ({axes}) or (count, {axes}), with or without "
            f"a last axis of 1, for L = {', '.join(map(str, served.sizes))}; not {given[:8]}"
        )
    return pack_input(_values(tensor, math.prod(shape)).reshape(shape), mask)


def _values(tensor: TensorProto, count: int) -> NDArray:
    try:
        dtype = tf.as_dtype(tensor.dtype)
    except (TypeError, KeyError):
        dtype = tf.string
    if not (dtype.is_bool or dtype.is_integer or dtype.is_floating):
        raise InputError("the tensor's type must be an integer, a float or bool")
    # One typed value can fill a shape of any size, so the message's own limit does not bound it.
    if count * dtype.size > MAX_MESSAGE_BYTES:
        raise InputError(f"a tensor may hold {MAX_MESSAGE_BYTES >> 20} MiB; split the batch")
    if content := tensor.tensor_content:
        if len(content) != count * dtype.size:
            raise InputError(
                f"tensor_content has {len(content)} bytes, but the shape and the type "
                f"{dtype.name} need {count * dtype.size}"
            )
        values = np.frombuffer(content, np.uint8 if dtype.is_bool else dtype.as_numpy_dtype)
    else:
        typed = sum(len(getattr(tensor, field)) for field in _VALUE_FIELDS.split())
        # TensorFlow would pad a short list with its last value, which hides a truncated lattice.
        if typed != count and typed != 1:
            raise InputError(f"the tensor has {typed} values, but its shape needs {count}")
        try:
            values = tf.make_ndarray(tensor)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"the tensor's values do not fit its type, {dtype.name}") from None
    return values if values.dtype.kind in "biuf" else values.astype(np.float32)  # bfloat16
