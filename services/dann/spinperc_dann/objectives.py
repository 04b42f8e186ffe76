"""What a network is trained for: its heads, and their losses on a batch of a fixed make-up."""

from dataclasses import dataclass
from typing import Any, Protocol

import keras
import numpy as np
import tensorflow as tf

from spinperc_dann.network import build_network, head, input_and_features


class Objective(Protocol):
    @property
    def rate(self) -> float:
        """Of Adam."""

    def build(self, shape: tuple[int, ...] | None) -> keras.Model: ...

    def losses(self, logits: Any) -> Any:
        """A vector, whose sum is minimised."""


@dataclass(frozen=True)
class TwoPhases:
    """The DANN's. A batch is a quarter of phase 0, a quarter of phase 1, and half the target.

    All of it goes through batch normalisation together.
    """

    reversal: float
    rate: float = 5e-4

    def build(self, shape: tuple[int, ...] | None) -> keras.Model:
        return build_network(shape, self.reversal)

    def losses(self, logits: Any) -> Any:
        """The cross-entropies of the label head and the domain head."""
        label_logits, domain_logits = logits
        count = label_logits.shape[0]
        quarter = count // 4
        phases = np.repeat(np.eye(2, dtype=np.float32), quarter, axis=0)
        in_target = (np.arange(count) >= 2 * quarter).astype(np.float32)[:, None]
        label = tf.nn.softmax_cross_entropy_with_logits(phases, label_logits[: 2 * quarter])
        domain = tf.nn.sigmoid_cross_entropy_with_logits(in_target, domain_logits)
        return tf.stack([tf.reduce_mean(label), tf.reduce_mean(domain)])


@dataclass(frozen=True)
class EverySplit:
    """Head k says whether an input is from above point k. A batch has as many of each point.

    A point's weight falls by 1/e with each `reach` of its distance from the split.
    """

    controls: tuple[float, ...]
    reach: float
    rate: float = 3e-3

    def build(self, shape: tuple[int, ...] | None) -> keras.Model:
        start, features = input_and_features(shape)
        return keras.Model(start, head("label", len(self.controls) - 1, features))

    def losses(self, logits: Any) -> Any:
        """The heads' mean cross-entropy. Both sides of a split weigh the same."""
        points = np.array(self.controls)
        controls = np.repeat(points, logits.shape[0] // len(points))[:, None]
        above = controls > points[:-1]
        distance = np.where(above, controls - points[1:], points[:-1] - controls)
        weights = np.exp(-distance / self.reach)
        weights /= np.where(above, (weights * above).sum(axis=0), (weights * ~above).sum(axis=0))
        entropies = tf.nn.sigmoid_cross_entropy_with_logits(above.astype(np.float32), logits)
        return tf.reduce_sum(entropies * (weights / weights.sum()).astype(np.float32))[None]
