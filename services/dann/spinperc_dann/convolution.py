"""Convolution and max-pooling of binary lattices by table look-up, and the gradient of both.

A pooling cell sees 5 × 5 rows of five sites. The five bits of a row pick one vector of a table:
that row's part of the response of all 16 filters, at both of the cell's places along the row. The
filters are whole multiples of a step, so these are 16-bit integers, and their sums are exact.

For training, each response carries its corner of the cell in its three lowest bits. The maximum
therefore says where it came from.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import inline, kernel
from spinperc_core.simd import Vector, broadcast, load, reinterpret, store
from spinperc_dann.vectors import (
    Floats,
    add_where,
    aligned_floats,
    maximum,
    multiply_add,
    to_floats,
)
from spinperc_dann.weights import FILTERS, WIDTH, pooled_side

Bytes = NDArray[np.uint8]
Shorts = NDArray[np.uint16]

CORNER_BITS = 3
_ROW_VALUES, _LANES = 32, 2 * FILTERS
_CHUNK = 128  # cells that are summed in float32, and that stay in the first-level cache


class Offsets(NamedTuple):
    """Offsets in a flattened lattice."""

    cells: NDArray[np.uint32]  # of the first site of each pooling cell
    row: np.uint64
    plane: np.uint64  # 0 in 2D


@lru_cache(32)
def offsets_in(shape: tuple[int, ...]) -> Offsets:
    sites = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
    cells = sites[tuple(slice(0, 2 * pooled_side(side), 2) for side in shape)].flatten()
    plane = shape[1] * shape[2] if len(shape) == 3 else 0
    return Offsets(cells, np.uint64(shape[-1]), np.uint64(plane))


def empty_tables(count: int) -> tuple[Shorts, Floats]:
    """Room for what `tabulate` makes of so many networks' filters."""
    tables = aligned_floats(count, WIDTH**2 * _ROW_VALUES * FILTERS).view(np.uint16)
    return tables, aligned_floats(count, 2, FILTERS)


@kernel
def filter_steps(filters: Floats, spare_bits: int) -> Floats:
    """For each filter, the least power of two in whose units all its responses fit the table."""
    taps = filters.reshape(-1, FILTERS)
    room = (1 << 16 - spare_bits) - len(taps)  # rounding may add half a step to each tap
    steps = np.empty(FILTERS, np.float32)
    for f in range(FILTERS):
        span = 1e-20
        for tap in range(len(taps)):
            span += abs(taps[tap, f])
        steps[f] = 2.0 ** np.ceil(np.log2(span / room))
    return steps


def rounded_filters(filters: Floats) -> Floats:
    """As training sees them. A table holds these exactly."""
    steps = filter_steps(filters, CORNER_BITS)
    return np.rint(filters / steps) * steps


@kernel
def tabulate(filters: Floats, spare_bits: int, table: Shorts, units: Floats) -> None:
    """A sum s of the table's entries stands for the response units[0]·s + units[1]."""
    taps, steps = filters.reshape(-1, FILTERS), filter_steps(filters, spare_bits)
    whole, lowest = np.zeros((len(taps) + 1, 2, _LANES), np.uint16), np.zeros(FILTERS, np.int64)
    for tap in range(len(taps)):
        for f in range(FILTERS):
            value = np.int64(np.rint(taps[tap, f] / steps[f])) << spare_bits
            whole[tap, 0, 2 * f] = whole[tap, 1, 2 * f + 1] = value  # at the first, second place
            lowest[f] += min(value, 0)
    for f in range(FILTERS):
        units[0, f] = steps[f] / (1 << spare_bits)
        # A response of 0 with its corner's bits would be a subnormal number, which is slow.
        units[1, f] = lowest[f] * units[0, f] + (steps[f] / 128 if spare_bits else 0)
        whole[-1, 0, 2 * f] = whole[-1, 0, 2 * f + 1] = -lowest[f]
    zero = broadcast(np.uint16(0))
    for row in range(len(taps) // WIDTH):
        start = row * _ROW_VALUES * _LANES
        store(table, start, zero if row else load(whole, 2 * len(taps) * _LANES))
        for site in range(WIDTH + 1):  # the entries with this site set, from those without
            at, added = 2 * (row * WIDTH + site) * _LANES, zero
            if site < WIDTH:
                added += load(whole, at)
            if site > 0:
                added += load(whole, at - _LANES)
            for entry in range(start, start + (_LANES << site), _LANES):
                store(table, entry + (_LANES << site), load(table, entry) + added)


@kernel
def encode_rows(sites: Bytes, rows: Bytes) -> None:
    """The five bits from each site on, times 8, which makes a look-up one instruction."""
    for i in range(len(sites) - 4):
        low = sites[i] << 3 | sites[i + 1] << 4 | sites[i + 2] << 5
        rows[i] = low | sites[i + 3] << 6 | sites[i + 4] << 7


@inline
def _entry(table: Shorts, row: int, code: int) -> Vector:
    return load(table, row * _ROW_VALUES * _LANES + code * (_LANES // 8))


@inline
def _add_layer(
    totals: tuple[Vector, Vector], rows: Bytes, site: int, row: int, table: Shorts, layer: int
) -> tuple[Vector, Vector]:
    """Add one layer of the filters, at both of a cell's places across the rows."""
    first, second = totals
    for i in range(WIDTH):
        at = site + np.uint64(i) * row
        first += _entry(table, WIDTH * layer + i, np.int64(rows[at]))
        second += _entry(table, WIDTH * layer + i, np.int64(rows[at + row]))
    return first, second


@inline
def _best_of_plane(
    rows: Bytes, site: int, row: int, plane: int, table: Shorts, corners: Vector, marks: int
) -> Vector:
    totals = _add_layer((corners, corners + (marks & 2)), rows, site, row, table, 0)
    if plane:
        totals = _add_layer(totals, rows, site + plane, row, table, 1)
        totals = _add_layer(totals, rows, site + plane + plane, row, table, 2)
        totals = _add_layer(totals, rows, site + plane + plane + plane, row, table, 3)
    return maximum(totals[0], totals[1])


@inline
def pooled_cell(
    rows: Bytes, site: int, row: int, plane: int, table: Shorts, units: Floats, marks: int
) -> Vector:
    """The 16 pooled responses of the cell at `site`. `marks` is 7 to note the corners, or 0."""
    corners = reinterpret(broadcast(np.uint32((marks & 1) << 16)), np.uint16)
    best = _best_of_plane(rows, site, row, plane, table, corners, marks)
    if plane:
        behind = _best_of_plane(rows, site + plane, row, plane, table, corners + (marks & 4), marks)
        best = maximum(best, behind)
    pairs = reinterpret(best, np.uint32)
    whole = maximum(pairs & 0xFFFF, pairs >> 16)
    # With corners, the result has at most 21 significant bits: a float32's lowest three are free.
    value = multiply_add(to_floats(whole & ~marks), load(units, 0), load(units, FILTERS))
    return reinterpret(reinterpret(value, np.uint32) | whole & marks, np.float32)


@kernel
def convolve_and_pool(
    sites: Bytes, cells: NDArray, row: int, plane: int, table: Shorts, units: Floats, pooled: Floats
) -> NDArray[np.float64]:
    """Fill `pooled`, shape (count, cells or more, FILTERS), and return its mean and variance."""
    rows = np.empty(sites.shape[1], np.uint8)
    sums, part = np.zeros((2, FILTERS)), np.empty((2, FILTERS), np.float32)
    for lattice in range(len(sites)):
        encode_rows(sites[lattice], rows)
        out = pooled[lattice]
        for start in range(0, len(cells), _CHUNK):
            first = second = broadcast(np.float32(0))
            for cell in range(start, min(start + _CHUNK, len(cells))):
                value = pooled_cell(rows, np.uint64(cells[cell]), row, plane, table, units, 7)
                store(out, cell * FILTERS, value)
                first += value
                second = multiply_add(value, value, second)
            store(part, 0, first)
            store(part, FILTERS, second)
            for f in range(FILTERS):
                sums[0, f] += part[0, f]
                sums[1, f] += part[1, f]
    for f in range(FILTERS):
        sums[0, f] /= len(sites) * len(cells)
        sums[1, f] = max(sums[1, f] / (len(sites) * len(cells)) - sums[0, f] ** 2, 0.0)
    return sums


@kernel
def _encode_squares(sites: Bytes, row: int, rows: Bytes, squares: Shorts) -> None:
    """The 4 × 4 bits from each site on."""
    encode_rows(sites, rows)
    rows[-4] = (sites[-4] | sites[-3] << 1 | sites[-2] << 2 | sites[-1] << 3) << 3
    a, b, c, d = rows, rows[row:], rows[2 * row :], rows[3 * row :]
    for i in range(len(d) - 3):
        squares[i] = (a[i] & 120) >> 3 | (b[i] & 120) << 1 | (c[i] & 120) << 5 | (d[i] & 120) << 9


@kernel
def filter_gradient(
    sites: Bytes, cells: NDArray, row: int, plane: int, pooled: Floats, upstream: Floats,
    terms: Floats,
) -> Floats:  # fmt: skip
    """The gradient in the filters, shape (sites in a patch, FILTERS).

    `terms` holds a, b, c for each filter. The gradient in a pooled value x is a·upstream + b·x + c,
    and it reaches only the patch that gave the maximum.
    """
    rows, squares = np.empty(sites.shape[1], np.uint8), np.empty(sites.shape[1], np.uint16)
    weights = np.zeros((_CHUNK + 1, FILTERS), np.float32)
    winners = np.zeros((_CHUNK + 1, FILTERS), np.uint32)
    sums = np.zeros((FILTERS, WIDTH**3), np.float32)
    second, third, fourth = squares[plane:], squares[plane + plane :], squares[3 * int(plane) :]
    for lattice in range(len(sites)):
        _encode_squares(sites[lattice], np.int64(row), rows, squares)
        values, passed = pooled[lattice], upstream[lattice]
        for start in range(0, len(cells), _CHUNK):
            count = min(_CHUNK, len(cells) - start)
            a, b, c = load(terms, 0), load(terms, FILTERS), load(terms, 2 * FILTERS)
            for i in range(count):
                value = load(values, (start + i) * FILTERS)
                weight = multiply_add(a, load(passed, (start + i) * FILTERS), c)
                store(weights, i * FILTERS, multiply_add(b, value, weight))
                corner = reinterpret(value, np.uint32)
                offset = (corner & 1) + (corner >> 1 & 1) * row + (corner >> 2 & 1) * plane
                store(winners, i * FILTERS, offset + cells[start + i])
            for f in range(FILTERS):
                s0 = s1 = s2 = s3 = broadcast(np.float32(0))
                for i in range(count):
                    weight, site = broadcast(weights[i, f]), np.uint64(winners[i, f])
                    s0 = add_where(squares[site], s0, weight)
                    if plane:
                        s1 = add_where(second[site], s1, weight)
                        s2 = add_where(third[site], s2, weight)
                        s3 = add_where(fourth[site], s3, weight)
                for layer, total in enumerate((s0, s1, s2, s3)):
                    place = WIDTH**3 * f + WIDTH**2 * layer
                    store(sums, place, load(sums, place) + total)
    return sums[:, : WIDTH**3 if plane else WIDTH**2].T.copy()
