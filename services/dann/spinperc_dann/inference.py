"""Trained networks' outputs, with no TensorFlow.

Every sum runs in one fixed order, so an output is the same to the bit in any batch.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Lattices
from spinperc_core.simd import (
    Vector,
    broadcast,
    load,
    nonzero_lanes,
    reinterpret,
    store,
    trailing_zeros,
)
from spinperc_core.threads import checkpoint
from spinperc_dann.convolution import (
    Bytes,
    Shorts,
    empty_tables,
    encode_rows,
    offsets_in,
    pooled_cell,
    tabulate,
)
from spinperc_dann.vectors import Floats, aligned_floats, maximum, multiply_add
from spinperc_dann.weights import FILTERS, HIDDEN, Weights, normalisation

_PAIRS = HIDDEN // 2
_BLOCK, _CELLS = 64, 64  # lattices and cells whose features are made at a time

Four = tuple[Vector, Vector, Vector, Vector]  # the 50 units, in the order of `_paired`


class Extractor:
    """The layers up to Dense 50, of several networks. Each array's first axis is the member.

    One lattice's latency is the time to read the dense kernels from memory. Training leaves them
    in bfloat16, so two columns share each 32-bit word here, with no loss.
    """

    def __init__(self, members: Iterable[Weights], shape: tuple[int, ...]) -> None:
        self.offsets = offsets_in(shape)
        compact = [{**each, "dense_kernel": _paired(each["dense_kernel"])} for each in members]
        self.weights = {name: np.stack([each[name] for each in compact]) for name in compact[0]}
        self.dense = self.weights.pop("dense_kernel")
        self.tables, self.units = empty_tables(len(compact))
        for member, filters in enumerate(self.weights["conv_kernel"]):
            tabulate(filters, 0, self.tables[member], self.units[member])
        self.norm = np.stack(normalisation(self.weights, "conv"), axis=1)

    def hidden(self, sites: Bytes) -> Floats:
        """The dense layer before its normalisation, shape (members, count, HIDDEN)."""
        hidden = np.empty((len(self.dense), len(sites), HIDDEN), np.float32)
        features = aligned_floats(min(len(sites), _BLOCK), _CELLS * FILTERS)
        layers = self.tables, self.units, self.norm, self.dense
        _extract(sites.reshape(len(sites), -1), *self.offsets, *layers, features, hidden)
        return hidden


class Predictor(Extractor):
    """With the label heads."""

    def __init__(self, members: Iterable[Weights], shape: tuple[int, ...]) -> None:
        super().__init__(members, shape)
        scale, shift = np.array(normalisation(self.weights, "label"), np.float64)
        labels = self.weights["label_kernel"] * scale[:, None]
        slopes, intercepts = labels[..., 1] - labels[..., 0], shift[:, 1] - shift[:, 0]
        self._head = *normalisation(self.weights, "dense"), slopes, intercepts

    def probabilities(self, lattices: Lattices) -> NDArray[np.float64]:
        """Each member's P₁ for each lattice; shape (count, members)."""
        log_odds = [_log_odds(self.hidden(sites), *self._head) for sites in unpacked(lattices)]
        return logistic(np.concatenate([np.empty((0, len(self.dense))), *log_odds]))


def _paired(dense_kernel: Floats) -> NDArray:
    bits = dense_kernel.view(np.uint32)
    pairs = np.zeros((len(bits) + 1, _PAIRS), np.uint32)  # loads overrun the last row
    pairs[:-1] = bits[:, :_PAIRS] & 0xFFFF0000 | bits[:, _PAIRS:] >> 16
    return pairs


def logistic(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return 1 / (1 + np.exp(-np.maximum(log_odds, -700)))


def unpacked(lattices: Lattices) -> Iterator[Bytes]:
    """As 0/1, a few megabytes or one block at a time."""
    step = max(_BLOCK, (1 << 21) // lattices.sites)
    for start in range(0, len(lattices), step):
        checkpoint()
        yield lattices[start : start + step].mask().view(np.uint8)


@kernel
def _log_odds(
    hidden: Floats, scale: Floats, shift: Floats, slopes: NDArray, intercepts: NDArray
) -> NDArray[np.float64]:
    """ln(P₁/P₀), shape (count, members)."""
    out = np.empty((hidden.shape[1], len(hidden)))
    for member in range(len(hidden)):
        for lattice in range(len(out)):
            total = intercepts[member]
            for unit in range(HIDDEN):
                value = scale[member, unit] * hidden[member, lattice, unit] + shift[member, unit]
                total += max(value, 0) * slopes[member, unit]
            out[lattice, member] = total
    return out


@kernel
def _extract(
    sites: Bytes, cells: NDArray, row: int, plane: int, tables: Shorts, units: Floats, norm: Floats,
    dense: NDArray[np.uint32], features: Floats, hidden: Floats,
) -> None:  # fmt: skip
    """All members in one call: in a busy server, each return to Python waits for the GIL."""
    rows = np.empty((len(features), sites.shape[1]), np.uint8)
    sums = np.empty((len(features), 2, 32), np.float32)
    for start in range(0, len(sites), _BLOCK):
        count = min(_BLOCK, len(sites) - start)
        for lattice in range(count):
            encode_rows(sites[start + lattice], rows[lattice])
        for member in range(len(dense)):
            sums[:] = 0
            for first in range(0, len(cells), _CELLS):
                some = cells[first : first + _CELLS]
                layer = tables[member], units[member], norm[member]
                _convolve(rows[:count], some, row, plane, *layer, features)
                _multiply(features[:count], len(some), dense[member, first * FILTERS :], sums)
            for lattice in range(count):
                for unit in range(_PAIRS):
                    hidden[member, start + lattice, unit] = sums[lattice, 0, unit]
                    hidden[member, start + lattice, _PAIRS + unit] = sums[lattice, 1, unit]


@kernel
def _convolve(
    rows: Bytes, cells: NDArray, row: int, plane: int, table: Shorts, units: Floats, norm: Floats,
    features: Floats,
) -> None:  # fmt: skip
    """With pooling, BN and ReLU."""
    scale, shift, zero = load(norm, 0), load(norm, FILTERS), broadcast(np.float32(0))
    for lattice in range(len(rows)):
        own, out = rows[lattice], features[lattice]
        for cell in range(len(cells)):
            value = pooled_cell(own, np.uint64(cells[cell]), row, plane, table, units, 0)
            store(out, cell * FILTERS, maximum(multiply_add(value, scale, shift), zero))


@inline
def _load_four(sums: Floats) -> Four:
    return load(sums, 0), load(sums, 16), load(sums, 32), load(sums, 48)


@inline
def _store_four(sums: Floats, four: Four) -> None:
    for i in range(4):
        store(sums, 16 * i, four[i])


@inline
def _row(dense: NDArray[np.uint32], row: int) -> Four:
    left, right = load(dense, row * _PAIRS), load(dense, row * _PAIRS + 16)
    return (
        reinterpret(left & 0xFFFF0000, np.float32),
        reinterpret(right & 0xFFFF0000, np.float32),
        reinterpret(left << 16, np.float32),
        reinterpret(right << 16, np.float32),
    )


@inline
def _add_times(total: Four, row: Four, feature: float) -> Four:
    value = broadcast(feature)
    return (
        multiply_add(row[0], value, total[0]),
        multiply_add(row[1], value, total[1]),
        multiply_add(row[2], value, total[2]),
        multiply_add(row[3], value, total[3]),
    )


@kernel
def _multiply(features: Floats, cells: int, dense: NDArray[np.uint32], sums: Floats) -> None:
    """sums += features · dense.

    Four lattices share the unpacking of each row. One that is left over reads only the rows that
    ReLU has not switched off, which gives the same bits.
    """
    width, shared = cells * FILTERS, len(features) // 4 * 4
    for i in range(0, shared, 4):
        a, b = _load_four(sums[i]), _load_four(sums[i + 1])
        c, d = _load_four(sums[i + 2]), _load_four(sums[i + 3])
        own = features[i : i + 4]
        for place in range(width):
            row = _row(dense, place)
            a, b = _add_times(a, row, own[0, place]), _add_times(b, row, own[1, place])
            c, d = _add_times(c, row, own[2, place]), _add_times(d, row, own[3, place])
        for j, total in enumerate((a, b, c, d)):
            _store_four(sums[i + j], total)
    for i in range(shared, len(features)):
        total, alone = _load_four(sums[i]), features[i]
        for first in range(0, width, 64):
            active = np.uint64(0)
            for j in range(0, min(64, width - first), 16):
                lanes = reinterpret(load(alone, first + j), np.uint32)
                active |= nonzero_lanes(lanes) << np.uint64(j)
            while active:
                place = first + trailing_zeros(active)
                active &= active - np.uint64(1)
                total = _add_times(total, _row(dense, place), alone[np.uint64(place)])
        _store_four(sums[i], total)
