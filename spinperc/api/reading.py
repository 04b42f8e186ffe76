"""Users' files in Python: `read_lattices`, `import_lattices` and `read_table`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinperc.files.importing import import_batches
from spinperc.files.lattices import Batch, read_batches
from spinperc.files.reading import Reading
from spinperc.files.tables import read_tables
from spinperc_core.errors import InputError
from spinperc_core.lattice import Lattices
from spinperc_core.settings import load_settings
from spinperc_core.store import open_store
from spinperc_core.store.catalog import Entry, ImportedPoint

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


@dataclass(frozen=True, eq=False)
class FileLattices:
    """`lattices` are packed and know their edges; the other functions take them as they are."""

    lattices: Lattices = field(repr=False)
    control: NDArray[np.float64] | None = field(repr=False)  # of each lattice
    control_name: str  # T, p, level, or the one that was given
    subject: str  # "up" if the other sites are empty, and otherwise "all"
    field: float
    couplings: str  # those that differ from the ferromagnet's

    @cached_property
    def spins(self) -> NDArray[np.int8]:
        """±1, where occupied is +1, or the states 0 … q − 1. The first axis is the lattice."""
        return self.lattices.spins()


def read_lattices(paths: Paths, **options: Any) -> FileLattices:
    """Lattices of one shape, from a file or several.

    The keywords are the options of `spinperc clusters`, as in `shape=(20, 36)`, `boundary="open"`,
    `temperature_file="T.txt"` or `above=[90, 100, 110]`.
    """
    batches = list(read_batches(_paths(paths), _reading(options)))
    first = batches[0]
    for batch in batches:
        if batch.about.doubt:
            raise InputError(batch.about.doubt)
        if _kind(batch) != _kind(first):
            raise InputError(
                f"{batch.path} differs from {first.path} in shape or system; read them apart"
            )
    controls = [batch.controls for batch in batches if batch.controls is not None]
    return FileLattices(
        replace(first.lattices, words=np.concatenate([b.lattices.words for b in batches])),
        np.concatenate(controls) if controls else None,
        first.about.symbol,
        "up" if first.about.empty else "all",
        first.about.field,
        ", ".join(first.about.couplings.values()),
    )


def import_lattices(paths: Paths, name: str, **options: Any) -> list[ImportedPoint]:
    """Put lattices in the store, for a study's `imported`. Keywords are as in `read_lattices`."""
    entry = store_batches(name, read_batches(_paths(paths), _reading(options)))
    return [ImportedPoint(**point) for point in entry.details["points"]]


def store_batches(name: str, batches: Iterable[Batch]) -> Entry:
    settings = load_settings()
    return import_batches(open_store(settings), name, batches, settings.home)


def read_table(paths: Paths, columns: Sequence[str | int] = ()) -> NDArray[np.float64]:
    """L, x, y and any errors, as `spinperc fss` reads them: `collapse(*read_table(path))`."""
    names = columns.split(",") if isinstance(columns, str) else list(map(str, columns))
    return read_tables(_paths(paths), names)


def _kind(batch: Batch) -> tuple[Any, ...]:
    about = batch.about
    return batch.lattices.geometry, about.symbol, about.empty, about.field, about.couplings


def _paths(paths: Paths) -> list[Path]:
    listed = [paths] if isinstance(paths, str | PathLike) else list(paths)
    if not listed:
        raise InputError("no file is given")
    return [Path(path).expanduser() for path in listed]


def _reading(options: dict[str, Any]) -> Reading:
    """Where the command takes a list as text, Python may pass the list."""
    known = [each.name for each in fields(Reading)]
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if name not in known:
            raise InputError(f"{name} is no option; the options are {', '.join(known)}")
        if name in ("shape", "aspect", "above", "below", "ignore", "tiles"):
            given[name] = ",".join(map(str, np.ravel(value)))
        elif name.endswith("_file"):
            given[name] = Path(value).expanduser()
        elif name.endswith("_key"):
            given[name] = str(value)
    return Reading(**given)
