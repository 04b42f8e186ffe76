"""All that this project uses of numba-cuda."""

import threading
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from types import FunctionType
from typing import Any

import numpy as np
from numba.extending import is_jitted
from numpy.typing import NDArray

from spinperc_core.errors import SpinpercError
from spinperc_core.jit import cached
from spinperc_core.simd import any_bit

# numba-cuda 0.30 looks for this alias as it loads, and NumPy 2.5 has dropped it.
vars(np).setdefault("row_stack", np.vstack)

from numba import cuda  # noqa: E402
from numba.cuda.core import config  # noqa: E402

BLOCK = 128  # threads
WARP = 32
SIMULATED = bool(config.ENABLE_CUDASIM)
config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # a lone small lattice has no work for more blocks

DeviceArray = Any
Function = Callable[..., Any]

_launching = threading.Lock()  # a launch may need the whole GPU


def describe() -> dict[str, Any]:
    """The GPU that would be used, and the software that drives it. It raises if there is none."""
    gpu = cuda.list_devices()[0]
    return {
        "name": gpu.name,
        "uuid": gpu.uuid,
        "multiprocessors": gpu.MULTIPROCESSOR_COUNT,
        "driver": cuda.driver.get_version(),
        **{package: version(package) for package in ("numba", "numba-cuda", "numpy")},
    }


def kernel(function: Function) -> Function:
    return cached(cuda.jit, function)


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
def wait_for_grid() -> None:
    """Every thread of the launch waits here, and then sees what all the others wrote."""
    cuda.cg.this_grid().sync()


@_primitive
def atomic_add(array: DeviceArray, index: int, value: Any) -> None:
    cuda.atomic.add(array, index, value)


@_primitive
def compare_and_swap(array: DeviceArray, index: int, expected: Any, value: Any) -> Any:
    """Returns what was there."""
    return cuda.atomic.cas(array, index, expected, value)


class Gpu:
    """Each method returns when the GPU has finished."""

    def empty(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        try:
            return cuda.device_array(shape, dtype)
        except Exception as error:  # its class depends on the version of the bindings
            raise SpinpercError(
                f"the GPU gave no memory ({error}); free it, or use device 'cpu'"
            ) from error

    def upload(self, array: NDArray[Any], out: DeviceArray) -> None:
        """Fill the first rows of `out`."""
        out[: len(array)].copy_to_device(array)

    def download(self, array: DeviceArray, out: NDArray[Any]) -> None:
        """Fill a contiguous array from the first rows of `array`."""
        array[: len(out)].copy_to_host(out)

    def launch(self, function: Any, blocks: int, *arguments: Any) -> None:
        with _launching:
            function[blocks, BLOCK](*arguments)
            cuda.synchronize()

    def resident_blocks(self, function: Any) -> int:
        """The most blocks of a compiled kernel that run at once, and so can wait for each other."""
        if SIMULATED:
            return 1
        (compiled,) = function.overloads.values()
        return compiled.max_cooperative_grid_blocks(BLOCK)
