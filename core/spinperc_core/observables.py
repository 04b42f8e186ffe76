"""Energy and magnetisation of packed lattices."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import kernel
from spinperc_core.lattice import Lattices, Words, pack
from spinperc_core.simd import popcount
from spinperc_core.threads import parallel_slices

Series = NDArray[np.float64]


def energy_and_magnetization(lattices: Lattices, field: float = 0.0) -> tuple[Series, Series]:
    """Per site: m = Σ s_i / N and e = −Σ s_i s_j / N − H m, over the dim · N periodic bonds."""
    distances, starts = _bonds(lattices.size, lattices.dim)
    counts = np.empty((len(lattices), 2), np.int64)
    parallel_slices(
        lambda rows: _count(lattices.words[rows], distances, starts, counts[rows]),
        len(lattices),
        lattices.sites,
    )
    broken, up = counts.T / lattices.sites
    magnetization = 2 * up - 1
    return 2 * broken - lattices.dim - field * magnetization, magnetization


@lru_cache(maxsize=8)
def _bonds(size: int, dim: int) -> tuple[NDArray[np.int64], Words]:
    """Every bond joins a site i to i + d. For each d, the mask of the sites i."""
    distances, starts = [], []
    for axis in range(dim):
        stride = size ** (dim - 1 - axis)
        for distance, layers in ((stride, slice(-1)), (stride * (size - 1), slice(1))):
            sites = np.zeros((1, *(size,) * dim), np.bool_)
            np.moveaxis(sites, axis + 1, 0)[layers] = True
            distances.append(distance)
            starts.append(pack(sites).words[0])
    return np.array(distances), np.array(starts)


@kernel
def _count(
    words: Words, distances: NDArray[np.int64], starts: Words, out: NDArray[np.int64]
) -> None:
    width = words.shape[1]
    padded = np.zeros(width + 1, np.uint64)
    for row in range(len(words)):
        up = broken = 0
        for w in range(width):
            padded[w] = words[row, w]
            up += popcount(words[row, w])
        for bond in range(len(distances)):
            ahead, mask = padded[distances[bond] // 64 :], starts[bond]
            shift = np.uint64(distances[bond] % 64)
            rest = np.uint64(63) - shift
            for w in range(len(ahead) - 1):
                other = (ahead[w] >> shift) | (ahead[w + 1] << rest << np.uint64(1))
                broken += popcount((padded[w] ^ other) & mask[w])
        out[row, 0], out[row, 1] = broken, up
