"""A census as a table with one row a lattice, and the observables that follow from it."""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.census import Census, Clusters
from spinperc_core.lattice import Lattices
from spinperc_core.observables import energy_and_magnetization

Columns = dict[str, NDArray]

_SIGNS = ("down", "up")


def tabulate(lattices: Lattices, census: Census, field: float) -> Columns:
    """Each array is a column, except the histograms, which have one for each power of two."""
    e, m = energy_and_magnetization(lattices, field)
    table: Columns = {"e": e, "m": m, "minority_is_up": census.minority_is_up}
    counter = np.min_scalar_type(lattices.sites)
    for sign, clusters in zip(_SIGNS, (census.down, census.up), strict=True):
        table[f"{sign}_count"] = clusters.count.astype(counter)
        table[f"{sign}_largest"] = clusters.largest.astype(counter)
        table[f"{sign}_second"] = clusters.second.astype(counter)
        table[f"{sign}_squares"] = clusters.squares
        table[f"{sign}_histogram"] = clusters.histogram.astype(counter)
        for axis in range(lattices.dim):
            table[f"{sign}_wraps_{axis}"] = clusters.wraps[:, axis]
    if census.bonds is not None:
        table["bonds"] = census.bonds.astype(np.uint32)
    return table


def census_of(table: Columns, dim: int) -> Census:
    down, up = (
        Clusters(
            largest=table[f"{sign}_largest"].astype(np.int64),
            second=table[f"{sign}_second"].astype(np.int64),
            squares=table[f"{sign}_squares"],
            wraps=np.stack([table[f"{sign}_wraps_{axis}"] for axis in range(dim)], axis=1),
            histogram=table[f"{sign}_histogram"].astype(np.int64),
        )
        for sign in _SIGNS
    )
    return Census(down, up, table["minority_is_up"], table.get("bonds"))


def thermal_observables(table: Columns) -> Columns:
    m = table["m"]
    energies = {"e": table["e"], "e2": table["e"] ** 2} if "e" in table else {}
    return energies | {"m": m, "m_abs": np.abs(m), "m2": m * m, "m4": (m * m) ** 2}


def cluster_observables(census: Census, subject: str, sites: int) -> Columns:
    """As clusters.proto defines them."""
    clusters = census.of(subject)
    everything = census.of("up" if subject == "up" else "all")  # empty sites form no clusters
    return {
        "s_max": everything.largest,
        "cluster_count": everything.count,
        "largest": clusters.largest,
        "second": clusters.second,
        "mean_size": clusters.finite_squares / sites,
        "wrap_axis": clusters.wraps.mean(axis=1),
        "wrap_any": clusters.wraps.any(axis=1),
        "wrap_all": clusters.wraps.all(axis=1),
    }


def size_distribution(census: Census, subject: str) -> Columns:
    return {f"size_{k}": counts for k, counts in enumerate(census.of(subject).histogram.T)}
