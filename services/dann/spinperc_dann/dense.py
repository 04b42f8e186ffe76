"""BN's scale, ReLU and Dense 50 in training, on tiles of cells that stay in the cache.

One vector holds a cell's 16 filters, so the kernel is kept as (cells, HIDDEN, FILTERS). Products
are taken in blocks of 4 × 5 vectors, which fill the registers. Cells are padded with zeros to a
multiple of 4, and lattices to multiples of 4 and 5.
"""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import inline, kernel
from spinperc_core.simd import Vector, broadcast, load, store
from spinperc_dann.vectors import (
    Floats,
    divide,
    maximum,
    multiply_add,
    square_root,
    where_positive,
)
from spinperc_dann.weights import FILTERS, HIDDEN

BETA_1, BETA_2, ADAM_EPSILON = 0.9, 0.999, 1e-7  # as in Keras
TILE = 16  # cells
_CELL = HIDDEN * FILTERS  # weights

Five = tuple[Vector, Vector, Vector, Vector, Vector]


@inline
def _load_five(array: Floats, at: int, step: int) -> Five:
    first, second, third = load(array, at), load(array, at + step), load(array, at + 2 * step)
    return first, second, third, load(array, at + 3 * step), load(array, at + 4 * step)


@inline
def _store_five(array: Floats, at: int, step: int, five: Five) -> None:
    store(array, at, five[0])
    store(array, at + step, five[1])
    store(array, at + 2 * step, five[2])
    store(array, at + 3 * step, five[3])
    store(array, at + 4 * step, five[4])


@inline
def _add_times(total: Five, five: Five, factor: Vector) -> Five:
    return (
        multiply_add(five[0], factor, total[0]),
        multiply_add(five[1], factor, total[1]),
        multiply_add(five[2], factor, total[2]),
        multiply_add(five[3], factor, total[3]),
        multiply_add(five[4], factor, total[4]),
    )


@inline
def _activate(pooled: Floats, first: int, last: int, norm: Floats, tile: Floats) -> None:
    """tile[lattice, cell] = ReLU(norm[0]·pooled + norm[1]), for the cells from first to last."""
    scale, shift, zero = load(norm, 0), load(norm, FILTERS), broadcast(np.float32(0))
    for lattice in range(len(pooled)):
        for cell in range(TILE):
            value = zero
            if first + cell < last:
                value = load(pooled, (lattice * pooled.shape[1] + first + cell) * FILTERS)
                value = maximum(multiply_add(value, scale, shift), zero)
            store(tile, (lattice * TILE + cell) * FILTERS, value)


@kernel
def forward(pooled: Floats, norm: Floats, dense: Floats, tile: Floats, sums: Floats) -> Floats:
    """The layer's outputs, shape (count, HIDDEN). `tile` and `sums` are scratch."""
    count, cells = pooled.shape[:2]
    sums[:] = 0
    for first in range(0, cells, TILE):
        _activate(pooled, first, cells, norm, tile)
        for lattice in range(0, count, 4):
            for unit in range(0, HIDDEN, 5):
                at = lattice * _CELL + unit * FILTERS
                t0, t1 = _load_five(sums, at, FILTERS), _load_five(sums, at + _CELL, FILTERS)
                t2 = _load_five(sums, at + 2 * _CELL, FILTERS)
                t3 = _load_five(sums, at + 3 * _CELL, FILTERS)
                for cell in range(min(TILE, cells - first)):
                    five = _load_five(dense, (first + cell) * _CELL + unit * FILTERS, FILTERS)
                    here = (lattice * TILE + cell) * FILTERS
                    t0 = _add_times(t0, five, load(tile, here))
                    t1 = _add_times(t1, five, load(tile, here + TILE * FILTERS))
                    t2 = _add_times(t2, five, load(tile, here + 2 * TILE * FILTERS))
                    t3 = _add_times(t3, five, load(tile, here + 3 * TILE * FILTERS))
                for i, total in enumerate((t0, t1, t2, t3)):
                    _store_five(sums, at + i * _CELL, FILTERS, total)
    hidden = np.zeros((count, HIDDEN), np.float32)
    for lattice in range(count):
        for f in range(FILTERS):
            for unit in range(HIDDEN):
                hidden[lattice, unit] += sums[lattice, unit, f]
    return hidden


@inline
def _mix_four_cells(
    matrix: Floats, source: Floats, start: int, by_term: int, by_cell: int,
    out: Floats, out_start: int, out_by_column: int, out_by_cell: int,
) -> None:  # fmt: skip
    """out[column, cell] = Σ matrix[term, column] · source[term, cell], given each one's strides."""
    zero = broadcast(np.float32(0))
    for column in range(0, matrix.shape[1], 5):
        t0 = t1 = t2 = t3 = (zero, zero, zero, zero, zero)
        for term in range(len(matrix)):
            five = (
                broadcast(matrix[term, column]),
                broadcast(matrix[term, np.uint64(column + 1)]),
                broadcast(matrix[term, np.uint64(column + 2)]),
                broadcast(matrix[term, np.uint64(column + 3)]),
                broadcast(matrix[term, np.uint64(column + 4)]),
            )
            at = start + term * by_term
            t0 = _add_times(t0, five, load(source, at))
            t1 = _add_times(t1, five, load(source, at + by_cell))
            t2 = _add_times(t2, five, load(source, at + 2 * by_cell))
            t3 = _add_times(t3, five, load(source, at + 3 * by_cell))
        at = out_start + column * out_by_column
        _store_five(out, at, out_by_column, t0)
        _store_five(out, at + out_by_cell, out_by_column, t1)
        _store_five(out, at + 2 * out_by_cell, out_by_column, t2)
        _store_five(out, at + 3 * out_by_cell, out_by_column, t3)


@kernel
def adam(state: Floats, start: int, gradient: Floats, rate: float) -> None:
    """One step of the weights from `start` on. `state` is the weights and their two moments.

    `rate` includes the correction for the moments' start at zero.
    """
    length = state.size // 3
    for i in range(0, gradient.size, FILTERS):
        at, slope = start + i, load(gradient, i)
        # The 10⁻³⁰ keeps the moments of an idle weight from decaying to slow subnormal numbers.
        mean = load(state, length + at) * BETA_1 + (slope * (1 - BETA_1) + 1e-30)
        square = load(state, 2 * length + at) * BETA_2 + (slope * slope * (1 - BETA_2) + 1e-30)
        store(state, length + at, mean)
        store(state, 2 * length + at, square)
        store(state, at, load(state, at) - divide(mean * rate, square_root(square) + ADAM_EPSILON))


@kernel
def backward(
    pooled: Floats, norm: Floats, state: Floats, by_hidden: Floats, rate: float,
    tile: Floats, by_tile: Floats, by_dense: Floats, upstream: Floats,
) -> NDArray[np.float64]:  # fmt: skip
    """Take Adam's step in the kernel, and fill `upstream` with the gradient before the ReLU.

    Returns the gradient in `norm`. The three arrays before `upstream` are scratch.
    """
    count, cells = pooled.shape[:2]
    transposed = np.zeros((HIDDEN, -(-count // 5) * 5), np.float32)
    transposed[:, :count] = by_hidden.T
    sums, part = np.zeros(2 * FILTERS), np.empty(2 * FILTERS, np.float32)
    for first in range(0, cells, TILE):
        _activate(pooled, first, cells, norm, tile)
        for cell in range(0, min(TILE, cells - first), 4):
            weights, here, row = (first + cell) * _CELL, cell * FILTERS, TILE * FILTERS
            _mix_four_cells(transposed, state, weights, FILTERS, _CELL, by_tile, here, row, FILTERS)
            _mix_four_cells(by_hidden, tile, here, row, FILTERS, by_dense, 0, FILTERS, _CELL)
            adam(state, weights, by_dense, rate)
        by_scale = by_shift = broadcast(np.float32(0))
        for lattice in range(count):
            for cell in range(min(TILE, cells - first)):
                here = (lattice * TILE + cell) * FILTERS
                at = (lattice * cells + first + cell) * FILTERS
                passed = where_positive(load(tile, here), load(by_tile, here))
                store(upstream, at, passed)
                by_scale = multiply_add(passed, load(pooled, at), by_scale)
                by_shift += passed
        store(part, 0, by_scale)
        store(part, FILTERS, by_shift)
        for i in range(2 * FILTERS):
            sums[i] += part[i]
    return sums.reshape(2, FILTERS)
