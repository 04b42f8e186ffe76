"""All that this project uses of numba-cuda."""

import threading
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

from numba import cuda
from numba.cuda.core import config
from numba.extending import is_jitted
from numpy.typing import NDArray

from spinperc_core.errors import SpinpercError
from spinperc_core.simd import any_bit

# 256 threads fit a multiprocessor's registers, however many each of them needs.
BLOCK = 256
SIMULATED = bool(config.ENABLE_CUDASIM)
config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # a small lattice leaves the rest to other streams

DeviceArray = Any
Function = Callable[..., Any]

# A launch may compile, and the simulator runs one kernel at a time. It does not wait for a GPU.
_launching = threading.Lock()


def available() -> bool:
    return bool(cuda.is_available())


def kernel(function: Function) -> Function:
    return cuda.jit(function, cache=True)


def device(function: Function) -> Function:
    """Callable from kernels. The simulator's slow wrapper serves only to provide `cuda`."""
    return function if SIMULATED else _primitive(function)


def _primitive(function: Function) -> Function:
    return cuda.jit(function, device=True)


@cache
def shared(function: Any) -> Function:
    """An `inline` function of the CPU, and all that it calls, compiled for the GPU."""
    source = function.py_func
    names = dict(source.__globals__)
    for name in set(source.__code__.co_names) & set(names):
        if names[name] is any_bit:
            names[name] = bool
        elif is_jitted(names[name]):
            names[name] = shared(names[name])
    return device(FunctionType(source.__code__, names))


@_primitive
def thread() -> int:
    return cuda.grid(1)


@_primitive
def threads() -> int:
    return cuda.gridsize(1)


@_primitive
def wait_for_block() -> None:
    cuda.syncthreads()


@_primitive
def atomic_add(array: DeviceArray, index: int, value: Any) -> None:
    cuda.atomic.add(array, index, value)


@_primitive
def atomic_xor(array: DeviceArray, index: int, value: Any) -> None:
    cuda.atomic.xor(array, index, value)


@_primitive
def compare_and_swap(array: DeviceArray, index: int, expected: Any, value: Any) -> Any:
    """Returns what was there."""
    return cuda.atomic.cas(array, index, expected, value)


class Stream:
    """Work that runs in order. That of different streams overlaps on the GPU."""

    def __init__(self) -> None:
        self._stream = cuda.stream()

    def empty(self, length: int, dtype: type) -> DeviceArray:
        try:
            return cuda.device_array(length, dtype, stream=self._stream)
        except Exception as error:  # its class depends on the version of the bindings
            raise SpinpercError(
                f"the GPU gave no memory ({error}); lower SPINPERC_THREADS, or use device 'cpu'"
            ) from error

    def upload(self, array: NDArray[Any]) -> DeviceArray:
        copy = cuda.to_device(array, stream=self._stream)
        self._stream.synchronize()  # the caller may drop `array`
        return copy

    def download(self, array: DeviceArray, out: NDArray[Any]) -> None:
        """Fill a contiguous array from the start of a flat one."""
        array[: out.size].copy_to_host(out.reshape(-1), stream=self._stream)
        self._stream.synchronize()

    def launch(self, function: Any, blocks: int, *arguments: Any) -> None:
        with _launching:
            function[blocks, BLOCK, self._stream](*arguments)

    def wait(self) -> None:
        self._stream.synchronize()
