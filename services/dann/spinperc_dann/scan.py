"""The stored inputs of one size, read into bounded pools for training and for evaluation.

In each shard, the first half of each chain is for training and the second half is held out. So
the held-out lattices cover every chain, and few of them follow a training lattice in time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spinperc_core.blocks import BLOCKS
from spinperc_core.errors import InputError
from spinperc_core.geometry import Geometry
from spinperc_core.lattice import Lattices, word_count
from spinperc_core.store import Store
from spinperc_core.store.datasets import Dataset, open_dataset, read_lattices
from spinperc_core.threads import checkpoint, parallel_map
from spinperc_dann.pool import Integers, Pool

POOL_BYTES = 128 << 20
FEWEST_KEPT = 16  # of each point in each pool, whatever the memory
FEWEST_SAMPLES = 8


@dataclass(frozen=True, eq=False)
class Scan:
    store: Store
    datasets: list[Dataset]
    controls: NDArray[np.float64]  # ascending

    @property
    def geometry(self) -> Geometry:
        return self.datasets[0].geometry

    def identity(self) -> dict[str, list]:
        return {"controls": self.controls.tolist(), "datasets": [d.key for d in self.datasets]}

    def pools(self, wanted: Integers) -> tuple[Pool, Pool]:
        """Training and held-out lattices: up to `wanted` of each point, memory allowing."""
        room = POOL_BYTES // (8 * word_count(self.geometry.sites))
        wanted = np.minimum(wanted, [(each.count + 1) // 2 for each in self.datasets])
        limits = np.maximum(wanted * min(1, room / wanted.sum()), FEWEST_KEPT).astype(int)
        points = list(parallel_map(self._read, zip(self.datasets, limits, strict=True)))

        def joined(side: int) -> Pool:
            words, chains = zip(*(point[side] for point in points), strict=True)
            lattices = Lattices(np.concatenate(words), self.geometry)
            return Pool(lattices, np.concatenate(chains), np.array(list(map(len, words))))

        return joined(0), joined(1)

    def _read(self, point: tuple[Dataset, int]) -> list[tuple[NDArray, NDArray]]:
        """The words and chains of each side, dealt out over the blocks as evenly as can be."""
        dataset, limit = point
        empty = np.empty((0, word_count(self.geometry.sites)), np.uint64), np.empty(0, np.int32)
        sides: list[tuple[NDArray, NDArray]] = [empty, empty]
        for shard in dataset.shards:
            checkpoint()
            lattices, chain = read_lattices(self.store, dataset, shard)
            held = _held_out(chain)
            for side, rows in enumerate((~held, held)):
                words = np.concatenate([sides[side][0], lattices.words[rows]])
                chains = np.concatenate([sides[side][1], chain[rows]])
                keep = np.argsort(_ranks(chains % BLOCKS), kind="stable")[:limit]
                sides[side] = words[keep], chains[keep]
            blocks = len(np.unique(sides[1][1] % BLOCKS))
            if blocks >= FEWEST_KEPT and all(len(words) == limit for words, _ in sides):
                break
        return sides


def _ranks(groups: NDArray) -> Integers:
    """How many earlier entries are in the same group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _held_out(chain: NDArray) -> NDArray[np.bool_]:
    _, group, lengths = np.unique(chain, return_inverse=True, return_counts=True)
    spare = np.cumsum(lengths % 2) % 2  # chains of odd length take turns in which side gets more
    return _ranks(chain) >= ((lengths + spare) // 2)[group]


def open_scan(store: Store, points: Sequence[tuple[float, str]]) -> Scan:
    """From each point's control value and reference, in any order."""
    controls = np.array(sorted(control for control, _ in points))
    if len(controls) < 2 or not np.isfinite(controls).all() or not np.diff(controls).all():
        raise InputError("points: give at least two, with finite and different control values")
    datasets = [open_dataset(store, key) for _, key in sorted(points)]
    for each in datasets:
        if each.geometry != datasets[0].geometry:
            raise InputError("points: the data sets must all have one size and dimension")
        if len(each.values) > 2:
            raise InputError("points: the network takes masks, or spins of two states")
        if each.count < FEWEST_SAMPLES:
            raise InputError(f"points: {each.key} has fewer than {FEWEST_SAMPLES} lattices")
    return Scan(store, datasets, controls)
