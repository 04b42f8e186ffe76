"""Samples into the store, making only the shards that are not there."""

import json
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from functools import partial

import numpy as np

from spinperc_core.diagnostics import Diagnostics
from spinperc_core.limits import GROUP
from spinperc_core.store import Store
from spinperc_core.store.base import derive_key
from spinperc_core.store.datasets import (
    Arrays,
    Dataset,
    Shard,
    find_dataset,
    find_shard,
    order_of,
    publish,
    shard_capacity,
    write_shard,
)
from spinperc_core.threads import Progress, parallel_map
from spinperc_sampler.calibration import Calibration
from spinperc_sampler.devices import resolve_device
from spinperc_sampler.diagnostics import combine, diagnose_group
from spinperc_sampler.replicas import Step
from spinperc_sampler.sampling import Samples, draw_group, map_groups, version_of
from spinperc_sampler.source import Source, check_range


def sample_into(
    store: Store, source: Source, first: int, count: int, transient: bool, progress: Progress
) -> Dataset:
    check_range(first, count)
    source = resolve_device(source)
    # Transient lattices have keys of their own, so removing them cannot harm another study.
    identity = source.parameters() | {"version": version_of(source), "transient": transient}
    parameters = identity | {"first": first, "count": count}
    key = derive_key("lattices", ".json", **parameters)
    if dataset := find_dataset(store, key):
        return dataset

    capacity = shard_capacity(source.geometry.sites, len(source.model.states))
    finished, reporting = 0, threading.Lock()

    def make_group(number_and_count: tuple[int, int]) -> tuple[list[Shard], Diagnostics]:
        with closing(draw_group(source, *number_and_count, capacity)) as batches:
            return keep_group(*number_and_count, enumerate(batches))

    def keep_group(
        group: int, samples: int, batches: Iterator[tuple[int, Samples]]
    ) -> tuple[list[Shard], Diagnostics]:
        nonlocal finished
        shards, series = [], []
        for index, start in enumerate(range(0, samples, capacity)):
            length = min(capacity, samples - start)
            place = {"first": group * GROUP + start, "count": length}
            shard_key = derive_key("lattices", ".npz", **identity, **place)
            if found := find_shard(store, shard_key, length):
                shard, arrays = found
            else:  # the chains must pass through the earlier shards' samples all the same
                batch = next(batch for i, batch in batches if i == index)
                arrays = _arrays(batch, source.model.is_signed)
                # On the compute pool, or all the groups of a GPU would upload at once.
                (shard,) = parallel_map(partial(write_shard, store, shard_key, length), [arrays])
            shards.append(shard)
            series.append([arrays["chain"], arrays["energy"], order_of(arrays)])
            with reporting:
                finished += length
                progress(finished, count)
        columns = map(np.concatenate, zip(*series, strict=True))
        return shards, diagnose_group(source.device, _calibration(arrays), *columns)

    made = list(map_groups(make_group, source, first, count))
    shards = [shard for group, _ in made for shard in group]
    notes = {"diagnostics": asdict(combine([diagnostics for _, diagnostics in made]))}
    values = tuple(source.model.states)
    dataset = Dataset(key, source.geometry, parameters, shards, notes, None, transient, values)
    return publish(store, dataset)


def _arrays(batch: Samples, signed: bool) -> Arrays:
    calibration = np.array(json.dumps(asdict(batch.calibration)))
    series: Arrays = {
        "chain": batch.chain,
        "energy": batch.energy,
        "magnetization": batch.magnetization,
    }
    if not signed:
        series["order"] = batch.order
    return {"words": batch.lattices.words, **series, "calibration": calibration}


def _calibration(arrays: Arrays) -> Calibration:
    fields = json.loads(arrays["calibration"].item())
    return Calibration(**{**fields, "step": Step(**fields["step"])})
