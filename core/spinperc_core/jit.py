"""The two ways this project compiles a function.

Kernels release the GIL and run on the pool in `threads`. Numba's own `parallel=True` is not
used: it aborts the process when two calls enter it at once.
"""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code on disk."""
    return cached(numba.njit, function, nogil=True, error_model="numpy")


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile into the kernels that call it. It may neither allocate nor return an array.

    In exchange it counts no references, which would put atomic operations in the inner loops.
    """
    return numba.njit(function, forceinline=True, error_model="numpy", _nrt=False)


def cached(
    jit: Callable[..., Any], function: Callable[..., Any], **options: Any
) -> Callable[..., Any]:
    """Numba keeps code beside the source or in the home, and raises if it can write to neither."""
    with suppress(RuntimeError):
        return jit(function, cache=True, **options)
    with suppress(OSError, RuntimeError):
        numba.config.CACHE_DIR = str(_private_temporary_folder())
        return jit(function, cache=True, **options)
    return jit(function, **options)  # each process compiles for itself


def _private_temporary_folder() -> Path:
    """What is in the cache is run, so a folder that someone else could write to is refused."""
    folder = Path(tempfile.gettempdir(), f"spinperc-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private")
    return folder
