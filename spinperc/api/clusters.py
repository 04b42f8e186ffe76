"""The clusters of lattices in memory."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spinperc_core.clusters.bonds import Bonds, check_up
from spinperc_core.clusters.census import check_subject, take_census
from spinperc_core.clusters.labels import label_sites
from spinperc_core.clusters.masks import largest_mask
from spinperc_core.errors import InputError
from spinperc_core.geometry import Geometry
from spinperc_core.lattice import Lattices, batched, pack_states


@dataclass(frozen=True, eq=False)
class LargestCluster:
    size: NDArray[np.int64]  # (count,), in sites
    mask: NDArray[np.bool_]  # shaped like the batch


@dataclass(frozen=True, eq=False)
class ClusterCensus:
    """The first axis of every array is the lattice. Sizes are in sites, and 0 for no cluster."""

    count: NDArray[np.int64]
    largest_size: NDArray[np.int64]
    second_size: NDArray[np.int64]
    mean_size: NDArray[np.float64]  # Σ size² over all but the largest, per site of the lattice
    size_distribution: NDArray[np.int64]  # column k counts clusters with 2^k <= size < 2^(k+1)


@dataclass(frozen=True, eq=False)
class PeriodicCensus(ClusterCensus):
    wraps: NDArray[np.bool_]  # (count, dim): a cluster of the subject winds round that axis
    wraps_up: NDArray[np.bool_]  # the same for the clusters of one sign, whatever the subject
    wraps_down: NDArray[np.bool_]
    winding_rank: NDArray[np.int64]  # the most independent directions in which one winds


@dataclass(frozen=True, eq=False)
class OpenCensus(ClusterCensus):
    spans: NDArray[
        np.bool_
    ]  # (count, dim): a cluster of the subject touches both ends of that axis


def _prepared(
    spins: ArrayLike | Lattices,
    dim: int | None,
    lattice: str | None,
    boundary: str | None,
    bonds: Bonds,
) -> tuple[Lattices, Bonds]:
    """Sampled lattices know their geometry, and those of bond percolation their bonds."""
    batch = batched(spins, dim)
    lattices = batch if isinstance(batch, Lattices) else pack_states(batch)
    own = lattices.geometry
    if lattice or boundary:
        geometry = Geometry.of_array(own.shape, lattice or own.lattice, boundary or own.boundary)
        lattices = replace(lattices, geometry=geometry)
    if lattices.dilution:
        probability, seed = lattices.dilution
        if bonds.probability not in (None, probability):
            raise InputError(f"bond_probability: these lattices were drawn with {probability}")
        bonds = replace(bonds, probability=probability, seed=f"{seed} {bonds.seed}")
    return lattices, bonds


def largest_cluster(
    spins: ArrayLike | Lattices,
    *,
    dim: int | None = None,
    of: str = "largest",
    lattice: str | None = None,
    boundary: str | None = None,
    neighbours: int | None = None,
    bond_probability: float | None = None,
    seed: int = 0,
    first: int = 0,
) -> LargestCluster:
    """The largest cluster of each lattice in a batch of 2D or 3D boxes.

    The first axis is the batch. Shape (L, L, L) needs `dim`: 2 for L square lattices, or 3 for one
    cube. With `dim`, a single lattice is taken as a batch of one. Spins are ±1, 0/1, bool, or the
    labels 0 … 15. An array is periodic and square or cubic, unless `boundary` and `lattice` say
    otherwise. `neighbours` may be 8 on the square lattice, and 18 or 26 on the cubic one.

    `of` is "largest" for either sign, "largest-minority", or "largest-up" for up spins or occupied
    sites. Of equally large clusters, the one that holds the lowest site is taken. At zero
    magnetization, the majority is the sign of the first site.

    Equal neighbours are all bonded, or each with `bond_probability`: 1 − exp(−2/T) gives the Ising
    model's Fortuin–Kasteleyn clusters. A lattice's bonds follow from `seed` and its number in the
    batch. To take a long series in several batches, give the number of each one's `first` lattice.
    """
    rule = Bonds(bond_probability, seed, first, neighbours)
    lattices, bonds = _prepared(spins, dim, lattice, boundary, rule)
    masks = largest_mask(lattices, of, bonds)
    return LargestCluster(masks.population(), masks.mask())


def find_clusters(
    spins: ArrayLike | Lattices,
    *,
    dim: int | None = None,
    subject: str = "all",
    lattice: str | None = None,
    boundary: str | None = None,
    neighbours: int | None = None,
    bond_probability: float | None = None,
    seed: int = 0,
    first: int = 0,
) -> PeriodicCensus | OpenCensus:
    """Count and measure the clusters of each lattice in a batch.

    `subject` is "all", "minority", "majority", or "up" for up spins or occupied sites. The other
    arguments are those of `largest_cluster`, and give the same bonds.
    """
    check_subject(subject)
    rule = Bonds(bond_probability, seed, first, neighbours)
    lattices, bonds = _prepared(spins, dim, lattice, boundary, rule)
    periodic = lattices.geometry.periodic
    if subject == "up":
        check_up(lattices.values)
    census = take_census(lattices, bonds, only_up=subject == "up" and not periodic)
    found = census.of(subject)
    mean_size = found.finite_squares / lattices.sites
    sizes = found.count, found.largest, found.second, mean_size, found.histogram
    if periodic:
        return PeriodicCensus(*sizes, found.wraps, census.up.wraps, census.down.wraps, found.rank)
    return OpenCensus(*sizes, spans=found.wraps)


def label_clusters(
    spins: ArrayLike | Lattices,
    *,
    dim: int | None = None,
    subject: str = "all",
    lattice: str | None = None,
    boundary: str | None = None,
    neighbours: int | None = None,
    bond_probability: float | None = None,
    seed: int = 0,
    first: int = 0,
) -> NDArray[np.int32]:
    """Integers shaped like `spins`, which are equal where sites are connected.

    Each lattice's clusters count from 1, in the order of their lowest sites. With `subject="up"`
    the other sites are 0. The other arguments are those of `largest_cluster`.
    """
    if subject not in ("all", "up"):
        raise InputError(f"subject must be all or up, not {subject!r}")
    rule = Bonds(bond_probability, seed, first, neighbours)
    lattices, bonds = _prepared(spins, dim, lattice, boundary, rule)
    if subject == "up":
        check_up(lattices.values)
    labels = label_sites(lattices, bonds, only_up=subject == "up")
    return labels if isinstance(spins, Lattices) else labels.reshape(np.shape(spins))
