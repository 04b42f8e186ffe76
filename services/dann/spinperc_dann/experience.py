"""What an ensemble was trained on: the regions of `likeness`, for its spins and for its masks."""

from typing import Any

import numpy as np

from spinperc_core.errors import DamagedError, NotFoundError, StoreError
from spinperc_core.store import Store
from spinperc_core.store.datasets import Dataset, open_dataset, read_lattices
from spinperc_core.threads import parallel_map
from spinperc_dann.likeness import Region, Values, describe


def ignores_sign(network_input: str, kind: str) -> bool:
    """Whether the network's input stays the same when a lattice of this kind is flipped."""
    return kind == "spins" and network_input in ("largest", "largest-minority")


def survey(store: Store, parameters: dict[str, Any]) -> dict[str, Any]:
    """The regions of the model with these parameters, by kind of lattice, for its manifest."""
    inputs = [open_dataset(store, key) for key in parameters["datasets"]]
    if parameters["ordered_at_high"]:
        inputs.reverse()
    scans = {"spins" if parameters["input"] == "spins" else "mask": inputs}
    if "mask" in scans and all("source" in each.parameters for each in inputs):
        sources = [open_dataset(store, each.parameters["source"]) for each in inputs]
        if not any(each.transient or len(each.values) > 2 for each in sources):
            scans["spins"] = sources
    return {
        kind: _survey_scan(store, datasets, ignores_sign(parameters["input"], kind))
        for kind, datasets in scans.items()
    }


def _survey_scan(store: Store, datasets: list[Dataset], either_sign: bool) -> dict[str, list]:
    def described(dataset: Dataset) -> Values:
        ends = dict.fromkeys([dataset.shards[0], dataset.shards[-1]])  # enough, however many
        batches = (read_lattices(store, dataset, shard)[0] for shard in ends)
        return np.concatenate([describe(batch, either_sign) for batch in batches])

    region = Region.of(list(parallel_map(described, datasets)), datasets[0].geometry.sites)
    return {name: boxes.tolist() for name, boxes in vars(region).items()}


def regions_of(store: Store, model: Dataset) -> dict[str, Region]:
    """Version 0.1.0 noted none, so its models' lattices are surveyed, if the store has them."""
    noted = model.notes.get("regions", {})
    if not noted and "datasets" in model.parameters:
        try:
            noted = survey(store, model.parameters)
        except (NotFoundError, DamagedError, StoreError):
            return {}
    return {
        kind: Region(np.array(boxes["scanned"]), np.array(boxes["beyond"]))
        for kind, boxes in noted.items()
    }
