"""The largest cluster by flood filling, a cell at a time, from a queue of the cells reached.

A sign with no more sites left than the best cluster has cannot beat it, so few fills are needed.
It is for lattices whose bonds all follow the axes.
"""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.grid import (
    BOND,
    FIRST_SITE,
    HOP,
    NEXT,
    ONE,
    PREVIOUS,
    UP,
    ZERO,
    Draw,
    Grid,
    Layout,
    lay_out,
    sites_of,
    spread_up,
)
from spinperc_core.clusters.links import Wiring
from spinperc_core.clusters.sweeps import FREE, PENDING, TAKEN, Cells, sweep
from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Words
from spinperc_core.simd import popcount

BEST = TAKEN + 1  # the sites of the best fill, in the order of its list of cells

WIDE = 32  # a flood that has one cell in this many queued is worth sweeping for


@inline
def _spread(bits: np.uint64, bonds: np.uint64, short_rows: bool) -> np.uint64:
    """Extend sites to the runs that hold them; downwards by doubling, as no carry goes that way."""
    bits = spread_up(bits, bonds)
    for power in range(6):
        if power == 4 and short_rows:  # no run is longer than 16
            break
        bits |= bits >> np.uint64(1 << power) & bonds
        bonds &= bonds >> np.uint64(1 << power)
    return bits


@inline
def _reach(grid: Grid, queue: Cells, tail: int, cell: np.uint32, bits: np.uint64) -> int:
    """Make free sites pending, and return the queue's new tail.

    There is no branch, since none could be predicted. A cell is queued at most once at a time,
    and the queue is a ring whose length is a power of two above the number of cells.
    """
    before = grid[PENDING, cell]
    after = before | bits & grid[FREE, cell]
    grid[PENDING, cell] = after
    queue[np.uint64(tail & len(queue) - 1)] = cell
    return tail + ((before == ZERO) & (after != ZERO))


@kernel
def _fill(
    grid: Grid, layout: Layout, queue: Cells, cells: Cells, start: int, seed: np.uint64
) -> tuple[int, int]:
    """Move a cluster from FREE to TAKEN, and list its cells. Returns its size and their number."""
    head = size = count = 0
    queue[0], grid[PENDING, start], tail = start, seed, 1
    wide, short_rows = 8 + len(layout) // WIDE, popcount(sites_of(layout, 0)) <= 16
    while head < tail:
        if tail - head > wide:
            size, count, tail = sweep(grid, layout, queue, cells)
            head, wide = 0, len(layout)
            continue
        cell = queue[np.uint64(head & len(queue) - 1)]
        head += 1
        bits = _spread(grid[PENDING, cell], grid[BOND, cell], short_rows) & grid[FREE, cell]
        grid[PENDING, cell] = ZERO
        grid[FREE, cell] ^= bits
        cells[np.uint64(count)] = cell
        count += grid[TAKEN, cell] == ZERO
        grid[TAKEN, cell] |= bits
        size += popcount(bits)
        for axis in range(1, 3):
            ahead, behind = layout[cell, NEXT + axis], layout[cell, PREVIOUS + axis]
            tail = _reach(grid, queue, tail, ahead, bits & grid[BOND + axis, cell])
            tail = _reach(grid, queue, tail, behind, bits & grid[BOND + axis, behind])
        if bits & (grid[HOP, cell] | ONE):
            ahead, behind = layout[cell, NEXT], layout[cell, PREVIOUS]
            tail = _reach(grid, queue, tail, ahead, np.uint64(bits & grid[HOP, cell] != ZERO))
            tail = _reach(grid, queue, tail, behind, -(bits & ONE) & grid[HOP, behind])
    return size, count


@inline
def _of_signs(grid: Grid, cell: int, signs: int) -> np.uint64:
    return grid[UP, cell] & np.uint64(-(signs >> 1)) | ~grid[UP, cell] & np.uint64(-(signs & 1))


@inline
def _paint(mask: Words, site: np.uint32, bits: np.uint64) -> None:
    word, shift = int(site >> 6), np.uint64(site & 63)
    mask[word] |= bits << shift
    mask[min(word + 1, len(mask) - 1)] |= bits >> ONE >> (np.uint64(63) - shift)


@kernel
def paint_largest(
    words: Words,
    layout: Layout,
    wiring: Wiring,
    draw: Draw,
    streams: Words,
    signs: NDArray[np.int64],
    masks: Words,
) -> None:
    """Set the bits of the largest cluster among `signs`: bit 0 allows down, and bit 1 up."""
    grid = np.zeros((BEST + 1, len(layout)), np.uint64)
    no_links = np.empty((2, 1), np.uint64)
    queue = np.empty(2 << int(np.log2(len(layout))), np.uint32)
    cells, best_cells = np.empty(len(layout) + 1, np.uint32), np.empty(len(layout) + 1, np.uint32)
    for row in range(len(words)):
        lay_out(words[row], layout, wiring, draw, streams[row], False, grid, no_links)
        left = left_up = best_count = start = 0
        best, open_signs = 1, signs[row]
        for cell in range(len(layout)):
            left += popcount(grid[FREE, cell])
            left_up += popcount(grid[FREE, cell] & grid[UP, cell])
            if not best_count:  # the first candidate site stands until a real cluster is found
                sites = sites_of(layout, cell) & _of_signs(grid, cell, open_signs)
                best_cells[0], grid[BEST, 0], best_count = cell, sites & -sites, int(sites != ZERO)

        while open_signs and start < len(layout):
            seeds = grid[FREE, start] & _of_signs(grid, start, open_signs)
            if not seeds:
                start += 1
                continue
            size, count = _fill(grid, layout, queue, cells, start, seeds & -seeds)
            left -= size
            left_up -= size if grid[TAKEN, start] & grid[UP, start] else 0
            if size > best:
                best, best_count = size, count
                for i in range(count):
                    best_cells[i], grid[BEST, i] = cells[i], grid[TAKEN, cells[i]]
            for i in range(count):
                grid[TAKEN, cells[i]] = ZERO
            open_signs &= (left - left_up > best) | (left_up > best) << 1

        mask = masks[row]
        for i in range(best_count):
            _paint(mask, layout[best_cells[i], FIRST_SITE], grid[BEST, i])
