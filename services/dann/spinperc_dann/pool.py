"""Lattices held in memory for training or evaluation, and random batches of them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from spinperc_core.geometry import Geometry
from spinperc_core.jit import kernel
from spinperc_core.lattice import Lattices, Words
from spinperc_dann.convolution import Bytes

Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Pool:
    """Point i has the next `counts[i]` of the lattices."""

    lattices: Lattices
    chain: NDArray[np.int32]
    counts: Integers

    def by_point(self, values: NDArray) -> list[NDArray]:
        """Cut up an array that has a row for each lattice."""
        return np.split(values, np.cumsum(self.counts)[:-1])

    def first(self, limits: Integers) -> "Pool":
        """At most so many of each point."""
        points = self.by_point(np.arange(len(self.lattices)))
        rows = np.concatenate([own[:limit] for own, limit in zip(points, limits, strict=True)])
        return Pool(self.lattices[rows], self.chain[rows], np.minimum(self.counts, limits))

    def draw(self, shares: NDArray, count: int, random: np.random.Generator) -> Lattices:
        """A quarter of `count` by each of the first two rows of `shares`, the rest by the third.

        The draws of a row lie at equal steps of probability, so every batch has nearly the same
        make-up, which keeps the statistics of batch normalisation steady.
        """
        sizes = count // 4, count // 4, count - 2 * (count // 4)
        points = np.concatenate(
            [
                np.searchsorted(total / total[-1], (np.arange(n) + random.random()) / n, "right")
                for total, n in zip(np.cumsum(shares, axis=1), sizes, strict=True)
            ]
        )
        starts = np.cumsum(self.counts) - self.counts
        return self.lattices[starts[points] + random.integers(self.counts[points])]


@lru_cache(32)
def _symmetries(geometry: Geometry) -> Integers:
    return np.array(geometry.symmetries())


def shuffled_sites(lattices: Lattices, random: np.random.Generator) -> Bytes:
    """Unpack to 0/1, each lattice moved by a random symmetry of its geometry."""
    geometry = lattices.geometry
    shape, symmetries = np.array(geometry.shape), _symmetries(geometry)
    cell = shape // geometry.sides  # a translation is by whole cells
    shifts = geometry.sides if geometry.periodic else (1,) * geometry.dim
    chances = random.random((len(lattices), 1 + geometry.dim))
    moves = (chances * (len(symmetries), *shifts)).astype(np.int64) * (1, *cell)
    sites = np.empty((len(lattices), *(1, *geometry.shape)[-3:]), np.uint8)
    _gather(lattices.words, shape, symmetries, moves, sites)
    return sites.reshape(len(lattices), *geometry.shape)


@kernel
def _gather(
    words: Words, shape: Integers, symmetries: Integers, moves: Integers, out: Bytes
) -> None:
    """A move is the number of a symmetry, and then where each axis starts."""
    dim = len(shape)
    strides = np.ones(dim, np.int64)
    for axis in range(dim - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    offsets = np.zeros((3, max(out.shape[1:])), np.uint64)  # in 2D, the first axis has one plane
    for i in range(len(out)):
        for axis in range(dim):
            source, reverse = symmetries[moves[i, 0], 0, axis], symmetries[moves[i, 0], 1, axis]
            for step in range(out.shape[4 - dim + axis]):
                place = moves[i, 1 + axis] + step
                place -= shape[axis] * (place >= shape[axis])
                if reverse:
                    place = shape[axis] - 1 - place
                offsets[3 - dim + axis, step] = place * strides[source]
        own, flat, at = words[i], out[i].reshape(-1), np.uint64(0)
        for z in range(out.shape[1]):
            for y in range(out.shape[2]):
                row = offsets[0, z] + offsets[1, y]
                for x in range(out.shape[3]):
                    site = row + offsets[2, x]
                    flat[at] = own[site >> np.uint64(6)] >> (site & np.uint64(63)) & np.uint64(1)
                    at += np.uint64(1)
