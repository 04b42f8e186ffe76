"""Wolff and Swendsen–Wang updates of one replica, in place among the others.

Bonds are drawn in bulk, one byte for each site. Neither update has a branch on a bond, which
would be mispredicted half the time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import inline, kernel
from spinperc_core.rng import State, fill_bernoulli, scalar_generator, uniform
from spinperc_core.simd import load, popcount, store
from spinperc_sampler.cpu.layout import Layout, Spins, refresh_ghosts

_POOL = 128  # words of bonds drawn at a time
_BATCH = 64  # sites of a Wolff cluster's frontier taken at a time
_SITES_PER_CALL = 1 << 22
_ONE = np.uint64(1)


class Bonds(NamedTuple):
    """The tables of `neighbour_table`, and the model's bond probability and 2H/T."""

    seams: NDArray[np.uint8]
    steps: NDArray[np.int32]
    digits: NDArray[np.uint64]
    reduced_field: float


@kernel
def wolff(
    spins: Spins,
    layout: Layout,
    bonds: Bonds,
    state: State,
    queue: NDArray[np.uint32],
    pending: NDArray[np.int64],
) -> NDArray[np.int64]:
    """Grow and flip clusters from random sites, and count the sites flipped and those visited.

    It counts down each replica's `pending` clusters, and returns early after _SITES_PER_CALL.
    A flip against the field is kept with probability exp(−2|H|n/T), for n sites.
    """
    seams, steps = bonds.seams, bonds.steps
    generator = scalar_generator(state)
    pool = np.empty(_POOL, np.uint64)
    draws = pool.view(np.uint8)
    drawn = available = np.uint64(len(draws))
    reached = np.empty(6 * _BATCH + 16, np.int32)
    directions, replica, visited, flipped = np.uint64(4**layout.dim - 1), 0, 0, 0
    while replica < len(pending) and visited < _SITES_PER_CALL:
        if not pending[replica]:
            replica += 1
            continue
        pending[replica] -= 1
        shift = np.uint64(replica)
        generator, u = uniform(generator)
        k, j = divmod(int(u * layout.size * layout.plane), layout.plane)
        seed = min(k, layout.size - 1) * layout.stride + layout.row + j
        up = np.uint64(spins[seed]) >> shift & _ONE
        cost = bonds.reduced_field if up else -bonds.reduced_field
        most = np.uint64(len(queue))
        if cost > 0:
            generator, u = uniform(generator)
            most = np.uint64(min(-math.log1p(-u) / cost, len(queue)))
        down = up ^ _ONE
        spins[seed] ^= 1 << replica
        queue[0], head, tail = seed, np.uint64(0), _ONE
        while head < tail <= most:
            batch = min(tail - head, np.uint64(_BATCH))
            if drawn + batch > available:
                fill_bernoulli(state, bonds.digits, pool)
                drawn = np.uint64(0)
            # Listing the far ends of the bonds first leaves no store waiting on a spin.
            found = 0
            for i in range(batch):
                site, chosen = queue[head + i], np.uint64(draws[drawn + i]) & directions
                store(reached, found, load(steps, 8 * (64 * seams[site] + np.int64(chosen))) + site)
                found += popcount(chosen)
            head, drawn = head + batch, drawn + batch
            for i in range(found):
                neighbour = np.uint32(reached[i])
                word = np.uint64(spins[neighbour])
                joins = ((word >> shift) ^ down) & _ONE
                spins[neighbour] = word ^ (joins << shift)
                queue[tail] = neighbour
                tail += joins
        if tail > most:
            for i in range(tail):
                spins[queue[i]] ^= 1 << replica
        else:
            flipped += int(np.int64(tail))
        visited += int(np.int64(tail))
    for k in range(layout.size):
        refresh_ghosts(spins, layout, k)
    return np.array([flipped, visited])


@inline
def _root(parent: NDArray[np.uint32], site: np.uint32) -> np.uint32:
    while parent[site] != site:
        parent[site] = parent[parent[site]]
        site = parent[site]
    return site


@kernel
def swendsen_wang(
    spins: Spins,
    layout: Layout,
    bonds: Bonds,
    state: State,
    parent: NDArray[np.uint32],
    replica: int,
) -> None:
    """Give every cluster a new spin: up with probability 1/(1 + exp(−2Hn/T)), for n sites."""
    size, row, plane, stride = layout.size, layout.row, layout.plane, layout.stride
    generator = scalar_generator(state)
    pool = np.empty(plane // 8 + 1, np.uint64)
    draws = pool.view(np.uint8)
    pairs = np.empty((layout.dim * plane + 1, 2), np.uint32)
    for site in range(len(parent)):
        parent[site] = site
    for k in range(size):
        fill_bernoulli(state, bonds.digits, pool)
        count = 0
        for j in range(plane):
            site = k * stride + row + j
            for direction in range(layout.dim):
                neighbour = site + bonds.steps[bonds.seams[site], 1 << direction, 0]
                equal = ~(spins[site] ^ spins[neighbour]) >> replica
                pairs[count, 0], pairs[count, 1] = site, neighbour
                count += int(np.int64(equal & (draws[j] >> direction) & 1))
        for pair in range(count):
            a, b = _root(parent, pairs[pair, 0]), _root(parent, pairs[pair, 1])
            parent[max(a, b)] = min(a, b)
    # A parent comes before its children, so passes in order reach the roots first.
    members = np.zeros(len(parent) if bonds.reduced_field else 0, np.uint32)
    for site in range(len(members)):
        parent[site] = parent[parent[site]]
        members[parent[site]] += 1
    bit = 1 << replica
    for k in range(size):
        for site in range(k * stride + row, k * stride + row + plane):
            generator, u = uniform(generator)
            odds = math.exp(-bonds.reduced_field * members[site]) if len(members) else 1.0
            spins[site] = spins[site] & ~bit | (bit if u * (1 + odds) < 1 else 0)
            spins[site] = spins[site] & ~bit | spins[parent[site]] & bit
        refresh_ghosts(spins, layout, k)
