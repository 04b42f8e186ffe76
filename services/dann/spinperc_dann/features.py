"""The layers from a batch of lattices to Dense 50, trained on a CPU by the tuned kernels."""

import math

import numpy as np

from spinperc_core.jit import kernel
from spinperc_dann import convolution, dense
from spinperc_dann.convolution import CORNER_BITS, Bytes
from spinperc_dann.vectors import Floats, aligned_floats
from spinperc_dann.weights import EPSILON, FILTERS, HIDDEN, Weights


class TunedFeatures:
    """Holds the weights, Adam's moments of them, and the last forward pass."""

    def __init__(self, shape: tuple[int, ...], count: int) -> None:
        self.offsets = convolution.offsets_in(shape)
        cells = len(self.offsets.cells)
        # The rows of the filters, and then BN's γ and β.
        self.first = aligned_floats(3, 4 ** len(shape) + 2, FILTERS)
        self.dense = aligned_floats(3, -(-cells // 4) * 4, HIDDEN, FILTERS)
        (self.table,), (self.units,) = convolution.empty_tables(1)
        self.pooled, self.upstream = aligned_floats(2, count, cells, FILTERS)
        self.tile, self.by_tile = aligned_floats(2, count + 4, dense.TILE, FILTERS)
        self.sums = aligned_floats(count + 4, HIDDEN, FILTERS)
        self.by_dense = aligned_floats(4, HIDDEN, FILTERS)

    def start(self, weights: Weights, rate: float) -> None:
        self.steps, self.rate, self.filter_shape = 0, rate, weights["conv_kernel"].shape
        self.first[1:], self.dense[1:], self.dense[0, -3:] = 0, 0, 0
        filters = weights["conv_kernel"].reshape(-1, FILTERS)
        self.first[0] = np.vstack([filters, weights["conv_gamma"], weights["conv_beta"]])
        by_cell = weights["dense_kernel"].reshape(-1, FILTERS, HIDDEN)
        self.dense[0, : len(by_cell)] = by_cell.swapaxes(1, 2)

    def weights(self) -> Weights:
        first, by_cell = self.first[0].copy(), self.dense[0, : len(self.offsets.cells)]
        return {
            "conv_kernel": first[:-2].reshape(self.filter_shape),
            "conv_gamma": first[-2],
            "conv_beta": first[-1],
            "dense_kernel": by_cell.swapaxes(1, 2).copy().reshape(-1, HIDDEN),
        }

    def forward(self, sites: Bytes) -> Floats:
        self.sites = sites.reshape(len(sites), -1)
        convolution.tabulate(self.first[0, :-2], CORNER_BITS, self.table, self.units)
        self.moments = convolution.convolve_and_pool(
            self.sites, *self.offsets, self.table, self.units, self.pooled
        )
        self.norm = _normalisation(self.first[0], self.moments)
        return dense.forward(self.pooled, self.norm, self.dense[0], self.tile, self.sums)

    def backward(self, by_hidden: Floats) -> None:
        """Take Adam's step, given the gradient in the outputs of the last `forward`."""
        self.steps += 1
        rate = self.rate * math.sqrt(1 - dense.BETA_2**self.steps) / (1 - dense.BETA_1**self.steps)
        scratch = self.tile, self.by_tile, self.by_dense
        by_norm = dense.backward(
            self.pooled, self.norm, self.dense, by_hidden, rate, *scratch, self.upstream
        )
        terms = _through_normalisation(
            self.norm, self.moments, by_norm, self.pooled.size // FILTERS
        )
        by_filters = convolution.filter_gradient(
            self.sites, *self.offsets, self.pooled, self.upstream, terms
        )
        dense.adam(self.first, 0, np.concatenate([by_filters, terms[3:]]), rate)


@kernel
def _normalisation(first: Floats, moments: Floats) -> Floats:
    """BN with the batch's moments, as a scale and a shift."""
    norm = np.empty((2, FILTERS), np.float32)
    for f in range(FILTERS):
        norm[0, f] = first[-2, f] / np.sqrt(moments[1, f] + EPSILON)
        norm[1, f] = first[-1, f] - norm[0, f] * moments[0, f]
    return norm


@kernel
def _through_normalisation(norm: Floats, moments: Floats, by_norm: Floats, count: int) -> Floats:
    """The three terms of `filter_gradient`, and then the gradients in γ and β.

    With x̂ = (x − μ)/σ, and g the gradient before the ReLU, ∂/∂x = (γ/σ)(g − ⟨g⟩ − x̂⟨g x̂⟩).
    """
    terms = np.empty((5, FILTERS), np.float32)
    for f in range(FILTERS):
        scale, mean, sigma = norm[0, f], moments[0, f], np.sqrt(moments[1, f] + EPSILON)
        by_beta = by_norm[1, f]
        by_gamma = (by_norm[0, f] - mean * by_beta) / sigma
        slope = -scale * by_gamma / (count * sigma)
        terms[0, f], terms[1, f] = scale, slope
        terms[2, f] = -scale * by_beta / count - slope * mean
        terms[3, f], terms[4, f] = by_gamma, by_beta
    return terms
