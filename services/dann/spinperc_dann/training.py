"""Gradient steps. TensorFlow takes the heads', and on a GPU those of the whole network."""

import queue
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import tensorflow as tf
from cachetools import LRUCache
from threadpoolctl import threadpool_limits

from spinperc_dann.convolution import Bytes
from spinperc_dann.dense import ADAM_EPSILON, BETA_1, BETA_2
from spinperc_dann.features import TunedFeatures
from spinperc_dann.network import named_variables, set_weights
from spinperc_dann.objectives import Objective
from spinperc_dann.weights import HIDDEN, Weights

# A sum that is split over threads depends on their number. So each training keeps to one thread,
# and whole trainings run side by side.
with suppress(RuntimeError):  # TensorFlow is in use already, which a service's never is
    tf.config.threading.set_intra_op_parallelism_threads(1)
    for gpu in tf.config.list_physical_devices("GPU"):  # or it would leave the sampler no memory
        tf.config.experimental.set_memory_growth(gpu, True)


def device() -> str:
    return "cuda" if tf.config.list_physical_devices("GPU") else "cpu"


class FusedAdam:
    """Adam with Keras's constants, in one pass over a variable's memory where Keras makes ten."""

    def __init__(self, variables: list[Any], rate: float) -> None:
        self.variables, self.rate = variables, rate
        self.moments = [[tf.Variable(tf.zeros(each.shape)) for _ in "mv"] for each in variables]
        self.steps = tf.Variable(0.0)

    def reset(self) -> None:
        for state in tf.nest.flatten([self.moments, self.steps]):
            state.assign(tf.zeros_like(state))

    def apply(self, gradients: list[Any]) -> None:
        step, beta1, beta2 = self.steps.assign_add(1), tf.constant(BETA_1), tf.constant(BETA_2)
        shared = {"beta1": beta1, "beta2": beta2, "lr": self.rate, "epsilon": ADAM_EPSILON}
        shared |= {"beta1_power": beta1**step, "beta2_power": beta2**step}
        for variable, (m, v), gradient in zip(self.variables, self.moments, gradients, strict=True):
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle, m=m.handle, v=v.handle, grad=gradient, **shared
            )


class KerasPart:
    """A whole network, or with no `shape` its layers after Dense 50, and their compiled step."""

    def __init__(self, objective: Objective, shape: tuple[int, ...] | None, count: int) -> None:
        threadpool_limits(1, "blas")
        self.objective, self.network = objective, objective.build(shape)
        self.optimizer = FusedAdam(self.network.trainable_variables, objective.rate)
        batch = (
            tf.TensorSpec((count, *shape), tf.uint8) if shape else tf.TensorSpec((count, HIDDEN))
        )
        # The heads are many tiny operations, which XLA makes one.
        traced = tf.function(self._step, autograph=False, jit_compile=shape is None)
        self.step = traced.get_concrete_function(batch)

    def weights(self) -> Weights:
        return {name: each.numpy() for name, each in named_variables(self.network).items()}

    def _step(self, batch: Any) -> tuple[Any, Any]:
        """The losses, and their gradient in the batch unless that is lattices."""
        watched = [batch] if batch.dtype.is_floating else []
        with tf.GradientTape() as tape:
            tape.watch(watched)
            losses = self.objective.losses(self.network(batch, training=True))
        by_weight, by_batch = tape.gradient(losses, [self.optimizer.variables, watched])
        self.optimizer.apply(by_weight)
        return losses, by_batch


_idle: LRUCache[tuple, list[KerasPart]] = LRUCache(8)
_idle_lock = threading.Lock()


@contextmanager
def _borrowed(
    objective: Objective, shape: tuple[int, ...] | None, count: int, start: Weights
) -> Iterator[KerasPart]:
    """Compiling a step costs as much as a whole training, and the heads suit every size."""
    with _idle_lock:
        spare = _idle.setdefault((objective, shape, count), [])
        part = spare.pop() if spare else None
    part = part or KerasPart(objective, shape, count)
    set_weights(part.network, start)
    part.optimizer.reset()
    yield part
    spare.append(part)


class Trainer:
    """Trains networks of one shape on batches of `count` lattices, on many threads at once."""

    def __init__(self, shape: tuple[int, ...], count: int) -> None:
        self.shape, self.count = shape, count
        self._spare: queue.SimpleQueue[TunedFeatures] = queue.SimpleQueue()

    def train(
        self, objective: Objective, start: Weights, batches: Iterable[Bytes]
    ) -> tuple[Weights, np.ndarray]:
        """The weights after a step on each batch, and the losses at each step."""
        if device() == "cpu":
            return self._train_tuned(objective, start, batches)
        with _borrowed(objective, self.shape, self.count, start) as network:
            history = [network.step(tf.constant(batch))[0].numpy() for batch in batches]
            return start | network.weights(), np.array(history)

    def _train_tuned(
        self, objective: Objective, start: Weights, batches: Iterable[Bytes]
    ) -> tuple[Weights, np.ndarray]:
        try:
            features = self._spare.get_nowait()
        except queue.Empty:
            features = TunedFeatures(self.shape, self.count)
        features.start(start, objective.rate)
        history = []
        with (
            _borrowed(objective, None, self.count, start) as heads,
            tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"),  # on this thread
        ):
            for batch in batches:
                losses, (by_hidden,) = heads.step(tf.constant(features.forward(batch)))
                features.backward(by_hidden.numpy())
                history.append(losses.numpy())
            trained = start | heads.weights() | features.weights()
        self._spare.put(features)
        return trained, np.array(history)
