"""The numbers of the census, taken one lattice at a time."""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.grid import BONDED, UP, Layout, lay_out, sites_of
from spinperc_core.clusters.pieces import PIECE_FIELDS, find_pieces
from spinperc_core.clusters.seams import stitch
from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Words
from spinperc_core.rng import State
from spinperc_core.simd import popcount

Tally = NDArray[np.int64]

# The columns of a lattice's tally, which has a row for each sign: down, then up.
# WRAPS has a bit for each axis. BONDS, in the first row, counts the random bonds of both signs.
LARGEST, SECOND, SQUARES, WRAPS, BONDS, HISTOGRAM = range(6)


@inline
def _record(tally: Tally, sign: int, size: int, count: int) -> None:
    """Enter `count` clusters of one size."""
    if size > tally[sign, SECOND]:
        for _ in range(min(count, 2)):
            tally[sign, SECOND] = max(tally[sign, SECOND], min(size, tally[sign, LARGEST]))
            tally[sign, LARGEST] = max(size, tally[sign, LARGEST])
    tally[sign, SQUARES] += count * size * size
    log2 = (np.float64(size | 1).view(np.int64) >> 52) - 1023
    tally[sign, np.uint64(HISTOGRAM + log2)] += count


@kernel
def take_tallies(
    words: Words,
    size: int,
    dim: int,
    layout: Layout,
    digits: Words,
    seed: State,
    labels: Words,
    tallies: Tally,
) -> None:
    grid = np.empty((PIECE_FIELDS, len(layout)), np.uint64)
    # Sized for the worst case; the pages that a lattice does not need are never touched.
    piece_of = np.empty(size**dim + 1, np.uint32)
    weights = np.empty(size**dim + 1, np.int32)
    faces = np.empty((2 * dim * size ** (dim - 1), 4), np.int64)
    for row in range(len(words)):
        tally = tallies[row]
        tally[0, BONDS] = lay_out(words[row], dim, layout, digits, seed, labels[row], grid)
        pieces = find_pieces(grid, layout, piece_of, weights)
        tally[0, WRAPS], tally[1, WRAPS] = stitch(grid, layout, piece_of, weights, faces)
        for piece in range(pieces):
            weight = np.int64(weights[piece])
            _record(tally, weight & 1, weight >> 1, np.int64(weight > 0))
        singles = singles_up = 0
        for cell in range(len(layout)):
            alone = sites_of(layout, cell) & ~grid[BONDED, cell]
            singles += popcount(alone)
            singles_up += popcount(alone & grid[UP, cell])
        for sign in range(2):
            _record(tally, sign, np.int64(1), singles_up if sign else singles - singles_up)
