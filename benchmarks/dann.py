"""The DANN against plain Keras (Conv3D, BN, ReLU, pool): training and inference."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Row, contestant, timed

BATCHES = {12: 64, 28: 64, 33: 64, 64: 16}  # plain Keras needs 60 MB a lattice at L = 64
PEER = "plain Keras"
# Off by default on some CPUs, where plain Keras is five times slower without it.
ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "1"}


def rows(scratch: Path) -> Iterator[Row]:
    for size, found in zip(
        BATCHES, contestant("benchmarks.dann:networks", env=ONEDNN), strict=True
    ):
        for work, target in (("training", 5), ("inference", 3)):
            ours, peer, agrees = found[work]
            yield Row(f"DANN {work}", f"L={size}", "ms/lattice", ours, peer, PEER, target, agrees)


def random_weights(size: int, seed: int) -> dict:
    from spinperc_dann.weights import initial_weights, to_bfloat16

    weights = initial_weights((size,) * 3, np.random.default_rng(seed))
    return {**weights, "dense_kernel": to_bfloat16(weights["dense_kernel"])}


def plain_network(size: int, weights: dict) -> Any:
    """With γ > 0, pooling after BN and ReLU predicts the same as pooling before them."""
    import keras
    from keras import layers

    from spinperc_dann.network import GradientReversal, set_weights

    def normalised(layer: Any, x: Any) -> Any:
        return layers.BatchNormalization(name=f"{layer.name}_bn")(layer(x))

    def dense(name: str, units: int, x: Any) -> Any:
        return normalised(layers.Dense(units, use_bias=False, name=name), x)

    masks = keras.Input((size, size, size, 1))
    x = layers.ReLU()(normalised(layers.Conv3D(16, 4, use_bias=False, name="conv"), masks))
    x = layers.ReLU()(dense("dense", 50, layers.Flatten()(layers.MaxPool3D(2)(x))))
    heads = dense("label", 2, x), dense("domain", 1, GradientReversal(0.1)(x))
    network = keras.Model(masks, heads)
    set_weights(network, weights)
    return network


def plain_step(network: Any) -> Any:
    import keras
    import tensorflow as tf

    # TensorFlow is running by now, so this import cannot take its threads away.
    from spinperc_dann.training import LEARNING_RATE, losses

    adam, variables = keras.optimizers.Adam(LEARNING_RATE), network.trainable_variables

    @tf.function(autograph=False)
    def step(x: Any) -> Any:
        with tf.GradientTape() as tape:
            both = losses(*network(x, training=True))
        adam.apply(tape.gradient(both, variables), variables)
        return both

    return step


def networks() -> list[dict]:
    return [_network(size, count) for size, count in BATCHES.items()]


def _network(size: int, count: int) -> dict:
    import tensorflow as tf

    from spinperc_core.lattice import pack
    from spinperc_dann.inference import Predictor
    from spinperc_dann.pool import shuffled_sites
    from spinperc_dann.training import Trainer

    random, weights = np.random.default_rng(size), random_weights(size, 0)
    density = np.repeat([0.5, 0.9, 0.6, 0.7], count // 4)[:, None, None, None]
    sites = random.random((count, size, size, size)) < density
    packed, floats = pack(sites), tf.constant(sites[..., None], tf.float32)
    plain, repeats = plain_network(size, weights), 10 if size == 12 else 3

    predict = tf.function(lambda x: tf.nn.softmax(plain(x)[0])[:, 1], autograph=False)
    predictor = Predictor([weights], (size,) * 3)
    peer, theirs = timed(lambda: predict(floats).numpy(), repeats)
    ours, outputs = timed(lambda: predictor.probabilities(packed)[:, 0], 2 * repeats)
    inference = 1e3 * ours / count, 1e3 * peer / count, np.allclose(outputs, theirs, atol=1e-3)

    step = plain_step(plain)
    peer, theirs = timed(lambda: step(floats).numpy(), repeats + 1)
    trainer, steps = Trainer((size,) * 3, 0.1), 200 if size == 12 else 15  # a member takes 200

    def train() -> Any:  # with the augmentation, which the peer is spared
        return trainer.train(weights, (shuffled_sites(packed, random) for _ in range(steps)))[1]

    ours, history = timed(train, 3)
    both_learnt = bool(max(history[-1, 0], theirs[0]) < 0.2)  # chance is ln 2
    training = 1e3 * ours / (steps * count), 1e3 * peer / count, both_learnt
    return {"training": training, "inference": inference}
