"""The Swendsen–Wang update of one replica, in STAGES stages, with a lock-free union-find.

A root is only ever hooked under a smaller site, and by compare-and-swap. Any other store puts an
ancestor in place of a parent. So a stale read gives a site of the same cluster, no cycle can form,
and the final root is the cluster's smallest site, whichever thread came first.
"""

import numpy as np

from spinperc_core.rng import Generator
from spinperc_sampler.cuda.generators import advance, logistic
from spinperc_sampler.cuda.runtime import DeviceArray, atomic_add, compare_and_swap, device
from spinperc_sampler.cuda.sweep import split

STAGES = 4
SEPARATE, JOIN, WEIGH, PAINT = range(STAGES)


@device
def _root(parent: DeviceArray, site: int) -> np.int32:
    here = np.int32(site)
    above = parent[here]
    while above != here:
        further = parent[above]
        if further != above:
            parent[here] = further
        here, above = above, further
    return here


@device
def _unite(parent: DeviceArray, one: int, other: int) -> None:
    a, b = _root(parent, one), _root(parent, other)
    while a != b:
        high, b = max(a, b), min(a, b)
        a = compare_and_swap(parent, high, high, b)
        if a == high:
            return
        a = _root(parent, a)


@device
def separate(
    parent: DeviceArray,
    margin: DeviceArray,
    lane: int,
    lanes: int,
    generator: Generator,
    pull: float,
) -> None:
    """Make every site a cluster, and draw the most sites with which it would oppose the field.

    With `pull` = 2|H|/T and a logistic X, n ≤ X / pull has probability 1/(1 + exp(pull · n)).
    """
    for site in range(lane, len(parent), lanes):
        parent[site] = site
        generator, bits = advance(generator)
        if pull:
            margin[site] = np.int32(min(max(logistic(bits) / pull, 0.0), 2.0**30))
        else:
            margin[site] = -np.int32(bits >> np.uint64(63))


@device
def join(
    spins: DeviceArray,
    size: int,
    bit: np.uint64,
    parent: DeviceArray,
    lane: int,
    lanes: int,
    generator: Generator,
    threshold: np.uint64,
) -> None:
    """Bond equal neighbours, with probability threshold / 2⁶⁴."""
    for site in range(lane, len(spins), lanes):
        rest, stride = site, 1
        while stride < len(spins):
            rest, x = split(rest, size)
            neighbour = site + (stride if x < size - 1 else stride * (1 - size))
            generator, bits = advance(generator)
            if bits < threshold and not (spins[site] ^ spins[neighbour]) & bit:
                _unite(parent, site, neighbour)
            stride *= size


@device
def weigh(parent: DeviceArray, margin: DeviceArray, lane: int, lanes: int) -> None:
    """Take each cluster's sites off its root's margin. This is only for a field."""
    for site in range(lane, len(parent), lanes):
        atomic_add(margin, _root(parent, site), np.int32(-1))


@device
def paint(
    spins: DeviceArray,
    bit: np.uint64,
    parent: DeviceArray,
    margin: DeviceArray,
    lane: int,
    lanes: int,
    field_is_up: bool,
) -> None:
    for site in range(lane, len(spins), lanes):
        up = (margin[_root(parent, site)] < 0) == field_is_up
        spins[site] = spins[site] | bit if up else spins[site] & ~bit
