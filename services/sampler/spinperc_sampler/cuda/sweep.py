"""Metropolis sweeps, and packing of the replicas.

Along an axis, sites have the colours 0, 1, 0, 1, …, and the last has 2 if L is odd. The colour of
a site is the sum over the axes, modulo the number of colours, so no neighbours share one. A
lattice is L layers; a layer has L rows in 3D and one in 2D.
"""

from typing import Any

import numpy as np

from spinperc_core.rng import Generator
from spinperc_sampler import metropolis
from spinperc_sampler.cuda.generators import open_generator, save_generator
from spinperc_sampler.cuda.runtime import (
    DeviceArray,
    device,
    kernel,
    shared,
    thread,
    threads,
    wait_for_block,
)

CHAINS = 64

_flips = shared(metropolis.flips)


@device
def split(index: int, by: int) -> tuple[int, int]:
    """divmod, in 32 bits: a GPU takes several times as long over 64."""
    quotient: Any = np.int64(np.uint32(index) // np.uint32(by))
    return quotient, index - quotient * by


@device
def _colour(x: int, size: int) -> int:
    return 2 if size & 1 and x == size - 1 else x & 1


@device
def _update_colour(
    spins: DeviceArray, size: int, rows: int, digits: DeviceArray, generator: Generator, colour: int
) -> Generator:
    layer, sites = rows * size, len(spins)
    colours = 2 + (size & 1)
    # A thread keeps to one column, so it finds its neighbours once. Spare threads share columns.
    sharing = max(1, split(threads(), layer)[0])
    for task in range(thread(), layer * sharing, threads()):
        share, column = split(task, layer)
        y, x = split(column, size)
        right = 1 if x < size - 1 else 1 - size
        left = -1 if x else size - 1
        front = size if y < rows - 1 else size - layer  # 0 in 2D
        back = -size if y else layer - size
        wanted = split(colour + 2 * colours - _colour(x, size) - _colour(y, size), colours)[1]
        first, end = (wanted, size & ~1) if wanted < 2 else (size - 1, size)
        site = (first + 2 * share) * layer + column
        while site < end * layer:
            above = site + layer if site + layer < sites else column
            below = site - layer if site >= layer else site + sites - layer
            spin = spins[site]
            across = spins[above], spins[below], spins[site + right], spins[site + left]
            neighbours = (*across, spins[site + front], spins[site + back])
            generator, flipped = _flips(generator, spin, neighbours, digits)
            spins[site] = spin ^ flipped
            site += 2 * sharing * layer
    return generator


@device
def _pack(spins: DeviceArray, out: DeviceArray, first: int) -> None:
    words = (len(spins) + 63) >> 6
    for task in range(thread(), CHAINS * words, threads()):
        word, replica = task >> 6, task & 63  # so a warp reads the same sites
        bits = np.uint64(0)
        for i in range(min(64, len(spins) - 64 * word)):
            bits |= (spins[64 * word + i] >> np.uint64(replica) & np.uint64(1)) << np.uint64(i)
        out[first + replica * words + word] = bits


@kernel
def update_colour(
    spins: DeviceArray, size: int, rows: int, digits: DeviceArray, state: DeviceArray, colour: int
) -> None:
    save_generator(state, _update_colour(spins, size, rows, digits, open_generator(state), colour))


@kernel
def pack(spins: DeviceArray, out: DeviceArray, first: int) -> None:
    _pack(spins, out, first)


@kernel
def record_in_one_block(
    spins: DeviceArray,
    size: int,
    rows: int,
    digits: DeviceArray,
    state: DeviceArray,
    sweeps: int,
    rounds: int,
    out: DeviceArray,
) -> None:
    """Many rounds of sweeps and packing in one launch. With no rounds it only sweeps."""
    generator = open_generator(state)
    for done in range(max(1, rounds)):
        for _ in range(sweeps):
            for colour in range(2 + (size & 1)):
                generator = _update_colour(spins, size, rows, digits, generator, colour)
                wait_for_block()
        if rounds:
            _pack(spins, out, done * CHAINS * ((len(spins) + 63) >> 6))
            wait_for_block()
    save_generator(state, generator)


@kernel
def mask(spins: DeviceArray, keep: np.uint64, flip: np.uint64) -> None:
    for site in range(thread(), len(spins), threads()):
        spins[site] = spins[site] & keep ^ flip
