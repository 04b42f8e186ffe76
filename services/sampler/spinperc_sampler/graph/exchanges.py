"""Updates that exchange two states which the bonds cannot tell apart: in a cluster, or everywhere.

States a and b are exchangeable if every other state has the same bond energy with both, and an a–b
bond costs J more than an a–a or a b–b one. A Wolff cluster of a's, with bonds of probability
1 − e^(−J/T), may then become b's. Site energies only decide whether it does.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import kernel
from spinperc_core.lattice import Words
from spinperc_core.models.base import Model
from spinperc_core.rng import State, binary_digits, fill_bernoulli, scalar_generator, uniform
from spinperc_core.simd import popcount
from spinperc_sampler.graph.layout import CHAINS, Graph, Spins, state_at, toggle

_POOL = 256  # words of bonds drawn at a time
_BATCH = 64  # sites of a cluster's frontier taken at a time
_SITES_PER_CALL = 1 << 22


class Exchanges(NamedTuple):
    partners: NDArray[np.int64]  # by state, a bit for each that it can be exchanged with
    digits: Words  # of the bond probability
    site: NDArray[np.float64]  # energies, in units of T


def exchanges_of(model: Model) -> Exchanges:
    """Those with the greatest J, so that all bonds have one probability."""
    pair, q = model.pair_energies, len(model.states)
    couplings = np.zeros((q, q))
    for a, b in np.ndindex(q, q):
        order = np.arange(q)
        order[[a, b]] = b, a
        if np.array_equal(pair[np.ix_(order, order)], pair):
            couplings[a, b] = pair[a, b] - pair[a, a]
    strongest = float(couplings.max())
    partners = ((couplings == strongest) & (couplings > 0)) @ (1 << np.arange(q))
    digits = binary_digits(-math.expm1(-strongest / model.temperature))
    return Exchanges(
        partners, digits, (model.site_energies / model.temperature).clip(-1e200, 1e200)
    )


def rotations_of(model: Model) -> list[int]:
    """The k for which s → s + k (mod q) leaves all energies as they are, as in a clock model."""
    pair, site = model.pair_energies, model.site_energies
    return [
        k
        for k in range(len(site))
        if np.allclose(np.roll(pair, k, (0, 1)), pair, 0, 1e-12)
        and np.array_equal(np.roll(site, k), site)
    ]


def rotate(spins: Spins, steps: NDArray[np.integer], q: int) -> None:
    """Add its own step to every state of each replica."""
    bits, rotated = np.uint32(1) << np.arange(CHAINS, dtype=np.uint32), np.zeros_like(spins)
    for state in range(q):
        planes = [plane if (state >> digit) & 1 else ~plane for digit, plane in enumerate(spins)]
        in_state = np.bitwise_and.reduce(planes)
        for digit, plane in enumerate(rotated):
            plane |= in_state & bits[((state + steps) % q >> digit) & 1 == 1].sum(dtype=np.uint32)
    spins[:] = rotated


@kernel
def _one_of(bits: int, u: float) -> np.uint64:
    """The place of one of the set bits, for a uniform u."""
    skipped, place = int(u * popcount(np.uint64(bits))), 0
    while skipped or not (bits >> place) & 1:
        skipped -= (bits >> place) & 1
        place += 1
    return np.uint64(place)


@kernel
def wolff(
    spins: Spins,
    graph: Graph,
    rule: Exchanges,
    state: State,
    queue: NDArray[np.uint32],
    pending: NDArray[np.int64],
) -> NDArray[np.int64]:
    """Grow and change clusters from random sites, and count the sites changed and those visited.

    It counts down each replica's `pending` clusters, and returns early after _SITES_PER_CALL.
    """
    generator, neighbours = scalar_generator(state), graph.by_site
    pool, reached = (
        np.empty(_POOL, np.uint64),
        np.empty(_BATCH * neighbours.shape[1] + 1, np.uint32),
    )
    draws = pool.view(np.uint16)
    drawn, replica, visited, changed = len(draws), 0, 0, 0
    while replica < len(pending) and visited < _SITES_PER_CALL:
        if not pending[replica]:
            replica += 1
            continue
        pending[replica] -= 1
        generator, u = uniform(generator)
        seed = graph.place[int(u * graph.sites)]
        old = state_at(spins, seed, replica)
        if not rule.partners[old]:
            continue
        generator, u = uniform(generator)
        new = _one_of(rule.partners[old], u)
        # A cluster of n sites changes with probability e^(−n · cost): if n is at most `most`.
        cost, most = rule.site[new] - rule.site[old], graph.sites
        if cost > 0:
            generator, u = uniform(generator)
            most = int(min(-math.log1p(-u) / cost, most))
        toggle(spins, seed, replica, old ^ new)
        queue[0], head, tail = seed, 0, 1
        while head < tail <= most:
            batch, found = min(tail - head, _BATCH), np.uint64(0)
            if drawn + batch > len(draws):
                fill_bernoulli(state, rule.digits, pool)
                drawn = 0
            # Neither loop has a branch on a bond, which would be mispredicted half the time.
            for i in range(batch):
                place, bonds = queue[np.uint64(head + i)], np.uint64(draws[np.uint64(drawn + i)])
                for k in range(neighbours.shape[1]):
                    reached[found] = neighbours[place, k]
                    found += (bonds >> np.uint64(k)) & np.uint64(1)
            head, drawn = head + batch, drawn + batch
            if len(spins) == 1:
                plane, bit = spins[0], np.uint32(1 << replica)
                wanted = np.uint32(bit * old)
                for i in range(found):
                    place = reached[i]
                    joining = (plane[place] ^ ~wanted) & bit
                    plane[place] ^= joining
                    queue[np.uint64(tail)] = place
                    tail += joining != 0
                continue
            for i in range(found):
                place = reached[i]
                joins = np.uint64(state_at(spins, place, replica) == old)
                toggle(spins, place, replica, (old ^ new) & -joins)
                queue[np.uint64(tail)] = place
                tail += int(np.int64(joins))
        visited += tail
        if tail <= most:
            changed += tail
            continue
        for i in range(tail):
            toggle(spins, queue[i], replica, old ^ new)
    return np.array([changed, visited])


@kernel
def turn_over(spins: Spins, graph: Graph, rule: Exchanges, state: State) -> None:
    """Offer each replica the exchange of its first site's state, everywhere.

    Local updates never get from one ordered state to another.
    """
    generator = scalar_generator(state)
    firsts, seconds = np.zeros(len(spins), np.uint32), np.zeros(len(spins), np.uint32)
    for replica in range(CHAINS):
        old = state_at(spins, graph.place[0], replica)
        generator, u = uniform(generator)
        new = _one_of(rule.partners[old] | (1 << np.int64(old)), u)
        cost = rule.site[new] - rule.site[old]
        if cost != 0:
            excess = 0
            for site in range(graph.sites):
                own = state_at(spins, graph.place[site], replica)
                excess += (own == old) * 1 - (own == new) * 1
            generator, u = uniform(generator)
            if -math.log1p(-u) < cost * excess:
                continue
        for plane in range(len(spins)):
            firsts[plane] |= ((np.int64(old) >> plane) & 1) << replica
            seconds[plane] |= ((np.int64(new) >> plane) & 1) << replica
    for place in range(spins.shape[1]):
        not_first = not_second = np.uint32(0)
        for plane in range(len(spins)):
            not_first |= spins[plane, place] ^ firsts[plane]
            not_second |= spins[plane, place] ^ seconds[plane]
        for plane in range(len(spins)):
            spins[plane, place] ^= ~(not_first & not_second) & (firsts[plane] ^ seconds[plane])
