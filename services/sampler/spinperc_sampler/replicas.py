"""What kernels must offer to run Markov chains."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from spinperc_core.lattice import Words


@dataclass(frozen=True)
class Step:
    """One round of updates. None of its numbers depends on the state, which would bias it."""

    sweeps: int = 0  # Metropolis sweeps
    wolff: int = 0  # single clusters
    swendsen_wang: int = 0

    @property
    def local(self) -> bool:
        return not (self.wolff or self.swendsen_wang)

    def __str__(self) -> str:
        used = {"metropolis": self.sweeps, "wolff": self.wolff, "swendsen-wang": self.swendsen_wang}
        return "+".join(name for name, count in used.items() if count)


class Replicas(Protocol):
    """Independent copies of one lattice."""

    count: int
    has_wolff: bool
    mixed_sweeps: int  # between cluster updates

    def sweep(self, sweeps: int) -> None: ...

    def swendsen_wang(self) -> None: ...

    def wolff(self, clusters: NDArray[np.int64]) -> NDArray[np.int64]:
        """Grow so many clusters in each replica, and count the sites flipped and visited."""

    def record(self, sweeps: int, out: Words) -> None:
        """Sweep and pack the replicas, once for each round of `out` (rounds, count, words)."""


class IsingReplicas(Replicas, Protocol):
    """Those of a periodic square or cube. They start ordered, along the field."""

    def turn_over(self, chosen: NDArray[np.bool_]) -> None:
        """Flip every spin of the chosen replicas."""
