"""The arrays in an HDF5 file, and what mcising says about its own."""

import json
import math
import re
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from spinperc.files.arrays import PIECE, Array, Pieces
from spinperc.files.beside import PARAMETER_GROUPS
from spinperc_core.errors import InputError

MAX_CHUNK_BYTES = 1 << 30  # one lattice of the largest size, as float64
SLAB_BYTES = 64 << 20

_MCISING_DIM = {"square": 2, "cubic": 3}


@contextmanager
def open_hdf5(path: Path) -> Iterator[list[Array]]:
    try:
        with h5py.File(path, "r") as file:
            names: list[str] = []
            file.visit(names.append)  # follows no link out of the file
            shared = [name for name in names if re.fullmatch(PARAMETER_GROUPS, Path(name).name)]
            names = [name for name in names if file.get(name, getclass=True) is h5py.Dataset]
            if known := _mcising(file):
                names = [name for name in names if name.endswith("/configurations")]
                if not names:
                    raise InputError("mcising stored no configurations; set store_configs=True")
            yield [_array(file, name, shared, known) for name in names]
    except InputError:
        raise
    except (OSError, RuntimeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"HDF5 cannot read it ({error})") from None


def _mcising(file: h5py.File) -> dict[str, Any]:
    """Its triangular lattice has a square one's shape, so only the metadata tells them apart."""
    try:
        lattice = json.loads(file["metadata"].attrs["config_json"])["lattice"]
        geometry = lattice["lattice_type"]
    except (KeyError, TypeError, ValueError):
        return {}
    if geometry not in _MCISING_DIM:
        raise InputError(f"its lattice is {geometry}; only square and cubic ones are supported")
    parameters = {name: lattice[name] for name in ("h", "j1", "j2", "j3") if name in lattice}
    return {"dim": _MCISING_DIM[geometry], **parameters}


def _array(file: h5py.File, name: str, shared: list[str], known: dict[str, Any]) -> Array:
    """`shared` names the groups of parameters, and `known` is what mcising's metadata says."""
    dataset, above = file[name], Path(name).parents
    groups = [*map(str, above), *(group for group in shared if Path(group).parent in above)]
    attributes = ChainMap(dataset.attrs, *(file[group].attrs for group in groups), known)
    shape = (0,) if dataset.shape is None else dataset.shape
    return Array(name, shape, dataset.dtype, partial(_pieces, dataset), attributes=attributes)


def _pieces(dataset: h5py.Dataset) -> Pieces:
    shape, chunks = dataset.shape, dataset.chunks
    _check_written(dataset)
    if not shape:
        yield np.ravel(dataset[()])
        return
    axis = next(i for i in range(len(shape)) if math.prod(shape[i + 1 :]) <= 4 * PIECE)
    inner = math.prod(shape[axis + 1 :])
    step = max(1, PIECE // inner)
    if chunks:  # whole chunks where they fit, so that each is decompressed once
        fitting = max(1, SLAB_BYTES // (inner * dataset.dtype.itemsize))
        step = min(fitting, -(-step // chunks[axis]) * chunks[axis])
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            slab = dataset[(*outer, slice(start, start + step))].ravel()
            yield from (slab[i : i + PIECE] for i in range(0, len(slab), PIECE))


def _check_written(dataset: h5py.Dataset) -> None:
    """HDF5 gives zeros for what was never written, and they would pass for lattices."""
    if chunks := dataset.chunks:
        if math.prod(chunks) * dataset.dtype.itemsize > MAX_CHUNK_BYTES:
            raise InputError("its chunks are over the limit of 1 GiB; rechunk it with h5repack")
        needed = math.prod(-(-n // c) for n, c in zip(dataset.shape, chunks, strict=True))
        whole = dataset.id.get_num_chunks() >= needed
    else:
        whole = not dataset.external and dataset.id.get_storage_size() >= dataset.nbytes
    if not whole:
        raise InputError(
            f"it declares shape {dataset.shape}, but the file does not hold all of those values; "
            "save the part that was written"
        )
