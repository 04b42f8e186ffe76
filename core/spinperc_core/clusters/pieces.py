"""The clusters of a grid with the bonds across the edges of the box cut, by union–find.

The nodes are the runs of bonded sites within a cell, numbered in order; single sites are left out.
A node's parent is never a later node. Most of the work is avoided on whole words: a bond that
closes a plaquette joins nothing new, and a run's first bond backwards needs no search.
"""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.grid import (
    BOND,
    BONDED,
    FIELDS,
    HOP,
    ONE,
    PREVIOUS,
    UP,
    ZERO,
    Grid,
    Layout,
    rotated,
    spread_up,
)
from spinperc_core.clusters.links import CELL, IMAGE, KIND, OTHER, SHIFT, Wiring
from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Words
from spinperc_core.simd import popcount, trailing_zeros

STARTS = FIELDS  # the first site of each run
BEFORE = FIELDS + 1  # the number of the last run before the cell, counting from 1
PIECE_FIELDS = FIELDS + 2

Nodes = NDArray[np.uint32]


@inline
def node_at(grid: Grid, cell: np.uint32, bits: np.uint64) -> np.uint64:
    """The run that holds the lowest of these sites."""
    return grid[BEFORE, cell] + np.uint64(popcount(grid[STARTS, cell] & (bits ^ (bits - ONE))))


@inline
def parallel_bonds(grid: Grid, cell: np.uint32, other: np.uint32, bonds: np.uint64) -> np.uint64:
    """Of bonds between two cells, those that join the same two runs as the next one does."""
    return bonds & (bonds >> ONE) & grid[BOND, cell] & grid[BOND, other]


@inline
def _unite(parent: Nodes, a: np.uint64, b: np.uint64) -> None:
    first, second = parent[parent[a]], parent[parent[b]]
    while (parent[first] != first) | (parent[second] != second):
        parent[first], parent[second] = parent[parent[first]], parent[parent[second]]
        first, second = parent[first], parent[second]
    parent[a] = parent[b] = parent[max(first, second)] = min(first, second)


@inline
def _unite_all(
    grid: Grid, parent: Nodes, cell: np.uint32, other: np.uint32, bonds: np.uint64
) -> None:
    while bonds:
        _unite(parent, node_at(grid, cell, bonds), node_at(grid, other, bonds))
        bonds &= bonds - ONE


@kernel
def find_pieces(
    grid: Grid,
    layout: Layout,
    wiring: Wiring,
    linked: Words,
    parent: Nodes,
    weights: NDArray[np.int32],
) -> int:
    """Count the pieces. `parent` ends as each run's piece, `weights` as their 2 × sites + sign."""
    runs = 0
    for i in range(len(layout)):
        grid[STARTS, i], grid[BEFORE, i] = grid[BONDED, i] & ~(grid[BOND, i] << ONE), runs
        runs += popcount(grid[STARTS, i])
    for node in range(runs + 1):
        parent[node] = node

    for i in range(len(layout)):
        cell = np.uint32(i)
        left, south, below = (
            layout[cell, PREVIOUS],
            layout[cell, PREVIOUS + 1],
            layout[cell, PREVIOUS + 2],
        )
        y = grid[BOND + 1, south] if south < cell else ZERO
        z = grid[BOND + 2, below] if below < cell else ZERO
        corner = layout[south, PREVIOUS + 2]
        closed = z & y & grid[BOND + 2, corner] & grid[BOND + 1, corner]
        alike = parallel_bonds(grid, cell, below, z)
        z &= ~(alike | spread_up(closed, alike))
        y &= ~parallel_bonds(grid, cell, south, y)

        along = grid[BOND, cell]
        hooks = first = (y | z) & ~((spread_up(y | z, along) & along) << ONE)
        while hooks:
            other = south if hooks & -hooks & y else below
            parent[node_at(grid, cell, hooks)] = parent[node_at(grid, other, hooks)]
            hooks &= hooks - ONE
        _unite_all(grid, parent, cell, south, y & ~first)
        _unite_all(grid, parent, cell, below, z & (y | ~first))
        if left < cell and grid[HOP, left]:
            _unite(parent, grid[BEFORE, cell], grid[BEFORE, cell] + ONE)

    links, kinds = wiring.links, wiring.kinds
    for i in range(len(links)):
        bonds, link = linked[0, i], linked[1, i]
        if not bonds:
            break
        cell, other, kind = links[link, CELL], links[link, OTHER], links[link, KIND]
        if kinds[kind, IMAGE]:
            continue
        far = rotated(bonds, kinds[kind, SHIFT])  # in the same order, as a link stays in one word
        while bonds:
            _unite(parent, node_at(grid, cell, bonds), node_at(grid, other, far))
            bonds, far = bonds & (bonds - ONE), far & (far - ONE)

    pieces, run = ZERO, ZERO
    for i in range(len(layout)):
        starts, ends, up = grid[STARTS, i], grid[BONDED, i] & ~grid[BOND, i], grid[UP, i]
        while starts:
            run += ONE
            start, above = trailing_zeros(starts), parent[run]
            parent[run] = pieces
            parent[run] = piece = parent[above]
            weights[pieces] = (up >> np.uint64(start)) & ONE
            weights[piece] += 2 * (trailing_zeros(ends) - start + 1)
            pieces += np.uint64(above == run)
            starts, ends = starts & (starts - ONE), ends & (ends - ONE)
    return np.int64(pieces)  # type: ignore[return-value]
