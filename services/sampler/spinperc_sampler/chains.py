"""Markov chains on any device: they repeat a step, and hand out samples."""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import kernel
from spinperc_core.lattice import Lattices, Words, word_count
from spinperc_sampler.models import Ising
from spinperc_sampler.replicas import Replicas, Step


class Chains:
    def __init__(
        self, replicas: Replicas, model: Ising, size: int, dim: int, source: np.random.Generator
    ) -> None:
        self.replicas, self.model, self.size, self.dim = replicas, model, size, dim
        self.sites = size**dim
        self.count = replicas.count
        self._signs, self._coins = source.spawn(2)
        self._all_sites = np.full(word_count(self.sites), ~np.uint64(0))
        self._all_sites[-1] >>= np.uint64(-self.sites % 64)

    def advance(self, step: Step, times: int) -> None:
        if step.local:
            self.replicas.sweep(step.sweeps * times)
            return
        for _ in range(times):
            self.replicas.sweep(step.sweeps)
            if step.wolff:
                clusters = np.full(self.count, step.wolff)
                if not step.sweeps:
                    # As T → ∞ clusters are single spins, so a fixed number would conserve a
                    # parity, and a number common to all chains would tie their parities together.
                    clusters += self._coins.random(self.count) < 0.5
                self.replicas.wolff(clusters)
            for _ in range(step.swendsen_wang):
                self.replicas.swendsen_wang()

    def record(self, step: Step, spacing: int, rounds: int) -> Lattices:
        """One lattice from every chain, `rounds` times over, `spacing` steps apart."""
        words: Words = np.empty((rounds, self.count, len(self._all_sites)), np.uint64)
        if step.local and not self.model.field:
            self.replicas.record(step.sweeps * spacing, words)
        else:
            for lattices in words:
                self.advance(step, spacing)
                self.replicas.record(0, lattices[None])
                if self.model.field:
                    self.replicas.turn_over(self._turn_over(lattices))
        words = words.reshape(rounds * self.count, -1)
        if not self.model.field:  # by symmetry, the chains need not follow
            self._turn_over(words)
        return Lattices(words, self.size, self.dim)

    def _turn_over(self, words: Words) -> NDArray[np.bool_]:
        """A heat-bath flip of whole lattices, which local updates never make below T_c."""
        log_odds = 0.0
        if self.model.field:
            up = Lattices(words, self.size, self.dim).population()
            log_odds = self.model.reduced_field * (self.sites - 2 * up)
        chosen = self._signs.logistic(size=len(words)) < log_odds
        _invert(words, chosen, self._all_sites)
        return chosen


@kernel
def _invert(words: Words, chosen: NDArray[np.bool_], all_sites: Words) -> None:
    for row in range(len(words)):
        if chosen[row]:
            for w in range(len(all_sites)):
                words[row, w] ^= all_sites[w]
