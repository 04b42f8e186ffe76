"""Files that NumPy, h5py and pandas open, written a shard at a time."""

import csv
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from spinperc_core.geometry import Geometry
from spinperc_core.lattice import Lattices
from spinperc_core.models.built_in import BUILT_IN
from spinperc_core.models.imported import IMPORTED

UNPACKED_SITES = 1 << 24  # at a time

Scalars = Mapping[str, float | str]


def stated(model: str, geometry: Geometry, states: int) -> dict[str, float | str]:
    """What a file says of its lattices, so that no reader takes them for others."""
    fields: dict[str, float | str] = {"dim": geometry.dim}
    if not geometry.is_plain:
        fields |= {"lattice": geometry.lattice, "boundary": geometry.boundary}
        fields["shape"] = "x".join(map(str, geometry.shape))
    if states > 2:
        fields["q"] = states
    if model not in ("ising", "site"):
        fields["model"] = model
    if model not in BUILT_IN | IMPORTED:  # so that no Ising energy is taken
        fields["couplings"] = f"those of {model}"
    return fields


def write_npy(
    file: IO[bytes], name: str, shape: tuple[int, ...], shards: Iterable[Lattices]
) -> None:
    header = {"descr": _dtype(name).str, "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(file, header)
    for values in _unpacked(name, shards):
        file.write(values.data)


def write_npz(
    path: Path, name: str, shape: tuple[int, ...], shards: Iterable[Lattices], scalars: Scalars
) -> None:
    """`name` is "spins", for int8, or "masks", for bool."""
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            write_npy(member, name, shape, shards)
        for key, value in scalars.items():
            with archive.open(f"{key}.npy", "w") as member:
                npy.write_array(member, np.asarray(value))


def write_hdf5(
    path: Path, name: str, shape: tuple[int, ...], shards: Iterable[Lattices], scalars: Scalars
) -> None:
    import h5py

    chunks = (min(shape[0], max(1, (1 << 18) // int(np.prod(shape[1:])))), *shape[1:])
    with h5py.File(path, "x") as file:
        file.attrs.update(scalars)
        array = file.create_dataset(name, shape, _dtype(name), chunks=chunks, compression=1)
        first = 0
        for values in _unpacked(name, shards):
            array[first : first + len(values)] = values
            first += len(values)


def write_csv(path: Path, parts: Iterable[Mapping[str, NDArray]]) -> None:
    """Each part has the same columns. A 2D one becomes name_0, name_1 and so on."""
    with path.open("x", newline="") as file:
        writer = csv.writer(file)
        for number, part in enumerate(parts):
            columns = dict(column for item in part.items() for column in _flat(*item))
            if not number:
                writer.writerow(columns)
            writer.writerows(zip(*columns.values(), strict=True))


def _flat(name: str, values: NDArray) -> Iterator[tuple[str, list[Any]]]:
    if values.ndim == 1:
        yield name, (values.astype(np.int8) if values.dtype == bool else values).tolist()
        return
    for index in range(values.shape[1]):
        yield from _flat(f"{name}_{index}", values[:, index])


def _dtype(name: str) -> np.dtype:
    return np.dtype(np.int8 if name == "spins" else np.bool_)


def _unpacked(name: str, shards: Iterable[Lattices]) -> Iterator[NDArray]:
    for shard in shards:
        step = max(1, UNPACKED_SITES // shard.sites)
        for start in range(0, len(shard), step):
            part = shard[start : start + step]
            yield part.spins() if name == "spins" else part.mask()
