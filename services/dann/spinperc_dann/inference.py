"""Trained networks' outputs, with no TensorFlow.

Every sum runs in one fixed order, so an output is the same to the bit in any batch.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import kernel
from spinperc_core.lattice import Lattices
from spinperc_core.simd import broadcast, load, nonzero_lanes, reinterpret, store, trailing_zeros
from spinperc_core.threads import checkpoint
from spinperc_dann.convolution import (
    Bytes,
    activate,
    convolve_and_pool,
    lookup_table,
    offsets_in,
    windows_of,
)
from spinperc_dann.vectors import Floats, aligned_floats, multiply_add
from spinperc_dann.weights import HIDDEN, Weights, normalisation

_PAIRS = HIDDEN // 2
_TILE = 256  # rows of the dense kernel that all of a batch uses while they are in the cache


class Predictor:
    """The feature extractors and label heads of an ensemble. Each array's first axis is the member.

    One lattice's latency is the time to read the dense kernels from memory. Training leaves them
    in bfloat16, so two columns share each 32-bit word here, with no loss.
    """

    def __init__(self, members: Iterable[Weights], shape: tuple[int, ...]) -> None:
        self.offsets = offsets_in(shape)
        compact = [{**each, "dense_kernel": _paired(each["dense_kernel"])} for each in members]
        self.weights = {name: np.stack([each[name] for each in compact]) for name in compact[0]}
        self.dense = self.weights.pop("dense_kernel")
        tables = [lookup_table(filters) for filters in self.weights["conv_kernel"]]
        self.tables = np.stack(tables, out=aligned_floats(len(tables), *tables[0].shape))

    def empty_features(self, count: int) -> Floats:
        return aligned_floats(count, self.dense.shape[1] - 1)

    def hidden(self, windows: Bytes) -> Floats:
        """The dense layer before its normalisation."""
        sums = np.zeros((len(self.dense), len(windows), 2, 32), np.float32)
        layers = self.tables, *normalisation(self.weights, "conv"), self.dense
        _extract(windows, *self.offsets, *layers, self.empty_features(len(windows)), sums)
        return sums[..., :_PAIRS].reshape(*sums.shape[:2], HIDDEN)

    def labels(self, hidden: Floats) -> Floats:
        """The label layer before its normalisation."""
        features = np.maximum(self._normalised("dense", hidden), 0)
        return (features[..., None] * self.weights["label_kernel"][:, None]).sum(axis=2)

    def log_odds(self, hidden: Floats) -> NDArray[np.float64]:
        """ln(P₁/P₀)."""
        logits = self._normalised("label", self.labels(hidden)).astype(np.float64)
        return logits[..., 1] - logits[..., 0]

    def probabilities(self, lattices: Lattices) -> NDArray[np.float64]:
        """Each member's P₁ for each lattice; shape (count, members)."""
        out, start = np.empty((len(lattices), len(self.dense))), 0
        for windows in window_batches(lattices):
            out[start : start + len(windows)] = self.log_odds(self.hidden(windows)).T
            start += len(windows)
        return logistic(out)

    def _normalised(self, layer: str, values: Floats) -> Floats:
        scale, shift = normalisation(self.weights, layer)
        return scale[:, None] * values + shift[:, None]


def _paired(dense_kernel: Floats) -> NDArray:
    bits = dense_kernel.view(np.uint32)
    pairs = np.zeros((len(bits) + 1, _PAIRS), np.uint32)  # loads overrun the last row
    pairs[:-1] = bits[:, :_PAIRS] & 0xFFFF0000 | bits[:, _PAIRS:] >> 16
    return pairs


def logistic(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return 1 / (1 + np.exp(-np.maximum(log_odds, -700)))


def window_batches(lattices: Lattices) -> Iterator[Bytes]:
    """The lattices' windows, in batches whose features stay in the cache."""
    step = max(4, (1 << 19) // lattices.sites)
    for start in range(0, len(lattices), step):
        checkpoint()
        yield windows_of(lattices[start : start + step].mask().view(np.uint8))


@kernel
def _extract(
    windows: Bytes, cells: NDArray, corners: NDArray, row: int, plane: int, tables: Floats,
    scale: Floats, shift: Floats, dense: NDArray[np.uint32], features: Floats, sums: Floats,
) -> None:  # fmt: skip
    """All members in one call: in a busy server, each return to Python waits for the GIL."""
    for member in range(len(dense)):
        convolve_and_pool(windows, tables[member], cells, corners, row, plane, features)
        activate(features, scale[member], shift[member], features)
        _multiply(features, dense[member], sums[member])


@kernel
def _multiply(features: Floats, dense: NDArray[np.uint32], sums: Floats) -> None:
    """sums += features · dense, reading only the rows that ReLU has not switched off."""
    width = features.shape[1]
    for start in range(0, width, _TILE):
        for lattice in range(len(features)):
            own, out = features[lattice], sums[lattice]
            s0, s1, s2, s3 = load(out, 0), load(out, 16), load(out, 32), load(out, 48)
            for first in range(start, min(start + _TILE, width), 64):
                active = np.uint64(0)
                for i in range(0, min(64, width - first), 16):
                    lanes = reinterpret(load(own, first + i), np.uint32)
                    active |= nonzero_lanes(lanes) << np.uint64(i)
                while active:
                    row = np.uint64(first + trailing_zeros(active))
                    active &= active - np.uint64(1)
                    value, place = broadcast(own[row]), row * np.uint64(_PAIRS)
                    left, right = load(dense, place), load(dense, place + np.uint64(16))
                    s0 = multiply_add(reinterpret(left & 0xFFFF0000, np.float32), value, s0)
                    s1 = multiply_add(reinterpret(right & 0xFFFF0000, np.float32), value, s1)
                    s2 = multiply_add(reinterpret(left << 16, np.float32), value, s2)
                    s3 = multiply_add(reinterpret(right << 16, np.float32), value, s3)
            store(out, 0, s0)
            store(out, 16, s1)
            store(out, 32, s2)
            store(out, 48, s3)
