"""From what is measured on each lattice to the columns of `observables`, and their block sums."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from spinperc_core.blocks import Blocks
from spinperc_core.clusters.census import Census
from spinperc_core.observables import CLUSTER_COLUMNS, SPIN_COLUMNS, Labelled

Columns = dict[str, NDArray]


def spin_columns(table: Columns) -> Columns:
    """Imported spins of another Hamiltonian have no energy."""
    series = {"order": np.abs(table["m"])} | table
    powers = {}
    for name, (base, power) in SPIN_COLUMNS.items():
        if base in series:
            powers[name] = reduce(np.multiply, [series[base]] * power)  # far faster than **
    return powers


def cluster_columns(census: Census, subject: str, sites: int) -> Columns:
    everything = census.of("up" if subject == "up" else "all")  # empty sites form no clusters
    found = Labelled(census.of(subject), everything, sites)
    return {name: column(found) for name, column in CLUSTER_COLUMNS.items()}


def block_sums(table: Columns, census: Census, subject: str, sites: int) -> tuple[Blocks, Blocks]:
    """Of the observables, and of the size distribution. `table` has the chains and spin series."""
    columns = spin_columns(table) | cluster_columns(census, subject, sites)
    sizes = {f"size_{k}": counts for k, counts in enumerate(census.of(subject).histogram.T)}
    return Blocks.of(table["chain"], columns), Blocks.of(table["chain"], sizes)
