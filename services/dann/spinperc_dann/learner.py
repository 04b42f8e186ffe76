"""One whole training, from random weights to a calibrated network."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from spinperc_core.clusters.masks import MASKS
from spinperc_core.errors import InputError
from spinperc_core.threads import checkpoint
from spinperc_dann.calibration import calibrated
from spinperc_dann.convolution import Bytes
from spinperc_dann.objectives import TwoPhases
from spinperc_dann.pool import Pool, shuffled_sites
from spinperc_dann.ranges import Ranges, Values, shares
from spinperc_dann.scan import Scan
from spinperc_dann.training import Trainer
from spinperc_dann.weights import Weights, initial_weights

CALIBRATION_STEPS = 0.25  # the calibrating batch holds as many lattices as this share of the steps


@dataclass(frozen=True)
class Recipe:
    """As in dann.proto's TrainRequest."""

    seed: int = 0
    input: str = "largest"
    bond_probability: float | None = None
    masks_only: bool = False
    ordered_at_high: bool = False
    ranges: Ranges | None = None
    search: str = "steepest"
    members: int = 8
    steps: int = 200
    batch_size: int = 64
    reversal: float = 0.1

    def __post_init__(self) -> None:
        if self.input not in (*MASKS, "spins"):
            raise InputError(f"input must be {', '.join(MASKS)} or spins, not {self.input[:80]!r}")
        if self.search not in ("steepest", "paper"):
            raise InputError(f"search must be steepest or paper, not {self.search[:80]!r}")
        limits = {
            "members": (2, 32),
            "steps": (10, 100_000),
            "batch_size": (8, 1024),
            "reversal": (0, 1000),
            "bond_probability": (0, 1),
        }
        for name, (least, most) in limits.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise InputError(f"{name} must be from {least} to {most}, not {value}")


@dataclass(frozen=True)
class Lesson:
    """One training. Those of one `name` start from the same weights and random numbers."""

    name: str
    ranges: Ranges
    steps: int
    reversal: float


class Learner:
    """Trains the DANNs of one size, on any number of threads at once."""

    def __init__(self, scan: Scan, recipe: Recipe, on_step: Callable[[], None]) -> None:
        self.controls, self.recipe, self.on_step = scan.controls, recipe, on_step
        self.trainer = Trainer(scan.geometry.shape, recipe.batch_size)

    def learn(self, pool: Pool, lesson: Lesson, random: Generator) -> tuple[Weights, Values]:
        """The weights, and the losses of the label and domain heads at each step."""
        shape, batch_size = self.trainer.shape, self.recipe.batch_size
        by_phase = shares(self.controls, lesson.ranges)[
            [0, 1, 2] if self.recipe.ordered_at_high else [1, 0, 2]
        ]

        def batches() -> Iterator[Bytes]:
            for _ in range(lesson.steps):
                checkpoint()
                yield shuffled_sites(pool.draw(by_phase, batch_size, random), random)
                self.on_step()

        start = initial_weights(shape, random)
        weights, history = self.trainer.train(TwoPhases(lesson.reversal), start, batches())
        count = int(np.clip(CALIBRATION_STEPS * lesson.steps * batch_size, 256, 4096))
        return calibrated(weights, pool.draw(by_phase, count, random)), history
