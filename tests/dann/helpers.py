import numpy as np

from spinperc_core.geometry import Geometry
from spinperc_core.lattice import pack
from spinperc_core.store.datasets import Dataset, publish, write_shard
from spinperc_dann.convolution import rounded_filters
from spinperc_dann.weights import initial_weights, to_bfloat16

CONTROLS = np.round(np.linspace(1, 3, 21), 2)


def step_at(centre):
    """A density that falls from 0.8 to 0.2, symmetrically about `centre`."""
    return lambda control: 0.5 - 0.3 * np.tanh((control - centre) / 0.2)


def store_points(store, density, controls=CONTROLS, count=128, size=10, chain=None, label="x"):
    """Independent sites in 2D at each control value. Returns (control, reference) pairs."""
    random, points = np.random.default_rng(1), []
    chain = np.arange(count, dtype=np.int32) % 16 if chain is None else chain
    for i, control in enumerate(controls):
        words = pack(random.random((count, size, size)) < density(control)).words
        shard = write_shard(store, f"{label}/{i}.npz", count, {"words": words, "chain": chain})
        dataset = publish(store, Dataset(f"{label}/{i}.json", Geometry.of(size, 2), {}, [shard]))
        points.append((float(control), dataset.key))
    return points


def random_weights(size, dim, seed=0):
    """With no two normalisations alike, and scales of both signs."""
    random = np.random.default_rng(seed)
    weights = initial_weights((size,) * dim, random)
    for name, array in weights.items():
        if name.endswith("variance"):
            array[:] = random.uniform(0.5, 2, array.shape)
        elif not name.endswith("kernel"):
            array[:] = random.normal(0, 0.7, array.shape)
    weights["conv_kernel"] = rounded_filters(weights["conv_kernel"])
    return {**weights, "dense_kernel": to_bfloat16(weights["dense_kernel"])}


def store_model(store, size, dim=3, seed=0, **made):
    """The reference of an ensemble of three random networks, and their weights."""
    folder = f"models/{size}-{dim}-{seed}"
    members = [random_weights(size, dim, 3 * seed + i) for i in range(3)]
    shards = [write_shard(store, f"{folder}/{i}.npz", 0, each) for i, each in enumerate(members)]
    made = {"input": "largest", "masks_only": False, "bond_probability": None, **made}
    notes = {"members": [shard.key for shard in shards]}
    return publish(
        store, Dataset(f"{folder}/m.json", Geometry.of(size, dim), made, shards, notes)
    ).key, members
