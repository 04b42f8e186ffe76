"""The numbers of the census, taken one lattice at a time."""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.grid import BONDED, UP, Draw, Layout, lay_out, sites_of
from spinperc_core.clusters.links import Wiring
from spinperc_core.clusters.pieces import PIECE_FIELDS, find_pieces
from spinperc_core.clusters.seams import AXES, FACE_COLUMNS, RANK, WEIGHT, stitch
from spinperc_core.clusters.spanning import find_spans
from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Words
from spinperc_core.simd import popcount

Tally = NDArray[np.int64]

# The columns of a lattice's tally, which has a row for each sign: down, then up.
# WRAPS has a bit for each axis that is wound round, or spanned if the edges are open. BONDS, in
# the first row, counts the random bonds of both signs.
LARGEST, SECOND, SQUARES, WRAPS, WINDING_RANK, BONDS, HISTOGRAM = range(7)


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
    layout: Layout,
    wiring: Wiring,
    draw: Draw,
    streams: Words,
    only_up: bool,
    tallies: Tally,
) -> None:
    grid = np.empty((PIECE_FIELDS, len(layout)), np.uint64)
    linked = np.empty((2, len(wiring.links) + 1), np.uint64)
    # Sized for the worst case; the pages that a lattice does not need are never touched.
    piece_of = np.empty(wiring.sites + 1, np.uint32)
    weights, touched = np.empty(wiring.sites + 1, np.int32), np.empty(wiring.sites, np.uint8)
    faces = np.empty((wiring.face_sites, FACE_COLUMNS), np.int64)
    for row in range(len(words)):
        tally, stream = tallies[row], streams[row]
        tally[0, BONDS] = lay_out(words[row], layout, wiring, draw, stream, only_up, grid, linked)
        pieces = find_pieces(grid, layout, wiring, linked, piece_of, weights)
        if wiring.periodic:
            for face in range(stitch(grid, layout, wiring, linked, piece_of, weights, faces)):
                if faces[face, RANK] and faces[face, WEIGHT]:
                    sign = faces[face, WEIGHT] & 1
                    tally[sign, WRAPS] |= faces[face, AXES]
                    tally[sign, WINDING_RANK] = max(tally[sign, WINDING_RANK], faces[face, RANK])
        else:
            spans = find_spans(grid, layout, wiring.dim, piece_of, weights, touched[:pieces])
            tally[0, WRAPS], tally[1, WRAPS] = spans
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
