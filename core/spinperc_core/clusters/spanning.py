"""Which axes of an open box a cluster spans: it has sites in the first and in the last layer."""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.grid import BONDED, NEXT, ONE, PREVIOUS, Grid, Layout, sites_of
from spinperc_core.clusters.pieces import STARTS, Nodes, node_at
from spinperc_core.clusters.seams import Weights
from spinperc_core.jit import kernel


@kernel
def find_spans(
    grid: Grid, layout: Layout, dim: int, piece_of: Nodes, weights: Weights, touched: NDArray
) -> tuple[int, int]:
    """A bit for each axis that a down cluster spans, and the same for up. `touched` is scratch."""
    touched[:] = 0
    down = up = 0
    for axis in range(dim):
        for last in (False, True):
            for cell in range(len(layout)):
                if last and layout[cell, NEXT + axis] > cell:
                    continue
                if not last and layout[cell, PREVIOUS + axis] < cell:
                    continue
                sites = grid[STARTS, cell]
                if not axis:
                    row = sites_of(layout, cell)
                    sites = grid[BONDED, cell] & (row ^ (row >> ONE) if last else ONE)
                while sites:
                    piece = piece_of[node_at(grid, np.uint32(cell), sites)]
                    sites &= sites - ONE
                    if last:
                        spanned, is_up = touched[piece] & (1 << axis), weights[piece] & 1
                        down, up = down | spanned * (1 - is_up), up | spanned * is_up
                    else:
                        touched[piece] |= 1 << axis
    return down, up
