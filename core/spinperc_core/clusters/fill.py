"""Flood filling, a cell at a time, from a queue of the cells that the flood has reached."""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.grid import (
    BOND,
    FREE,
    HOP,
    NEXT,
    ONE,
    PENDING,
    PIECE,
    PREVIOUS,
    ZERO,
    Grid,
    Layout,
)
from spinperc_core.jit import inline
from spinperc_core.simd import popcount

Cells = NDArray[np.uint32]


@inline
def _spread(bits: np.uint64, bonds: np.uint64) -> np.uint64:
    """Extend sites to the runs that hold them: upwards by a carry, downwards by doubling."""
    bits |= ((bits & bonds) + bonds) ^ bonds
    bits |= bits >> ONE & bonds
    far = bonds & bonds >> ONE
    bits |= bits >> np.uint64(2) & far
    if bits >> ONE & bonds & ~bits:
        for power in range(2, 6):
            far &= far >> np.uint64(1 << power - 1)
            bits |= bits >> np.uint64(1 << power) & far
    return bits


@inline
def reach(grid: Grid, queue: Cells, tail: int, cell: np.uint32, bits: np.uint64) -> int:
    """Mark free sites as pending, and return the queue's new tail.

    There is no branch, since none could be predicted. A cell is queued at most once at a time,
    and the queue is a ring whose length is a power of two above the number of cells.
    """
    before = grid[PENDING, cell]
    after = before | bits & grid[FREE, cell]
    grid[PENDING, cell] = after
    queue[np.uint64(tail & len(queue) - 1)] = cell
    return tail + ((before == ZERO) & (after != ZERO))


@inline
def flood(
    grid: Grid, layout: Layout, queue: Cells, tail: int, taken: Cells, count: int, periodic: bool
) -> tuple[int, int]:
    """Move all that is connected to the pending sites from FREE to PIECE.

    `taken[:count]` lists the cells of PIECE. Returns the number of sites moved and the new count.
    Unless `periodic`, no bond across the edge of the box is followed.
    """
    head = size = 0
    while head < tail:
        cell = queue[np.uint64(head & len(queue) - 1)]
        head += 1
        bits = _spread(grid[PENDING, cell], grid[BOND, cell]) & grid[FREE, cell]
        grid[PENDING, cell] = ZERO
        grid[FREE, cell] ^= bits
        taken[np.uint64(count)] = cell
        count += grid[PIECE, cell] == ZERO
        grid[PIECE, cell] |= bits
        size += popcount(bits)
        for axis in range(1, 3):
            ahead, behind = layout[cell, NEXT + axis], layout[cell, PREVIOUS + axis]
            if periodic or ahead > cell:
                tail = reach(grid, queue, tail, ahead, bits & grid[BOND + axis, cell])
            if periodic or behind < cell:
                tail = reach(grid, queue, tail, behind, bits & grid[BOND + axis, behind])
        if bits & (grid[HOP, cell] | ONE):
            ahead, behind = layout[cell, NEXT], layout[cell, PREVIOUS]
            if periodic or ahead > cell:
                tail = reach(grid, queue, tail, ahead, np.uint64(bits & grid[HOP, cell] != ZERO))
            if periodic or behind < cell:
                tail = reach(grid, queue, tail, behind, -(bits & ONE) & grid[HOP, behind])
    return size, count
