"""Joins the pieces of clusters across the edges of the box, and finds how they wind round it.

Each piece on a face is given an image of the box in the unrolled lattice, relative to its parent in
a second union–find. A bond that closes a loop whose ends lie in different images gives a winding
vector. A cluster winds round the axes along which any such vector has a step, and its rank is the
number of them that are independent: a spiral winds round two axes with rank 1.
"""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.grid import BOND, HOP, NEXT, ONE, Grid, Layout, rotated
from spinperc_core.clusters.links import CELL, IMAGE, IMAGE_BITS, KIND, OTHER, SHIFT, Wiring
from spinperc_core.clusters.pieces import Nodes, node_at, parallel_bonds
from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Words

Weights = NDArray[np.int32]
Faces = NDArray[np.int64]

# The columns of `faces`, which has a row for each piece that a cut bond touches. A root has its
# cluster's weight, a bit for each of the AXES, the RANK, and up to two winding VECTORS.
PIECE, PARENT, PLACE, WEIGHT, AXES, RANK, VECTORS = range(7)
FACE_COLUMNS = VECTORS + 2

_HALF = 1 << (IMAGE_BITS - 1)
_ORIGIN = sum(_HALF << (IMAGE_BITS * axis) for axis in range(3))


@inline
def root_of(faces: Faces, row: int) -> tuple[int, int]:
    """The root, and the row's image as seen from it."""
    image = 0
    while faces[row, PARENT] != row:
        row, image = faces[row, PARENT], image + faces[row, PLACE]
    return row, image


@inline
def _find(faces: Faces, count: int, weights: Weights, piece: np.uint32) -> tuple[int, int, int]:
    """The piece's root and image, and the new count. Its weight becomes ~ its row in `faces`."""
    if weights[piece] >= 0:
        faces[count, PIECE], faces[count, PARENT] = piece, count
        faces[count, PLACE], faces[count, WEIGHT] = 0, weights[piece]
        faces[count, AXES] = faces[count, RANK] = 0
        weights[piece] = ~count
        return count, 0, count + 1
    row, image = root_of(faces, np.int64(~weights[piece]))
    return row, image, count


@inline
def _components(vector: int) -> tuple[int, int, int]:
    fields, mask = vector + _ORIGIN, 2 * _HALF - 1
    x, y, z = fields & mask, (fields >> IMAGE_BITS) & mask, (fields >> (2 * IMAGE_BITS)) & mask
    return x - _HALF, y - _HALF, z - _HALF


@inline
def _wind(faces: Faces, root: int, vector: int) -> None:
    x, y, z = _components(vector)
    faces[root, AXES] |= (x != 0) | ((y != 0) << 1) | ((z != 0) << 2)
    rank, independent = faces[root, RANK], True
    if rank:
        a, b, c = _components(faces[root, VECTORS])
        normal = b * z - c * y, c * x - a * z, a * y - b * x
        independent = (normal[0] != 0) | (normal[1] != 0) | (normal[2] != 0)
        if rank == 2:
            a, b, c = _components(faces[root, VECTORS + 1])
            independent = a * normal[0] + b * normal[1] + c * normal[2] != 0
    if independent and rank < 3:
        faces[root, RANK] += 1
        if rank < 2:
            faces[root, VECTORS + rank] = vector


@inline
def _join(
    faces: Faces, count: int, weights: Weights, near: np.uint32, far: np.uint32, step: int
) -> int:
    """Bond two pieces, of which the far one lies `step` images on. Returns the new count."""
    a, from_a, count = _find(faces, count, weights, near)
    b, from_b, count = _find(faces, count, weights, far)
    shift = from_a + step - from_b
    if a == b:
        if shift and faces[a, RANK] < 3:
            _wind(faces, a, shift)
        return count
    if faces[a, WEIGHT] < faces[b, WEIGHT]:
        a, b, shift = b, a, -shift
    faces[a, WEIGHT] += faces[b, WEIGHT] & ~1
    faces[b, PARENT], faces[b, PLACE], faces[b, WEIGHT] = a, shift, 0
    if faces[b, RANK]:
        for i in range(min(faces[b, RANK], 2)):
            _wind(faces, a, faces[b, VECTORS + i])
        faces[a, AXES] |= faces[b, AXES]
        faces[a, RANK] = max(faces[a, RANK], faces[b, RANK])
    return count


@kernel
def stitch(
    grid: Grid,
    layout: Layout,
    wiring: Wiring,
    linked: Words,
    piece_of: Nodes,
    weights: Weights,
    faces: Faces,
) -> int:
    """Leave a cluster's weight with one of its pieces, and 0 with the others. Counts `faces`."""
    count = 0
    for axis in range(wiring.dim):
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
                if (near != known[0]) | (far != known[1]):
                    known = near, far
                    count = _join(faces, count, weights, near, far, 1 << (IMAGE_BITS * axis))
    links, kinds = wiring.links, wiring.kinds
    for i in range(len(links)):
        bonds, link = linked[0, i], linked[1, i]
        if not bonds:
            break
        cell, other, kind = links[link, CELL], links[link, OTHER], links[link, KIND]
        while bonds and kinds[kind, IMAGE]:
            near = piece_of[node_at(grid, cell, bonds)]
            far = piece_of[node_at(grid, other, rotated(bonds & -bonds, kinds[kind, SHIFT]))]
            count = _join(faces, count, weights, near, far, kinds[kind, IMAGE])
            bonds &= bonds - ONE
    for row in range(count):
        weights[faces[row, PIECE]] = faces[row, WEIGHT]
    return count
