"""The arrays in a file, for each format. Their headers are checked before any value is read."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from spinperc.files.arrays import PIECE, Array, Pieces
from spinperc_core.errors import InputError

PICKLED = (
    "pickles can run code, so they are never loaded. If you trust it, load it in Python and "
    "save the lattices with numpy.save(path, numpy.array(list(lattices), dtype='int8'))"
)
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


@contextmanager
def open_arrays(path: Path, columns: list[str]) -> Iterator[list[Array]]:
    """`columns` names those of a text file that hold no spins."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError("it is a pipe or a device; save it as a file first")
    with path.open("rb") as file:
        magic = file.read(6)
    if magic == npy.MAGIC_PREFIX:
        yield [_npy_array("", lambda: path.open("rb"), path.stat().st_size)]
    elif magic.startswith((b"PK\3\4", b"PK\5\6")):
        try:
            with zipfile.ZipFile(path) as archive:
                yield _npz_arrays(archive)
        except _ZIP_FAULTS as error:
            raise InputError(f"it is a damaged or truncated .npz file ({error})") from None
    elif magic.startswith(b"\x80") or path.suffix.lower() in (".pkl", ".pickle"):
        raise InputError(f"it is a pickle; {PICKLED}")
    elif magic.startswith(b"\x89HDF"):
        from spinperc.files.hdf5 import open_hdf5  # h5py is slow to import

        with open_hdf5(path) as arrays:
            yield arrays
    else:
        from spinperc.files.text_lattices import text_arrays

        yield text_arrays(path, columns)


def _npz_arrays(archive: zipfile.ZipFile) -> list[Array]:
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    if any(name.endswith(".pkl") for name in archive.namelist()) and not members:
        raise InputError(f"it holds a pickle, as PyTorch's files do; {PICKLED}")
    return [_npy_array(m.filename[:-4], partial(archive.open, m), m.file_size) for m in members]


def _npy_array(name: str, reopen: Callable[[], IO[bytes]], length: int) -> Array:
    with reopen() as file:
        try:
            first = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
            start = file.tell()
            if int.from_bytes(file.read(2 if first else 4), "little") > 1 << 16:
                raise ValueError  # NumPy would read it all before it objects
            file.seek(start)
            shape, fortran, dtype = read_header(file)
        except (ValueError, SyntaxError, TokenError):
            raise InputError("its .npy header is damaged") from None
        start = file.tell()
    needed, held = math.prod(shape) * dtype.itemsize, length - start
    if not dtype.hasobject and (needed != held or min(shape, default=0) < 0):
        cause = "it is truncated" if held < needed else "save one array to a file"
        raise InputError(
            f"{name or 'its header'} declares shape {shape} of {dtype}, which is {needed:,} bytes, "
            f"but {held:,} follow; {cause}"
        )

    def pieces() -> Pieces:
        with reopen() as file:
            file.seek(start)
            for done in range(0, needed, PIECE * dtype.itemsize):
                wanted = min(PIECE * dtype.itemsize, needed - done)
                if len(data := file.read(wanted)) < wanted:
                    raise InputError("it ends before its last value; it is truncated")
                yield np.frombuffer(data, dtype)

    return Array(name, shape, dtype, pieces, fortran)
