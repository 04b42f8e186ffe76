"""The paper's network in Keras.

    sites → convolution → max-pool → BN → ReLU → Dense 50 → BN → ReLU → features
    features → Dense 2 → BN → softmax                        the label head
    features → gradient reversal → Dense 1 → BN → sigmoid    the domain head

A model returns its heads' logits. Its weights mean nothing before `set_weights`.
"""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

from spinperc_dann.weights import EPSILON, FILTERS, HIDDEN, WIDTH, Weights

_UNBIASED = {"use_bias": False, "kernel_initializer": "zeros"}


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


def _normalised(layer: str, x: Any) -> Any:
    return layers.BatchNormalization(epsilon=EPSILON, name=f"{layer}_bn")(x)


def head(layer: str, units: int, x: Any) -> Any:
    return _normalised(layer, layers.Dense(units, name=layer, **_UNBIASED)(x))


def input_and_features(shape: tuple[int, ...] | None) -> tuple[Any, Any]:
    """The input is 0/1 lattices as uint8, or with no `shape` the outputs of Dense 50."""
    if shape is None:
        start = hidden = keras.Input((HIDDEN,))
    else:
        start = keras.Input(shape, dtype="uint8")
        x = keras.ops.cast(start, "float32")[..., None]
        x = getattr(layers, f"Conv{len(shape)}D")(FILTERS, WIDTH, name="conv", **_UNBIASED)(x)
        x = _normalised("conv", getattr(layers, f"MaxPool{len(shape)}D")(2)(x))
        hidden = layers.Dense(HIDDEN, name="dense", **_UNBIASED)(layers.Flatten()(layers.ReLU()(x)))
    return start, layers.ReLU()(_normalised("dense", hidden))


def build_network(shape: tuple[int, ...] | None, reversal: float = 0.0) -> keras.Model:
    start, features = input_and_features(shape)
    heads = head("label", 2, features), head("domain", 1, GradientReversal(reversal)(features))
    return keras.Model(start, heads)


def named_variables(network: keras.Model) -> dict[str, Any]:
    """By their names in `weights`."""
    return {
        f"{layer.name.removesuffix('_bn')}_{each.name.removeprefix('moving_')}": each
        for layer in network.layers
        for each in layer.weights
    }


def set_weights(network: keras.Model, weights: Weights) -> None:
    for name, variable in named_variables(network).items():
        variable.assign(weights[name])
