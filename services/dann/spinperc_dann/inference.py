"""A trained network's output, with no TensorFlow.

Every sum runs in one fixed order, so an output is the same to the bit in any batch.
"""

from collections.abc import Iterator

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
    geometry,
    lookup_table,
    windows_of,
)
from spinperc_dann.vectors import Floats, aligned_floats, multiply_add
from spinperc_dann.weights import HIDDEN, Weights, normalisation

_PAIRS = HIDDEN // 2
_TILE = 256  # rows of the dense kernel that all of a batch uses while they are in the cache


class Predictor:
    """The feature extractor and the label head.

    One lattice's latency is the time to read the dense kernel from memory. Training leaves that
    kernel in bfloat16, so two of its columns share each 32-bit word here, with no loss.
    """

    def __init__(self, weights: Weights, size: int, dim: int) -> None:
        self.geometry = geometry(size, dim)
        self.table = lookup_table(weights["conv_kernel"])
        bits = weights["dense_kernel"].view(np.uint32)
        self.dense = np.zeros((len(bits) + 1, _PAIRS), np.uint32)  # loads overrun the last row
        self.dense[:-1] = bits[:, :_PAIRS] & 0xFFFF0000 | bits[:, _PAIRS:] >> 16
        self.weights = {name: array for name, array in weights.items() if name != "dense_kernel"}

    def pooled(self, windows: Bytes) -> Floats:
        pooled = aligned_floats(len(windows), len(self.dense) - 1)
        convolve_and_pool(windows, self.table, *self.geometry, pooled)
        return pooled

    def hidden(self, windows: Bytes) -> Floats:
        """The dense layer before its normalisation."""
        features = self.pooled(windows)
        activate(features, *normalisation(self.weights, "conv"), features)
        sums = np.zeros((len(windows), 2, 32), np.float32)
        _multiply(features, self.dense, sums)
        return sums[:, :, :_PAIRS].reshape(-1, HIDDEN)

    def labels(self, hidden: Floats) -> Floats:
        """The label layer before its normalisation."""
        scale, shift = normalisation(self.weights, "dense")
        features = np.maximum(scale * hidden + shift, 0)
        return (features[:, :, None] * self.weights["label_kernel"]).sum(axis=1)

    def log_odds(self, hidden: Floats) -> NDArray[np.float64]:
        """ln(P₁/P₀)."""
        scale, shift = normalisation(self.weights, "label")
        logits = (scale * self.labels(hidden) + shift).astype(np.float64)
        return logits[:, 1] - logits[:, 0]


def logistic(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return 1 / (1 + np.exp(-np.maximum(log_odds, -700)))


def window_batches(lattices: Lattices) -> Iterator[Bytes]:
    """The lattices' windows, in batches whose features stay in the cache."""
    step = max(4, (1 << 19) // lattices.sites)
    for start in range(0, len(lattices), step):
        checkpoint()
        yield windows_of(lattices[start : start + step].mask().view(np.uint8))


def probabilities(predictors: list[Predictor], lattices: Lattices) -> NDArray[np.float64]:
    """Each network's P₁ for each lattice; shape (count, networks)."""
    out, start = np.empty((len(lattices), len(predictors))), 0
    for windows in window_batches(lattices):
        for i, each in enumerate(predictors):
            out[start : start + len(windows), i] = each.log_odds(each.hidden(windows))
        start += len(windows)
    return logistic(out)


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
