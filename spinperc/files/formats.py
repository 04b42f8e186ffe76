"""The arrays in a file, for each format. Their headers are checked before any value is read."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from spinperc.files import images
from spinperc.files.arrays import PIECE, Array, Pieces, constant
from spinperc.files.foreign import format_of, not_read, pickled, resaving
from spinperc.files.reading import Reading
from spinperc_core.errors import InputError

_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


@contextmanager
def open_arrays(paths: list[Path], reading: Reading) -> Iterator[list[Array]]:
    """Those of one file, or of a stack of images. The formats' libraries are slow to import."""
    path = paths[0]
    form = "image" if path.is_dir() else format_of(path)
    if form == "raw" or (reading.dtype and form not in (".npy", "ZIP", "HDF5", "image")):
        yield [_raw_array(path, reading)]
    elif form == ".npy":
        yield [_npy_array("", lambda: path.open("rb"), path.stat().st_size)]
    elif form == "ZIP":
        try:
            with zipfile.ZipFile(path) as archive:
                yield _npz_arrays(archive)
        except _ZIP_FAULTS as error:
            raise InputError(f"it is a damaged or truncated .npz file ({error})") from None
    elif form in ("HDF5", "MATLAB 7.3"):
        from spinperc.files.hdf5 import open_hdf5

        with open_hdf5(path) as arrays:
            yield arrays if form == "HDF5" else list(map(_as_in_matlab, arrays))
    elif form == "MATLAB":
        yield _matlab_arrays(path)
    elif form == "image":
        pages = images.images_in(path) if path.is_dir() else paths
        if asks_for_volumes(reading):
            images.check_slices(pages)
        yield [images.image_array(pages)]
    elif form == "text":
        from spinperc.files.text_lattices import text_arrays

        yield text_arrays(path, reading)
    elif form == "pickle":
        raise InputError(f"it is a pickle; {pickled(path)}")
    elif form == "JSON":
        line = resaving(f"json.load(open({str(path)!r}))")
        raise not_read(form, f"for a list of lattices, run this in Python: {line}")
    else:
        raise not_read(form, "load it in Python, and save the lattices with numpy.save")


def asks_for_volumes(reading: Reading) -> bool:
    return reading.dim == 3 or len(reading.box or reading.proportions or ()) == 3


def _npz_arrays(archive: zipfile.ZipFile) -> list[Array]:
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    if any(name.endswith(".pkl") for name in archive.namelist()) and not members:
        raise InputError(
            "it is PyTorch's, and holds a pickle. Pickles can run code, so they are never loaded; "
            "save its tensor with numpy.save"
        )
    if archive.namelist() and not members:
        raise InputError("it is a ZIP archive with no .npy files; unpack it")
    return [_npy_array(m.filename[:-4], partial(archive.open, m), m.file_size) for m in members]


def _matlab_arrays(path: Path) -> list[Array]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        variables = loadmat(path, simplify_cells=True)
    except (MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error) as error:
        raise InputError(f"it is a damaged or truncated MATLAB file ({error})") from None
    return list(_variables({k: v for k, v in variables.items() if not k.startswith("__")}))


def _variables(struct: dict[str, Any], group: str = "") -> Iterator[Array]:
    """A struct is as a group of HDF5, and a cell array of equal matrices as one array."""
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _variables(value, f"{group}{name}/")
            continue
        values = np.asarray(value)
        if values.dtype.hasobject and len({np.shape(cell) for cell in values.flat}) == 1:
            values = np.array(values.tolist())
        if not values.dtype.hasobject:
            yield constant(group + name, values)


def _as_in_matlab(array: Array) -> Array:
    """Its HDF5 files have their axes in reverse, and text as numbers."""
    if array.attributes.get("MATLAB_class") == b"char":
        return constant(array.name, "".join(map(chr, array.load().ravel())))
    shape = tuple(length for length in array.shape[::-1] if length != 1)
    return replace(array, shape=shape, fortran=True)


def _raw_array(path: Path, reading: Reading) -> Array:
    if not (reading.size or reading.shape or "{L}" in (reading.pattern or "")):
        raise InputError("raw bytes do not show the lattices' sides; give --size or --shape")
    try:
        dtype = np.dtype(reading.dtype or np.uint8)
    except (TypeError, SyntaxError):
        dtype = np.dtype(object)
    if dtype.kind not in "biuf":
        raise InputError(f"--dtype is such as int8, float32 or >u2, not {reading.dtype!r:.40}")
    count, rest = divmod(path.stat().st_size, dtype.itemsize)
    if rest:
        raise InputError(f"its length is no whole number of {dtype} values; check --dtype")
    if not (reading.dtype or reading.packed):
        start = np.fromfile(path, np.uint8, PIECE)
        if start[::2].any() != start[1::2].any():
            raise InputError(
                "every second byte is 0, as in wider integers; give --dtype, such as int32 or uint8"
            )

    def pieces() -> Pieces:
        for done in range(0, count, PIECE):
            yield np.fromfile(path, dtype, PIECE, offset=done * dtype.itemsize)

    return Array("", (count,), dtype, pieces, stream=True)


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
