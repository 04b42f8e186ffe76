"""One lattice laid out for labelling: rows in words, and a bit for every bond.

A cell is a word of up to 64 consecutive sites of one row. Axes are counted from the fastest here:
x is 0. The grid has one row of cells for each of the fields below, and then the labeller's own.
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
BONDED = 5  # sites that are not clusters of one
FIELDS = 6

# The columns of a layout, which has a row for each cell
NEXT = 0  # + axis: the neighbouring cell, periodically
PREVIOUS = 3
FIRST_SITE = 6
PADDING = 7  # how many of the cell's bits are not sites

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
    layout[..., -1, PADDING] = -size % 64
    return layout.reshape(-1, 8)


@inline
def sites_of(layout: Layout, cell: int) -> np.uint64:
    return ~ZERO >> layout[cell, PADDING]


@inline
def spread_up(bits: np.uint64, links: np.uint64) -> np.uint64:
    """Extend each bit to the top of its run, where bit i of `links` joins i to i + 1."""
    return bits | ((bits & links) + links) ^ links


@kernel
def lay_out(
    words: Words, dim: int, layout: Layout, digits: Words, seed: State, label: np.uint64, grid: Grid
) -> int:
    """Fill the fields from a packed lattice. Returns the number of bonds, if they are random.

    With no `digits` all equal neighbours are bonded, and otherwise each with that probability.
    """
    last = np.uint64(len(words) - 1)
    for cell in range(len(layout)):
        site = np.uint64(layout[cell, FIRST_SITE])
        word, shift = site >> np.uint64(6), site & np.uint64(63)
        above = words[min(word + ONE, last)] << ONE << (np.uint64(63) - shift)
        grid[UP, cell] = (words[word] >> shift | above) & sites_of(layout, cell)
    for cell in range(len(layout)):
        up, sites = grid[UP, cell], sites_of(layout, cell)
        inner, deep = sites >> ONE, sites if dim == 3 else ZERO
        grid[BOND, cell] = ~(up ^ up >> ONE) & inner
        grid[HOP, cell] = ~(up ^ -(grid[UP, layout[cell, NEXT]] & ONE)) & (sites ^ inner)
        grid[BOND + 1, cell] = ~(up ^ grid[UP, layout[cell, NEXT + 1]]) & sites
        grid[BOND + 2, cell] = ~(up ^ grid[UP, layout[cell, NEXT + 2]]) & deep

    count = 0
    if len(digits):
        state, kept = _seeded(seed, label), grid[BONDED]
        for axis in range(dim):
            fill_bernoulli(state, digits, kept)
            count += _keep(grid, BOND + axis, kept)
            if axis == 0:
                count += _keep(grid, HOP + axis, kept)

    for cell in range(len(layout)):
        bonded = grid[BOND, cell] | grid[BOND, cell] << ONE | grid[HOP, cell]
        bonded |= np.uint64(grid[HOP, layout[cell, PREVIOUS]] != ZERO)
        for axis in range(1, 3):
            bonded |= grid[BOND + axis, cell] | grid[BOND + axis, layout[cell, PREVIOUS + axis]]
        grid[BONDED, cell] = bonded
    return count


@kernel
def _seeded(seed: State, label: np.uint64) -> State:
    state = seed.copy()
    for lane in range(8):
        state[0, lane] ^= label
    generator = open_state(state)
    for _ in range(18):  # SFC64 has mixed a seed after 12 rounds
        generator, _bits = advance(generator)
    save_state(state, generator)
    return state


@inline
def _keep(grid: Grid, field: int, kept: Words) -> int:
    count = 0
    for cell in range(len(kept)):
        grid[field, cell] &= kept[cell]
        count += popcount(grid[field, cell])
    return count
