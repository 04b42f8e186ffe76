"""One colour of a Metropolis sweep.

Along an axis, sites have the colours 0, 1, 0, 1, …, and the last has 2 if L is odd. The colour of
a site is the sum over the axes, modulo the number of colours, so no neighbours share one. A
lattice is L layers; a layer has L rows in 3D and one in 2D. A lane is one column of DEPTH layers.
"""

from typing import Any

import numpy as np

from spinperc_core.rng import Generator
from spinperc_sampler import metropolis
from spinperc_sampler.cuda.runtime import DeviceArray, device, shared

CHAINS = 64
DEPTH = 8  # enough sites to pay for a lane's generator, and few enough to give many lanes

_flips = shared(metropolis.flips)


def lane_count(size: int, dim: int) -> int:
    return size ** (dim - 1) * -(-size // DEPTH)


@device
def split(index: int, by: int) -> tuple[int, int]:
    """divmod, in 32 bits: a GPU takes several times as long over 64."""
    quotient: Any = np.int64(np.uint32(index) // np.uint32(by))
    return quotient, index - quotient * by


@device
def _colour(x: int, size: int) -> int:
    return 2 if size & 1 and x == size - 1 else x & 1


@device
def update_colour(
    spins: DeviceArray,
    size: int,
    layer: int,
    lane: int,
    colour: int,
    generator: Generator,
    digits: DeviceArray,
    in_field: bool,
) -> None:
    sites, colours = len(spins), 2 + (size & 1)
    segment, column = split(lane, layer)
    y, x = split(column, size)
    right = 1 if x < size - 1 else 1 - size
    left = -1 if x else size - 1
    front = size if column + size < layer else size - layer  # 0 in 2D
    back = -size if y else layer - size
    wanted = split(colour + 2 * colours - _colour(x, size) - _colour(y, size), colours)[1]
    start, end = DEPTH * segment, min(DEPTH * (segment + 1), size)
    if wanted < 2:
        start, end = start + wanted, min(end, size & ~1)
    else:  # the last layer, which only the last segment reaches
        start = size - 1
    site = start * layer + column
    while site < end * layer:
        above = site + layer if site + layer < sites else column
        below = site - layer if site >= layer else site + sites - layer
        spin = spins[site]
        across = spins[above], spins[below], spins[site + right], spins[site + left]
        neighbours = (*across, spins[site + front], spins[site + back])
        generator, flipped = _flips(generator, spin, neighbours, digits, in_field)
        spins[site] = spin ^ flipped
        site += 2 * layer
