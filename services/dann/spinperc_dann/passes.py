"""Convolution, max-pool, BN, ReLU and the dense layer on a batch, forward and backward."""

import numpy as np

from spinperc_dann import convolution
from spinperc_dann.convolution import Bytes
from spinperc_dann.vectors import Floats, aligned_floats
from spinperc_dann.weights import EPSILON, FILTERS, HIDDEN, normalisation


class Passes:
    """Keeps its large arrays from step to step: fresh pages would cost a fifth of the time."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.offsets = convolution.offsets_in(shape)
        self.width = len(self.offsets.cells) * FILTERS
        self.pooled = self.features = aligned_floats(0, self.width)
        self.by_dense = aligned_floats(self.width, HIDDEN)

    def forward(
        self, sites: Bytes, filters: Floats, gamma: Floats, beta: Floats, dense: Floats
    ) -> Floats:
        if len(sites) != len(self.pooled):
            self.pooled, self.features = aligned_floats(2, len(sites), self.width)
        self.shape, self.dense, self.windows = filters.shape, dense, convolution.windows_of(sites)
        table = convolution.lookup_table(filters)
        convolution.convolve_and_pool(self.windows, table, *self.offsets, self.pooled)
        self.mean, self.variance = np.array(convolution.moments(self.pooled), np.float32)
        batch = {"_gamma": gamma, "_beta": beta, "_mean": self.mean, "_variance": self.variance}
        self.scale, self.shift = normalisation(batch, "")
        convolution.activate(self.pooled, self.scale, self.shift, self.features)
        return self.features @ dense

    def backward(self, by_hidden: Floats) -> list[Floats]:
        """The gradient in each weight of the last `forward`; valid until the next call.

        With x̂ = (x − μ)/σ, and g the gradient before the ReLU, ∂/∂x = (γ/σ)(g − ⟨g⟩ − x̂⟨g x̂⟩).
        """
        scale, shift, pooled = self.scale, self.shift, self.pooled
        np.matmul(self.features.T, by_hidden, out=self.by_dense)
        upstream = np.matmul(by_hidden, self.dense.T, out=self.features)
        del self.dense  # or TensorFlow would copy the variable to update it
        by_scale, by_beta = convolution.activation_gradient(pooled, upstream, scale, shift)
        sigma, count = np.sqrt(self.variance + EPSILON), pooled.size // FILTERS
        by_gamma = (by_scale - self.mean * by_beta) / sigma
        slope = -scale * by_gamma / (count * sigma)
        terms = np.array([scale, shift, slope, -scale * by_beta / count - slope * self.mean], "f")
        by_filters = convolution.filter_gradient(
            self.windows, pooled, upstream, terms, self.offsets
        ).reshape(self.shape)
        return [by_filters, by_gamma.astype("f"), by_beta.astype("f"), self.by_dense]
