"""The chains of one group on the GPU. A job is many rounds, so Python has no part in a step."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from spinperc_core.geometry import Geometry
from spinperc_core.lattice import Words
from spinperc_core.models.built_in import Ising
from spinperc_core.rng import DIGITS
from spinperc_sampler.chains import Chains
from spinperc_sampler.cuda.batch import Batch, place_in_batch
from spinperc_sampler.cuda.generators import KEY_WORDS
from spinperc_sampler.cuda.program import timetable
from spinperc_sampler.cuda.readout import TALLY
from spinperc_sampler.cuda.sweep import CHAINS
from spinperc_sampler.cuda.workspace import MOST_ROUNDS, Shape
from spinperc_sampler.metropolis import flip_digits
from spinperc_sampler.replicas import Step


@contextmanager
def open_chains(
    model: Ising, geometry: Geometry, source: np.random.Generator
) -> Iterator["CudaChains"]:
    key = source.integers(0, 1 << 64, KEY_WORDS, np.uint64)
    shape, digits = Shape(geometry.size, geometry.dim), flip_digits(model, geometry.dim)
    with place_in_batch(shape, key, digits) as (batch, slot):
        yield CudaChains(model, geometry, batch, slot)


class CudaChains(Chains):
    model: Ising
    count = CHAINS
    # A cluster update has as many ticks as 128 sweeps, so it pays only at a long τ.
    local_sweeps, local_tau = 4096, 256
    mixed_step = Step(sweeps=64, swendsen_wang=1)

    def __init__(self, model: Ising, geometry: Geometry, batch: Batch, slot: int) -> None:
        super().__init__(model, geometry)
        self.batch, self._slot, self._clock = batch, slot, 0
        self._couplings = {
            "bond_threshold": min(int(model.bond_probability * 2**DIGITS), 2**DIGITS - 1),
            "field": model.reduced_field,
        }

    def counts(self, step: Step, spacing: int, rounds: int) -> tuple[NDArray, NDArray]:
        """The unequal bonds and the up spins, each with shape (rounds, chains)."""
        tallies = np.empty((rounds, TALLY), np.uint64)
        self._run(step, spacing, tallies, packs=False)
        return np.divmod(tallies[:, :CHAINS].astype(np.int64), 1 << 32)

    def series(self, step: Step, spacing: int, rounds: int) -> NDArray[np.float64]:
        unequal, up = self.counts(step, spacing, rounds)
        energy, _, order = self.model.measure_counts(unequal, up, self.geometry)
        return np.array([energy, order])

    def _fill(self, step: Step, spacing: int, words: Words) -> None:
        self._run(step, spacing, words, packs=True)

    def _run(self, step: Step, spacing: int, out: Words, packs: bool) -> None:
        shape = self.batch.shape
        most = shape.packed_rounds if packs else MOST_ROUNDS
        for first in range(0, len(out), most):
            rounds = out[first : first + most]
            ticks = timetable(step, spacing, len(rounds), shape.size)
            fields = {**self._couplings, **ticks, "clock": self._clock, "packs": packs}
            self.batch.run(self._slot, fields, rounds)
            self._clock += ticks["ticks"]
