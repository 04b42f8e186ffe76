import keras
import numpy as np
import pytest
import tensorflow as tf

from spinperc_core.lattice import pack
from spinperc_dann.calibration import likeliest_scale
from spinperc_dann.inference import Predictor, logistic
from spinperc_dann.network import GradientReversal, build_network, named_variables, set_weights
from spinperc_dann.pool import shuffled_sites
from spinperc_dann.training import LEARNING_RATE, FusedAdam, losses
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


def gradients(size, dim, reversal, tuned, head=slice(None)):
    network = build_network((size,) * dim, reversal, tuned)
    set_weights(network, random_weights(size, dim))
    variables = {name: v for name, v in named_variables(network).items() if v.trainable}
    with tf.GradientTape() as tape:
        logits = network(sites(size, dim), training=True)
        loss = losses(*logits)[head]
    by_weight = tape.gradient(loss, variables, unconnected_gradients="zero")
    return np.hstack(logits), {name: np.array(each) for name, each in by_weight.items()}


def test_only_the_features_get_the_domain_gradient_reversed():
    _, adversarial = gradients(8, 2, 1.0, True, head=1)
    _, ordinary = gradients(8, 2, -1.0, True, head=1)
    for name, sign in {"conv_kernel": -1, "dense_kernel": -1, "domain_kernel": 1}.items():
        assert np.abs(ordinary[name]).max() > 1e-4
        np.testing.assert_allclose(adversarial[name], sign * ordinary[name], atol=1e-7)


@pytest.mark.parametrize(("size", "dim"), SHAPES)
def test_tuned_layer_matches_plain_keras_in_output_and_gradient(size, dim):
    logits, by_weight = gradients(size, dim, 0.5, tuned=True)
    plain_logits, plain = gradients(size, dim, 0.5, tuned=False)
    np.testing.assert_allclose(logits, plain_logits, atol=1e-4)
    assert by_weight.keys() == plain.keys()
    for name, expected in plain.items():
        atol = 1e-3 * np.abs(expected).max() + 1e-6
        np.testing.assert_allclose(by_weight[name], expected, atol=atol, err_msg=name)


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
    fused, adam = FusedAdam([ours]), keras.optimizers.Adam(LEARNING_RATE)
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
