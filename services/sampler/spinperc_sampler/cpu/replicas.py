"""The CPU's replicas."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spinperc_core.lattice import Words
from spinperc_core.models.built_in import Ising
from spinperc_core.rng import binary_digits, seed_state
from spinperc_core.threads import checkpoint
from spinperc_sampler.cpu import cluster_updates, layout, sweep
from spinperc_sampler.metropolis import flip_digits

_SITES_PER_CALL = 1 << 26  # about a tenth of a second


class CpuReplicas:
    count = layout.CHAINS
    has_wolff = True
    mixed_sweeps = 8

    def __init__(self, model: Ising, size: int, dim: int, source: np.random.Generator) -> None:
        self.model = model
        self.layout = layout.layout_of(size, dim)
        self.spins = np.full(size * self.layout.stride, 0xFFFF * (model.field >= 0), np.uint16)
        self.state = seed_state(source)
        starts, digits = sweep.row_starts(self.layout), flip_digits(model, dim)
        self._sweep_arguments = self.spins, self.layout, starts, digits, self.state

    def sweep(self, sweeps: int) -> None:
        most = max(1, _SITES_PER_CALL // len(self.spins))
        for done in range(0, sweeps, most):
            checkpoint()
            sweep.sweep(*self._sweep_arguments, min(most, sweeps - done))

    def swendsen_wang(self) -> None:
        for replica in range(self.count):
            checkpoint()
            cluster_updates.swendsen_wang(*self._cluster_arguments, replica)

    def wolff(self, clusters: NDArray[np.int64]) -> NDArray[np.int64]:
        pending, sites = clusters.copy(), np.zeros(2, np.int64)
        while np.count_nonzero(pending):
            checkpoint()
            sites += cluster_updates.wolff(*self._cluster_arguments, pending)
        return sites

    def turn_over(self, chosen: NDArray[np.bool_]) -> None:
        self.spins ^= np.packbits(chosen, bitorder="little").view("<u2")

    def record(self, sweeps: int, out: Words) -> None:
        rounds = _SITES_PER_CALL // (len(self.spins) * (sweeps + 1))
        for done in range(0, len(out), max(1, rounds)):
            checkpoint()
            if rounds:
                sweep.record(*self._sweep_arguments, sweeps, out[done : done + rounds])
            else:
                self.sweep(sweeps)
                sweep.record(*self._sweep_arguments, 0, out[done : done + 1])

    @cached_property
    def _cluster_arguments(self) -> tuple[object, ...]:
        bonds = cluster_updates.Bonds(
            *layout.neighbour_table(self.layout),
            binary_digits(self.model.bond_probability),
            float(self.model.reduced_field),
        )
        return self.spins, self.layout, bonds, self.state, np.empty(len(self.spins), np.uint32)
