"""Draws the samples of a source, in groups that share nothing.

Every GROUP samples come from fresh chains, with their own random stream, warm-up and spacing. So
groups can be made in any order, on any thread or machine. Within a group the chains take turns,
so a smaller count gives the first samples of a larger one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spinperc_core.blocks import BLOCKS
from spinperc_core.lattice import Lattices, word_count
from spinperc_core.limits import GROUP
from spinperc_core.observables import energy_and_magnetization
from spinperc_core.rng import binary_digits, fill_bernoulli, seed_state, stream
from spinperc_core.threads import checkpoint
from spinperc_sampler.calibration import Calibration, calibrate
from spinperc_sampler.chains import Chains
from spinperc_sampler.devices import start_replicas
from spinperc_sampler.models import Ising, SitePercolation, Source
from spinperc_sampler.replicas import Step

ALGORITHM = 1  # raise it when the same source would give other samples


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive samples of one group."""

    lattices: Lattices
    chain: NDArray[np.int32]
    energy: NDArray[np.float64]
    magnetization: NDArray[np.float64]
    calibration: Calibration


def groups(first: int, count: int) -> list[tuple[int, int]]:
    """The number and the count of each group, from sample `first`, a multiple of GROUP."""
    end = first + count
    return [(start // GROUP, min(GROUP, end - start)) for start in range(first, end, GROUP)]


def draw_group(source: Source, group: int, count: int, at_once: int) -> Iterator[Batch]:
    """The group's first `count` samples, `at_once` (a power of two) at a time."""
    random = stream(*(value for _, value in sorted(source.parameters().items())), group)
    model, size, dim = source.model, int(source.size), int(source.dim)
    if isinstance(model, Ising):
        chains = Chains(start_replicas(source, model, random), model, size, dim, random)
        calibration = calibrate(chains, source.algorithm, has_wolff=source.device == "cpu")
        width, field = chains.count, model.field
    else:
        calibration, width, field = Calibration(Step(), warmup=0, spacing=1, tau=0.5), BLOCKS, 0.0
        state = seed_state(random)

    done = 0
    while done < count:
        wanted = min(at_once, count - done)
        if isinstance(model, Ising):
            drawn = chains.record(calibration.step, calibration.spacing, -(-wanted // width))
        else:
            drawn = _occupy(model, size, dim, state, wanted)
        for start in range(0, min(len(drawn), count - done), at_once):
            lattices = drawn[start : start + min(at_once, count - done)]
            chain = group * width + np.arange(done, done + len(lattices), dtype=np.int32) % width
            yield Batch(lattices, chain, *energy_and_magnetization(lattices, field), calibration)
            done += len(lattices)


def _occupy(
    model: SitePercolation, size: int, dim: int, state: NDArray[np.uint64], count: int
) -> Lattices:
    words = np.empty((count, word_count(size**dim)), np.uint64)
    digits = binary_digits(model.probability)
    for row in words:
        checkpoint()
        fill_bernoulli(state, digits, row)
    words[:, -1] >>= np.uint64(-(size**dim) % 64)
    return Lattices(words, size, dim)
