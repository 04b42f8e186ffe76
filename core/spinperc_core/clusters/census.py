"""The census of the clusters of each lattice, by sign."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.bonds import Bonds, minority_is_up
from spinperc_core.clusters.tally import (
    BONDS,
    HISTOGRAM,
    LARGEST,
    SECOND,
    SQUARES,
    WINDING_RANK,
    WRAPS,
    take_tallies,
)
from spinperc_core.errors import InputError
from spinperc_core.lattice import Lattices
from spinperc_core.threads import parallel_slices

SUBJECTS = ("all", "minority", "majority", "up")

Counts = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Clusters:
    """Some of the clusters of each lattice. The first axis of every array is the lattice."""

    largest: Counts  # sites, or 0 if there is no such cluster
    second: Counts
    squares: Counts  # the sum of the squared sizes
    wraps: NDArray[np.bool_]  # (count, dim): one of them winds round that axis, or spans it if open
    rank: Counts  # the most independent directions in which one of them winds
    histogram: Counts  # column k counts those with 2^k <= size < 2^(k+1)

    @property
    def count(self) -> Counts:
        return self.histogram.sum(axis=1, dtype=np.int64)

    @property
    def finite_squares(self) -> Counts:
        """The sum of the squared sizes of all but the largest."""
        return self.squares - self.largest**2

    def __or__(self, other: "Clusters") -> "Clusters":
        runner_up = np.minimum(self.largest, other.largest)
        return Clusters(
            np.maximum(self.largest, other.largest),
            np.maximum(runner_up, np.maximum(self.second, other.second)),
            self.squares + other.squares,
            self.wraps | other.wraps,
            np.maximum(self.rank, other.rank),
            self.histogram + other.histogram,
        )


@dataclass(frozen=True, eq=False)
class Census:
    down: Clusters
    up: Clusters
    minority_is_up: NDArray[np.bool_]
    bonds: Counts | None  # how many there are, if they are random

    def of(self, subject: str) -> Clusters:
        check_subject(subject)
        if subject == "all":
            return self.down | self.up
        if subject == "up":
            return self.up
        is_up = self.minority_is_up == (subject == "minority")
        pairs = zip(vars(self.up).values(), vars(self.down).values(), strict=True)
        return Clusters(*(np.where(is_up, up.T, down.T).T for up, down in pairs))


def check_subject(subject: str) -> None:
    if subject not in SUBJECTS:
        raise InputError(f"subject must be one of {', '.join(SUBJECTS)}, not {subject!r}")


def take_census(lattices: Lattices, bonds: Bonds, only_up: bool = False) -> Census:
    """Given the same `bonds`, `largest_mask` and `label_sites` see the same clusters.

    `only_up` saves the work of the down sites, which then count as unbonded.
    """
    job = bonds.prepare(lattices)
    tallies = np.zeros((len(lattices), 2, HISTOGRAM + lattices.sites.bit_length()), np.int64)
    parallel_slices(
        lambda rows: take_tallies(*job.arguments(rows), only_up, tallies[rows]),
        len(lattices),
        lattices.sites,
    )
    axis_bits = 1 << np.arange(lattices.dim)[::-1]  # the kernels count axes from the fastest

    def clusters(tally: Counts) -> Clusters:
        wraps = (tally[:, [WRAPS]] & axis_bits) != 0
        sizes = tally[:, LARGEST], tally[:, SECOND], tally[:, SQUARES]
        return Clusters(*sizes, wraps, tally[:, WINDING_RANK], tally[:, HISTOGRAM:])

    bond_count = tallies[:, 0, BONDS] if bonds.random else None
    return Census(
        clusters(tallies[:, 0]), clusters(tallies[:, 1]), minority_is_up(lattices), bond_count
    )
