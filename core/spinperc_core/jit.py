"""The two ways this project compiles a function.

Kernels release the GIL and run on the pool in `threads`. Numba's own `parallel=True` is not
used: it aborts the process when two calls enter it at once.
"""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code on disk."""
    return numba.njit(function, nogil=True, cache=True, error_model="numpy")


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile into the kernels that call it. It may neither allocate nor return an array.

    In exchange it counts no references, which would put atomic operations in the inner loops.
    """
    return numba.njit(function, forceinline=True, error_model="numpy", _nrt=False)
