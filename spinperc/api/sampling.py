"""`spinperc.sample`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spinperc_core.blocks import Blocks
from spinperc_core.diagnostics import Diagnostics
from spinperc_core.errors import InputError
from spinperc_core.geometry import Geometry
from spinperc_core.lattice import Lattices, plane_count, word_count
from spinperc_core.limits import GROUP
from spinperc_core.models import find_model
from spinperc_core.models.built_in import Percolation
from spinperc_core.threads import Progress, no_progress
from spinperc_sampler.devices import resolve_device
from spinperc_sampler.diagnostics import combine, diagnose_group
from spinperc_sampler.sampling import draw_group, map_groups
from spinperc_sampler.source import Source, check_count
from spinperc_scaling.estimate import Estimate


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Independent samples. In site percolation an occupied site is +1."""

    lattices: Lattices = field(repr=False)  # packed; the other functions take them as they are
    energy: NDArray[np.float64] = field(repr=False)  # per site
    magnetization: NDArray[np.float64] = field(repr=False)  # per site
    order: NDArray[np.float64] = field(repr=False)  # the order parameter's length, such as |m|
    chain: NDArray[np.int32] = field(repr=False)  # the Markov chain of each sample
    diagnostics: Diagnostics

    @cached_property
    def spins(self) -> NDArray[np.int8]:
        """±1, or the model's own states, with shape (count, L, ..., L)."""
        return self.lattices.spins()

    @property
    def mean_energy(self) -> Estimate | None:
        return mean_of(blocks_of(self.chain, self.energy, self.order), "energy")

    @property
    def mean_abs_magnetization(self) -> Estimate | None:
        return mean_of(blocks_of(self.chain, self.energy, self.order), "abs_magnetization")


def blocks_of(chain: NDArray[np.int32], energy: NDArray, order: NDArray) -> Blocks:
    return Blocks.of(chain, {"energy": energy, "abs_magnetization": order})


def mean_of(blocks: Blocks, name: str) -> Estimate | None:
    """The error comes from the spread between chains. One sample gives none, and so None."""
    used, mean = int(np.count_nonzero(blocks.counts)), blocks.mean(name)
    if used < 2:
        return None
    residuals = blocks.sums[name] - mean * blocks.counts
    return Estimate(mean, np.linalg.norm(residuals) * np.sqrt(used / (used - 1)) / blocks.count)


def describe_source(
    geometry: Geometry,
    model: str | None,
    parameters: Mapping[str, float | None],
    seed: int,
    algorithm: str,
    device: str,
) -> Source:
    """Parameters that are None count as not given, and any model may be given no field."""
    given = {name: value for name, value in parameters.items() if value is not None}
    if model is None:
        if ("temperature" in given) == ("probability" in given):
            raise InputError(
                "give either a temperature (and a field) for the Ising model, "
                "or a probability for site percolation"
            )
        model = "ising" if "temperature" in given else "site"
    kind = find_model(str(model).strip().lower())
    if given.get("field") == 0 and "field" not in kind.domains():
        del given["field"]
    return Source(kind(**given), geometry, seed, algorithm, device)


def sample(
    size: int | Sequence[int],
    temperature: float | None = None,
    count: int = 2000,
    seed: int = 1,
    *,
    model: str | None = None,
    dim: int | None = None,
    lattice: str | None = None,
    boundary: str = "periodic",
    aspect: Sequence[float] | None = None,
    algorithm: str = "auto",
    device: str = "auto",
    **parameters: float | None,
) -> Ensemble:
    """Draw `count` independent lattices.

    `model` is "ising", "potts", "site", "bond" or a plug-in's name, and further keywords are its
    parameters: `field`, `q`, `probability`. By default a temperature means the Ising model, and a
    probability site percolation. `size` is the side L in cells, or all the sides; the default
    lattice is cubic, or square with `dim=2`.

    `algorithm` is "auto", "wolff", "swendsen-wang" or "metropolis"; `device` is "auto", "cpu" or
    "cuda". Warm-up and spacing follow from the measured autocorrelation time. The same arguments
    give the same lattices as the sampler service does.
    """
    check_count(count)
    geometry = Geometry.of(size, dim, lattice, boundary, aspect)
    values = {"temperature": temperature, **parameters}
    asked = describe_source(geometry, model, values, seed, algorithm, device)
    return draw(resolve_device(asked), count)


def draw(source: Source, count: int, progress: Progress = no_progress) -> Ensemble:
    geometry, model = source.geometry, source.model
    width = word_count(geometry.sites) * plane_count(len(model.states))
    if 8 * width * count > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise InputError(
            f"{count} lattices of size {geometry.size} do not fit in memory; "
            "`spinperc sample` without --out puts them in the store"
        )
    words, chain = np.empty((count, width), np.uint64), np.empty(count, np.int32)
    energy, magnetization, order = series = np.empty((3, count))
    at_once = 1 << max(0, ((1 << 17) // width).bit_length() - 1)  # about a megabyte

    def fill(number_and_count: tuple[int, int]) -> Diagnostics:
        group, samples = number_and_count
        start = end = group * GROUP
        for batch in draw_group(source, group, samples, at_once):
            rows = slice(end, end := end + len(batch.chain))
            words[rows], chain[rows] = batch.lattices.words, batch.chain
            series[:, rows] = batch.energy, batch.magnetization, batch.order
        own = chain[start:end], energy[start:end], order[start:end]
        return diagnose_group(source.device, batch.calibration, *own)

    found = []
    for diagnostics in map_groups(fill, source, 0, count):
        found.append(diagnostics)
        progress(min(count, len(found) * GROUP), count)
    dilution = None
    if isinstance(model, Percolation) and model.dilution is not None:
        dilution = model.dilution, repr(source.parameters())
    lattices = Lattices(words, geometry, tuple(model.states), dilution)
    return Ensemble(lattices, energy, magnetization, order, chain, combine(found))
