"""The clusters of lattices in memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spinperc_core.clusters.bonds import Bonds
from spinperc_core.clusters.census import check_subject, take_census
from spinperc_core.clusters.masks import largest_mask
from spinperc_core.lattice import Lattices, batched, pack


@dataclass(frozen=True, eq=False)
class LargestCluster:
    size: NDArray[np.int64]  # (count,), in sites
    mask: NDArray[np.bool_]  # (count, L, ..., L)


@dataclass(frozen=True, eq=False)
class ClusterCensus:
    """The first axis of every array is the lattice. Sizes are in sites, and 0 for no cluster."""

    count: NDArray[np.int64]
    largest_size: NDArray[np.int64]
    second_size: NDArray[np.int64]
    mean_size: NDArray[np.float64]  # Σ size² over all but the largest, per site of the lattice
    size_distribution: NDArray[np.int64]  # column k counts clusters with 2^k <= size < 2^(k+1)
    wraps: NDArray[np.bool_]  # (count, dim): a cluster of the subject winds round that axis
    wraps_up: NDArray[np.bool_]  # the same for the clusters of one sign, whatever the subject
    wraps_down: NDArray[np.bool_]


def _packed(spins: ArrayLike | Lattices, dim: int | None) -> Lattices:
    batch = batched(spins, dim)
    return batch if isinstance(batch, Lattices) else pack(batch)


def largest_cluster(
    spins: ArrayLike | Lattices,
    *,
    dim: int | None = None,
    of: str = "largest",
    bond_probability: float | None = None,
    seed: int = 0,
    first: int = 0,
) -> LargestCluster:
    """The largest cluster of each periodic lattice in a batch, (count, L, L) or (count, L, L, L).

    Shape (L, L, L) needs `dim`: 2 for L square lattices, or 3 for one cube. With `dim`, a single
    lattice is taken as a batch of one.

    `of` is "largest" for either sign, "largest-minority", or "largest-up" for up spins or occupied
    sites. Of equally large clusters, the one that holds the lowest site is taken. At zero
    magnetization, the majority is the sign of the first site.

    Equal neighbours are all bonded, or each with `bond_probability`: 1 − exp(−2/T) gives
    Fortuin–Kasteleyn clusters. A lattice's bonds follow from `seed` and its number in the batch.
    To take a long series in several batches, give the number of each one's `first` lattice.
    """
    masks = largest_mask(_packed(spins, dim), of, bond_probability, seed=seed, first=first)
    return LargestCluster(masks.population(), masks.mask())


def find_clusters(
    spins: ArrayLike | Lattices,
    *,
    dim: int | None = None,
    subject: str = "all",
    bond_probability: float | None = None,
    seed: int = 0,
    first: int = 0,
) -> ClusterCensus:
    """Count and measure the clusters of each periodic lattice in a batch.

    `subject` is "all", "minority", "majority", or "up" for up spins or occupied sites. The other
    arguments are those of `largest_cluster`, and give the same bonds.
    """
    check_subject(subject)
    lattices = _packed(spins, dim)
    census = take_census(lattices, Bonds(bond_probability, seed, first))
    clusters = census.of(subject)
    return ClusterCensus(
        count=clusters.count,
        largest_size=clusters.largest,
        second_size=clusters.second,
        mean_size=clusters.finite_squares / lattices.sites,
        size_distribution=clusters.histogram,
        wraps=clusters.wraps,
        wraps_up=census.up.wraps,
        wraps_down=census.down.wraps,
    )
