"""Gradient steps on the loss L_label + L_domain, whose second term reaches the features reversed.

A batch is a quarter of phase 0, a quarter of phase 1 and a half of the unlabelled target, in that
order. All of it goes through batch normalisation together.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf
from threadpoolctl import threadpool_limits

from spinperc_core.threads import checkpoint
from spinperc_dann.convolution import Bytes
from spinperc_dann.network import build_network, named_variables, set_weights
from spinperc_dann.weights import Weights

LEARNING_RATE = 5e-4

# A sum that is split over threads depends on their number. So each training keeps to one thread,
# and whole trainings run side by side.
with suppress(RuntimeError):  # TensorFlow is in use already, which a service's never is
    tf.config.threading.set_intra_op_parallelism_threads(1)


def device() -> str:
    return "cuda" if tf.config.list_physical_devices("GPU") else "cpu"


class FusedAdam:
    """Adam with Keras's constants, in one pass over a variable's memory where Keras makes ten."""

    def __init__(self, variables: list[Any]) -> None:
        self.variables = variables
        self.moments = [[tf.Variable(tf.zeros(each.shape)) for _ in "mv"] for each in variables]
        self.steps = tf.Variable(0.0)

    def reset(self) -> None:
        for state in tf.nest.flatten([self.moments, self.steps]):
            state.assign(tf.zeros_like(state))

    def apply(self, gradients: list[Any]) -> None:
        step, beta1, beta2 = self.steps.assign_add(1), tf.constant(0.9), tf.constant(0.999)
        shared = {"beta1": beta1, "beta2": beta2, "lr": LEARNING_RATE, "epsilon": 1e-7}
        shared |= {"beta1_power": beta1**step, "beta2_power": beta2**step}
        for variable, (m, v), gradient in zip(self.variables, self.moments, gradients, strict=True):
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle, m=m.handle, v=v.handle, grad=gradient, **shared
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

    def __init__(self, shape: tuple[int, ...], reversal: float) -> None:
        threadpool_limits(1, "blas")
        self.on_cpu = device() == "cpu"
        self.network = build_network(shape, reversal, tuned=self.on_cpu)
        self.optimizer = FusedAdam(self.network.trainable_variables)
        self._traced_step = tf.function(self._step, autograph=False)

    def _step(self, batch: Any) -> Any:
        with tf.GradientTape() as tape:
            both = losses(*self.network(batch, training=True))
        self.optimizer.apply(tape.gradient(both, self.optimizer.variables))
        return both

    def train(self, start: Weights, batches: Iterable[Bytes]) -> tuple[Weights, np.ndarray]:
        """The weights after a step on each batch, and the two losses at each step."""
        set_weights(self.network, start)
        self.optimizer.reset()
        history, step = [], None
        # This executor keeps the step on the calling thread.
        executor = "SINGLE_THREADED_EXECUTOR" if self.on_cpu else None
        with tf.experimental.function_executor_type(executor):
            for batch in batches:
                checkpoint()
                sites = tf.constant(batch)
                step = step or self._traced_step.get_concrete_function(sites)
                history.append(step(sites).numpy())
        trained = {name: each.numpy() for name, each in named_variables(self.network).items()}
        return {**start, **trained}, np.array(history)
