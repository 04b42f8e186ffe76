"""The local update, for as many replicas as a word has bits. The CPU and the GPU share it.

A spin with a antiparallel neighbours out of z flips with probability A · min(1, exp(−ΔE/T)),
where ΔE = 2(z − 2a) + 2Hs. Every bit has its own uniform number, compared to 64 digits.

With A = 1, sweeps in a fixed order are not ergodic on tiny lattices, nor as T → ∞. Here A is the
heat-bath probability of the steepest move, at most 15/16. It tends to ½ as T → ∞, where one sweep
then gives an independent lattice.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import inline
from spinperc_core.models.built_in import Ising
from spinperc_core.rng import DIGITS, Generator, binary_digits, compare_digit
from spinperc_core.simd import any_bit

_CERTAIN = 10  # digits that are nearly always needed, so no tie is looked for before them


def flip_digits(model: Ising, dim: int) -> NDArray[np.uint64]:
    """The digits of the flip probabilities, with one column for each class of spin.

    With no field the classes are a = 0, 1, 2 and a ≥ 3. With one they are a = 0 … 7 for down
    spins, and then for up spins. Each four are stored as the coefficients of
    d = c₀ + c₁x + c₂y + c₃xy (mod 2), where x and y are the lowest bits of a.
    """

    def boltzmann(energy: float) -> float:
        return math.exp(-max(energy, 0) / model.temperature)

    attempt = min(15 / 16, 1 / (1 + boltzmann(4 * dim + 2 * abs(model.field))))
    spins, most = ((-1, 1), 7) if model.field else ((1,), 3)
    changes = [4 * (dim - a) + 2 * model.field * s for s in spins for a in range(most + 1)]
    digits = np.stack([binary_digits(attempt * boltzmann(change)) for change in changes], axis=1)
    fours = digits.reshape(DIGITS, -1, 2, 2)
    fours[..., 1] ^= fours[..., 0]
    fours[..., 1, :] ^= fours[..., 0, :]
    return digits


@inline
def flips(
    generator: Generator,
    spin: Any,
    neighbours: tuple[Any, ...],
    digits: NDArray[np.uint64],
    in_field: bool,
) -> tuple[Generator, Any]:
    """The bits of `spin` that flip. In 2D the last two of the six neighbours are `spin` itself."""
    n = neighbours
    low_a, high_a = add_bits(spin ^ n[0], spin ^ n[1], spin ^ n[2])
    low_b, high_b = add_bits(spin ^ n[3], spin ^ n[4], spin ^ n[5])
    ones = low_a ^ low_b
    twos, fours = add_bits(high_a, high_b, low_a & low_b)
    # Two calls, so that each is compiled with no branch in its loop.
    if in_field:
        return _draw(generator, (ones, twos, fours, spin), digits, True)
    return _draw(generator, (ones | fours, twos | fours, fours, spin), digits, False)


@inline
def _draw(
    generator: Generator, kind: tuple[Any, ...], digits: NDArray[np.uint64], in_field: bool
) -> tuple[Generator, Any]:
    """U < p in every bit, where the bits of `kind` give the column of p."""
    below = kind[0] ^ kind[0]
    tied = ~below
    for place in range(_CERTAIN):
        digit = _digit(kind, digits, place, in_field)
        generator, below, tied = compare_digit(generator, digit, below, tied)
    place = _CERTAIN
    while place < DIGITS and any_bit(tied):
        digit = _digit(kind, digits, place, in_field)
        generator, below, tied = compare_digit(generator, digit, below, tied)
        place += 1
    return generator, below


@inline
def choose(mask: Any, where_set: Any, elsewhere: Any) -> Any:
    return elsewhere ^ (mask & (where_set ^ elsewhere))


@inline
def add_bits(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """The two binary digits of a + b + c, in every bit."""
    half = a ^ b
    return half ^ c, (a & b) | (half & c)


@inline
def _digit(kind: tuple[Any, ...], digits: NDArray[np.uint64], place: int, in_field: bool) -> Any:
    digit = _one_of_four(kind, digits, place, 0)
    if not in_field:
        return digit
    fours, spin = kind[2], kind[3]
    down = choose(fours, _one_of_four(kind, digits, place, 4), digit)
    few, many = _one_of_four(kind, digits, place, 8), _one_of_four(kind, digits, place, 12)
    return choose(spin, choose(fours, many, few), down)


@inline
def _one_of_four(kind: tuple[Any, ...], digits: NDArray[np.uint64], place: int, first: int) -> Any:
    ones, twos = kind[0], kind[1]
    low = digits[place, first] ^ (ones & digits[place, first + 1])
    return low ^ (twos & (digits[place, first + 2] ^ (ones & digits[place, first + 3])))
