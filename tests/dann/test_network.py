import keras
import numpy as np
import pytest
import tensorflow as tf

from spinperc_core.lattice import pack
from spinperc_dann import training
from spinperc_dann.calibration import likeliest_scale
from spinperc_dann.features import TunedFeatures
from spinperc_dann.inference import Predictor, logistic
from spinperc_dann.network import GradientReversal, build_network, named_variables, set_weights
from spinperc_dann.objectives import TwoPhases
from spinperc_dann.pool import shuffled_sites
from spinperc_dann.training import FusedAdam, Trainer
from spinperc_dann.weights import EPSILON, HIDDEN, initial_weights, pooled_side
from tests.dann.helpers import random_weights

SHAPES = [(5, 3), (8, 3), (15, 3), (6, 2), (29, 2)]


def sites(size, dim, count=8):
    random = np.random.default_rng(size)
    density = random.uniform(0.2, 0.9, (count, *(1,) * dim))
    return (random.random((count, *(size,) * dim)) < density).astype(np.uint8)


def test_reversal_is_the_identity_with_a_reversed_gradient():
    x = tf.constant([[1.0, -2.0]])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = GradientReversal(0.25)(x)
        loss = tf.reduce_sum(y * y)
    np.testing.assert_array_equal(y, x)
    np.testing.assert_array_equal(tape.gradient(loss, x), -0.25 * 2 * x)


def domain_gradients(reversal):
    network = build_network((8, 8), reversal)
    set_weights(network, random_weights(8, 2))
    variables = {name: v for name, v in named_variables(network).items() if v.trainable}
    with tf.GradientTape() as tape:
        loss = TwoPhases(reversal).losses(network(sites(8, 2), training=True))[1]
    return tape.gradient(loss, variables, unconnected_gradients="zero")


def test_only_the_features_get_the_domain_gradient_reversed():
    adversarial, ordinary = domain_gradients(1.0), domain_gradients(-1.0)
    for name, sign in {"conv_kernel": -1, "dense_kernel": -1, "domain_kernel": 1}.items():
        assert np.abs(ordinary[name]).max() > 1e-4
        np.testing.assert_allclose(adversarial[name], sign * ordinary[name], atol=1e-7)


def plain_features(weights, batch):
    """In TensorFlow. As in the kernels, the last corner of a pooling cell wins a tie."""
    dim, side = batch.ndim - 1, pooled_side(batch.shape[1])
    responses = keras.ops.conv(batch[..., None].astype("f"), weights["conv_kernel"])
    corners = [
        responses[(slice(None), *(slice(start, 2 * side, 2) for start in corner))]
        for corner in np.ndindex((2,) * dim)
    ]
    last_first = tf.stack(corners[::-1], axis=-1)
    winner = np.argmax(last_first, axis=-1)
    pooled = tf.reduce_sum(last_first * tf.one_hot(winner, 2**dim), axis=-1)
    moments = tf.nn.moments(pooled, list(range(dim + 1)))
    normalised = tf.nn.batch_normalization(
        pooled, *moments, weights["conv_beta"], weights["conv_gamma"], EPSILON
    )
    return tf.reshape(tf.nn.relu(normalised), (len(batch), -1)) @ weights["dense_kernel"]


@pytest.mark.parametrize(("size", "dim", "count"), [(*shape, 8) for shape in SHAPES] + [(9, 3, 11)])
def test_tuned_layers_match_tensorflow_in_output_gradient_and_step(size, dim, count):
    start, batch = random_weights(size, dim), sites(size, dim, count)
    upstream = np.random.default_rng(1).normal(size=(count, HIDDEN)).astype("f")
    tuned = TunedFeatures((size,) * dim, count)
    tuned.start(start, rate=0.01)
    variables = {name: keras.Variable(start[name]) for name in tuned.weights()}
    with tf.GradientTape() as tape:
        hidden = plain_features({name: each.value for name, each in variables.items()}, batch)
        loss = tf.reduce_sum(hidden * upstream)
    gradients = tape.gradient(loss, variables)
    np.testing.assert_allclose(tuned.forward(batch), hidden, atol=2e-4)

    tuned.backward(upstream)
    stepped = tuned.weights()
    keras.optimizers.Adam(0.01).apply(list(gradients.values()), list(variables.values()))
    tuned.first[0], tuned.dense[0] = tuned.first[1], tuned.dense[1]  # Adam's mean: 0.1 · gradient
    for name, mean in tuned.weights().items():
        expected = np.array(gradients[name])
        np.testing.assert_allclose(10 * mean, expected, atol=1e-3 * np.abs(expected).max())
        clear = np.abs(expected) > 0.01 * np.abs(expected).max()
        np.testing.assert_allclose(stepped[name][clear], variables[name].numpy()[clear], atol=1e-5)


def test_training_follows_that_of_the_whole_network_in_keras(monkeypatch):
    start, batch = initial_weights((9, 9), np.random.default_rng(0)), sites(9, 2, 16)

    def losses():
        return Trainer((9, 9), 16).train(TwoPhases(0.5), start, [batch] * 30)[1]

    tuned = losses()
    monkeypatch.setattr(training, "device", lambda: "cuda")  # the path that a GPU takes
    np.testing.assert_allclose(tuned, losses(), atol=0.02)
    assert tuned[0, 0] - tuned[-1, 0] > 0.3


@pytest.mark.parametrize(("size", "dim"), SHAPES)
def test_inference_matches_plain_keras_and_ignores_the_batch(size, dim):
    weights, batch = random_weights(size, dim), sites(size, dim)
    network = build_network((size,) * dim)
    set_weights(network, weights)
    ours = Predictor([weights], (size,) * dim)
    together = ours.probabilities(pack(batch))[:, 0]
    np.testing.assert_allclose(together, tf.nn.softmax(network(batch)[0])[:, 1], atol=1e-5)
    assert together.tolist() == [ours.probabilities(pack(one[None])).item() for one in batch]


def test_fused_adam_is_the_adam_of_keras():
    ours, theirs = tf.Variable([1.0, 2.0]), keras.Variable([1.0, 2.0])
    fused, adam = FusedAdam([ours], 0.01), keras.optimizers.Adam(0.01)
    for gradient in np.random.default_rng(0).normal(size=(5, 2)).astype("f"):
        fused.apply([tf.constant(gradient)])
        adam.apply([tf.constant(gradient)], [theirs])
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-6)


@pytest.mark.parametrize("dim", [2, 3])
def test_augmentation_applies_symmetries_of_the_lattice(dim):
    def bonds(batch):
        along = [batch & np.roll(batch, 1, axis + 1) for axis in range(dim)]
        return np.array([each.reshape(len(batch), -1).sum(axis=1) for each in along]).T

    before = sites(7, dim, 32)
    after = shuffled_sites(pack(before), np.random.default_rng(0))
    np.testing.assert_array_equal(np.sort(bonds(after)), np.sort(bonds(before)))
    assert (bonds(after) != bonds(before)).any()


def test_calibration_recovers_the_scale_of_the_log_odds():
    random = np.random.default_rng(0)
    scores = random.normal(size=20_000)
    margins = np.where(random.random(20_000) < logistic(3 * scores), scores, -scores)
    assert likeliest_scale(margins) == pytest.approx(3, abs=0.16)  # four standard errors
    assert likeliest_scale(-margins) == 0
