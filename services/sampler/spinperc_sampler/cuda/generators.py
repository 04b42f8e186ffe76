"""Random numbers that depend on a group's key, its clock and the lane, and on nothing else.

For every tick, each lane has a new SFC64. Its state is the output of three SplitMix64 sequences at
that place, so no state is kept in memory, and any thread can do any lane's work.
"""

import math
from typing import Any

import numpy as np

from spinperc_core import rng
from spinperc_core.rng import Generator
from spinperc_sampler.cuda.runtime import device, shared

KEY_WORDS = 4

advance = shared(rng.advance)


@device
def _split_mix(x: np.uint64) -> np.uint64:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@device
def generator_at(key: Any, place: int) -> Generator:
    offset = np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
    a, b, c = key[0] + offset, key[1] + offset, key[2] + offset
    return _split_mix(a), _split_mix(b), _split_mix(c), key[3]


@device
def logistic(bits: np.uint64) -> float:
    """It lies below x with probability 1/(1 + exp(−x))."""
    u = (np.float64(bits >> np.uint64(12)) + 0.5) * 2.0**-52
    return math.log(u / (1 - u))
