"""A short cut for the flood fill of a dense cluster: sweeps over all cells, eight at a time.

A sweep costs a cell far less than a visit from the queue. Sweeps ignore the bonds across the edges
of the box, and stop when they gain little. The queue does the rest.
"""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.grid import (
    BOND,
    BONDED,
    FIELDS,
    HOP,
    NEXT,
    ONE,
    PREVIOUS,
    ZERO,
    Grid,
    Layout,
    spread_up,
)
from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Words
from spinperc_core.simd import load, nonzero_lanes, popcount, store

FREE = BONDED  # sites that no fill has taken
PENDING = FIELDS  # sites that the running fill has reached but not yet spread from
TAKEN = FIELDS + 1  # sites of the running fill

_WORTHWHILE = 24  # another sweep follows one that changed one cell in this many

Cells = NDArray[np.uint32]


@kernel
def sweep(grid: Grid, layout: Layout, queue: Cells, cells: Cells) -> tuple[int, int, int]:
    """Grow TAKEN, and list and queue its cells anew. Returns its size and the lengths of both."""
    total, row, plane = len(layout), np.int64(layout[0, NEXT + 1]), np.int64(layout[0, NEXT + 2])
    margin = max(row, plane)
    padded = np.zeros((4, total + 2 * margin + 8), np.uint64)
    reached, x, y, z = padded[0], padded[1], padded[2], padded[3]
    for cell in range(total):
        i = np.uint64(margin + cell)
        reached[i] = grid[TAKEN, cell] | grid[PENDING, cell]
        x[i] = grid[BOND, cell] | (grid[HOP, cell] if layout[cell, NEXT] > cell else ZERO)
        z[i] = grid[BOND + 2, cell]
        y[i] = grid[BOND + 1, cell] if layout[cell, NEXT + 1] > cell else ZERO
    for cell in range(total - plane, total):
        z[margin + cell] = ZERO

    vectors, changed = (total + 7) // 8, total
    at, step = margin, 8
    while changed * _WORTHWHILE >= total:
        changed, bits = 0, load(reached, at)
        for v in range(vectors):
            # Loading the neighbours along y just after a store that overlaps them would stall.
            before = load(reached, at)
            grown = before | load(reached, at - row) & load(y, at - row)
            grown |= load(reached, at + row) & load(y, at)
            along = load(x, at)
            if row > 1:
                grown |= (load(reached, at - 1) & load(x, at - 1)) >> 63
                grown |= load(reached, at + 1) << 63 & along
            if v:
                store(reached, at - step, bits)
            grown |= load(reached, at - plane) & load(z, at - plane)
            grown |= load(reached, at + plane) & load(z, at)
            bits = spread_up(grown, along)
            for power in range(3):
                bits |= bits >> (1 << power) & along
                along &= along >> (1 << power)
            changed += popcount(nonzero_lanes(bits ^ before))
            at += step
        at, step = at - step, -step
        store(reached, at, bits)

    return _hand_over(grid, layout, reached[margin:], queue, cells)


@inline
def _hand_over(
    grid: Grid, layout: Layout, reached: Words, queue: Cells, cells: Cells
) -> tuple[int, int, int]:
    """Take the reached sites, and make all their other bonded neighbours pending."""
    size = count = tail = 0
    for cell in range(len(layout)):
        taken = grid[TAKEN, cell] = reached[cell]
        left = layout[cell, PREVIOUS]
        near = taken >> ONE & grid[BOND, cell] | (taken & grid[BOND, cell]) << ONE
        near |= -(reached[layout[cell, NEXT]] & ONE) & grid[HOP, cell]
        near |= np.uint64(reached[left] & grid[HOP, left] != ZERO)
        for axis in range(1, 3):
            ahead, behind = layout[cell, NEXT + axis], layout[cell, PREVIOUS + axis]
            near |= reached[ahead] & grid[BOND + axis, cell]
            near |= reached[behind] & grid[BOND + axis, behind]
        grid[FREE, cell] &= ~taken
        grid[PENDING, cell] = near & ~taken
        cells[np.uint64(count)] = queue[np.uint64(tail)] = cell
        size, count, tail = (
            size + popcount(taken),
            count + (taken != 0),
            tail + (near & ~taken != 0),
        )
    return size, count, tail
