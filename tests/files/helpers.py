import json

import h5py
import numpy as np
from typer.testing import CliRunner

from spinperc.cli import app
from spinperc.files.lattices import read_batches
from spinperc.files.reading import Reading
from spinperc_core.geometry import Geometry
from spinperc_core.store.datasets import Dataset, publish, write_shard
from spinperc_dann.registry import publish_version
from spinperc_dann.weights import initial_weights


def random_spins(*shape, seed=0):
    return np.random.default_rng(seed).choice(np.array([-1, 1], np.int8), shape)


def read(*paths, **options):
    """The spins of all the batches, and their control values or None."""
    batches = list(read_batches(paths, Reading(**options)))
    spins = np.concatenate([batch.lattices.spins() for batch in batches])
    if batches[0].controls is None:
        return spins, None
    return spins, np.concatenate([batch.controls for batch in batches]).tolist()


def spinperc(*arguments):
    """What the command prints. Its refusals are raised."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def publish_untrained(store, name, size, dim, seed=0):
    """Serve an ensemble of two networks with random weights. Returns its reference."""
    folder, random = f"models/{size}-{seed}", np.random.default_rng(seed)
    shards = [
        write_shard(store, f"{folder}/{i}.npz", 0, initial_weights((size,) * dim, random))
        for i in range(2)
    ]
    made = {"input": "largest", "masks_only": False, "bond_probability": None}
    notes = {"members": [shard.key for shard in shards]}
    model = publish(
        store, Dataset(f"{folder}/manifest.json", Geometry.of(size, dim), made, shards, notes)
    )
    publish_version(store, name, [model.key])
    return model.key


def write_mcising(path, by_temperature, geometry="square", **parameters):
    """The layout of a checkpoint of mcising 1.1."""
    with h5py.File(path, "w") as file:
        lattice = {"lattice_type": geometry, "j1": 1.0, "j2": 0.0, "j3": 0.0, "h": 0.0}
        lattice |= parameters
        file.create_group("metadata").attrs["config_json"] = json.dumps({"lattice": lattice})
        for temperature, spins in by_temperature.items():
            group = file.create_group(f"T={temperature:.6f}")
            group.attrs["temperature"] = temperature
            group.create_dataset("configurations", data=spins, compression="gzip")
            group["energy"] = np.zeros(len(spins))
            group["staggered_magnetization"] = np.zeros((len(spins), 4))
        file["sim_state/spins"] = spins[-1]
    return path
