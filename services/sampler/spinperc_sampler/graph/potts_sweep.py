"""Metropolis sweeps for 512 spins at a time, where a bond costs J unless its ends are equal.

That is the Potts model, and with q = 2 the Ising model. A spin proposes another state at random,
and moves with probability min(1, e^(−kJ/T)) · min(1, e^(−Δh/T)), where it loses k equal neighbours
and Δh is the change in the field's energy. Each factor obeys detailed balance by itself. Some
proposals are void, which keeps sweeps in a fixed order ergodic.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinperc_core.geometry import Geometry
from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Words
from spinperc_core.models.base import Model
from spinperc_core.rng import (
    DIGITS,
    Generator,
    State,
    advance,
    binary_digits,
    compare_digit,
    open_state,
    save_state,
)
from spinperc_core.simd import Vector, any_bit, broadcast, gather, load, reinterpret, store
from spinperc_sampler.graph.layout import ABSENT, LANES, Graph, Spins
from spinperc_sampler.metropolis import add_bits, choose

_IN_REGISTERS = 4  # columns of a table of digits; any that are missing are 0
_USUAL_DIGITS = 9  # are nearly always needed, so no tie is looked for before them


class Rule(NamedTuple):
    states: int
    tries: int  # at drawing a proposal that is not void
    losses: NDArray[np.int64]  # the k above 0 that can occur
    digits: Words  # (digit, loss), of e^(−kJ/T)
    special: int  # the state that the field acts on, or −1
    favoured: bool
    field_digits: Words  # (digit, 0), of e^(−|Δh|/T)


def rule_for(model: Model, geometry: Geometry) -> Rule | None:
    """None unless the model has this form, with a field on at most one state."""
    coupling, energies, z = model.potts_coupling, model.site_energies, geometry.coordination
    others = np.sort(energies)[len(energies) // 2]
    special = np.flatnonzero(energies != others)
    if coupling is None or coupling <= 0 or len(special) > 1:
        return None
    in_pairs = len(energies) == 2 and geometry.periodic  # k = z − 2 × the unequal neighbours
    losses = np.arange(z, 0, -2 if in_pairs else -1)
    excess = float(energies[special[0]] - others) if len(special) else 0.0
    return Rule(
        len(energies),
        1 if z * coupling < model.temperature else 3,  # when hot, one try leaves no memory
        losses,
        _digits([int(k) * coupling / model.temperature for k in losses]),
        int(special[0]) if len(special) else -1,
        excess < 0,
        _digits([abs(excess) / model.temperature]),
    )


def _digits(costs: list[float]) -> Words:
    columns = np.stack([binary_digits(math.exp(-cost)) for cost in costs], axis=1)
    return np.pad(columns, ((0, 0), (0, max(0, _IN_REGISTERS - len(costs)))))


@inline
def _digit_of(number: int, place: int) -> np.uint64:
    """As a word of all 0 or all 1."""
    return np.uint64(-((number >> place) & 1))


@inline
def _equals(planes: Words, count: int, number: int) -> Vector:
    equal = broadcast(~np.uint64(0))
    for plane in range(count):
        equal &= ~load(planes, 8 * plane) ^ _digit_of(number, plane)
    return equal


@inline
def _propose(
    generator: Generator, rule: Rule, count: int, old: Words, new: Words, drawn: Words
) -> tuple[Generator, Vector]:
    """Fill `new`, and give the bits in which it is a state and differs from `old`."""
    found = broadcast(np.uint64(0))
    for _ in range(rule.tries):
        differs, too_large = found ^ found, found ^ found
        for plane in range(count):
            generator, bits = advance(generator)
            store(drawn, 8 * plane, bits)
            differs |= bits ^ load(old, 8 * plane)
            largest = _digit_of(rule.states - 1, plane)  # compared from the lowest digit up
            too_large = (bits & ~largest) | (too_large & ~(bits ^ largest))
        for plane in range(count):
            store(new, 8 * plane, choose(found, load(new, 8 * plane), load(drawn, 8 * plane)))
        found |= differs & ~too_large
    return generator, found


@inline
def _below(generator: Generator, kinds: Words, digits: Words) -> tuple[Generator, Vector]:
    """U < p in every bit. p is column k of `digits` where vector k of `kinds` is set, or else 1."""
    tied = broadcast(np.uint64(0))
    for kind in range(digits.shape[1]):
        tied |= load(kinds, 8 * kind)
    below = ~tied
    a, b, c, d = load(kinds, 0), load(kinds, 8), load(kinds, 16), load(kinds, 24)
    for place in range(DIGITS):
        digit = (a & digits[place, 0]) | (b & digits[place, 1])
        digit |= (c & digits[place, 2]) | (d & digits[place, 3])
        for kind in range(_IN_REGISTERS, digits.shape[1]):
            digit |= load(kinds, 8 * kind) & digits[place, kind]
        generator, below, tied = compare_digit(generator, digit, below, tied)
        if place >= _USUAL_DIGITS and not any_bit(tied):
            break
    return generator, below


@inline
def _sweep(
    spins: Spins, graph: Graph, rule: Rule, generator: Generator, scratch: Words, count: int
) -> Generator:
    """`count` is the number of planes."""
    old, new, drawn = scratch[0], scratch[1], scratch[2]
    tally, kinds, uphill = scratch[3], scratch[4], scratch[5]
    vectors, z, _ = graph.by_vector.shape
    for vector in range(vectors):
        for plane in range(count):
            store(old, 8 * plane, load(spins, plane * spins.shape[1] + LANES * vector))
        generator, moves = _propose(generator, rule, count, old, new, drawn)

        # The five binary digits of z + k
        d0 = d1 = d2 = d3 = d4 = moves ^ moves
        for k in range(z):
            places = load(graph.by_vector, (vector * z + k) * LANES)
            unlike_old = unlike_new = reinterpret(~((places >> 31) - 1), np.uint64)
            for plane in range(count):
                others = gather(spins, plane * spins.shape[1], places & (ABSENT - 1))
                unlike_old |= reinterpret(others, np.uint64) ^ load(old, 8 * plane)
                unlike_new |= reinterpret(others, np.uint64) ^ load(new, 8 * plane)
            d0, carry = add_bits(d0, ~unlike_old, unlike_new)
            d1, carry = d1 ^ carry, d1 & carry
            d2, carry = d2 ^ carry, d2 & carry
            d3, d4 = d3 ^ carry, d4 | (d3 & carry)
        for place, digit in enumerate((d0, d1, d2, d3, d4)):
            store(tally, 8 * place, digit)
        for kind in range(len(rule.losses)):
            store(kinds, 8 * kind, moves & _equals(tally, 5, z + rule.losses[kind]))
        generator, accepted = _below(generator, kinds, rule.digits)
        moves &= accepted

        if rule.special >= 0:
            store(uphill, 0, moves & _equals(old if rule.favoured else new, count, rule.special))
            generator, accepted = _below(generator, uphill, rule.field_digits)
            moves &= accepted
        for plane in range(count):
            moved = choose(moves, load(new, 8 * plane), load(old, 8 * plane))
            store(spins, plane * spins.shape[1] + LANES * vector, moved)
    return generator


@kernel
def sweep(spins: Spins, graph: Graph, rule: Rule, state: State, sweeps: int) -> None:
    generator, scratch = open_state(state), np.zeros((6, 8 * 16), np.uint64)
    for _ in range(sweeps):
        # Separate calls, so that the loops over one and two planes are compiled away.
        if len(spins) == 1:
            generator = _sweep(spins, graph, rule, generator, scratch, np.int64(1))
        elif len(spins) == 2:
            generator = _sweep(spins, graph, rule, generator, scratch, np.int64(2))
        else:
            generator = _sweep(spins, graph, rule, generator, scratch, len(spins))
    save_state(state, generator)
