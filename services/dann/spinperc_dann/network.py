"""The paper's network in Keras.

    sites → convolution → max-pool → BN → ReLU → Dense 50 → BN → ReLU → features
    features → Dense 2 → BN → softmax                        the label head
    features → gradient reversal → Dense 1 → BN → sigmoid    the domain head

The model returns the logits of the two heads.
"""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

from spinperc_dann.passes import Passes
from spinperc_dann.weights import EPSILON, FILTERS, HIDDEN, WIDTH, Weights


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
    """Everything from 0/1 lattices to the Dense 50, as one tuned layer.

    It is for training: BN always uses the batch's statistics. The layer holds the forward pass's
    arrays for the backward one, so one thread at a time may use it.
    """

    def __init__(self, shape: tuple[int, ...], **options: Any) -> None:
        super().__init__(**options)
        self.passes = Passes(shape)
        shapes = {
            "conv_kernel": (*(WIDTH,) * len(shape), 1, FILTERS),
            "conv_gamma": (FILTERS,),
            "conv_beta": (FILTERS,),
            "dense_kernel": (self.passes.width, HIDDEN),
        }
        for name, own in shapes.items():
            self.add_weight(own, "zeros", name=name)

    def call(self, sites: Any) -> Any:
        @tf.custom_gradient
        def apply(*weights: Any) -> Any:
            def gradient(upstream: Any) -> Any:
                return tf.numpy_function(self.passes.backward, [upstream], [tf.float32] * 4)

            return tf.numpy_function(self.passes.forward, [sites, *weights], tf.float32), gradient

        hidden = apply(*map(tf.convert_to_tensor, self.weights))
        return tf.ensure_shape(hidden, (sites.shape[0], HIDDEN))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[0], HIDDEN


def build_network(
    shape: tuple[int, ...], reversal: float = 0.0, tuned: bool = False
) -> keras.Model:
    """Takes 0/1 lattices as uint8. Its weights mean nothing before `set_weights`."""
    unbiased = {"use_bias": False, "kernel_initializer": "zeros"}

    def normalised(layer: str, x: Any) -> Any:
        return layers.BatchNormalization(epsilon=EPSILON, name=f"{layer}_bn")(x)

    def head(layer: str, units: int, x: Any) -> Any:
        return normalised(layer, layers.Dense(units, name=layer, **unbiased)(x))

    sites = keras.Input(shape, dtype="uint8")
    if tuned:
        x = BinaryFeatures(shape, name="tuned")(sites)
    else:
        x = keras.ops.cast(sites, "float32")[..., None]
        x = getattr(layers, f"Conv{len(shape)}D")(FILTERS, WIDTH, name="conv", **unbiased)(x)
        x = normalised("conv", getattr(layers, f"MaxPool{len(shape)}D")(2)(x))
        x = layers.Dense(HIDDEN, name="dense", **unbiased)(layers.Flatten()(layers.ReLU()(x)))
    features = layers.ReLU()(normalised("dense", x))
    heads = head("label", 2, features), head("domain", 1, GradientReversal(reversal)(features))
    return keras.Model(sites, heads)


def named_variables(network: keras.Model) -> dict[str, Any]:
    """By their names in `weights`."""

    def name(layer: Any, variable: Any) -> str:
        if isinstance(layer, BinaryFeatures):
            return variable.name
        return f"{layer.name.removesuffix('_bn')}_{variable.name.removeprefix('moving_')}"

    return {name(layer, each): each for layer in network.layers for each in layer.weights}


def set_weights(network: keras.Model, weights: Weights) -> None:
    for name, variable in named_variables(network).items():
        variable.assign(weights[name])
