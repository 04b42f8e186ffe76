"""One lattice laid out for flood filling: rows in words, and a bit for every bond.

A cell is a word of up to 64 consecutive sites of one row. Axes are counted from the fastest here:
x is 0. The grid has one row of cells for each of the fields below.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Words, word_count
from spinperc_core.rng import State, advance, fill_bernoulli, open_state, save_state
from spinperc_core.simd import popcount

BOND = 0  # + axis: sites bonded to the next one along that axis; for x, within the cell only
HOP = 3  # the cell's last site, if it is bonded to the first site of the next cell along x
UP = 4
FREE = 5  # sites that no fill has reached
PENDING = 6  # sites that the running fill has reached but not yet spread from
PIECE = 7  # sites that the last fill took
SPANNING = 8  # sites of clusters that reach across the box, and so may wrap
FIELDS = 9

# The columns of a layout, which has a row for each cell
NEXT = 0  # + axis: the neighbouring cell, periodically
PREVIOUS = 3
FIRST_SITE = 6
SLABS = 7  # for each axis, one of SLAB_COUNT bits: roughly where the cell lies
SLAB_COUNT = 10

ZERO, ONE = np.uint64(0), np.uint64(1)

Grid = NDArray[np.uint64]
Layout = NDArray[np.uint32]


@lru_cache(8)
def layout_of(size: int, dim: int) -> Layout:
    shape = (size if dim == 3 else 1, size, word_count(size))
    cell = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
    layout = np.zeros((*shape, 8), np.uint32)
    for axis, place in enumerate(np.indices(shape, np.uint32, sparse=True)[::-1]):
        layout[..., NEXT + axis] = np.roll(cell, -1, 2 - axis)
        layout[..., PREVIOUS + axis] = np.roll(cell, 1, 2 - axis)
        layout[..., FIRST_SITE] += place * (size**axis if axis else 64)
        layout[..., SLABS] |= 1 << (SLAB_COUNT * axis + place * SLAB_COUNT // place.size)
    return layout.reshape(-1, 8)


@inline
def sites_of(layout: Layout, cell: int, size: int) -> np.uint64:
    """The bits of a cell that are sites."""
    ends_row = layout[cell, NEXT] <= cell
    return ~ZERO >> np.uint64(-size & 63 if ends_row else 0)


@kernel
def lay_out(words: Words, size: int, dim: int, layout: Layout, grid: Grid) -> None:
    """Fill UP from a packed lattice, and bond all equal neighbours."""
    last = np.uint64(len(words) - 1)
    for cell in range(len(layout)):
        site = np.uint64(layout[cell, FIRST_SITE])
        word, shift = site >> np.uint64(6), site & np.uint64(63)
        above = words[min(word + ONE, last)] << ONE << (np.uint64(63) - shift)
        grid[UP, cell] = (words[word] >> shift | above) & sites_of(layout, cell, size)
    for cell in range(len(layout)):
        up, sites = grid[UP, cell], sites_of(layout, cell, size)
        inner = sites >> ONE
        grid[BOND, cell] = ~(up ^ up >> ONE) & inner
        grid[HOP, cell] = ~(up ^ -(grid[UP, layout[cell, NEXT]] & ONE)) & (sites ^ inner)
        grid[BOND + 1, cell] = ~(up ^ grid[UP, layout[cell, NEXT + 1]]) & sites
        grid[BOND + 2, cell] = (
            ~(up ^ grid[UP, layout[cell, NEXT + 2]]) & sites if dim == 3 else ZERO
        )


@kernel
def thin_bonds(grid: Grid, dim: int, digits: Words, seed: State, label: np.uint64) -> int:
    """Keep each bond with the probability whose digits are given, and return how many are left."""
    state = seed.copy()
    for lane in range(8):
        state[0, lane] ^= label
    generator = open_state(state)
    for _ in range(18):  # SFC64 has mixed a seed after 12 rounds
        generator, _bits = advance(generator)
    save_state(state, generator)
    kept, count = grid[FREE], 0
    for axis in range(dim):
        fill_bernoulli(state, digits, kept)
        for cell in range(len(kept)):
            grid[BOND + axis, cell] &= kept[cell]
            count += popcount(grid[BOND + axis, cell])
        if axis == 0:
            for cell in range(len(kept)):
                grid[HOP, cell] &= kept[cell]
                count += popcount(grid[HOP, cell])
    return count


@inline
def bonded_sites(grid: Grid, layout: Layout, cell: int) -> np.uint64:
    """The sites of a cell that are not clusters of one."""
    along = grid[BOND, cell] | grid[BOND, cell] << ONE | grid[HOP, cell]
    along |= np.uint64(grid[HOP, layout[cell, PREVIOUS]] != ZERO)
    across = grid[BOND + 1, cell] | grid[BOND + 1, layout[cell, PREVIOUS + 1]]
    return along | across | grid[BOND + 2, cell] | grid[BOND + 2, layout[cell, PREVIOUS + 2]]


@inline
def spans(layout: Layout, size: int, dim: int, slabs: int, columns: np.uint64) -> bool:
    """Whether a set of sites lies all along some axis, given the OR of its SLABS and of its bits.

    A cluster that wraps must. The test is coarse, and errs towards yes.
    """
    for axis in range(dim):
        extent = size if axis else len(layout) // size ** (dim - 1)
        seen = popcount(slabs >> SLAB_COUNT * axis & (1 << SLAB_COUNT) - 1)
        if seen == min(extent, SLAB_COUNT) and (axis or popcount(columns) == min(size, 64)):
            return True
    return False
