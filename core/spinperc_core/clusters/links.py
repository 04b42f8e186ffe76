"""The bonds of a geometry, as the labeller's kernels need them.

A bond to the next site along an axis has a bit in the grid, and `allowed` says which of those the
lattice has. Every other bond belongs to a link: up to 64 bonds from the sites of one cell, to those
of another cell that lie a fixed number of bits further on.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinperc_core.geometry import BondFamily, Geometry
from spinperc_core.lattice import Words, word_count

# The columns of a link, and those of its kind. The far ends are SITES rotated left by SHIFT, in the
# box's image IMAGE. A kind's bonds may follow from others: see `_detours`.
CELL, OTHER, KIND = range(3)
END, SITES, SHIFT, IMAGE, X_DETOUR, AXIS_DETOUR = range(6)  # END is where its links end

# An image is one integer with a field for each axis. No loop has 2^20 cut bonds along an axis.
IMAGE_BITS = 21


class Wiring(NamedTuple):
    allowed: Words  # (axis, cell), where x is axis 0
    links: NDArray[np.uint32]  # in the order of their kinds
    kinds: NDArray[np.int64]
    dim: int
    periodic: bool
    sites: int
    face_sites: int  # at most so many have a bond across an edge of the box


@lru_cache(8)
def wiring_of(geometry: Geometry) -> Wiring:
    *outer, length = shape = (1, *geometry.shape)[-3:]
    allowed = np.zeros((3, *outer, word_count(length)), np.uint64)
    links, end = [np.empty((0, 3), np.uint32)], 0
    kinds: list[list[int]] = []
    geometry.check_links()
    for family in geometry.families():
        offset = (0, *family.offset)[-3:]
        if sorted(offset) == [0, 0, 1]:
            allowed[2 - offset.index(1)] = _along_axis(geometry, shape, offset, family.columns)
            continue
        for ends, kind in _links(geometry, shape, family):
            links.append(
                np.column_stack([*ends, np.full(len(ends[0]), len(kinds))]).astype(np.uint32)
            )
            end += len(ends[0])
            kinds.append([end, *kind, *_detours(geometry, offset)])
    tables = allowed.reshape(3, -1), np.concatenate(links), np.array(kinds, np.int64).reshape(-1, 6)
    faces = sum(2 * geometry.sites // side for side in geometry.sides)
    return Wiring(*tables, geometry.dim, geometry.periodic, geometry.sites, faces)


def _word(columns: NDArray[np.integer]) -> np.uint64:
    return np.bitwise_or.reduce(np.uint64(1) << (columns % 64).astype(np.uint64))


def _along_axis(geometry: Geometry, shape: tuple, offset: tuple, columns: NDArray) -> Words:
    starts = np.flatnonzero(columns)
    if offset[2] and not geometry.periodic:
        starts = starts[starts < shape[2] - 1]
    row = [_word(starts[starts // 64 == word]) for word in range(word_count(shape[2]))]
    words = np.tile(np.array(row, np.uint64), (*shape[:2], 1))
    if not offset[2] and not geometry.periodic:
        np.moveaxis(words, offset.index(1), 0)[-1] = 0
    return words


def _links(geometry: Geometry, shape: tuple, family: BondFamily) -> Iterator[tuple[tuple, tuple]]:
    """For each kind: the cells at both ends of its links; and its sites, shift and image."""
    depth, height, length = shape
    dz, dy, dx = (0, *family.offset)[-3:]
    z, y = np.indices((depth, height)).reshape(2, -1)
    (z_image, z_far), (y_image, y_far) = np.divmod(z + dz, depth), np.divmod(y + dy, height)
    x = np.flatnonzero(family.columns)
    x_image, x_far = np.divmod(x + dx, length)
    row_images = (y_image << IMAGE_BITS) + (z_image << 2 * IMAGE_BITS)
    rows, far_rows = ((a * height + b) * word_count(length) for a, b in ((z, y), (z_far, y_far)))
    # The bonds of a row that share all of this make one link.
    traits = np.column_stack([x // 64, x_far // 64, (x_far - x) % 64, x_image])
    for trait, row_image in product(np.unique(traits, axis=0), np.unique(row_images)):
        word, far_word, shift, image = trait
        if geometry.periodic or not (image or row_image):
            own, sites = row_images == row_image, _word(x[(traits == trait).all(axis=1)])
            ends = rows[own] + word, far_rows[own] + far_word
            yield ends, (sites.view(np.int64), shift, image + row_image)


def _detours(geometry: Geometry, offset: tuple[int, ...]) -> tuple[int, int]:
    """Where all equal neighbours are bonded, a diagonal adds nothing to two shorter bonds.

    Gives the direction along x, and the slower axis, in which such a detour can start; or 0.
    """
    if geometry.cell.basis > 1:
        return 0, 0
    offsets = {(0, *offset)[-3:] for _, _, offset in geometry.cell.bonds}
    offsets |= {(-dz, -dy, -dx) for dz, dy, dx in offsets}
    dz, dy, dx = offset
    axis, rest = (2, (0, dy, dx)) if dz else (1, (0, 0, dx))
    return dx * ((dz, dy, 0) in offsets), axis * (rest in offsets)
