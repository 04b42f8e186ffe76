"""The two ways this project compiles a function.

Kernels release the GIL and run on the pool in `threads`. Numba's own `parallel=True` is not
used: it aborts the process when two calls enter it at once.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _MachineCode(FunctionCache):
    """Numba's cache imports the whole compiler before it loads: a third of a short command."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # the allocator, which is all that compiled kernels need
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code on disk."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    dispatcher._cache = _MachineCode(function)
    return dispatcher


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile into the kernels that call it. It may neither allocate nor return an array.

    In exchange it counts no references, which would put atomic operations in the inner loops.
    """
    return numba.njit(function, forceinline=True, error_model="numpy", _nrt=False)
