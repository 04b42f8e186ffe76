"""Samples that are kept: in the store under a name, or in a file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from pathlib import Path

from spinperc.api.progress_bars import progress_bars
from spinperc.api.sampling import blocks_of, draw
from spinperc.files.writers import stated, write_npy, write_npz
from spinperc_core.blocks import Blocks
from spinperc_core.diagnostics import Diagnostics
from spinperc_core.errors import DamagedError, InputError
from spinperc_core.models.built_in import BondPercolation
from spinperc_core.store import catalog, open_store
from spinperc_core.store.datasets import order_of, read_shard
from spinperc_core.threads import Progress
from spinperc_flows.progress import Status
from spinperc_sampler.devices import resolve_device
from spinperc_sampler.sampling import ALGORITHM
from spinperc_sampler.source import Source, check_count
from spinperc_sampler.storage import sample_into


@dataclass(frozen=True)
class Kept:
    place: dict[str, str]  # the path, or the name and id
    blocks: Blocks
    diagnostics: Diagnostics


def to_store(source: Source, count: int, name: str | None) -> Kept:
    """Memory does not grow with `count`."""
    _check_keepable(source, count)
    source = resolve_device(source)
    name = _default_name(source) if name is None else catalog.checked_name(name)
    store, parameters = open_store(), source.parameters() | {"count": count}
    key = catalog.entry_key("sample", name, version=ALGORITHM, **parameters)
    entry = catalog.Entry("sample", name, key, details=parameters)
    if catalog.find_entry(store, key) is None:  # keeps `delete --unused` away from the shards
        catalog.write_entry(store, replace(entry, details=parameters | {"finished": False}))

    def make(progress: Progress) -> Kept:
        dataset = sample_into(store, source, 0, count, False, progress)
        shards = (read_shard(store, dataset, shard) for shard in dataset.shards)
        blocks = reduce(add, (blocks_of(s["chain"], s["energy"], order_of(s)) for s in shards))
        catalog.write_entry(store, replace(entry, datasets=[dataset.key]))
        diagnostics = Diagnostics(**dataset.notes["diagnostics"])
        return Kept({"name": name, "id": entry.id}, blocks, diagnostics)

    with _bar() as progress:
        try:
            return make(progress)
        except DamagedError:  # the damaged shards have been withdrawn
            return make(progress)


def to_file(source: Source, count: int, path: Path) -> Kept:
    """The file appears whole or not at all."""
    _check_keepable(source, count)
    source = resolve_device(source)
    if path.suffix.lower() not in (".npz", ".npy"):
        raise InputError(f"--out must end in .npz or .npy, not {path.name!r}")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}; make it, or choose another --out")
    _require_free(path)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as staging:
        with _bar() as progress:
            drawn = draw(source, count, progress)
        partial, shape = Path(staging, path.name), (count, *source.geometry.shape)
        if path.suffix.lower() == ".npz":
            model = source.model
            beside: dict = model.values | stated(model.name, source.geometry, len(model.states))
            beside |= {"energy": drawn.energy, "magnetization": drawn.magnetization}
            write_npz(partial, "spins", shape, [drawn.lattices], beside)
        else:
            with partial.open("xb") as file:
                write_npy(file, "spins", shape, [drawn.lattices])
        _require_free(path)
        partial.rename(path)
    blocks = blocks_of(drawn.chain, drawn.energy, drawn.order)
    return Kept({"path": str(path)}, blocks, drawn.diagnostics)


def _require_free(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} exists already; choose another --out")


def _default_name(source: Source) -> str:
    model = source.model
    symbol = model.domains()[model.control].symbol
    return f"L{source.geometry.size}_{symbol}{model.values[model.control]}"


def _check_keepable(source: Source, count: int) -> None:
    check_count(count)
    if isinstance(source.model, BondPercolation):
        raise InputError(
            "model: bond percolation has no spins to keep; run a study of it, or pass "
            "spinperc.sample(...).lattices to spinperc.find_clusters"
        )


@contextmanager
def _bar() -> Iterator[Progress]:
    with progress_bars(shown=True) as listener:
        yield lambda done, total: listener(Status({"sample": done / total}))
