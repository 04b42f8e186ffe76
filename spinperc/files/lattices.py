"""Lattices from .npy, .npz, HDF5 and text files, in packed batches of bounded size."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spinperc.files.arrays import Array, Pieces, octets
from spinperc.files.beside import Beside
from spinperc.files.controls import doubt_of_t, find_controls, from_name
from spinperc.files.formats import PICKLED, open_arrays
from spinperc.files.hamiltonian import check_neighbours, find_couplings, find_field
from spinperc.files.reading import Reading
from spinperc.files.shapes import Geometry, Layout, geometry, readings
from spinperc.files.tables import distinct
from spinperc.files.text import blamed_on
from spinperc_core.errors import InputError
from spinperc_core.lattice import Lattices, pack

BATCH_SITES = 1 << 24
BATCH_LATTICES = 1 << 14


@dataclass(frozen=True, eq=False)
class Batch:
    path: Path
    lattices: Lattices
    controls: NDArray[np.float64] | None  # T or p of each lattice, if anything tells
    model: str
    field: float
    couplings: dict[str, str]  # those of the file that differ from our Ising model's
    doubt: str  # why the lattices may not be of one ensemble, and so must not be pooled


def read_batches(paths: Sequence[Path], reading: Reading, masks: bool = False) -> Iterator[Batch]:
    """With `masks`, the value −1 is refused."""
    for path in distinct(paths):
        with blamed_on(path), open_arrays(path, list(reading.control_keys.values())) as arrays:
            for array in _chosen(arrays, reading):
                with blamed_on(array.name) if array.name else nullcontext():
                    yield from _batches(path, array, arrays, reading, masks)


def _chosen(arrays: list[Array], reading: Reading) -> list[Array]:
    """The array of lattices, or its namesakes in several groups."""
    offer = ", ".join(f"{a.name} {a.shape}" for a in arrays[:12] if a.name) or "no named arrays"
    if key := reading.key and reading.key.strip("/"):
        found = [a for a in arrays if key in (a.name, a.leaf)]
        found = found or [a for a in arrays if fnmatchcase(a.name, key)]
        if not found:
            raise InputError(f"it has no array {key!r}; it has {offer}")
        return found
    if not arrays:
        raise InputError("it holds no arrays; lattices come in .npy, .npz, HDF5 or text files")
    if len(arrays) == 1 or not arrays[0].name:
        return arrays[:1]
    # A series of 100 energies has the shape of one flat 10×10 lattice.
    shaped = [a for a in arrays if sum(n > 1 for n in a.shape) > 1]
    size = reading.size if reading.packed else None
    found = [a for a in shaped if any(readings(a.shape, size))] or shaped
    found = found or [a for a in arrays if a.dtype.hasobject or any(readings(a.shape, size))]
    if len({a.leaf for a in found}) != 1:
        raise InputError(f"say which array holds the lattices with --key; it has {offer}")
    return found


def _batches(
    path: Path, array: Array, arrays: list[Array], reading: Reading, masks: bool
) -> Iterator[Batch]:
    if array.dtype.hasobject:
        raise InputError(f"it holds Python objects, which are pickled; {PICKLED}")
    if array.dtype.kind not in "biufc":
        raise InputError(f"it holds {array.dtype}; lattices hold numbers or bool")
    named = from_name(reading.pattern, path, array) if reading.pattern else {}
    size = reading.size or int(named.get("L", 0)) or None
    beside = Beside(array, arrays, reading.ignored)
    check_neighbours(beside)
    dim = reading.dim
    if not dim and (own := beside.first("dim")) and not own.shape:
        dim = next((each for each in (2, 3) if own.load() == each), None)
    layout = Layout(array.runs, beside.describes_rows)
    shape = geometry(array.shape, dim, size, bool(reading.packed), layout)
    controls = find_controls(beside, shape.batch, reading, named)
    model = controls.model if controls else "ising"
    couplings = find_couplings(beside) if model == "ising" else {}
    field, doubt = find_field(beside, reading.field)
    if not controls:
        doubt = doubt or doubt_of_t(beside)
    if doubt:
        doubt = f"{path}: {doubt}"
    first = 0
    for rows in _rows(octets(array, bool(reading.packed), masks), shape, bool(reading.packed)):
        numbers = np.arange(first, first + len(rows))
        values = (
            controls.values[numbers * len(controls.values) // shape.count] if controls else None
        )
        bits = _unpacked(rows, shape, reading, first)
        lattices = pack(bits.reshape(len(rows), *(shape.size,) * shape.dim))
        yield Batch(path, lattices, values, model, field, couplings, doubt)
        first += len(rows)


def _rows(pieces: Pieces, shape: Geometry, packed: bool) -> Pieces:
    """Cut the values into batches of whole lattices, one a row."""
    sites = shape.size**shape.dim
    width = sites // shape.row * -(-shape.row // 8) if packed else sites
    step = min(BATCH_LATTICES, max(1, BATCH_SITES // sites))
    piece = np.empty(0, np.int8)
    for first in range(0, shape.count, step):
        rows = np.empty((min(step, shape.count - first), width), np.int8)
        empty = rows.reshape(-1)
        while len(empty):
            if not len(piece):
                piece = next(pieces)
            taken = min(len(piece), len(empty))
            empty[:taken] = piece[:taken]
            empty, piece = empty[taken:], piece[taken:]
        yield rows


def _unpacked(rows: NDArray, shape: Geometry, reading: Reading, first: int) -> NDArray:
    if not reading.packed:
        return rows
    lines = rows.view(np.uint8).reshape(len(rows), -1, -(-shape.row // 8))
    bits = np.unpackbits(lines, axis=-1, bitorder=reading.packed)
    if (padded := bits[..., shape.row :].any(axis=(1, 2))).any():
        raise InputError(
            f"lattice {first + padded.argmax()} has bits set past its last site; "
            "check --size, and the bit order that --packed names"
        )
    return bits[..., : shape.row].view(np.bool_)
