"""The DANN against the same network in plain Keras: training and inference."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Row, contestant, timed

SIZES = (12, 20, 28, 33, 48, 64)
BATCH = 64  # as in a study
PEER = "plain Keras"
# Off by default on some CPUs, where plain Keras is five times slower without it.
ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "1"}


def rows(scratch: Path) -> Iterator[Row]:
    for size, found in zip(SIZES, contestant("benchmarks.dann:networks", env=ONEDNN), strict=True):
        for work, target in (("training", 6), ("inference", 8)):
            ours, peer, agrees = found[work]
            yield Row(f"DANN {work}", f"L={size}", "ms/lattice", ours, peer, PEER, target, agrees)


def random_weights(size: int, seed: int) -> dict:
    from spinperc_dann.convolution import rounded_filters
    from spinperc_dann.weights import initial_weights, to_bfloat16

    weights = initial_weights((size,) * 3, np.random.default_rng(seed))
    weights["conv_kernel"] = rounded_filters(weights["conv_kernel"])
    return weights | {"dense_kernel": to_bfloat16(weights["dense_kernel"])}


def plain_network(size: int, weights: dict) -> Any:
    from spinperc_dann.network import build_network, set_weights

    network = build_network((size,) * 3, 0.1)
    set_weights(network, weights)
    return network


def plain_step(network: Any) -> Any:
    import keras
    import tensorflow as tf

    from spinperc_dann.objectives import TwoPhases

    objective, variables = TwoPhases(0.1), network.trainable_variables
    adam = keras.optimizers.Adam(objective.rate)

    @tf.function(autograph=False)
    def step(x: Any) -> Any:
        with tf.GradientTape() as tape:
            both = objective.losses(network(x, training=True))
        adam.apply(tape.gradient(both, variables), variables)
        return both

    return step


def networks() -> list[dict]:
    return [_network(size) for size in SIZES]


def _network(size: int) -> dict:
    """Both sides take the same steps, as often, after one that compiles."""
    import tensorflow as tf

    from spinperc_core.lattice import pack
    from spinperc_dann.inference import Predictor
    from spinperc_dann.objectives import TwoPhases
    from spinperc_dann.pool import shuffled_sites
    from spinperc_dann.training import Trainer

    random, weights = np.random.default_rng(size), random_weights(size, 0)
    density = np.repeat([0.5, 0.9, 0.6, 0.7], BATCH // 4)[:, None, None, None]
    sites = random.random((BATCH, size, size, size)) < density
    packed, tensor = pack(sites), tf.constant(sites, tf.uint8)
    plain, repeats = plain_network(size, weights), 20 if size <= 20 else 4

    predict = tf.function(lambda x: tf.nn.softmax(plain(x)[0])[:, 1], autograph=False)
    predictor = Predictor([weights], (size,) * 3)
    peer, theirs = timed(lambda: predict(tensor).numpy(), repeats)
    ours, outputs = timed(lambda: predictor.probabilities(packed)[:, 0], repeats)
    inference = 1e3 * ours / BATCH, 1e3 * peer / BATCH, np.allclose(outputs, theirs, atol=1e-4)

    step, trainer = plain_step(plain), Trainer((size,) * 3, BATCH)

    def train(steps: int) -> Any:  # with the augmentation and the set-up, which the peer is spared
        batches = (shuffled_sites(packed, random) for _ in range(steps))
        return trainer.train(TwoPhases(0.1), weights, batches)[1][-1]

    step(tensor), train(1)
    steps = int(np.clip(200 * (12 / size) ** 3, 8, 200))  # a member takes 200
    peer, theirs = timed(lambda: [step(tensor).numpy() for _ in range(steps)][-1], 2)
    ours, losses = timed(lambda: train(steps), 2)
    both_learnt = bool(max(losses[0], theirs[0]) < 0.2)  # chance is ln 2
    training = 1e3 * ours / (steps * BATCH), 1e3 * peer / (steps * BATCH), both_learnt
    return {"training": training, "inference": inference}
