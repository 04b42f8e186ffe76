"""Joins the pieces of clusters across the edges of the box, and finds which axes they wind round.

Each piece on a face is given an image of the box in the unrolled lattice, relative to its parent in
a second union–find. A cluster winds round an axis exactly if a bond closes a loop whose ends lie in
images that differ along that axis, by however much.
"""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.grid import BOND, HOP, NEXT, ONE, Grid, Layout
from spinperc_core.clusters.pieces import Nodes, node_at, parallel_bonds
from spinperc_core.jit import inline, kernel

Weights = NDArray[np.int32]
Faces = NDArray[np.int64]

# The columns of `faces`, which has a row for each piece that a cut bond touches
PIECE, PARENT, IMAGE, WEIGHT = range(4)

# An image is one integer with a field for each axis. No loop has 2^20 cut bonds along an axis.
_BITS = 21
_FIELD = (1 << _BITS) - 1
_ORIGIN = sum(1 << _BITS * axis + _BITS - 1 for axis in range(3))


@inline
def _find(faces: Faces, count: int, weights: Weights, piece: np.uint32) -> tuple[int, int, int]:
    """The piece's root and image, and the new count. Its weight becomes ~ its row in `faces`."""
    if weights[piece] >= 0:
        faces[count, PIECE], faces[count, PARENT] = piece, count
        faces[count, IMAGE], faces[count, WEIGHT] = 0, weights[piece]
        weights[piece] = ~count
        return count, 0, count + 1
    row, image = np.int64(~weights[piece]), 0
    while faces[row, PARENT] != row:
        row, image = faces[row, PARENT], image + faces[row, IMAGE]
    return row, image, count  # type: ignore[return-value]


@kernel
def stitch(
    grid: Grid, layout: Layout, piece_of: Nodes, weights: Weights, faces: Faces
) -> tuple[int, int]:
    """Leave a cluster's weight with one of its pieces, and 0 with the others.

    Returns a bit for each axis that a down cluster winds round, and the same for up.
    """
    count = down = up = 0
    for axis in range(3):
        known = np.uint32(~0), np.uint32(~0)
        for i in range(len(layout)):
            cell, other = np.uint32(i), layout[i, NEXT + axis]
            if other > cell:
                continue
            bonds = grid[BOND + axis if axis else HOP, cell]
            bonds &= ~parallel_bonds(grid, cell, other, bonds)
            while bonds:
                near = piece_of[node_at(grid, cell, bonds)]
                far = piece_of[node_at(grid, other, bonds if axis else ONE)]
                bonds &= bonds - ONE
                if (near == known[0]) & (far == known[1]):
                    continue
                known = near, far
                a, from_a, count = _find(faces, count, weights, near)
                b, from_b, count = _find(faces, count, weights, far)
                shift = from_a + (1 << _BITS * axis) - from_b
                if a == b:
                    sign = faces[a, WEIGHT] & 1
                    down, up = down | _axes(shift) * (1 - sign), up | _axes(shift) * sign
                    continue
                if faces[a, WEIGHT] < faces[b, WEIGHT]:
                    a, b, shift = b, a, -shift
                faces[a, WEIGHT] += faces[b, WEIGHT] & ~1
                faces[b, PARENT], faces[b, IMAGE], faces[b, WEIGHT] = a, shift, 0
    for row in range(count):
        weights[faces[row, PIECE]] = faces[row, WEIGHT]
    return down, up


@inline
def _axes(shift: int) -> int:
    axes, fields = 0, shift + _ORIGIN ^ _ORIGIN
    for axis in range(3):
        axes |= (fields >> _BITS * axis & _FIELD != 0) << axis
    return axes
