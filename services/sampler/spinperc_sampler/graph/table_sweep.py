"""Metropolis sweeps for any model, from the tables of its energies.

A spin proposes another state at random. Some proposals are void, which keeps sweeps in a fixed
order ergodic.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import inline, kernel
from spinperc_core.models.base import Model
from spinperc_core.rng import State, advance, open_state, save_state
from spinperc_core.simd import store, trailing_zeros
from spinperc_sampler.graph.layout import CHAINS, Graph, Spins

_PROPOSAL_BITS = 28  # of a random word; the other 36 decide whether the move is made
_SPARE = 20  # binary digits after the point


class Rule(NamedTuple):
    """In units of T."""

    pair: NDArray[np.float64]
    site: NDArray[np.float64]


def rule_for(model: Model) -> Rule:
    return Rule(model.pair_energies / model.temperature, model.site_energies / model.temperature)


@inline
def _read_states(spins: Spins, place: np.uint32, out: NDArray[np.uint32]) -> None:
    for replica in range(CHAINS):
        out[replica] = (spins[0, place] >> np.uint32(replica)) & 1
    for plane in range(1, len(spins)):
        word = spins[plane, place]
        for replica in range(CHAINS):
            out[replica] |= np.uint32(((word >> np.uint32(replica)) & 1) << plane)


@inline
def _series(y: float) -> float:
    """(1 + y + y²/2 + y³/6)⁴, which is at most e^(4y), or else 0."""
    cubic = max(1 + y * (1 + y * (0.5 + y * (1 / 6))), 0.0)
    return (cubic * cubic) * (cubic * cubic)


@kernel
def sweep(spins: Spins, graph: Graph, rule: Rule, state: State, sweeps: int) -> None:
    """Each loop over the replicas has no branch, and so runs on vectors."""
    generator, q = open_state(state), len(rule.site)
    pair, site = rule.pair.ravel(), rule.site
    old, new, near = (
        np.empty(CHAINS, np.uint32),
        np.empty(CHAINS, np.uint32),
        np.empty(CHAINS, np.uint32),
    )
    bits, u, change = np.empty(CHAINS, np.uint64), np.empty(CHAINS), np.empty(CHAINS)
    choices = np.uint64((q - 1) * 16 * 2**_SPARE // 15)  # a sixteenth of the proposals are void
    for _ in range(sweeps):
        for number in range(graph.sites):
            place = graph.place[number]
            _read_states(spins, place, old)
            for start in range(0, CHAINS, 8):
                generator, vector = advance(generator)
                store(bits, start, vector)
            for r in range(CHAINS):
                u[r] = np.int64(bits[r] >> np.uint64(_PROPOSAL_BITS)) * 2.0 ** (_PROPOSAL_BITS - 64)
                low = bits[r] & np.uint64(2**_PROPOSAL_BITS - 1)
                state_number = (
                    old[r] + 1 + np.int64((low * choices) >> np.uint64(_PROPOSAL_BITS + _SPARE))
                )
                new[r] = state_number - q if state_number >= q else state_number
            for r in range(CHAINS):
                change[r] = site[new[r]] - site[old[r]]
            for other in graph.by_site[place]:
                if other != place:
                    _read_states(spins, other, near)
                    for r in range(CHAINS):
                        row = np.uint32(near[r] * q)
                        change[r] += pair[np.uint32(row + new[r])] - pair[np.uint32(row + old[r])]

            # Bounds on e^(−change) settle nearly every move without it.
            accepted = unsettled = 0
            for r in range(CHAINS):
                y = max(change[r], 0.0) / 4
                accepted |= (u[r] < _series(-y)) << r
                unsettled |= (u[r] * _series(y) < 1) << r
            unsettled &= ~accepted
            while unsettled:
                r = trailing_zeros(np.uint64(unsettled))
                accepted |= (u[r] < math.exp(-change[r])) << r
                unsettled &= unsettled - 1
            for plane in range(len(spins)):
                word = 0
                for r in range(CHAINS):
                    word |= ((new[r] >> plane) & 1) << r
                spins[plane, place] = (word & accepted) | (spins[plane, place] & ~accepted)
    save_state(state, generator)
