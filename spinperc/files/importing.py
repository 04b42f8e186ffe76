"""Users' lattices become data sets, one for each size and control value.

The files are read to their end, into a temporary file, before the store is touched. So a bad
file leaves nothing behind, and the count of each point is known when its blocks are numbered.
"""

import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO

import numpy as np

from spinperc.files.lattices import Batch
from spinperc_core.errors import InputError, SpinpercError
from spinperc_core.geometry import Geometry
from spinperc_core.lattice import Words, word_count
from spinperc_core.limits import MAX_SAMPLES
from spinperc_core.store.base import Store, derive_key
from spinperc_core.store.catalog import (
    Entry,
    ImportedPoint,
    checked_name,
    entries_named,
    entry_key,
    find_entry,
    write_entry,
)
from spinperc_core.store.datasets import Dataset, publish, shard_capacity, write_shard

ALGORITHM = 1
IMPORTS = "imports"
BLOCKS = 32  # neighbours in a user's series may be correlated, so they share a block
MAX_POINTS = 10_000


class _Pile:
    """The lattices of one point, as runs of rows in the temporary file."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.spool = spool
        self.runs: list[tuple[int, int]] = []
        self.count = 0
        self.digest = hashlib.sha256()

    def add(self, words: Words) -> None:
        self.runs.append((self.spool.tell(), words.nbytes))
        self.spool.write(words.data)
        self.digest.update(words.data)
        self.count += len(words)

    def shards(self, sites: int) -> Iterator[Words]:
        width = word_count(sites)
        full, held = 8 * width * shard_capacity(sites), bytearray()
        for start, length in self.runs:
            self.spool.seek(start)
            held += self.spool.read(length)
            while len(held) >= full:
                yield np.frombuffer(held[:full], np.uint64).reshape(-1, width)
                del held[:full]
        if held:
            yield np.frombuffer(held, np.uint64).reshape(-1, width)


def import_batches(store: Store, name: str, batches: Iterable[Batch], scratch: Path) -> Entry:
    """Importing the same lattices under the same name again rewrites them, and so repairs them."""
    checked_name(name)
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=scratch) as spool:
        piles = _sorted_out(name, batches, spool)
        keys = [point.dataset for point in piles]
        details = {"points": [asdict(point) for point in piles]}
        entry = Entry("import", name, entry_key("import", name, datasets=keys), keys, {}, details)
        namesakes = entries_named(store, "import", name)
        if other := next((e for e in namesakes if e.key != entry.key and e.finished), None):
            raise InputError(
                f"the name {name!r} is taken by an import of other lattices; choose another, "
                f"or first run: spinperc delete {other.id}"
            )
        new = not any(e.key == entry.key and e.finished for e in namesakes)
        try:
            if new:  # keeps `delete --unused` away from the shards meanwhile
                write_entry(store, replace(entry, details={**details, "finished": False}))
            for dataset in [_write(store, name, point, pile) for point, pile in piles.items()]:
                publish(store, dataset)
            return write_entry(store, entry)
        except BaseException:
            if new:
                _withdraw(store, entry)
            raise


def _sorted_out(
    name: str, batches: Iterable[Batch], spool: IO[bytes]
) -> dict[ImportedPoint, _Pile]:
    piles: dict[tuple[int, float], _Pile] = defaultdict(lambda: _Pile(spool))
    common = None
    for batch in batches:
        if batch.doubt:
            raise InputError(batch.doubt)
        if batch.controls is None:
            raise InputError(
                f"{batch.path}: nothing gives its temperature; use --temperature, "
                "--temperature-key or --pattern (for site percolation, --probability)"
            )
        kind = {"dim": batch.lattices.dim, "model": batch.model, "field": batch.field}
        if batch.couplings:
            kind["couplings"] = ", ".join(batch.couplings.values())
        if kind != (common := common or kind):
            raise InputError(f"{batch.path} has {kind}, unlike {common}; import them separately")
        if batch.model == "site" and batch.field:
            raise InputError(
                f"{batch.path}: site percolation has no field, but it is given {batch.field:g}; "
                "--ignore takes the name of what is not a field"
            )
        order = np.argsort(batch.controls, kind="stable")
        controls, starts = np.unique(batch.controls[order], return_index=True)
        for control, rows in zip(controls.tolist(), np.split(order, starts[1:]), strict=True):
            pile = piles[batch.lattices.size, control]
            pile.add(batch.lattices[rows].words)
            if len(piles) > MAX_POINTS or pile.count > MAX_SAMPLES:
                raise InputError(
                    f"{batch.path}: the limit is {MAX_POINTS:,} pairs of size and temperature, "
                    f"with {MAX_SAMPLES:,} lattices each; round temperatures that nearly agree"
                )
    if common is None:
        raise InputError("there are no lattices to import")
    points = {}
    for (size, control), pile in sorted(piles.items()):
        place: dict = {"size": size, "control": control, "count": pile.count, **common}
        content = {"name": name, "sha256": pile.digest.hexdigest(), "algorithm": ALGORITHM}
        points[ImportedPoint(derive_key(IMPORTS, ".json", **place, **content), **place)] = pile
    return points


def _write(store: Store, name: str, point: ImportedPoint, pile: _Pile) -> Dataset:
    shards, first = [], 0
    for words in pile.shards(point.size**point.dim):
        chain = np.arange(first, first + len(words)) * min(BLOCKS, point.count) // point.count
        key = derive_key(_shard_folder(point.dataset), ".npz", first=first)
        arrays = {"words": words, "chain": chain.astype(np.int32)}
        shards.append(write_shard(store, key, len(words), arrays))
        first += len(words)
    parameters = {
        "model": point.model,
        "temperature" if point.model == "ising" else "probability": point.control,
        "field": point.field,
        "sha256": pile.digest.hexdigest(),
    }
    if point.couplings:
        parameters["couplings"] = point.couplings
    return Dataset(
        point.dataset, Geometry.of(point.size, point.dim), parameters, shards, imported=name
    )


def _shard_folder(manifest: str) -> str:
    return manifest.removesuffix(".json")


def _withdraw(store: Store, entry: Entry) -> None:
    """Give back the room that a failed import took, if the store still answers."""
    with suppress(SpinpercError):
        if (stored := find_entry(store, entry.key)) and stored.finished:  # by another process
            return
        for manifest in entry.datasets:
            store.delete(manifest)
            for key, _ in list(store.list(_shard_folder(manifest))):
                store.delete(key)
        store.delete(entry.key)
