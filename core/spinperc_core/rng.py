"""Random streams, and random bits of a given probability at 512 at a time.

The generator is SFC64, the one in `numpy.random.SFC64`. `advance` is written on operators alone,
so it runs on a vector of eight generators, on one word, and on a GPU.
"""

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import inline, kernel
from spinperc_core.simd import Vector, any_bit, broadcast, load, store

DIGITS = 64  # binary digits of a probability

State = NDArray[np.uint64]
Generator = tuple[Any, Any, Any, Any]


def stream(*labels: str | int | float) -> np.random.Generator:
    """The stream that belongs to these labels, unrelated to that of any others."""
    digest = hashlib.sha256(json.dumps(labels).encode()).digest()
    return np.random.Generator(np.random.SFC64(int.from_bytes(digest)))


def seed_state(source: np.random.Generator, generators: int = 8) -> State:
    """State for kernels, shape (4, generators)."""
    return source.integers(0, 1 << 64, (4, generators), np.uint64)


def binary_digits(probability: float) -> NDArray[np.uint64]:
    """The digits after the point, most significant first, each as a word of all 0 or all 1."""
    fraction = min(int(probability * 2.0**DIGITS), 2**DIGITS - 1)
    return -(np.uint64(fraction) >> np.arange(DIGITS, dtype=np.uint64)[::-1] & np.uint64(1))


@inline
def advance(generator: Generator) -> tuple[Generator, Any]:
    """The next state, and 64 random bits from each generator in it."""
    a, b, c, counter = generator
    bits = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    state = b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + bits
    return (state[0], state[1], state[2], counter + np.uint64(1)), bits


@inline
def compare_digit(generator: Generator, digit: Any, below: Any, tied: Any) -> tuple[Any, Any, Any]:
    """One digit of U < p, for an independent uniform U in every bit.

    Half of the ties are settled by each digit, so about ten digits settle 512 bits exactly.
    """
    generator, bits = advance(generator)
    settled = tied & bits  # a set bit stands for "this digit of U differs from that of p"
    return generator, below | (settled & digit), tied ^ settled


@inline
def open_state(state: State) -> Generator:
    return load(state, 0), load(state, 8), load(state, 16), load(state, 24)


@inline
def save_state(state: State, generator: Generator) -> None:
    for i in range(4):
        store(state, 8 * i, generator[i])


@inline
def bernoulli(generator: Generator, digits: NDArray[np.uint64]) -> tuple[Generator, Vector]:
    """A vector of independent bits, each set with the probability whose digits are given."""
    below = broadcast(np.uint64(0))
    tied = ~below
    for place in range(DIGITS):
        generator, below, tied = compare_digit(generator, digits[place], below, tied)
        if place >= 9 and not any_bit(tied):
            break
    return generator, below


@kernel
def fill_bernoulli(state: State, digits: NDArray[np.uint64], out: NDArray[np.uint64]) -> None:
    """Fill a flat array with such bits, and advance `state`."""
    generator = open_state(state)
    whole = len(out) - len(out) % 8
    for i in range(0, whole, 8):
        generator, bits = bernoulli(generator, digits)
        store(out, i, bits)
    if whole < len(out):
        tail = np.empty(8, np.uint64)
        generator, bits = bernoulli(generator, digits)
        store(tail, 0, bits)
        out[whole:] = tail[: len(out) - whole]
    save_state(state, generator)


@kernel
def scalar_generator(state: State) -> Generator:
    """A generator of single numbers, seeded from the vector one, which moves on."""
    seeds = np.empty(8, np.uint64)
    half = np.zeros(64, np.uint64)
    half[0] = ~half[0]
    fill_bernoulli(state, half, seeds)
    return seeds[0], seeds[1], seeds[2], seeds[3]


@inline
def uniform(generator: Generator) -> tuple[Generator, float]:
    generator, bits = advance(generator)
    return generator, np.int64(bits >> np.uint64(11)) * 2.0**-53
