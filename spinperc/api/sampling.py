"""`spinperc.sample`."""

import os
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spinperc_core.blocks import Blocks
from spinperc_core.diagnostics import Diagnostics
from spinperc_core.errors import InputError
from spinperc_core.lattice import Lattices, word_count
from spinperc_core.limits import GROUP
from spinperc_core.threads import Progress, no_progress, parallel_map
from spinperc_sampler.devices import resolve_device
from spinperc_sampler.diagnostics import combine, diagnose_group
from spinperc_sampler.models import Ising, SitePercolation, Source, check_count
from spinperc_sampler.sampling import draw_group, groups
from spinperc_scaling.estimate import Estimate


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Independent samples. In site percolation an occupied site is +1."""

    lattices: Lattices = field(repr=False)  # packed; the other functions take them as they are
    energy: NDArray[np.float64] = field(repr=False)  # per site
    magnetization: NDArray[np.float64] = field(repr=False)  # per site
    chain: NDArray[np.int32] = field(repr=False)  # the Markov chain of each sample
    diagnostics: Diagnostics

    @cached_property
    def spins(self) -> NDArray[np.int8]:
        """±1, with shape (count, L, ..., L)."""
        return self.lattices.spins()

    @property
    def mean_energy(self) -> Estimate | None:
        return mean_of(blocks_of(self.chain, self.energy, self.magnetization), "energy")

    @property
    def mean_abs_magnetization(self) -> Estimate | None:
        return mean_of(blocks_of(self.chain, self.energy, self.magnetization), "abs_magnetization")


def blocks_of(chain: NDArray[np.int32], energy: NDArray, magnetization: NDArray) -> Blocks:
    return Blocks.of(chain, {"energy": energy, "abs_magnetization": np.abs(magnetization)})


def mean_of(blocks: Blocks, name: str) -> Estimate | None:
    """The error comes from the spread between chains. One sample gives none, and so None."""
    used, mean = int(np.count_nonzero(blocks.counts)), blocks.mean(name)
    if used < 2:
        return None
    residuals = blocks.sums[name] - mean * blocks.counts
    return Estimate(mean, np.linalg.norm(residuals) * np.sqrt(used / (used - 1)) / blocks.count)


def describe_source(
    size: int,
    temperature: float | None,
    probability: float | None,
    field: float,
    dim: int,
    seed: int,
    algorithm: str,
    device: str,
) -> Source:
    if temperature is not None and probability is None:
        return Source(Ising(temperature, field), size, dim, seed, algorithm, device)
    if probability is not None and temperature is None and not field:
        return Source(SitePercolation(probability), size, dim, seed, algorithm, device)
    raise InputError(
        "give either a temperature (and a field) for the Ising model, "
        "or a probability for site percolation"
    )


def sample(
    size: int,
    temperature: float | None = None,
    count: int = 2000,
    seed: int = 1,
    *,
    dim: int = 3,
    field: float = 0.0,
    probability: float | None = None,
    algorithm: str = "auto",
    device: str = "auto",
) -> Ensemble:
    """Draw `count` independent periodic lattices of the Ising model, or of site percolation.

    `algorithm` is "auto", "wolff", "swendsen-wang" or "metropolis"; `device` is "auto", "cpu" or
    "cuda". Warm-up and spacing follow from the measured autocorrelation time. The same arguments
    give the same lattices as the sampler service does.
    """
    check_count(count)
    asked = describe_source(size, temperature, probability, field, dim, seed, algorithm, device)
    return draw(resolve_device(asked), count)


def draw(source: Source, count: int, progress: Progress = no_progress) -> Ensemble:
    size, dim = int(source.size), int(source.dim)
    width = word_count(source.sites)
    if 8 * width * count > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise InputError(
            f"{count} lattices of size {size} do not fit in memory; "
            "`spinperc sample` without --out puts them in the store"
        )
    words, chain = np.empty((count, width), np.uint64), np.empty(count, np.int32)
    energy, magnetization = np.empty((2, count))
    at_once = 1 << max(0, ((1 << 17) // width).bit_length() - 1)  # about a megabyte

    def fill(number_and_count: tuple[int, int]) -> Diagnostics:
        group, samples = number_and_count
        start = end = group * GROUP
        for batch in draw_group(source, group, samples, at_once):
            rows = slice(end, end := end + len(batch.chain))
            words[rows], chain[rows] = batch.lattices.words, batch.chain
            energy[rows], magnetization[rows] = batch.energy, batch.magnetization
        series = chain[start:end], energy[start:end], magnetization[start:end]
        return diagnose_group(source.device, batch.calibration, *series)

    found = []
    for diagnostics in parallel_map(fill, groups(0, count)):
        found.append(diagnostics)
        progress(min(count, len(found) * GROUP), count)
    return Ensemble(Lattices(words, size, dim), energy, magnetization, chain, combine(found))
