"""Markov chains on any device: they repeat a step, and hand out samples."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from spinperc_core.geometry import Geometry
from spinperc_core.jit import kernel
from spinperc_core.lattice import Lattices, Words, plane_count, word_count
from spinperc_core.models.base import Model
from spinperc_core.models.built_in import Ising
from spinperc_sampler.replicas import IsingReplicas, Replicas, Step


class Chains(ABC):
    model: Model
    count: int
    # `auto` adds cluster updates if so many sweeps show a τ above this. Its step is then the mixed.
    local_sweeps, local_tau = 512, 24
    mixed_step: Step

    def __init__(self, model: Model, geometry: Geometry) -> None:
        self.model, self.geometry, self.sites = model, geometry, geometry.sites

    def record(self, step: Step, spacing: int, rounds: int) -> Lattices:
        """One lattice from every chain, `rounds` times over, `spacing` steps apart."""
        width = plane_count(len(self.model.states)) * word_count(self.sites)
        words: Words = np.empty((rounds, self.count, width), np.uint64)
        self._fill(step, spacing, words)
        return Lattices(words.reshape(-1, width), self.geometry, tuple(self.model.states))

    def series(self, step: Step, spacing: int, rounds: int) -> NDArray[np.float64]:
        """The e and |m| of such lattices, with shape (2, rounds, chains)."""
        at_once = max(1, (1 << 26) // (self.sites * self.count))
        parts = [
            self.model.measure(self.record(step, spacing, min(at_once, rounds - done)))
            for done in range(0, rounds, at_once)
        ]
        series = np.concatenate([(part.energy, part.order) for part in parts], axis=1)
        return series.reshape(2, rounds, self.count)

    @abstractmethod
    def _fill(self, step: Step, spacing: int, words: Words) -> None:
        """Record into an array of shape (rounds, chains, words)."""


class CpuChains(Chains):
    def __init__(
        self, replicas: Replicas, model: Model, geometry: Geometry, source: np.random.Generator
    ) -> None:
        super().__init__(model, geometry)
        self.replicas, self.count = replicas, replicas.count
        self.mixed_step = Step(replicas.mixed_sweeps)
        self._signs, self._coins = source.spawn(2)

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

    def _fill(self, step: Step, spacing: int, words: Words) -> None:
        if step.local:
            self.replicas.record(step.sweeps * spacing, words)
            return
        for lattices in words:
            self.advance(step, spacing)
            self.replicas.record(0, lattices[None])


class IsingChains(CpuChains):
    """They turn whole lattices over for replicas that do not."""

    replicas: IsingReplicas
    model: Ising

    def _fill(self, step: Step, spacing: int, words: Words) -> None:
        if not self.model.field:  # by symmetry, the chains need not follow
            super()._fill(step, spacing, words)
            self._turn_over(words.reshape(-1, words.shape[2]))
            return
        for lattices in words:
            self.advance(step, spacing)
            self.replicas.record(0, lattices[None])
            self.replicas.turn_over(self._turn_over(lattices))

    def _turn_over(self, words: Words) -> NDArray[np.bool_]:
        """A heat-bath flip of whole lattices, which local updates never make below T_c."""
        log_odds: NDArray[np.floating] = np.zeros(len(words))
        if self.model.field:
            up = Lattices(words, self.geometry).population()
            log_odds = self.model.reduced_field * (self.sites - 2 * up)
        chosen = self._signs.logistic(size=len(words)) < log_odds
        _invert(words, chosen, ~np.uint64(0) >> np.uint64(-self.sites % 64))
        return chosen


@kernel
def _invert(words: Words, chosen: NDArray[np.bool_], last_sites: np.uint64) -> None:
    for row in range(len(words)):
        if chosen[row]:
            for w in range(words.shape[1]):
                words[row, w] = ~words[row, w]
            words[row, -1] &= last_sites
