"""The lattice cut into diagonal slices, which makes a sweep one long vector loop for any L.

Slice k holds the sites with x + y + z ≡ k (mod L), at position y·L + x. All six neighbours of a
site lie in slices k ± 1, so the sites of a slice can be updated at once, for odd L too. Each
slice has a copy of its last row before it, and of its first row after it: the ghosts. In 2D a
slice is x + y ≡ k, and a row is one site.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Words
from spinperc_core.simd import load, nonzero_lanes, store

CHAINS = 16
LANES = 32  # sites in a vector

Spins = NDArray[np.uint16]  # flat; bit r of a site is replica r


class Layout(NamedTuple):
    size: int
    dim: int
    row: int  # sites in a row
    plane: int  # sites in a slice
    stride: int  # from one slice to the next


def layout_of(size: int, dim: int) -> Layout:
    row, plane = size ** (dim - 2), size ** (dim - 1)
    # Room for the last vector to overhang. An odd number of cache lines avoids cache conflicts.
    lines = (plane + 2 * row) // LANES + 2
    return Layout(size, dim, row, plane, (lines | 1) * LANES)


@lru_cache(maxsize=4)
def neighbour_table(layout: Layout) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """The bonds that are set in b lead from position i to i + steps[seams[i], b, :popcount(b)].

    The low `dim` bits of b are the directions ahead, and the next are those behind.
    """
    size, dim, row, plane, stride = layout
    edge = np.zeros(size, np.uint8)
    edge[0], edge[-1] = 1, 2
    seams = np.zeros((size, stride), np.uint8)
    seams[:, row : row + plane] = edge[:, None] + 3 * np.tile(edge, row)
    if dim == 3:
        seams[:, row : row + plane] += 9 * np.repeat(edge, size)
    every = np.zeros((28, 8), np.int32)  # one row to spare, as a vector reads past the last
    for code in range(27):
        for first, sign, wrapping in ((0, 1, 2), (dim, -1, 1)):
            k, x, y = (sign * (1 - size * (code // 3**i % 3 == wrapping)) for i in range(3))
            every[code, first : first + dim] = k * stride + np.array([0, x, y * size])[:dim]
    unset = np.arange(64)[:, None] >> np.arange(8) & 1 == 0
    return seams.ravel(), np.ascontiguousarray(every[:, np.argsort(unset, kind="stable")])


@inline
def refresh_ghosts(spins: Spins, layout: Layout, k: int) -> None:
    before = np.uint64(k * layout.stride)
    row, plane = np.uint64(layout.row), np.uint64(layout.plane)
    for i in range(before, before + row):
        spins[i] = spins[i + plane]
        spins[i + row + plane] = spins[i + row]


@kernel
def read(spins: Spins, layout: Layout, out: Words) -> None:
    """Write each replica to its row of `out`, as a packed lattice."""
    size, row, stride = layout.size, layout.row, layout.stride
    # Sites are gathered in C order, and turned into words a few cache lines at a time.
    line = np.empty(size + 2048 + 4 * LANES, np.uint16)
    filled = word = 0
    for z in range(size):
        for y in range(row):
            k = (z + y) % size
            source = np.uint64(k * stride + row + y * size)
            step, wrap = np.uint64(stride + 1), np.uint64(filled + size - k)
            for i in range(np.uint64(filled), wrap):
                line[i] = spins[source]
                source += step
            source -= np.uint64(size * stride)
            for i in range(wrap, np.uint64(filled + size)):
                line[i] = spins[source]
                source += step
            filled += size
            last = z == size - 1 and y == row - 1
            if last:
                line[filled : filled + 64] = 0
                filled += 63
            if last or filled >= 2048:
                whole = filled // 64
                _transpose(line, whole, out, word)
                store(line, 0, load(line, 64 * whole))
                store(line, LANES, load(line, 64 * whole + LANES))
                filled, word = filled % 64, word + whole


@inline
def _transpose(line: Spins, words: int, out: Words, first: int) -> None:
    for w in range(words):
        low, high = load(line, 64 * w), load(line, 64 * w + LANES)
        for replica in range(CHAINS - 1, -1, -1):
            bits = nonzero_lanes(low & 0x8000) | nonzero_lanes(high & 0x8000) << np.uint64(32)
            out[replica, np.uint64(first + w)] = bits
            low, high = low + low, high + high
