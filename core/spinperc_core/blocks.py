"""Sums of observables over independent blocks of samples: all that the analysis needs of them.

Samples of one Markov chain share a block, so errors found by resampling blocks include whatever
autocorrelation is left in the chains.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BLOCKS = 64


@dataclass(frozen=True, eq=False)
class Blocks:
    """`counts` and each of `sums` have shape (BLOCKS,). Blocks with no samples have count 0."""

    counts: NDArray[np.int64]
    sums: dict[str, NDArray[np.float64]]

    @classmethod
    def of(cls, chain: NDArray[np.integer], columns: Mapping[str, NDArray]) -> "Blocks":
        """From one value a sample in each column, and the chain that each sample came from."""
        block = chain % BLOCKS
        sums = {
            name: np.bincount(block, values, BLOCKS).astype(np.float64)
            for name, values in columns.items()
        }
        return cls(np.bincount(block, minlength=BLOCKS), sums)

    @staticmethod
    def stacked(several: Sequence["Blocks"]) -> dict[str, NDArray]:
        """As arrays to store, with a row for each."""
        sums = {name: np.array([each.sums[name] for each in several]) for name in several[0].sums}
        return {"counts": np.array([each.counts for each in several]), **sums}

    @classmethod
    def unstacked(cls, arrays: Mapping[str, NDArray]) -> list["Blocks"]:
        return [
            cls(counts, {name: rows[i] for name, rows in arrays.items() if name != "counts"})
            for i, counts in enumerate(arrays["counts"])
        ]

    def __add__(self, other: "Blocks") -> "Blocks":
        sums = {name: values + other.sums[name] for name, values in self.sums.items()}
        return Blocks(self.counts + other.counts, sums)

    def rebinned(self, joined: int) -> "Blocks":
        """With every `joined` neighbouring blocks as one."""
        block = np.arange(BLOCKS) // joined
        counts = np.bincount(block, self.counts, BLOCKS).astype(np.int64)
        return Blocks(counts, Blocks.of(block, self.sums).sums)

    @property
    def count(self) -> int:
        return int(self.counts.sum())

    def mean(self, name: str) -> float:
        return float(self.sums[name].sum() / self.count)
