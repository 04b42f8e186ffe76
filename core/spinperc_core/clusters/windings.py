"""How the clusters of 2D percolation wind round the torus, for 32 lattices in each vector.

The sites are added in order, and only those that a later site is bonded to are kept: about 2L of
them, each in a slot. A slot has 16 bits for each lattice:

    | the cluster's label: 14 bits | seams crossed on the way to it, modulo 2: y, x |

A bond between two clusters rewrites one of them in every slot. A bond within a cluster closes a
loop, whose winding modulo 2 is what the two ends and the bond disagree by. That is enough: a loop
that does not cross itself has coprime winding numbers, and two that wind differently must meet.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinperc_core.geometry import Geometry
from spinperc_core.jit import inline, kernel
from spinperc_core.simd import Vector, broadcast, in_lanes, load, nonzero_lanes, popcount, store

LANES = 32
MOST_SITES = 1 << 14
_LABEL = 0xFFFC

Integers = NDArray[np.int64]


class Sweep(NamedTuple):
    """Site i takes `slots[i]`. Its bonds to earlier sites are `starts[i]` to `starts[i + 1]`."""

    slots: Integers
    starts: Integers
    partners: Integers  # the slot at the other end of each bond
    seams: Integers


def can_count(geometry: Geometry, of_bonds: bool) -> bool:
    """Diagonal bonds may cross without meeting. Occupied sites that they join do meet."""
    crossing = of_bonds and geometry.neighbours
    return geometry.dim == 2 and geometry.periodic and geometry.sites <= MOST_SITES and not crossing


@lru_cache(32)
def sweep_of(geometry: Geometry) -> Sweep:
    (height, width), basis = geometry.sides, geometry.cell.basis
    earlier: list[list[tuple[int, int]]] = [[] for _ in range(geometry.sites)]
    last_use = list(range(geometry.sites))
    for y, x, (start, end, (dy, dx)) in product(range(height), range(width), geometry.cell.bonds):
        (turns_y, to_y), (turns_x, to_x) = divmod(y + dy, height), divmod(x + dx, width)
        ends = (y * width + x) * basis + start, (to_y * width + to_x) * basis + end
        earlier[max(ends)].append((min(ends), 2 * (turns_y % 2) + turns_x % 2))
        last_use[min(ends)] = max(last_use[min(ends)], *ends)
    slots: list[int] = []
    free = list(range(geometry.sites))[::-1]
    for site, bonds in enumerate(earlier):
        free += sorted({slots[other] for other, _ in bonds if last_use[other] == site})
        slots.append(free.pop() if last_use[site] > site else free[-1])
    table = np.array([(slots[other], seam) for bonds in earlier for other, seam in bonds])
    return Sweep(np.array(slots), np.cumsum([0, *map(len, earlier)]), *table.T.copy())


@inline
def _where_zero(values: Vector) -> int:
    return ~nonzero_lanes(values)


@kernel
def count_windings(
    slots: Integers, starts: Integers, partners: Integers, seams: Integers,
    present: NDArray[np.uint32], of_bonds: bool,
) -> Integers:  # fmt: skip
    """For each row of `present`: the lattices that wind at all, and those that wind in two ways.

    A row has a word for each site, or for each bond, with one bit for each lattice.
    """
    frontier = np.zeros((slots.max() + 1) * LANES, np.uint16)
    occupied = np.zeros(slots.max() + 1, np.uint32)
    counts = np.empty((len(present), 2), np.int64)
    for row in range(len(present)):
        bits, loops = present[row], broadcast(np.uint16(0))
        for site in range(len(slots)):
            own = broadcast(np.uint16(site << 2))
            for bond in range(starts[site], starts[site + 1]):
                partner = partners[bond]
                bonded = np.uint64(bits[bond] if of_bonds else bits[site] & occupied[partner])
                difference = own ^ load(frontier, partner * LANES) ^ seams[bond]
                closing = bonded & _where_zero(difference & _LABEL)
                loops |= in_lanes(closing, 1 << (difference & 3))
                change = in_lanes(bonded & ~closing, difference)
                if bond > starts[site]:  # before its first bond, a site is a cluster alone
                    for at in range(0, len(frontier), LANES):
                        other = load(frontier, at)
                        same = _where_zero((other ^ own) & _LABEL)
                        store(frontier, at, other ^ in_lanes(same, change))
                own ^= change
            store(frontier, slots[site] * LANES, own)
            occupied[slots[site]] = bits[0 if of_bonds else site]
        windings = loops >> 1  # a bit for each of x, y, and both
        counts[row, 0] = popcount(nonzero_lanes(windings))
        counts[row, 1] = popcount(nonzero_lanes(windings & (windings - 1)))
    return counts
