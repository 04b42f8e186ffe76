"""A short check of every stage of the kernel. Run as a program, it prints its outcome.

All of it is seeded, so a GPU that works gives the same outcome every time.
"""

import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinperc_core.geometry import Geometry
from spinperc_core.models.built_in import Ising
from spinperc_core.rng import stream
from spinperc_sampler.cuda.chains import open_chains
from spinperc_sampler.gpu import PASSED
from spinperc_sampler.replicas import Step

LIMIT = 4.5  # standard errors; a temperature that is 10% off gives more


class Case(NamedTuple):
    step: Step
    size: int
    dim: int
    temperature: float
    field: float

    def __str__(self) -> str:
        return f"{self.step} at L={self.size} in {self.dim}D, T={self.temperature}, H={self.field}"

    def draw(self, spacing: int, rounds: int) -> tuple[NDArray, NDArray]:
        """Lattices, and the GPU's counts for the same rounds of a twin that packs nothing."""
        model, geometry = Ising(self.temperature, self.field), Geometry.of(self.size, self.dim)
        with open_chains(model, geometry, stream("self-test", str(self))) as chains:
            spins = chains.record(self.step, spacing, rounds).spins()
        with open_chains(model, geometry, stream("self-test", str(self))) as twin:
            return spins, np.reshape(twin.counts(self.step, spacing, rounds), (2, -1))


ENUMERATED = (
    Case(Step(sweeps=2), 4, 2, 3.0, 0.0),
    Case(Step(sweeps=2), 3, 2, 3.0, -0.3),
    Case(Step(sweeps=2), 2, 3, 5.0, 0.4),
    Case(Step(swendsen_wang=1), 4, 2, 3.0, 0.0),
    Case(Step(swendsen_wang=1), 2, 3, 5.0, -0.4),
)

# The checksums of lattices that span many blocks, where a race would show. They are what the same
# kernel gives when it is compiled for the CPU and runs one thread at a time.
MIXED = Step(sweeps=3, swendsen_wang=1)
REPEATED = {
    Case(MIXED, 20, 3, 4.5, 0.0): 0x7E9E14BB,
    Case(MIXED, 20, 3, 4.4, -0.01): 0xBEA94670,
    Case(MIXED, 17, 3, 4.6, 0.02): 0xB9E121C9,
    Case(MIXED, 101, 2, 2.3, 0.0): 0xE953A948,
}


def count(spins: NDArray) -> NDArray:
    """The unequal bonds and the up spins of each lattice."""
    axes = tuple(range(1, spins.ndim))
    unequal = sum((spins != np.roll(spins, 1, axis)).sum(axes) for axis in axes)
    return np.array([unequal, (spins > 0).sum(axes)])


def deviation(spins: NDArray, temperature: float, field: float) -> float:
    """The worst of the mean bonds, M and |M| against a sum over all states, in standard errors."""
    sites = spins[0].size

    def observables(lattices: NDArray) -> NDArray:
        unequal, up = count(lattices)
        return np.array([unequal, 2 * up - sites, abs(2 * up - sites)])

    states = (np.arange(2**sites)[:, None] >> np.arange(sites)) & 1
    every = observables(states.reshape(-1, *spins.shape[1:]))
    weights = np.exp((field * every[1] - 2 * every[0]) / temperature)
    means = np.average(every, axis=1, weights=weights)
    variances = np.average((every - means[:, None]) ** 2, axis=1, weights=weights)
    return max(abs(observables(spins).mean(axis=1) - means) / np.sqrt(variances / len(spins)))


def faults_of(case: Case) -> Iterator[str]:
    if case in REPEATED:
        spins, counts = case.draw(spacing=1, rounds=2)
        if zlib.crc32(spins.tobytes()) != REPEATED[case]:
            yield f"{case} gave other lattices than the CPU's run of the kernel"
    else:
        spins, counts = case.draw(spacing=4, rounds=68)
        if (off := deviation(spins[256:], case.temperature, case.field)) > LIMIT:
            yield f"{case} is {off:.0f} standard errors from the exact result"
    unequal, up = count(spins)
    turned_over = spins[0].size - up  # the counts are taken before that
    if (counts[0] != unequal).any() or ((counts[1] != up) & (counts[1] != turned_over)).any():
        yield f"{case} miscounted bonds or spins"


def outcome() -> str:
    cases = [*ENUMERATED, *REPEATED]
    with ThreadPoolExecutor(len(cases)) as pool:  # so that they share launches, as in a study
        found = pool.map(lambda case: list(faults_of(case)), cases)
        return next((fault for faults in found for fault in faults), PASSED)


if __name__ == "__main__":
    print(outcome())
