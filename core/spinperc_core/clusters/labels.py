"""The number of each site's cluster."""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.bonds import Bonds
from spinperc_core.clusters.grid import BONDED, FIRST_SITE, ONE, UP, Draw, Layout, lay_out, sites_of
from spinperc_core.clusters.links import Wiring
from spinperc_core.clusters.pieces import BEFORE, PIECE_FIELDS, STARTS, find_pieces
from spinperc_core.clusters.seams import FACE_COLUMNS, PIECE, root_of, stitch
from spinperc_core.jit import kernel
from spinperc_core.lattice import Lattices, Words
from spinperc_core.simd import popcount
from spinperc_core.threads import parallel_slices

Labels = NDArray[np.int32]


def label_sites(lattices: Lattices, bonds: Bonds, only_up: bool = False) -> Labels:
    """Clusters count from 1 in the order of their lowest sites. With `only_up`, the rest are 0."""
    job = bonds.prepare(lattices)
    labels = np.empty((len(lattices), lattices.sites), np.int32)
    parallel_slices(
        lambda rows: write_labels(*job.arguments(rows), only_up, labels[rows]),
        len(lattices),
        lattices.sites,
    )
    return labels.reshape(len(lattices), *lattices.geometry.shape)


@kernel
def write_labels(
    words: Words,
    layout: Layout,
    wiring: Wiring,
    draw: Draw,
    streams: Words,
    only_up: bool,
    labels: Labels,
) -> None:
    grid = np.empty((PIECE_FIELDS, len(layout)), np.uint64)
    linked = np.empty((2, len(wiring.links) + 1), np.uint64)
    piece_of = np.empty(wiring.sites + 1, np.uint32)
    weights = np.empty(wiring.sites + 1, np.int32)
    faces = np.empty((wiring.face_sites, FACE_COLUMNS), np.int64)
    for row in range(len(words)):
        lay_out(words[row], layout, wiring, draw, streams[row], only_up, grid, linked)
        for cell in range(len(layout)):  # single sites need a number too
            grid[BONDED, cell] = grid[UP, cell] if only_up else sites_of(layout, cell)
        pieces = find_pieces(grid, layout, wiring, linked, piece_of, weights)
        if wiring.periodic:
            count = stitch(grid, layout, wiring, linked, piece_of, weights, faces)
            number = _numbers(pieces, faces[:count])
            last = len(layout) - 1
            for run in range(1, np.int64(grid[BEFORE, last]) + popcount(grid[STARTS, last]) + 1):
                piece_of[run] = number[piece_of[run]]
        for cell in range(len(layout)):
            run, starts, counted = grid[BEFORE, cell], grid[STARTS, cell], grid[BONDED, cell]
            own = labels[row, layout[cell, FIRST_SITE] :]
            for i in range(popcount(sites_of(layout, cell))):
                run += starts & ONE
                own[i] = (piece_of[run] + ONE) & -(counted & ONE)
                starts, counted = starts >> ONE, counted >> ONE


@kernel
def _numbers(pieces: int, faces: NDArray[np.int64]) -> Labels:
    """The cluster of each piece, counting from 0."""
    root, number = np.empty(pieces, np.int32), np.empty(pieces, np.int32)
    for piece in range(pieces):
        root[piece], number[piece] = piece, -1
    for row in range(len(faces)):
        root[faces[row, PIECE]] = faces[root_of(faces, row)[0], PIECE]
    clusters = 0
    for piece in range(pieces):
        if number[root[piece]] < 0:
            number[root[piece]], clusters = clusters, clusters + 1
        number[piece] = number[root[piece]]
    return number
