"""Which axes the clusters wind round.

Cutting the bonds across the edges of the box breaks a cluster into pieces. Following the cut bonds
from piece to piece places each in an image of the box in the unrolled lattice. The cluster winds
round an axis exactly if two routes place a piece in images that differ along that axis.
"""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.fill import Cells, flood, reach
from spinperc_core.clusters.grid import (
    BOND,
    FIRST_SITE,
    FREE,
    HOP,
    NEXT,
    ONE,
    PIECE,
    PREVIOUS,
    SPANNING,
    UP,
    ZERO,
    Grid,
    Layout,
)
from spinperc_core.jit import inline, kernel
from spinperc_core.simd import trailing_zeros

# An image is one positive integer with a field for each axis. No route has 2^20 cut bonds.
_BITS = 21
_ORIGIN = sum(1 << _BITS * axis + _BITS - 1 for axis in range(3))


@inline
def _cut_bonds(grid: Grid, layout: Layout, cell: int, axis: int, forward: bool) -> tuple:
    """The sites of a cell that have a cut bond in one direction, and the cell that it leads to."""
    other = layout[cell, (NEXT if forward else PREVIOUS) + axis]
    if other > cell if forward else other < cell:
        return ZERO, other
    if axis:
        return grid[BOND + axis, cell if forward else other], other
    return grid[HOP, cell] if forward else np.uint64(grid[HOP, other] != ZERO), other


@kernel
def find_windings(
    grid: Grid, layout: Layout, queue: Cells, taken: Cells, size: int, dim: int, wraps: NDArray
) -> None:
    """Set bit `axis` of `wraps[sign]` for the clusters in SPANNING, which is used up."""
    face = size ** (dim - 1)
    images = np.zeros((dim, face), np.int64)  # where each cut bond starts, once that is known
    routes = np.empty((dim * face + 1, 3), np.int64)  # a cell, a site of it, and their image
    for cell in range(len(layout)):
        grid[FREE, cell], grid[SPANNING, cell] = grid[SPANNING, cell], ZERO
    for start in range(len(layout)):
        while grid[FREE, start]:
            bit = trailing_zeros(grid[FREE, start])
            sign = np.int64(grid[UP, start] >> np.uint64(bit) & ONE)
            routes[0, 0], routes[0, 1], routes[0, 2] = start, bit, _ORIGIN
            waiting = 1
            while waiting:
                waiting -= 1
                seed, image = ONE << np.uint64(routes[waiting, 1]), routes[waiting, 2]
                tail = reach(grid, queue, 0, np.uint32(routes[waiting, 0]), seed)
                for i in range(flood(grid, layout, queue, tail, taken, 0, False)[1]):
                    cell = taken[i]
                    piece, grid[PIECE, cell] = grid[PIECE, cell], ZERO
                    for way in range(2 * dim):
                        axis, forward = way >> 1, way & 1 == 0
                        bits, other = _cut_bonds(grid, layout, cell, axis, forward)
                        bits &= piece
                        if not bits:
                            continue
                        site, stride = np.int64(layout[cell, FIRST_SITE]), size**axis
                        first = site // (stride * size) * stride + site % stride
                        step = 1 << _BITS * axis
                        beyond = image + step if forward else image - step
                        origin = min(image, beyond)
                        while bits:
                            bit = trailing_zeros(bits)
                            bits &= bits - ONE
                            bond = first + bit if axis else first
                            if images[axis, bond]:
                                wraps[sign] |= _axes_of(images[axis, bond] ^ origin)
                                continue
                            images[axis, bond] = origin
                            if axis == 0:
                                bit = 0 if forward else size - 1 & 63
                            routes[waiting, 0], routes[waiting, 1] = other, bit
                            routes[waiting, 2] = beyond
                            waiting += 1


@inline
def _axes_of(difference: int) -> int:
    axes = 0
    for axis in range(3):
        axes |= (difference >> _BITS * axis & (1 << _BITS) - 1 != 0) << axis
    return axes
