"""Learning by confusion: one network, with a head for each split of the scan.

The network sees a glimpse of a lattice: 5 × 5 of its sites, spread evenly over a plane. From a
whole lattice it could read the control value anywhere, and best where the input fluctuates least,
which is away from the transition. A glimpse has the same few bits at every size, so what it shows
changes fastest where the large scales do.

Each half of the lattices trains a network, which then judges the other half.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.random import Generator

from spinperc_core.blocks import Blocks
from spinperc_core.errors import DamagedError
from spinperc_core.lattice import Lattices, pack
from spinperc_core.rng import stream
from spinperc_core.store.base import derive_key
from spinperc_core.store.datasets import (
    Arrays,
    Dataset,
    ensure_shard,
    find_dataset,
    publish,
    read_shard,
)
from spinperc_core.threads import Progress, checkpoint, no_progress, parallel_map
from spinperc_dann.calibration import settled
from spinperc_dann.convolution import Bytes
from spinperc_dann.inference import Extractor, logistic
from spinperc_dann.objectives import EverySplit
from spinperc_dann.pool import Integers, Pool
from spinperc_dann.scan import Scan
from spinperc_dann.training import Trainer, device
from spinperc_dann.weights import Weights, initial_weights, normalisation, normalised

ALGORITHM = 1
FOLDER = "confusion"

GLIMPSE = 5, 5  # the least that the convolution and the pooling take
STEPS, BATCH_SIZE = 400, 256
REACH = 0.1  # of a head, as a share of the scan
SAMPLES, GLIMPSES = 4096, 16  # of each point in each half, at most; of each lattice that is judged


def confuse(scan: Scan, seed: int, progress: Progress = no_progress) -> tuple[str, list[Blocks]]:
    """The stored outputs' reference, and the blocks of dann.proto's ConfuseResult, ascending."""
    parameters = {"seed": seed, **scan.identity(), "device": device(), "algorithm": ALGORITHM}
    key = derive_key(FOLDER, ".json", **parameters)
    with suppress(DamagedError):
        if found := find_dataset(scan.store, key):
            return key, Blocks.unstacked(read_shard(scan.store, found, found.shards[0]))

    def make() -> Arrays:
        halves = scan.pools(np.full(len(scan.controls), SAMPLES))
        progress(1, 3)

        def judged_by(half: int) -> list[Blocks]:
            random = stream("confusion", seed, scan.geometry.size, half)
            weights = _learn(scan, halves[half], random)
            progress(2, 3)
            return list(_judge(weights, halves[1 - half], random))

        first, second = parallel_map(judged_by, (0, 1))
        return Blocks.stacked([a + b for a, b in zip(first, second, strict=True)])

    shard, sums = ensure_shard(scan.store, derive_key(FOLDER, ".npz", **parameters), 0, make)
    publish(scan.store, Dataset(key, scan.geometry, parameters, [shard]))
    return key, Blocks.unstacked(sums)


def glimpses(lattices: Lattices, rows: Integers, random: Generator) -> Bytes:
    """One of each of these lattices, from a random place, in the plane of the last two axes."""
    *planes, height, width = lattices.geometry.shape

    def spread(side: int, count: int) -> Integers:
        steps = np.arange(count) * max(side, count) // count
        return (random.integers(side, size=(len(rows), 1)) + steps) % side

    plane = random.integers(planes[0] if planes else 1, size=(len(rows), 1))
    lines = (plane * height + spread(height, GLIMPSE[0])) * width
    sites = lines[:, :, None] + spread(width, GLIMPSE[1])[:, None, :]
    octets = lattices.words.view(np.uint8)[rows[:, None, None], sites >> 3]
    return (octets >> (sites & 7).astype(np.uint8)) & 1


def _learn(scan: Scan, pool: Pool, random: Generator) -> Weights:
    points, starts = len(scan.controls), np.cumsum(pool.counts) - pool.counts
    each = -(-BATCH_SIZE // points)

    def batch(count: int) -> Bytes:
        checkpoint()
        rows = np.repeat(starts, count) + random.integers(np.repeat(pool.counts, count))
        return glimpses(pool.lattices, rows, random)

    objective = EverySplit(tuple(scan.controls), REACH * np.ptp(scan.controls))
    start = initial_weights(GLIMPSE, random, labels=points - 1)
    batches = (batch(each) for _ in range(STEPS))
    trained, _ = Trainer(GLIMPSE, each * points).train(objective, start, batches)
    return settled(trained, pack(batch(16 * each)))[0]


def _judge(weights: Weights, pool: Pool, random: Generator) -> Iterator[Blocks]:
    network, (scale, shift) = Extractor([weights], GLIMPSE), normalisation(weights, "label")
    for point, rows in enumerate(pool.by_point(np.arange(len(pool.lattices)))):
        checkpoint()
        heads = np.clip([point - 1, point], 0, len(scale) - 1)
        (hidden,) = network.hidden(glimpses(pool.lattices, np.repeat(rows, GLIMPSES), random))
        features = np.maximum(normalised(weights, "dense", hidden), 0)
        logits = features @ weights["label_kernel"][:, heads] * scale[heads] + shift[heads]
        below, above = logistic(logits.T.astype(float)).reshape(2, len(rows), GLIMPSES)
        columns = {"below": below, "below_squared": below**2}
        columns |= {"above": above, "above_squared": above**2}
        yield Blocks.of(pool.chain[rows], {name: x.mean(axis=1) for name, x in columns.items()})
