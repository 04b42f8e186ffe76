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
    kept = [completed for completed in ledger.at() if completed.order.kept]
    if not kept:
        return []
    sizes = [
        each.order.size for each in kept if study.system.sites(each.order.size) <= _LARGEST_DRAWN
    ]
    if not sizes:
        return []
    scan = [completed for completed in ledger.at(max(sizes)) if completed.order.kept]
    largest = np.array([completed.observables.mean("s_max") for completed in scan])
    rising = np.abs(largest - largest.min() - 0.5 * np.ptp(largest)).argmin()
    return [
        Snapshot(
            completed.order.control,
            _first(store, completed.lattices).states()[0],
            _first(store, completed.masks).mask()[0] if completed.masks else None,
        )
        for completed in (scan[i] for i in dict.fromkeys([largest.argmin(), rising]))
    ]


def _first(store: Store, key: str) -> Lattices:
    dataset = open_dataset(store, key)
    return read_lattices(store, dataset, dataset.shards[0])[0][:1]
