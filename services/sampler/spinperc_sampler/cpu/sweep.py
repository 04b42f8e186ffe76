"""Metropolis sweeps over the diagonal slices: 32 sites of 16 replicas in each vector."""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Words
from spinperc_core.rng import State, open_state, save_state
from spinperc_core.simd import Vector, load, reinterpret, store
from spinperc_sampler.cpu.layout import LANES, Layout, Spins, read, refresh_ghosts
from spinperc_sampler.metropolis import choose, flips


def row_starts(layout: Layout) -> Spins:
    """All ones at the positions of a slice where x = 0."""
    starts = np.zeros(layout.plane + LANES + 1, np.uint16)
    starts[:: layout.size] = 0xFFFF
    return starts


@inline
def _words(array: Spins, index: int) -> Vector:
    return reinterpret(load(array, index), np.uint64)


@kernel
def sweep(
    spins: Spins,
    layout: Layout,
    starts: Spins,
    digits: NDArray[np.uint64],
    state: State,
    sweeps: int,
) -> None:
    size, row, stride = layout.size, layout.row, layout.stride
    generator = open_state(state)
    for _ in range(sweeps):
        for k in range(size):
            here = k * stride + row
            ahead = here + stride if k + 1 < size else row
            behind = here - stride if k else (size - 1) * stride + row
            for j in range(0, layout.plane, LANES):
                a, b = ahead + j, behind + j
                spin = right = left = _words(spins, here + j)
                if layout.dim == 3:
                    ends, begins = _words(starts, j + 1), _words(starts, j)
                    right = choose(ends, _words(spins, a + 1 - size), _words(spins, a + 1))
                    left = choose(begins, _words(spins, b - 1 + size), _words(spins, b - 1))
                across = _words(spins, a), _words(spins, b)
                along = _words(spins, a + row), _words(spins, b - row)
                neighbours = across[0], across[1], along[0], along[1], right, left
                generator, flipped = flips(generator, spin, neighbours, digits, digits.shape[1] > 4)
                store(spins, here + j, spin ^ flipped)
            refresh_ghosts(spins, layout, k)
    save_state(state, generator)


@kernel
def record(
    spins: Spins,
    layout: Layout,
    starts: Spins,
    digits: NDArray[np.uint64],
    state: State,
    sweeps: int,
    out: Words,
) -> None:
    for i in range(len(out)):
        sweep(spins, layout, starts, digits, state, sweeps)
        read(spins, layout, out[i])
