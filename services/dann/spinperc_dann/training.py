"""Gradient steps on the loss L_label + L_domain, whose second term reaches the features reversed.

A batch is a quarter of phase 0, a quarter of phase 1 and a half of the unlabelled target, in that
order. All of it goes through batch normalisation together.
"""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from spinperc_core.threads import checkpoint
from spinperc_dann.convolution import Bytes
from spinperc_dann.network import build_network, named_variables, set_weights
from spinperc_dann.weights import Weights

LEARNING_RATE = 5e-4

# A sum that is split over threads depends on their number. Whole trainings run side by side instead.
tf.config.threading.set_intra_op_parallelism_threads(1)


def device() -> str:
    return "cuda" if tf.config.list_physical_devices("GPU") else "cpu"


class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam in one pass over each variable's memory, in place of a dozen."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def losses(label_logits: Any, domain_logits: Any) -> Any:
    """The cross-entropies of the two heads."""
    count = label_logits.shape[0]
    quarter = count // 4
    phases = np.repeat(np.eye(2, dtype=np.float32), quarter, axis=0)
    in_target = (np.arange(count) >= 2 * quarter).astype(np.float32)[:, None]
    label = tf.nn.softmax_cross_entropy_with_logits(phases, label_logits[: 2 * quarter])
    domain = tf.nn.sigmoid_cross_entropy_with_logits(in_target, domain_logits)
    return tf.stack([tf.reduce_mean(label), tf.reduce_mean(domain)])


class Trainer:
    """Traces its step once, and then trains one network after another."""

    def __init__(self, size: int, dim: int, reversal: float) -> None:
        self.on_cpu = device() == "cpu"
        self.network = build_network(size, dim, reversal, tuned=self.on_cpu)
        self.optimizer = FusedAdam(LEARNING_RATE)
        self.optimizer.build(self.network.trainable_variables)
        self._fresh = [
            variable.numpy() if variable.ndim == 0 else 0 for variable in self.optimizer.variables
        ]
        self._traced_step = tf.function(self._step, autograph=False)

    def _step(self, batch: Any) -> Any:
        with tf.GradientTape() as tape:
            both = losses(*self.network(batch, training=True))
        variables = self.network.trainable_variables
        self.optimizer.apply(tape.gradient(both, variables), variables)
        return both

    def train(self, start: Weights, batches: Iterable[Bytes]) -> tuple[Weights, np.ndarray]:
        """The weights after a step on each batch, and the two losses at each step."""
        set_weights(self.network, start)
        for variable, value in zip(self.optimizer.variables, self._fresh, strict=True):
            variable.assign(tf.fill(variable.shape, tf.cast(value, variable.dtype)))
        history = []
        # This executor keeps the step on the calling thread.
        executor = "SINGLE_THREADED_EXECUTOR" if self.on_cpu else None
        with tf.experimental.function_executor_type(executor):
            for batch in batches:
                checkpoint()
                history.append(self._traced_step(batch).numpy())
        trained = {name: each.numpy() for name, each in named_variables(self.network).items()}
        return {**start, **trained}, np.array(history)
