"""Which equal neighbours are bonded."""

import zlib
from dataclasses import dataclass

import numpy as np

from spinperc_core.errors import InputError
from spinperc_core.lattice import Lattices, Words
from spinperc_core.rng import State, binary_digits, seed_state, stream

_NO_DRAW = np.empty(0, np.uint64), np.empty((4, 8), np.uint64)


@dataclass(frozen=True)
class Bonds:
    """All of them (probability None or 1), or each independently with a probability.

    With a seed, a lattice's bonds follow from the seed and its number, counted from `first`, so
    equal lattices get independent bonds. With none they follow from the lattice's own spins, and
    are the same wherever it stands in whatever batch.
    """

    probability: float | None = None
    seed: int | str | None = None
    first: int = 0

    def __post_init__(self) -> None:
        if self.probability is not None and not 0 <= self.probability <= 1:
            raise InputError(f"bond_probability must be from 0 to 1, not {self.probability}")

    @property
    def random(self) -> bool:
        return self.probability not in (None, 1)

    def draw(self, lattices: Lattices) -> tuple[Words, State, Words]:
        """The arguments of `lay_out`: the digits, the seed, and a label for each lattice."""
        labels = np.arange(self.first, self.first + len(lattices), dtype=np.uint64)
        if self.probability is None or not self.random:
            return *_NO_DRAW, labels
        if self.seed is None:
            labels = np.array([zlib.crc32(words) for words in lattices.words], np.uint64)
        state = seed_state(stream("bonds", str(self.seed)))
        return binary_digits(self.probability), state, labels
