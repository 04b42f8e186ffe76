"""The paper's network in Keras.

    sites → convolution → max-pool → BN → ReLU → Dense 50 → BN → ReLU → features
    features → Dense 2 → BN → softmax                        the label head
    features → gradient reversal → Dense 1 → BN → sigmoid    the domain head

The model returns the logits of the two heads.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from spinperc_dann import convolution
from spinperc_dann.convolution import Bytes
from spinperc_dann.vectors import Floats, aligned_floats
from spinperc_dann.weights import EPSILON, FILTERS, HIDDEN, WIDTH, Weights, normalisation


class GradientReversal(layers.Layer):
    """The identity, whose gradient is multiplied by −weight."""

    def __init__(self, weight: float, **options: Any) -> None:
        super().__init__(**options)
        self.weight = weight

    def call(self, features: Any) -> Any:
        @tf.custom_gradient
        def reverse(x: Any) -> Any:
            return tf.identity(x), lambda upstream: -self.weight * upstream

        return reverse(features)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


class BinaryFeatures(layers.Layer):
    """Convolution, max-pool, BN, ReLU and Flatten of 0/1 lattices, by `convolution`'s kernels.

    It is for training: BN always uses the batch's statistics. The layer holds the forward pass's
    arrays for the backward one, so one thread at a time may use it.
    """

    def __init__(self, size: int, dim: int, **options: Any) -> None:
        super().__init__(**options)
        self.kernel = self.add_weight((*(WIDTH,) * dim, 1, FILTERS), "zeros", name="kernel")
        self.gamma = self.add_weight((FILTERS,), "ones", name="gamma")
        self.beta = self.add_weight((FILTERS,), "zeros", name="beta")
        self.passes = _Passes(convolution.geometry(size, dim))
        self.features = len(self.passes.geometry.cells) * FILTERS

    def call(self, sites: Any) -> Any:
        @tf.custom_gradient
        def apply(*weights: Any) -> Any:
            def gradient(upstream: Any) -> Any:
                return tf.numpy_function(self.passes.backward, [upstream], [tf.float32] * 3)

            return tf.numpy_function(self.passes.forward, [sites, *weights], tf.float32), gradient

        features = apply(*map(tf.convert_to_tensor, (self.kernel, self.gamma, self.beta)))
        return tf.ensure_shape(features, (sites.shape[0], self.features))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[0], self.features


class _Passes:
    def __init__(self, geometry: convolution.Geometry) -> None:
        self.geometry = geometry

    def forward(self, sites: Bytes, kernel: Floats, gamma: Floats, beta: Floats) -> Floats:
        self.shape, self.windows = kernel.shape, convolution.windows_of(sites)
        table = convolution.lookup_table(kernel)
        self.pooled = convolution.convolve_and_pool(self.windows, table, self.geometry)
        self.mean, self.variance = np.float32(convolution.moments(self.pooled))  # type: ignore
        batch = {"_gamma": gamma, "_beta": beta, "_mean": self.mean, "_variance": self.variance}
        self.scale, self.shift = normalisation(batch, "")
        features = aligned_floats(*self.pooled.shape)
        convolution.activate(self.pooled, self.scale, self.shift, features)
        return features

    def backward(self, upstream: Floats) -> list[Floats]:
        """With x̂ = (x − μ)/σ and g behind the ReLU, ∂/∂x = (γ/σ)(g − ⟨g⟩ − x̂⟨g x̂⟩)."""
        scale, shift, pooled = self.scale, self.shift, self.pooled
        by_scale, by_beta = convolution.activation_gradient(pooled, upstream, scale, shift)
        sigma, count = np.sqrt(self.variance + EPSILON), pooled.size // FILTERS
        by_gamma = (by_scale - self.mean * by_beta) / sigma
        slope = -scale * by_gamma / (count * sigma)
        terms = np.array([scale, shift, slope, -scale * by_beta / count - slope * self.mean], "f")
        by_kernel = convolution.filter_gradient(
            self.windows, pooled, upstream, terms, self.geometry
        )
        return [by_kernel.reshape(self.shape), by_gamma.astype("f"), by_beta.astype("f")]


def build_network(size: int, dim: int, reversal: float = 0.0, tuned: bool = False) -> keras.Model:
    """Takes 0/1 lattices as uint8. Its weights mean nothing before `set_weights`."""

    def normalised(layer: Any, x: Any) -> Any:
        return layers.BatchNormalization(epsilon=EPSILON, name=f"{layer}_bn")(x)

    def dense(layer: str, units: int, x: Any) -> Any:
        return normalised(layer, layers.Dense(units, name=layer, **plain)(x))

    plain = {"use_bias": False, "kernel_initializer": "zeros"}
    sites = keras.Input((size,) * dim, dtype="uint8")
    if tuned:
        x = BinaryFeatures(size, dim, name="conv")(sites)
    else:
        convolve, pool = {
            2: (layers.Conv2D, layers.MaxPool2D),
            3: (layers.Conv3D, layers.MaxPool3D),
        }[dim]
        x = keras.ops.cast(sites, "float32")[..., None]
        x = pool(2)(convolve(FILTERS, WIDTH, name="conv", **plain)(x))
        x = layers.Flatten()(layers.ReLU()(normalised("conv", x)))
    features = layers.ReLU()(dense("dense", HIDDEN, x))
    heads = dense("label", 2, features), dense("domain", 1, GradientReversal(reversal)(features))
    return keras.Model(sites, heads)


def named_variables(network: keras.Model) -> dict[str, Any]:
    """By their names in `weights`."""
    return {
        f"{layer.name.removesuffix('_bn')}_{variable.name.removeprefix('moving_')}": variable
        for layer in network.layers
        for variable in layer.weights
    }


def set_weights(network: keras.Model, weights: Weights) -> None:
    for name, variable in named_variables(network).items():
        variable.assign(weights[name])
