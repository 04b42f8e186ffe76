"""The DANN against plain Keras (Conv3D, BN, ReLU, pool): training, inference and serving."""

import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import T_C, Row, contestant, timed

BATCHES = {12: 64, 28: 64, 33: 64, 64: 16}  # plain Keras needs 60 MB a lattice at L = 64
SERVED_SIZE, MEMBERS, CLIENTS, LATTICES = 28, 8, 16, 32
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

    cores, path = len(os.sched_getaffinity(0)), str(scratch / "dann-spins.npy")
    home = {**ONEDNN, "SPINPERC_HOME": str(scratch / "dann-home")}
    served = contestant("benchmarks.dann:serving", cores=cores, env=home, path=path)
    labelling = contestant("benchmarks.peers.clusters:measure", peers=True, path=path, repeats=3)
    cc3d = 1e3 * labelling["mask"][0] / LATTICES / cores  # as if it used every core perfectly
    case, agrees = f"L={SERVED_SIZE}, {MEMBERS} networks", served["agrees"]
    yield Row("DANN latency, gRPC", case, "ms", served["median"], 5.0, "the budget", 1, agrees)
    costs = served["ours"], served["keras"] + cc3d
    yield Row(f"DANN, {CLIENTS} clients", case, "ms/lattice", *costs, f"cc3d + {PEER}", 3, agrees)


def random_weights(size: int, seed: int) -> dict:
    from spinperc_dann.weights import initial_weights, to_bfloat16

    weights = initial_weights(size, 3, np.random.default_rng(seed))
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
    from spinperc_dann.inference import Predictor, probabilities
    from spinperc_dann.pool import shuffled_sites
    from spinperc_dann.training import Trainer

    random, weights = np.random.default_rng(size), random_weights(size, 0)
    density = np.repeat([0.5, 0.9, 0.6, 0.7], count // 4)[:, None, None, None]
    sites = random.random((count, size, size, size)) < density
    packed, floats = pack(sites), tf.constant(sites[..., None], tf.float32)
    plain, repeats = plain_network(size, weights), 10 if size == 12 else 3

    predict = tf.function(lambda x: tf.nn.softmax(plain(x)[0])[:, 1], autograph=False)
    predictors = [Predictor(weights, size, 3)]
    peer, theirs = timed(lambda: predict(floats).numpy(), repeats)
    ours, outputs = timed(lambda: probabilities(predictors, packed)[:, 0], 2 * repeats)
    inference = 1e3 * ours / count, 1e3 * peer / count, np.allclose(outputs, theirs, atol=1e-3)

    step = plain_step(plain)
    peer, theirs = timed(lambda: step(floats).numpy(), repeats + 1)
    trainer, steps = Trainer(size, 3, 0.1), 200 if size == 12 else 15  # a member takes 200

    def train() -> Any:  # with the augmentation, which the peer is spared
        return trainer.train(weights, (shuffled_sites(packed, random) for _ in range(steps)))[1]

    ours, history = timed(train, 3)
    both_learnt = bool(max(history[-1, 0], theirs[0]) < 0.2)  # chance is ln 2
    training = 1e3 * ours / (steps * count), 1e3 * peer / count, both_learnt
    return {"training": training, "inference": inference}


def serving(path: str) -> dict:
    """The clients share the cores with the service."""
    import tensorflow as tf
    from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

    import spinperc
    from spinperc_core.rpc.client import call_metadata, connect
    from spinperc_core.settings import load_settings
    from spinperc_core.store import open_store
    from spinperc_core.store.datasets import Dataset, publish, write_shard
    from spinperc_dann.registry import publish_version

    settings, store, size = load_settings(), open_store(), SERVED_SIZE
    members = [random_weights(size, seed) for seed in range(MEMBERS)]
    shards = [write_shard(store, f"models/b/{i}.npz", 0, each) for i, each in enumerate(members)]
    made = {"input": "largest", "masks_only": False, "bond_probability": None}
    notes = {"members": [shard.key for shard in shards]}
    publish(store, Dataset("models/b/manifest.json", size, 3, made, shards, notes))
    publish_version(store, "benchmark", ["models/b/manifest.json"])
    spins = spinperc.sample(size, T_C, LATTICES).spins
    np.save(path, spins)

    ensemble = [plain_network(size, each) for each in members]
    predict = tf.function(
        lambda x: sum(tf.nn.softmax(each(x)[0])[:, 1] for each in ensemble) / MEMBERS,
        autograph=False,
    )
    masks = tf.constant(spinperc.largest_cluster(spins).mask[..., None], tf.float32)
    keras_seconds, expected = timed(lambda: predict(masks).numpy(), 4)  # batched: its best

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "spinperc", "serve", "dann", "--port", str(port)]
    service, metadata = (
        subprocess.Popen(command, stderr=subprocess.DEVNULL),
        call_metadata(settings),
    )
    requests = [
        predict_pb2.PredictRequest(
            model_spec={"name": "benchmark"}, inputs={"spins": tf.make_tensor_proto(each)}
        )
        for each in spins
    ]
    try:
        with connect(f"127.0.0.1:{port}", settings) as channel, ThreadPoolExecutor(CLIENTS) as pool:
            stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)

            def ask(request: Any) -> tuple[float, float]:
                start = time.perf_counter()
                reply = stub.Predict(request, 120, metadata, wait_for_ready=True)
                return time.perf_counter() - start, reply.outputs["probability"].float_val[0]

            ask(requests[0])
            latencies = [ask(request)[0] for request in requests * 8]
            seconds, replies = timed(lambda: list(pool.map(ask, requests * 16)), 3)
    finally:
        service.terminate()
        service.wait()
    return {
        "median": 1e3 * statistics.median(latencies),
        "ours": 1e3 * seconds / len(replies),
        "keras": 1e3 * keras_seconds / LATTICES,
        "agrees": np.allclose([p for _, p in replies], np.tile(expected, 16), atol=1e-3),
    }
