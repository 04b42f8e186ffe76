"""Convolution and max-pooling of binary lattices by table look-up, and the gradient of both.

Two rows of four sites make one byte, a *window*. A 4³ patch is eight windows (a 4² patch is two),
so its response in all 16 filters is the sum of eight rows of a table, each row one vector.

Each response carries its corner of the pooling cell in the three lowest bits of its mantissa. The
maximum therefore says where it came from, at a relative cost of 10⁻⁶ in its value.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import inline, kernel
from spinperc_core.simd import Vector, broadcast, load, reinterpret, store
from spinperc_dann.vectors import (
    Floats,
    aligned_floats,
    load_halves,
    maximum,
    multiply_add,
    where_positive,
)
from spinperc_dann.weights import FILTERS, pooled_side

Bytes = NDArray[np.uint8]

_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.float32)
_CHUNK = 128  # cells that are summed in float32, and that stay in the first-level cache


class Offsets(NamedTuple):
    """Offsets in a flattened lattice."""

    cells: NDArray[np.uint32]  # of the first patch of each pooling cell
    corners: NDArray[np.uint32]  # from there to each of the cell's patches
    row: np.uint64
    plane: np.uint64  # 0 in 2D


@lru_cache(32)
def offsets_in(shape: tuple[int, ...]) -> Offsets:
    sites = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
    cells = sites[tuple(slice(0, 2 * pooled_side(side), 2) for side in shape)].flatten()
    corners = sites[(slice(2),) * len(shape)].flatten()
    plane = shape[1] * shape[2] if len(shape) == 3 else 0
    return Offsets(cells, corners, np.uint64(shape[-1]), np.uint64(plane))


def lookup_table(filters: Floats) -> Floats:
    """The response to each of the 256 values of each window of a patch."""
    by_window = filters.reshape(-1, 8, FILTERS)
    return np.matmul(_BITS, by_window, out=aligned_floats(len(by_window), 256, FILTERS))


def windows_of(sites: Bytes) -> Bytes:
    """The window that starts at each site of 0/1 lattices; shape (count, sites)."""
    windows = np.zeros(sites.size, np.uint8)
    _fill_windows(sites.reshape(-1), sites.shape[-1], windows)
    return windows.reshape(len(sites), -1)


@kernel
def _fill_windows(sites: Bytes, size: int, windows: Bytes) -> None:
    upper, lower = sites, sites[size:]
    for i in range(len(lower) - 3):
        first = upper[i] | upper[i + 1] << 1 | upper[i + 2] << 2 | upper[i + 3] << 3
        second = lower[i] | lower[i + 1] << 1 | lower[i + 2] << 2 | lower[i + 3] << 3
        windows[i] = first | second << 4


@inline
def _layer_response(windows: Bytes, table: Floats, site: int, row: int, layer: int) -> Vector:
    upper = load(table, (512 * layer + windows[site]) * FILTERS)
    return upper + load(table, (512 * layer + 256 + windows[site + row + row]) * FILTERS)


@kernel
def convolve_and_pool(
    windows: Bytes, table: Floats, cells: NDArray, corners: NDArray, row: int, plane: int,
    pooled: Floats,
) -> None:  # fmt: skip
    """Fill `pooled`, shape (count, cells × FILTERS), in the order of Keras's Flatten."""
    for lattice in range(len(windows)):
        own, out = windows[lattice], pooled[lattice]
        for cell in range(len(cells)):
            best = broadcast(np.float32(-np.inf))
            for corner in range(len(corners)):
                site = np.uint64(cells[cell] + corners[corner])
                response = _layer_response(own, table, site, row, 0)
                if plane:
                    far = site + plane + plane
                    response += _layer_response(own, table, site + plane, row, 1)
                    response += _layer_response(own, table, far, row, 2) + _layer_response(
                        own, table, far + plane, row, 3
                    )
                marked = reinterpret(response, np.uint32) & ~7 | corner
                best = maximum(reinterpret(marked, np.float32), best)
            store(out, cell * FILTERS, best)


@kernel
def moments(pooled: Floats) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and the variance of each filter."""
    count = pooled.size // FILTERS
    sums, part = np.zeros(2 * FILTERS), np.empty(2 * FILTERS, np.float32)
    for start in range(0, count, _CHUNK):
        first = second = broadcast(np.float32(0))
        for i in range(start, min(start + _CHUNK, count)):
            value = load(pooled, i * FILTERS)
            first += value
            second += value * value
        store(part, 0, first)
        store(part, FILTERS, second)
        for i in range(2 * FILTERS):
            sums[i] += part[i] / count
    for i in range(FILTERS):
        sums[FILTERS + i] = max(sums[FILTERS + i] - sums[i] ** 2, 0.0)
    return sums[:FILTERS], sums[FILTERS:]


@kernel
def activate(pooled: Floats, scale: Floats, shift: Floats, out: Floats) -> None:
    """out = ReLU(scale·pooled + shift), filter by filter."""
    a, b, zero = load(scale, 0), load(shift, 0), broadcast(np.float32(0))
    for i in range(0, pooled.size, FILTERS):
        store(out, i, maximum(multiply_add(load(pooled, i), a, b), zero))


@kernel
def activation_gradient(pooled: Floats, upstream: Floats, scale: Floats, shift: Floats) -> NDArray:
    """The gradient of `activate` in scale and in shift; shape (2, FILTERS)."""
    a, b = load(scale, 0), load(shift, 0)
    sums, part = np.zeros(2 * FILTERS), np.empty(2 * FILTERS, np.float32)
    for start in range(0, pooled.size, _CHUNK * FILTERS):
        by_scale = by_shift = broadcast(np.float32(0))
        for i in range(start, min(start + _CHUNK * FILTERS, pooled.size), FILTERS):
            value = load(pooled, i)
            passed = where_positive(multiply_add(value, a, b), load(upstream, i))
            by_scale += passed * value
            by_shift += passed
        store(part, 0, by_scale)
        store(part, FILTERS, by_shift)
        for i in range(2 * FILTERS):
            sums[i] += part[i]
    return sums.reshape(2, FILTERS)


def filter_gradient(
    windows: Bytes, pooled: Floats, upstream: Floats, terms: Floats, at: Offsets
) -> Floats:
    """The gradient in the filters, shape (sites in a patch, FILTERS).

    `terms` holds a, b, c, d for each filter. The gradient in a pooled value x is
    a·upstream·[a·x + b > 0] + c·x + d, and it reaches only the patch that gave the maximum.
    """
    sums = np.zeros((FILTERS, 64), np.float32)
    _filter_gradient(windows, pooled, upstream, terms, _BITS, at.cells, at.row, at.plane, sums)
    return sums[:, : 64 if at.plane else 16].T


@inline
def _add_layer(
    total: Vector, weight: Vector, bits: Floats, windows: Bytes, site: int, row: int
) -> Vector:
    return multiply_add(load_halves(bits, windows[site], windows[site + row + row]), weight, total)


@kernel
def _filter_gradient(
    windows: Bytes, pooled: Floats, upstream: Floats, terms: Floats, bits: Floats, cells: NDArray,
    row: int, plane: int, sums: Floats,
) -> None:  # fmt: skip
    weights = np.empty((_CHUNK, FILTERS), np.float32)
    winners = np.empty((_CHUNK, FILTERS), np.uint32)
    for lattice in range(len(windows)):
        own = windows[lattice]
        for start in range(0, len(cells), _CHUNK):
            count = min(_CHUNK, len(cells) - start)
            a, b, c, d = load(terms, 0), load(terms, 16), load(terms, 32), load(terms, 48)
            for i in range(count):
                index = (lattice * len(cells) + start + i) * FILTERS
                value = load(pooled, index)
                passed = where_positive(multiply_add(value, a, b), load(upstream, index))
                store(weights, i * FILTERS, a * passed + c * value + d)
                corner = reinterpret(value, np.uint32)
                offset = (corner & 1) + (corner >> 1 & 1) * row + (corner >> 2 & 1) * plane
                store(winners, i * FILTERS, offset + cells[start + i])
            for f in range(FILTERS):
                s0 = s1 = s2 = s3 = broadcast(np.float32(0))
                for i in range(count):
                    weight, site = broadcast(weights[i, f]), np.uint64(winners[i, f])
                    s0 = _add_layer(s0, weight, bits, own, site, row)
                    if plane:
                        s1 = _add_layer(s1, weight, bits, own, site + plane, row)
                        s2 = _add_layer(s2, weight, bits, own, site + plane + plane, row)
                        s3 = _add_layer(s3, weight, bits, own, site + plane + plane + plane, row)
                for layer, total in enumerate((s0, s1, s2, s3)):
                    place = 64 * f + 16 * layer
                    store(sums, place, load(sums, place) + total)
