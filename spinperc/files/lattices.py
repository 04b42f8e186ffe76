"""Lattices from users' files, in packed batches of bounded size."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spinperc.files.arrays import Array, Pieces, in_c_order, packed_bytes, with_last_axis_first
from spinperc.files.beside import Beside
from spinperc.files.description import Description, describe
from spinperc.files.foreign import pickled
from spinperc.files.formats import asks_for_volumes, open_arrays
from spinperc.files.images import as_volumes
from spinperc.files.reading import Reading
from spinperc.files.shapes import Arrangement, readings
from spinperc.files.states import States, Survey, levels_below
from spinperc.files.text import blamed_on, distinct
from spinperc.files.tiles import Tiler
from spinperc_core.errors import InputError
from spinperc_core.geometry import Geometry
from spinperc_core.lattice import Lattices, pack, pack_numbers

BATCH_SITES = 1 << 24
BATCH_LATTICES = 1 << 14

_BITS = States((0, 1))

Floats = NDArray[np.float64]
Parts = Iterator[tuple[NDArray, Floats | None]]  # a few lattices at a time, and their controls


@dataclass(frozen=True, eq=False)
class Batch:
    path: Path
    lattices: Lattices
    controls: Floats | None  # of each lattice, if anything tells
    about: Description
    meaning: str  # of the file's values, in words

    @property
    def model(self) -> str:
        return self.about.model(len(self.lattices.values))


def read_batches(paths: Sequence[Path], reading: Reading, masks: bool = False) -> Iterator[Batch]:
    """With `masks`, the value −1 is refused."""
    sources = [[path] for path in distinct(paths)]
    if asks_for_volumes(reading) and len(paths) > 1:
        sources = as_volumes(paths)
    states = _BITS if reading.packed or reading.levels else _survey(sources, reading, masks)
    tiler = Tiler(reading.tile_sides)
    for source in sources:
        with _opened(source, reading) as described:
            for array, about in described:
                meaning = _meaning(states, about, reading)
                with _blamed_on_array(array):
                    parts = _numbered(array, about, states, reading)
                    for sites, controls in _tiled(parts, tiler) if reading.tiles else parts:
                        for lattices, own in _packed(sites, controls, about, states, reading):
                            yield Batch(source[0], lattices, own, about, meaning)


def _survey(sources: list[list[Path]], reading: Reading, masks: bool) -> States:
    survey, count = Survey(), None
    for source in sources:
        with _opened(source, reading) as described:
            for array, about in described:
                with _blamed_on_array(array):
                    survey.add(array, ": ".join(filter(None, [str(source[0]), array.name])))
                count = count or about.states
    return survey.states(count, reading.occupied, masks)


@contextmanager
def _opened(source: list[Path], reading: Reading) -> Iterator[list[tuple[Array, Description]]]:
    """The arrays of lattices in a file. Their shapes are checked before any value is read."""
    path = source[0]
    with blamed_on(path), open_arrays(source, reading) as arrays:
        described = []
        for array in _chosen(arrays, reading):
            with _blamed_on_array(array):
                if array.dtype.hasobject:
                    raise InputError(f"it holds Python objects; {pickled(path, array.name)}")
                if array.dtype.kind not in "biufc":
                    raise InputError(f"it holds {array.dtype}; lattices hold numbers or bool")
                others = [other for other in arrays if other is not array]
                turned = with_last_axis_first(array) if reading.samples_last else array
                beside = Beside(path, turned, [turned, *others], reading.ignored)
                described.append((turned, describe(beside, reading)))
        yield described


def _blamed_on_array(array: Array) -> AbstractContextManager[None]:
    return blamed_on(array.name) if array.name else nullcontext()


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
        raise InputError("it holds no arrays of numbers")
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


def _numbered(array: Array, about: Description, states: States, reading: Reading) -> Parts:
    """For each site, the number of its state, or that of the levels below it."""
    if about.empty and len(states.values) > 2:
        raise InputError(
            f"it has {len(states.values)} states, and sites are either empty or occupied; give "
            "--occupied with the one value that counts, or --above with a level"
        )
    if reading.packed:
        octets = packed_bytes(array)
    elif reading.levels:
        octets = levels_below(array, reading.levels)
    else:
        octets = states.numbers(array)
    found, controls, first = about.arrangement, about.controls, 0
    for rows in _rows(in_c_order(array, octets), found, bool(reading.packed)):
        sites = _unpacked(rows, found, reading, first).reshape(len(rows), *found.shape)
        values = None
        if controls:
            numbers = np.arange(first, first + len(rows))
            values = controls.values[numbers * len(controls.values) // found.count]
        first += len(rows)
        yield sites, values


def _tiled(parts: Parts, tiler: Tiler) -> Parts:
    for images, controls in parts:
        for tiles, origin in tiler.cut(images):
            yield tiles, None if controls is None else controls[origin]


def _packed(
    sites: NDArray, controls: Floats | None, about: Description, states: States, reading: Reading
) -> Iterator[tuple[Lattices, Floats | None]]:
    geometry = Geometry.of_array(sites.shape[1:], about.geometry.lattice, about.geometry.boundary)
    if not reading.levels:
        yield replace(pack_numbers(sites, states.stored), geometry=geometry), controls
    for number, level in enumerate(reading.levels):
        above = sites.view(np.uint8) > number
        lattices = replace(pack(above if reading.above else ~above), geometry=geometry)
        yield lattices, np.full(len(sites), level) if controls is None else controls


def _meaning(states: States, about: Description, reading: Reading) -> str:
    up = "occupied" if about.empty else "up"
    if reading.levels:
        return f"values {'above' if reading.above else 'up to'} the level are {up}"
    if len(states.values) > 2:
        return f"the states are {', '.join(f'{value:g}' for value in states.values)}"
    return f"{states.values[1]:g} is {up} and the rest is {'empty' if about.empty else 'down'}"


def _rows(pieces: Pieces, shape: Arrangement, packed: bool) -> Pieces:
    """Cut the values into batches of whole lattices, one a row."""
    sites = math.prod(shape.shape)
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


def _unpacked(rows: NDArray, shape: Arrangement, reading: Reading, first: int) -> NDArray:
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
