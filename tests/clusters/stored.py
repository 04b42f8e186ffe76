"""Puts lattices into a store as the sampler would."""

import numpy as np

from spinperc_core.lattice import pack
from spinperc_core.store.datasets import Dataset, publish, write_shard


def put_lattices(store, name, spins, rows=1024, transient=False, imported=None, **parameters):
    lattices, chain = pack(spins), np.arange(len(spins), dtype=np.int32) % 64
    shards = []
    for start in range(0, len(lattices), rows):
        arrays = {"words": lattices.words[start:][:rows], "chain": chain[start:][:rows]}
        shards.append(write_shard(store, f"given/{name}-{start}.npz", len(arrays["chain"]), arrays))
    key = f"given/{name}.json"
    return publish(
        store, Dataset(key, lattices.geometry, parameters, shards, {}, imported, transient)
    )
