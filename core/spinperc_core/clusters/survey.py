"""The walk over a lattice's clusters, which both the masks and the census come from."""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.bonds import Bonds
from spinperc_core.clusters.fill import Cells, flood, reach
from spinperc_core.clusters.grid import (
    FIELDS,
    FIRST_SITE,
    FREE,
    ONE,
    PIECE,
    SLABS,
    SPANNING,
    UP,
    ZERO,
    Grid,
    Layout,
    bonded_sites,
    lay_out,
    layout_of,
    sites_of,
    spans,
    thin_bonds,
)
from spinperc_core.clusters.winding import find_windings
from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Lattices, Words
from spinperc_core.rng import State
from spinperc_core.simd import popcount, trailing_zeros
from spinperc_core.threads import parallel_slices

Tally = NDArray[np.int64]

# The columns of a lattice's tally, which has a row for each sign: down, then up.
# WRAPS has a bit for each axis. BONDS, in the first row, counts the random bonds of both signs.
LARGEST, SECOND, SQUARES, WRAPS, BONDS, HISTOGRAM = range(6)


def survey(
    lattices: Lattices, bonds: Bonds, signs: NDArray[np.int64] | None, census: bool
) -> tuple[Lattices, Tally]:
    """The masks of the largest cluster among `signs` (bit 0: down, bit 1: up), and the tallies.

    What was not asked for comes back empty.
    """
    count, size, dim = len(lattices), lattices.size, lattices.dim
    layout, (digits, state, labels) = layout_of(size, dim), bonds.draw(lattices)
    masks = np.zeros((0 if signs is None else count, lattices.words.shape[1]), np.uint64)
    tallies = np.zeros((count * census, 2, HISTOGRAM + lattices.sites.bit_length()), np.int64)
    wanted = np.zeros(count, np.int64) if signs is None else signs

    def survey_rows(rows: slice) -> None:
        random = digits, state, labels[rows]
        words = lattices.words[rows]
        _survey(words, size, dim, layout, *random, wanted[rows], masks[rows], tallies[rows])

    parallel_slices(survey_rows, count, lattices.sites)
    return Lattices(masks, size, dim), tallies


@inline
def _record(tallies: Tally, row: int, sign: int, size: int, count: int) -> None:
    """Enter `count` clusters of one size."""
    for _ in range(min(count, 2)):
        largest = tallies[row, sign, LARGEST]
        tallies[row, sign, SECOND] = max(tallies[row, sign, SECOND], min(size, largest))
        tallies[row, sign, LARGEST] = max(size, largest)
    tallies[row, sign, SQUARES] += count * size * size
    log2 = (np.float64(size).view(np.int64) >> 52) - 1023  # type: ignore[operator]
    tallies[row, sign, HISTOGRAM + log2] += count


@inline
def _of_signs(grid: Grid, cell: int, signs: int) -> np.uint64:
    return grid[UP, cell] & np.uint64(-(signs >> 1)) | ~grid[UP, cell] & np.uint64(-(signs & 1))


@inline
def _lowest_site(grid: Grid, layout: Layout, taken: Cells, count: int) -> int:
    cell = taken[0]
    for i in range(count):
        cell = min(cell, taken[i])
    return layout[cell, FIRST_SITE] + trailing_zeros(grid[PIECE, cell])


@inline
def _paint(masks: Words, row: int, site: int, bits: np.uint64) -> None:
    word, shift = site >> 6, np.uint64(site & 63)
    masks[row, word] |= bits << shift
    masks[row, min(word + 1, masks.shape[1] - 1)] |= bits >> ONE >> (np.uint64(63) - shift)


@inline
def _paint_first_site(
    grid: Grid, layout: Layout, size: int, signs: int, masks: Words, row: int
) -> None:
    """The mask when every candidate is a cluster of one site."""
    for cell in range(len(layout)):
        sites = sites_of(layout, cell, size) & _of_signs(grid, cell, signs)
        if sites:
            _paint(masks, row, layout[cell, FIRST_SITE], sites & ~(sites - ONE))
            return


@kernel
def _survey(
    words: Words,
    size: int,
    dim: int,
    layout: Layout,
    digits: Words,
    state: State,
    labels: Words,
    signs: NDArray[np.int64],
    masks: Words,
    tallies: Tally,
) -> None:
    cells, census = len(layout), len(tallies) > 0
    grid = np.zeros((FIELDS, cells), np.uint64)
    queue = np.empty(2 << int(np.log2(cells)), np.uint32)
    taken, best_cells = np.empty(cells + 1, np.uint32), np.empty(cells, np.uint32)
    best_bits = np.empty(cells, np.uint64)
    for row in range(len(words)):
        lay_out(words[row], size, dim, layout, grid)
        if len(digits):
            bonds = thin_bonds(grid, dim, digits, state, labels[row])
            if census:
                tallies[row, 0, BONDS] = bonds

        # Clusters of one site are counted without a fill.
        left = left_up = single = single_up = 0
        for cell in range(cells):
            sites = sites_of(layout, cell, size) & _of_signs(
                grid, cell, 3 if census else signs[row]
            )
            free = grid[FREE, cell] = sites & bonded_sites(grid, layout, cell)
            left += popcount(free)
            left_up += popcount(free & grid[UP, cell])
            single += popcount(sites ^ free)
            single_up += popcount((sites ^ free) & grid[UP, cell])
        if census:
            _record(tallies, row, 0, 1, single - single_up)
            _record(tallies, row, 1, 1, single_up)

        best = best_site = best_count = start = 0
        open_signs, may_wrap = 3, False
        while open_signs and start < cells:
            seeds = grid[FREE, start] & _of_signs(grid, start, open_signs)
            if not seeds:
                start += 1
                continue
            seed = seeds & -seeds
            sign = np.int64(seed & grid[UP, start] != ZERO)
            tail = reach(grid, queue, 0, np.uint32(start), seed)
            found, count = flood(grid, layout, queue, tail, taken, 0, True)

            if found >= best and signs[row] >> sign & 1:
                site = _lowest_site(grid, layout, taken, count)
                if found > best or site < best_site:
                    best, best_site, best_count = found, site, count
                    for i in range(count):
                        best_cells[i], best_bits[i] = taken[i], grid[PIECE, taken[i]]
            if census:
                _record(tallies, row, sign, found, 1)
            else:  # a sign with fewer sites left than the best cluster has cannot beat it
                left, left_up = left - found, left_up - sign * found
                open_signs = (left - left_up >= best) | (left_up >= best) << 1
            if census and found >= size:
                slabs, columns = 0, ZERO
                for i in range(count):
                    slabs |= layout[taken[i], SLABS]
                    columns |= grid[PIECE, taken[i]]
                if spans(layout, size, dim, slabs, columns):
                    may_wrap = True
                    for i in range(count):
                        grid[SPANNING, taken[i]] |= grid[PIECE, taken[i]]
            for i in range(count):
                grid[PIECE, taken[i]] = ZERO

        if may_wrap:
            find_windings(grid, layout, queue, taken, size, dim, tallies[row, :, WRAPS])
        for i in range(best_count):
            _paint(masks, row, layout[best_cells[i], FIRST_SITE], best_bits[i])
        if signs[row] and not best:
            _paint_first_site(grid, layout, size, signs[row], masks, row)
