"""Sums over the bonds of packed lattices, from which models take their energy."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from spinperc_core.geometry import Geometry
from spinperc_core.jit import kernel
from spinperc_core.lattice import Lattices, Words, word_count
from spinperc_core.simd import popcount
from spinperc_core.threads import parallel_slices

Counts = NDArray[np.int64]
Floats = NDArray[np.float64]


def bond_count(geometry: Geometry) -> int:
    return _strides(geometry)[2]


def unequal_bonds(lattices: Lattices) -> Counts:
    """The number of bonds whose ends are in different states."""
    distances, starts, _ = _strides(lattices.geometry)
    counts = np.empty(len(lattices), np.int64)
    parallel_slices(
        lambda rows: _count_unequal(lattices.words[rows], distances, starts, counts[rows]),
        len(lattices),
        lattices.sites,
    )
    return counts


def bond_sum(lattices: Lattices, table: Floats) -> Floats:
    """The sum over bonds of a table's entry for the states at their ends."""
    states = lattices.states().reshape(len(lattices), -1)
    return _sum_pairs(states, *lattices.geometry.edges(), table)


@lru_cache(maxsize=8)
def _strides(geometry: Geometry) -> tuple[Counts, Words, int]:
    """Every bond joins a site i to i + d. For each d, the mask of the sites i; and their total."""
    distances, starts = [], []
    for distance, sites in geometry.strides():
        octets = np.packbits(sites, bitorder="little")
        padding = 8 * word_count(geometry.sites) - len(octets)
        distances.append(distance)
        starts.append(np.pad(octets, (0, padding)).view(np.uint64))
    return np.array(distances), np.array(starts), int(np.bitwise_count(starts).sum())


@kernel
def _count_unequal(words: Words, distances: Counts, starts: Words, out: Counts) -> None:
    width = starts.shape[1]
    planes = words.shape[1] // width
    padded, differ = np.zeros((planes, width + 1), np.uint64), np.zeros(width, np.uint64)
    for row in range(len(words)):
        for plane in range(planes):
            for w in range(width):
                padded[plane, w] = words[row, plane * width + w]
        total = 0
        for bond in range(len(distances)):
            skipped, shift = distances[bond] // 64, np.uint64(distances[bond] % 64)
            rest, mask = np.uint64(63) - shift, starts[bond]
            if planes == 1:  # one pass is enough
                own, ahead = padded[0], padded[0, skipped:]
                for w in range(width - skipped):
                    other = (ahead[w] >> shift) | (ahead[w + 1] << rest << np.uint64(1))
                    total += popcount((own[w] ^ other) & mask[w])
                continue
            for plane in range(planes):
                own, ahead = padded[plane], padded[plane, skipped:]
                earlier = ~np.uint64(0) if plane else np.uint64(0)
                for w in range(width - skipped):
                    other = (ahead[w] >> shift) | (ahead[w + 1] << rest << np.uint64(1))
                    differ[w] = (differ[w] & earlier) | (own[w] ^ other)
            for w in range(width - skipped):
                total += popcount(differ[w] & mask[w])
        out[row] = total


@kernel
def _sum_pairs(states: NDArray[np.uint8], first: NDArray, second: NDArray, table: Floats) -> Floats:
    sums = np.zeros(len(states))
    for row in range(len(states)):
        own, total = states[row], 0.0
        for bond in range(len(first)):
            total += table[own[np.uint32(first[bond])], own[np.uint32(second[bond])]]
        sums[row] = total
    return sums
