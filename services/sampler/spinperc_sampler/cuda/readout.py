"""The STAGES stages that end a round: count, turn whole lattices over, and pack.

A round has one tally. Its word r is (unequal bonds) · 2³² + (up spins) of replica r, before the
turn. Its last word has the bits of the replicas that turn over.
"""

import numpy as np

from spinperc_core.rng import Generator
from spinperc_sampler.cuda.generators import advance, logistic
from spinperc_sampler.cuda.runtime import DeviceArray, atomic_add, device
from spinperc_sampler.cuda.sweep import CHAINS, split

STAGES = 4
COUNT, CHOOSE, TURN, PACK = range(STAGES)
TALLY = CHAINS + 1  # words

_MOST_RUNS = 1 << 13  # few atomic sums; and a run of the largest lattice has under 2¹⁶ bonds


@device
def fill(words: DeviceArray, lane: int, lanes: int, value: np.uint64) -> None:
    for i in range(lane, len(words), lanes):
        words[i] = value


@device
def count(
    spins: DeviceArray, size: int, layer: int, lane: int, lanes: int, tally: DeviceArray
) -> None:
    """A task counts replicas r, r + 16, r + 32 and r + 48 on a run of sites, in 16 bits each."""
    sites, runs = len(spins), min(max(1, lanes >> 4), _MOST_RUNS)
    length = split(sites + runs - 1, runs)[0]
    every_sixteenth, low = np.uint64(0x0001_0001_0001_0001), np.uint64(0xFFFF)
    for task in range(lane, 16 * runs, lanes):
        first, replica = (task >> 4) * length, task & 15
        shift, up, unequal = np.uint64(replica), np.uint64(0), np.uint64(0)
        column, x = split(first, layer)[1], split(first, size)[1]
        for site in range(first, min(first + length, sites)):
            right = site + 1 if x < size - 1 else site + 1 - size
            front = site + size if column + size < layer else site + size - layer  # itself in 2D
            above = site + layer if site + layer < sites else column
            spin = spins[site]
            up += (spin >> shift) & every_sixteenth
            unequal += ((spin ^ spins[right]) >> shift) & every_sixteenth
            unequal += ((spin ^ spins[front]) >> shift) & every_sixteenth
            unequal += ((spin ^ spins[above]) >> shift) & every_sixteenth
            x = x + 1 if x < size - 1 else 0
            column = column + 1 if column < layer - 1 else 0
        for place in range(0, CHAINS, 16):
            shift = np.uint64(place)
            both = (((unequal >> shift) & low) << np.uint64(32)) | ((up >> shift) & low)
            atomic_add(tally, replica + place, both)


@device
def choose(
    sites: int, lane: int, lanes: int, tally: DeviceArray, generator: Generator, field: float
) -> None:
    """A heat-bath flip of whole lattices, which local updates never make. `field` is 2H/T."""
    for replica in range(lane, CHAINS, lanes):
        up = np.int64(tally[replica] & np.uint64(0xFFFF_FFFF))
        generator, bits = advance(generator)
        if logistic(bits) < field * (sites - 2 * up):
            atomic_add(tally, CHAINS, np.uint64(1) << np.uint64(replica))


@device
def turn(spins: DeviceArray, lane: int, lanes: int, tally: DeviceArray) -> None:
    chosen = tally[CHAINS]
    for site in range(lane, len(spins), lanes):
        spins[site] ^= chosen


@device
def pack(spins: DeviceArray, lane: int, lanes: int, out: DeviceArray) -> None:
    """Write each replica to its row of `out`."""
    for task in range(lane, CHAINS * out.shape[1], lanes):
        word, replica = task >> 6, task & 63  # so a warp reads the same sites
        bits = np.uint64(0)
        for i in range(min(64, len(spins) - 64 * word)):
            bits |= ((spins[64 * word + i] >> np.uint64(replica)) & np.uint64(1)) << np.uint64(i)
        out[replica, word] = bits
