"""Picks the two lattices that the report draws."""

import numpy as np

from spinperc_core.lattice import Lattices
from spinperc_core.store import Store
from spinperc_core.store.datasets import open_dataset, read_lattices
from spinperc_flows.ledger import Ledger
from spinperc_flows.measurements import Snapshot

_LARGEST_DRAWN = 1 << 18  # sites


def take_snapshots(store: Store, ledger: Ledger) -> list[Snapshot]:
    """At the largest size kept: where the largest cluster is smallest, and well up its rise."""
    kept = [delivery for delivery in ledger.at() if delivery.order.kept]
    if not kept:
        return []
    dim = open_dataset(store, kept[0].lattices).dim
    sizes = [d.order.size for d in kept if d.order.size**dim <= _LARGEST_DRAWN]
    if not sizes:
        return []
    scan = [delivery for delivery in ledger.at(max(sizes)) if delivery.order.kept]
    largest = np.array([delivery.observables.mean("s_max") for delivery in scan])
    rising = np.abs(largest - largest.min() - 0.5 * np.ptp(largest)).argmin()
    return [
        Snapshot(
            delivery.order.control,
            _first(store, delivery.lattices).spins()[0],
            _first(store, delivery.masks).mask()[0] if delivery.masks else None,
        )
        for delivery in (scan[i] for i in dict.fromkeys([largest.argmin(), rising]))
    ]


def _first(store: Store, key: str) -> Lattices:
    dataset = open_dataset(store, key)
    return read_lattices(store, dataset, dataset.shards[0])[0][:1]
