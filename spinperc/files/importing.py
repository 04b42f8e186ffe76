"""Users' lattices become data sets, one for each size and control value.

The files are read to their end, into a temporary file, before the store is touched. So a bad
file leaves nothing behind, and the count of each point is known when its blocks are numbered.
"""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from spinperc.files.lattices import Batch
from spinperc_core.clusters.bonds import Bonds
from spinperc_core.clusters.census import take_census
from spinperc_core.errors import InputError, SpinpercError
from spinperc_core.lattice import Lattices
from spinperc_core.limits import MAX_SAMPLES
from spinperc_core.models.imported import CONTROL, IMPORTED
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
from spinperc_core.unit_cells import DEFAULT_LATTICES

ALGORITHM = 1
IMPORTS = "imports"
BLOCKS = 32  # neighbours in a user's series may be correlated, so they share a block
MAX_POINTS = 10_000


class _Pile:
    """The lattices of one point, as runs of rows in the temporary file."""

    def __init__(self, spool: IO[bytes], like: Lattices) -> None:
        self.spool = spool
        self.geometry, self.values, self.width = like.geometry, like.values, like.words.shape[1]
        self.runs: list[tuple[int, int]] = []
        self.count = 0
        self.digest = hashlib.sha256()

    def add(self, lattices: Lattices) -> None:
        words = lattices.words
        self.runs.append((self.spool.tell(), words.nbytes))
        self.spool.write(words.data)
        self.digest.update(words.data)
        self.count += len(words)

    def shards(self) -> Iterator[Lattices]:
        full = 8 * self.width * shard_capacity(self.geometry.sites, len(self.values))
        held = bytearray()
        for start, length in self.runs:
            self.spool.seek(start)
            held += self.spool.read(length)
            while len(held) >= full:
                yield self._lattices(held[:full])
                del held[:full]
        if held:
            yield self._lattices(held)

    def _lattices(self, data: bytearray) -> Lattices:
        words = np.frombuffer(data, np.uint64).reshape(-1, self.width)
        return Lattices(words, self.geometry, self.values)

    def largest_share(self, subject: str) -> float:
        """That of the largest cluster in a few lattices: enough to tell the ordered side."""
        census = take_census(next(self.shards())[-16:], Bonds())
        return float(census.of(subject).largest.mean() / self.geometry.sites)


def import_batches(store: Store, name: str, batches: Iterable[Batch], scratch: Path) -> Entry:
    """Importing the same lattices under the same name again rewrites them, and so repairs them."""
    checked_name(name)
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=scratch) as spool:
        piles = _sorted_out(name, batches, spool)
        keys = [point.dataset for point, _ in piles]
        details = {"points": [asdict(point) for point, _ in piles]}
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
            for dataset in [_write(store, name, point, pile) for point, pile in piles]:
                publish(store, dataset)
            return write_entry(store, entry)
        except BaseException:
            if new:
                _withdraw(store, entry)
            raise


def _sorted_out(
    name: str, batches: Iterable[Batch], spool: IO[bytes]
) -> list[tuple[ImportedPoint, _Pile]]:
    piles: dict[tuple[int, float], _Pile] = {}
    common: dict[str, Any] = {}
    for batch in batches:
        controls, system = _checked_controls(batch), _system(batch)
        common = common or system
        for key in (key for key in system | common if system.get(key) != common.get(key)):
            raise InputError(
                f"{batch.path} differs in its {key.replace('_', ' ')} from the lattices before "
                f"it ({system.get(key, 'the usual')}, and not {common.get(key, 'the usual')}); "
                "import them separately"
            )
        order = np.argsort(controls, kind="stable")
        values, starts = np.unique(controls[order], return_index=True)
        for control, rows in zip(values.tolist(), np.split(order, starts[1:]), strict=True):
            pile = piles.setdefault((batch.lattices.size, control), _Pile(spool, batch.lattices))
            pile.add(batch.lattices[rows])
            if len(piles) > MAX_POINTS or pile.count > MAX_SAMPLES:
                raise InputError(
                    f"{batch.path}: the limit is {MAX_POINTS:,} pairs of size and temperature, "
                    f"with {MAX_SAMPLES:,} lattices each; round temperatures that nearly agree"
                )
    if not common:
        raise InputError("there are no lattices to import")
    common.pop("proportions", None)  # each point has its sides
    points = []
    for (_, control), pile in sorted(piles.items()):
        place = {"control": control, "count": pile.count, **common, **pile.geometry.fields()}
        content = {"name": name, "sha256": pile.digest.hexdigest(), "algorithm": ALGORITHM}
        point = ImportedPoint(derive_key(IMPORTS, ".json", **place, **content), **place)
        if point.control_name:
            subject = "all" if IMPORTED[point.model].thermal else "up"
            point = replace(point, order=pile.largest_share(subject))
        points.append((point, pile))
    return points


def _checked_controls(batch: Batch) -> NDArray[np.float64]:
    about = batch.about
    if about.doubt:
        raise InputError(about.doubt)
    if batch.controls is None:
        raise InputError(
            f"{batch.path}: nothing gives its temperature; use --temperature, --temperature-key, "
            "--temperature-file or --pattern (for site percolation --probability, and for "
            "anything else that was varied --control)"
        )
    if about.edges_unsaid:
        raise InputError(
            f"{batch.path}: an image does not show its edges; give --boundary open or "
            "--boundary periodic"
        )
    if about.zero_unsaid and len(batch.lattices.values) == 2:
        raise InputError(
            f"{batch.path}: say whether its lower value is empty space, which forms no clusters; "
            "give --zero empty or --zero state"
        )
    if about.field and (about.empty or about.symbol == "H"):
        raise InputError(
            f"{batch.path}: it is given the field {about.field:g}, which neither occupied sites "
            "nor a scan in H can have; --ignore takes the name of what is not a field"
        )
    return batch.controls


def _system(batch: Batch) -> dict[str, Any]:
    """What all of an import shares. The usual is left out, so that it has no part in keys."""
    about, geometry, states = batch.about, batch.lattices.geometry, len(batch.lattices.values)
    proportions = [side / geometry.size for side in geometry.sides]
    unusual = {
        "couplings": ", ".join(about.couplings.values()),
        "lattice": geometry.lattice not in DEFAULT_LATTICES.values() and geometry.lattice,
        "boundary": not geometry.periodic and geometry.boundary,
        "proportions": max(proportions) > 1 and proportions,
        "states": states > 2 and states,
        "control_name": batch.model in IMPORTED and about.symbol,
        "temperature": about.temperature,
    }
    system = {"dim": geometry.dim, "model": batch.model, "field": about.field}
    return system | {key: value for key, value in unusual.items() if value}


def _write(store: Store, name: str, point: ImportedPoint, pile: _Pile) -> Dataset:
    shards, first = [], 0
    for lattices in pile.shards():
        count = len(lattices)
        chain = np.arange(first, first + count) * min(BLOCKS, point.count) // point.count
        key = derive_key(_shard_folder(point.dataset), ".npz", first=first)
        arrays = {"words": lattices.words, "chain": chain.astype(np.int32)}
        shards.append(write_shard(store, key, count, arrays))
        first += count
    parameters = {"model": point.model, "field": point.field, "sha256": pile.digest.hexdigest()}
    if point.control_name:
        parameters |= {CONTROL: point.control, "control_name": point.control_name}
    else:
        parameters["probability" if point.model == "site" else "temperature"] = point.control
    known = {"couplings": point.couplings, "temperature": point.temperature}
    parameters |= {key: value for key, value in known.items() if value}
    return Dataset(
        point.dataset, pile.geometry, parameters, shards, imported=name, values=pile.values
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
