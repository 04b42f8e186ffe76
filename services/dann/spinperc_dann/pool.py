"""Lattices held in memory for training or evaluation, and random batches of them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from spinperc_core.geometry import Geometry
from spinperc_core.jit import kernel
from spinperc_core.lattice import Lattices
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
    geometry, count = lattices.geometry, len(lattices)
    shape, symmetries = np.array(geometry.shape), _symmetries(geometry)
    axes, reverse = symmetries[random.integers(len(symmetries), size=count)].swapaxes(0, 1)
    places = np.arange(shape.max())
    places = np.where(reverse[..., None], shape[:, None] - 1 - places, places)
    if geometry.periodic:  # by whole cells
        cells = random.integers(geometry.sides, size=(count, geometry.dim))
        places = (places + (cells * (shape // geometry.sides))[..., None]) % shape[:, None]
    strides = geometry.sites // np.cumprod(shape)
    offsets = (places * strides[axes][..., None])[:, ::-1].astype(np.uint32)
    sites = np.empty((count, *(1, *geometry.shape)[-3:]), np.uint8)
    _gather(lattices.mask().view(np.uint8).reshape(count, -1), offsets, sites)
    return sites.reshape(count, *geometry.shape)


@kernel
def _gather(source: Bytes, offsets: NDArray[np.uint32], out: Bytes) -> None:
    for lattice in range(len(out)):
        own, along = source[lattice], offsets[lattice]
        for z in range(out.shape[1]):
            plane = along[2, z] if len(along) == 3 else np.uint32(0)
            for y in range(out.shape[2]):
                row = plane + along[1, y]
                for x in range(out.shape[3]):
                    out[lattice, z, y, x] = own[row + along[0, x]]
