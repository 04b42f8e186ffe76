"""Picks the two lattices that the report draws."""

import numpy as np

from spinperc_core.lattice import Lattices
from spinperc_core.store import Store
from spinperc_core.store.datasets import open_dataset, read_lattices
from spinperc_flows.ledger import Ledger
from spinperc_flows.measurements import Snapshot
from spinperc_flows.study import Study

_LARGEST_DRAWN = 1 << 18  # sites


def take_snapshots(study: Study, store: Store, ledger: Ledger) -> list[Snapshot]:
    """At the largest size kept: where the largest cluster is smallest, and well up its rise."""
    kept = {receipt.order.size for receipt in ledger.at() if receipt.order.kept}
    sizes = [size for size in kept if study.system.sites(size) <= _LARGEST_DRAWN]
    if not sizes:
        return []
    scan = [receipt for receipt in ledger.at(max(sizes)) if receipt.order.kept]
    means = {point.control: point.observables.mean("s_max") for point in ledger.points(max(sizes))}
    largest = np.array([means[receipt.order.control] for receipt in scan])
    rising = np.abs(largest - largest.min() - 0.5 * np.ptp(largest)).argmin()
    return [
        Snapshot(
            receipt.order.control,
            _first(store, receipt.lattices).states()[0],
            _first(store, receipt.masks).mask()[0] if receipt.masks else None,
        )
        for receipt in (scan[i] for i in dict.fromkeys([largest.argmin(), rising]))
    ]


def _first(store: Store, key: str) -> Lattices:
    dataset = open_dataset(store, key)
    return read_lattices(store, dataset, dataset.shards[0])[0][:1]
