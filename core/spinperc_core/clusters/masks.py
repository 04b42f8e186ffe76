"""The largest cluster of each lattice.

Of clusters of equal size, the largest is the one that holds the lowest site. At zero magnetization
the majority is the sign of site 0. Neither rule changes when all spins are flipped.
"""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.bonds import Bonds
from spinperc_core.clusters.flood import paint_largest
from spinperc_core.clusters.grid import layout_of
from spinperc_core.errors import InputError
from spinperc_core.lattice import Lattices
from spinperc_core.threads import parallel_slices

MASKS = ("largest", "largest-minority", "largest-up")


def minority_is_up(lattices: Lattices) -> NDArray[np.bool_]:
    first_is_up = (lattices.words[:, 0] & np.uint64(1)).astype(np.bool_)
    excess = 2 * lattices.population() - lattices.sites
    return np.where(excess == 0, ~first_is_up, excess < 0)


def check_mask(of: str) -> None:
    if of not in MASKS:
        raise InputError(f"the mask must be one of {', '.join(MASKS)}, not {of!r}")


def _candidate_signs(lattices: Lattices, of: str) -> NDArray[np.int64]:
    """For each lattice, bit 0 if a down cluster may be the mask, and bit 1 if an up one may."""
    check_mask(of)
    if of == "largest-minority":
        return (1 + minority_is_up(lattices)).astype(np.int64)
    return np.full(len(lattices), 2 if of == "largest-up" else 3, np.int64)


def largest_mask(
    lattices: Lattices,
    of: str = "largest",
    bond_probability: float | None = None,
    *,
    seed: int | str | None = None,
    first: int = 0,
) -> Lattices:
    """The largest cluster of either sign, of the minority sign, or of the up spins.

    The mask is empty where no site has that sign. `Bonds` explains the other arguments.
    """
    signs, layout = _candidate_signs(lattices, of), layout_of(lattices.size, lattices.dim)
    digits, state, labels = Bonds(bond_probability, seed, first).draw(lattices)
    masks = np.zeros(lattices.words.shape, np.uint64)

    def paint(rows: slice) -> None:
        random = digits, state, labels[rows]
        paint_largest(lattices.words[rows], lattices.dim, layout, *random, signs[rows], masks[rows])

    parallel_slices(paint, len(lattices), lattices.sites)
    return Lattices(masks, lattices.size, lattices.dim)
