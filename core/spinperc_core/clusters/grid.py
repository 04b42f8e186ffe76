"""One lattice laid out for labelling: rows in words, and a bit for every bond.

A cell is a word of up to 64 consecutive sites of one row. Axes are counted from the fastest here:
x is 0. The grid has one row of cells for each of the fields below, and then the labeller's own.
Past `lay_out`, the labeller sees these bond planes and no spins.

    sites     0   1   2   3 │ 4   5         one row, in two cells
    spins     ↑ ─ ↑   ↓ ─ ↓ ─ ↓   ↑
    BOND      1   0   1   0 │ 0   0
    HOP       0   0   0   1 │ 0   1         site 5 to site 0, across the edge
    UP        1   1   0   0 │ 0   1
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.links import (
    AXIS_DETOUR,
    CELL,
    END,
    KIND,
    OTHER,
    SHIFT,
    SITES,
    X_DETOUR,
    Wiring,
)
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
Draw = tuple[Words, State]  # the digits of the bond probability, and the seed


@lru_cache(8)
def layout_of(sites: tuple[int, ...]) -> Layout:
    depth, height, length = (1, *sites)[-3:]
    shape = depth, height, word_count(length)
    cell = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
    layout = np.zeros((*shape, 8), np.uint32)
    for axis, place in enumerate(np.indices(shape, np.uint32, sparse=True)[::-1]):
        layout[..., NEXT + axis] = np.roll(cell, -1, 2 - axis)
        layout[..., PREVIOUS + axis] = np.roll(cell, 1, 2 - axis)
        layout[..., FIRST_SITE] += place * (64, length, length * height)[axis]
    layout[..., -1, PADDING] = -length % 64
    return layout.reshape(-1, 8)


@inline
def sites_of(layout: Layout, cell: int) -> np.uint64:
    return ~ZERO >> layout[cell, PADDING]


@inline
def spread_up(bits: np.uint64, links: np.uint64) -> np.uint64:
    """Extend each bit to the top of its run, where bit i of `links` joins i to i + 1."""
    return bits | (((bits & links) + links) ^ links)


@inline
def rotated(bits: np.uint64, shift: int) -> np.uint64:
    return (bits << np.uint64(shift & 63)) | (bits >> np.uint64(-shift & 63))


@kernel
def lay_out(
    words: Words,
    layout: Layout,
    wiring: Wiring,
    draw: Draw,
    label: np.uint64,
    only_up: bool,
    grid: Grid,
    linked: Words,
) -> int:
    """Fill the fields, and return the number of bonds if they are random.

    Row 0 of `linked` gets the bonds of the links that have any, ended by a 0, and row 1 the links.

    `words` holds bit planes, of which the last marks the sites that are up. Neighbours are equal
    if they agree in all planes. With no digits to `draw` by, all equal neighbours are bonded.
    """
    allowed, links, kinds = wiring.allowed, wiring.links, wiring.kinds
    bonds = linked[0, : len(links)]
    width = (wiring.sites + 63) // 64
    for start in range(0, len(words), width):
        _read_plane(words[start : start + width], layout, grid)
        first, others = start == 0, ZERO if only_up else ~ZERO
        for cell in range(len(layout)):
            up, inner = grid[UP, cell], sites_of(layout, cell) >> ONE
            x = allowed[0, cell] if first else grid[BOND, cell] | grid[HOP, cell]
            y = allowed[1, cell] if first else grid[BOND + 1, cell]
            z = allowed[2, cell] if first else grid[BOND + 2, cell]
            counted, ahead = up | others, -(grid[UP, layout[cell, NEXT]] & ONE)
            grid[BOND, cell] = ~(up ^ (up >> ONE)) & inner & x & counted
            grid[HOP, cell] = ~(up ^ ahead) & ~inner & x & counted
            grid[BOND + 1, cell] = ~(up ^ grid[UP, layout[cell, NEXT + 1]]) & y & counted
            grid[BOND + 2, cell] = ~(up ^ grid[UP, layout[cell, NEXT + 2]]) & z & counted
        begin, spins = 0, grid[UP]
        for kind in kinds:
            sites, shift = np.uint64(kind[SITES]), -kind[SHIFT]
            for i in range(np.uint64(begin), np.uint64(kind[END])):
                up, far = spins[links[i, CELL]], rotated(spins[links[i, OTHER]], shift)
                bonds[i] = (sites if first else bonds[i]) & ~(up ^ far) & (up | others)
            begin = kind[END]

    count = 0
    if len(draw[0]):
        count = _dilute(wiring.dim, draw[0], _seeded(draw[1], label), grid, bonds)
    used = _keep_used(linked, len(links))
    if not len(draw[0]):
        used = _drop_detours(wiring, grid, linked, used)

    for cell in range(len(layout)):
        bonded = grid[BOND, cell] | (grid[BOND, cell] << ONE) | grid[HOP, cell]
        bonded |= np.uint64(grid[HOP, layout[cell, PREVIOUS]] != ZERO)
        for axis in range(1, 3):
            bonded |= grid[BOND + axis, cell] | grid[BOND + axis, layout[cell, PREVIOUS + axis]]
        grid[BONDED, cell] = bonded
    for i in range(used):
        link = links[linked[1, i]]
        grid[BONDED, link[CELL]] |= bonds[i]
        grid[BONDED, link[OTHER]] |= rotated(bonds[i], kinds[link[KIND], SHIFT])
    return count


@inline
def _read_plane(words: Words, layout: Layout, grid: Grid) -> None:
    last = np.uint64(len(words) - 1)
    for cell in range(len(layout)):
        site = np.uint64(layout[cell, FIRST_SITE])
        word, shift = site >> np.uint64(6), site & np.uint64(63)
        above = words[min(word + ONE, last)] << ONE << (np.uint64(63) - shift)
        grid[UP, cell] = ((words[word] >> shift) | above) & sites_of(layout, cell)


@inline
def _keep_used(linked: Words, links: int) -> int:
    """Move the links that have bonds to the front, with no branch that could be mispredicted."""
    used = ZERO
    for i in range(np.uint64(links)):
        bonds = linked[0, i]
        linked[0, used], linked[1, used] = bonds, i
        used += np.uint64(bonds != ZERO)
    linked[0, used] = ZERO
    return int(np.int64(used))


@inline
def _drop_detours(wiring: Wiring, grid: Grid, linked: Words, count: int) -> int:
    links, kinds, used = wiring.links, wiring.kinds, ZERO
    for i in range(np.uint64(count)):
        bonds, link = linked[0, i], linked[1, i]
        cell, kind = links[link, CELL], links[link, KIND]
        near, far = grid[BOND, cell], grid[BOND, links[link, OTHER]]
        if kinds[kind, X_DETOUR] > 0:
            bonds &= ~(near | rotated(far << ONE, -kinds[kind, SHIFT]))
        elif kinds[kind, X_DETOUR] < 0:
            bonds &= ~((near << ONE) | rotated(far, -kinds[kind, SHIFT]))
        if kinds[kind, AXIS_DETOUR]:
            bonds &= ~grid[BOND + kinds[kind, AXIS_DETOUR], cell]
        linked[0, used], linked[1, used] = bonds, link
        used += np.uint64(bonds != ZERO)
    linked[0, used] = ZERO
    return int(np.int64(used))


@kernel
def _dilute(dim: int, digits: Words, state: State, grid: Grid, linked: Words) -> int:
    count, kept = 0, grid[BONDED]
    for axis in range(dim):
        fill_bernoulli(state, digits, kept)
        count += _keep(grid[BOND + axis], kept)
        if axis == 0:
            count += _keep(grid[HOP], kept)
    for start in range(0, len(linked), len(kept)):
        fill_bernoulli(state, digits, kept)
        count += _keep(linked[start : start + len(kept)], kept)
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
def _keep(bonds: Words, kept: Words) -> int:
    count = 0
    for i in range(len(bonds)):
        bonds[i] &= kept[i]
        count += popcount(bonds[i])
    return count
