"""The search for the labelled ranges, the ensemble and its alternatives, for one size.

Every training leaves a shard in the model's folder as it ends, and is never repeated. The manifest
lists them all. Only the members' shards hold weights.
"""

import itertools
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from spinperc_core.blocks import Blocks
from spinperc_core.errors import DamagedError, InputError
from spinperc_core.rng import stream
from spinperc_core.store.base import derive_key
from spinperc_core.store.datasets import (
    Arrays,
    Dataset,
    Shard,
    ensure_shard,
    find_dataset,
    publish,
    read_shard,
    verify,
)
from spinperc_core.threads import Progress, no_progress, parallel_map
from spinperc_dann import ranges as rule
from spinperc_dann.experience import survey
from spinperc_dann.inference import Predictor
from spinperc_dann.learner import Learner, Recipe
from spinperc_dann.pool import Pool
from spinperc_dann.ranges import Ranges, Values
from spinperc_dann.scan import Scan
from spinperc_dann.search import order_parameter, search
from spinperc_dann.training import LEARNING_RATE, device

ALGORITHM = 4

SEARCH_STEPS = 0.25  # of a member's steps, in each stage
SEARCH_SAMPLES, SEARCH_JUDGED = 1024, 3072  # of each point; of all points, to judge a stage
NEAR_SAMPLES, FAR_SAMPLES = 2048, 32  # of a point near the unlabelled range, and of any other


@dataclass(frozen=True)
class Evaluation:
    ranges: Ranges
    outputs: list[Blocks]  # by ascending control value


def train_ensemble(scan: Scan, recipe: Recipe, progress: Progress = no_progress) -> Dataset:
    """The model's manifest. Its notes have `members`, or else a `reason`."""
    if recipe.ranges and not (
        scan.controls[0] <= recipe.ranges.low < recipe.ranges.high <= scan.controls[-1]
    ):
        raise InputError("ranges: low must be below high, and both within the points' controls")
    parameters = {
        **asdict(recipe),
        "controls": scan.controls.tolist(),
        "datasets": [each.key for each in scan.datasets],
        "learning_rate": LEARNING_RATE,
        "device": device(),
        "algorithm": ALGORITHM,
    }
    key = derive_key("models", "/manifest.json", **parameters)
    if model := find_dataset(scan.store, key):
        with suppress(DamagedError):
            verify(scan.store, model)
            return model
    job = _Job(scan, recipe, key.removesuffix("/manifest.json"), progress)
    notes = job.run()
    if "members" in notes:
        notes["regions"] = survey(scan.store, parameters)
    shards = [job.shards[name] for name in sorted(job.shards)]
    return publish(scan.store, Dataset(key, scan.geometry, parameters, shards, notes))


def evaluations(scan: Scan, model: Dataset) -> list[Evaluation]:
    """The ensemble's held-out outputs, and then each alternative's."""
    shard = next(each for each in model.shards if each.key == model.notes["evaluation"])
    arrays, members = read_shard(scan.store, model, shard), len(model.notes["members"])
    points = np.split(np.arange(len(arrays["chain"])), np.cumsum(arrays["counts"])[:-1])

    def evaluation(ranges: list[float], networks: Values) -> Evaluation:
        def blocks(rows: Any) -> Blocks:
            columns = {f"p{i}": outputs[rows] for i, outputs in enumerate(networks)}
            return Blocks.of(arrays["chain"][rows], columns)

        return Evaluation(Ranges(*ranges), list(map(blocks, points)))

    others = zip(model.notes["alternatives"], arrays["outputs"][members:, None], strict=True)
    ensemble = evaluation(model.notes["ranges"], arrays["outputs"][:members])
    return [ensemble, *itertools.starmap(evaluation, others)]


class _Job:
    def __init__(self, scan: Scan, recipe: Recipe, folder: str, progress: Progress) -> None:
        self.scan, self.recipe, self.folder = scan, recipe, folder
        self.shards: dict[str, Shard] = {}
        self.stage_steps = max(10, int(SEARCH_STEPS * recipe.steps))
        # The number of stages is not known beforehand, so progress is an estimate.
        total = (recipe.members + 4) * recipe.steps
        total += 0 if recipe.ranges else recipe.steps + 10 * self.stage_steps
        steps = itertools.count(1)

        def on_step() -> None:
            if (done := next(steps)) % 20 == 0:
                progress(min(done, total), total)

        self.learner = Learner(scan.controls, recipe, on_step)

    def run(self) -> dict[str, Any]:
        if self.recipe.ranges:
            return self._ensemble(self.recipe.ranges, [])
        pool, _ = self.scan.pools(np.full(len(self.scan.controls), SEARCH_SAMPLES))
        controls = self.scan.controls
        order, error = order_parameter(pool, self.recipe.input == "spins")
        # A second search, with other seeds and the order parameter redrawn within its errors,
        # becomes an alternative. So the systematic error includes the search's own noise.
        redrawn = stream("dann", self.recipe.seed, self.scan.geometry.size).normal(order, error)
        first, second = parallel_map(
            lambda run: search(controls, (order, redrawn)[run], partial(self._stage, pool, run)),
            (0, 1),
        )
        record = {"searches": [first, second]}
        if not first:
            return {**record, "reason": "the network cannot tell the two ends of the scan apart"}
        if not rule.steepens(controls, first[-1], order, error):
            reason = (
                "no transition in the scan: the input does not change clearly faster near "
                f"{first[-1].centre:.4g}, where the search ended, than on both sides of it; "
                "widen the scan, or fix the labelled ranges"
            )
            return {**record, "reason": reason}
        return {**record, **self._ensemble(first[-1], second[-1:])}

    def _stage(self, pool: Pool, run: int, number: int, ranges: Ranges) -> Values:
        near = rule.nearby(self.scan.controls, ranges)
        judged = pool.first(near * max(16, SEARCH_JUDGED // near.sum()))
        outputs = self._train(f"search-{run}-{number}", pool, ranges, judged, self.stage_steps)
        return self._above(judged, outputs)

    def _ensemble(self, ranges: Ranges, other_search: list[Ranges]) -> dict[str, Any]:
        controls, steps = self.scan.controls, self.recipe.steps
        near = rule.nearby(controls, ranges)
        pool, held_out = self.scan.pools(np.where(near, NEAR_SAMPLES, FAR_SAMPLES))
        alternatives = rule.neighbours(controls, ranges) + other_search
        members = {f"member-{i}": ranges for i in range(self.recipe.members)}
        networks = members | {f"alternative-{i}": each for i, each in enumerate(alternatives)}

        def train(name: str) -> Values:
            return self._train(name, pool, networks[name], held_out, steps)

        outputs = np.array(list(parallel_map(train, networks)))
        above = self._above(held_out, outputs[: len(members)].mean(axis=0))
        accuracy = rule.accuracy(controls, ranges, above)
        notes = {"ranges": ranges, "accuracy": accuracy}
        if accuracy < rule.LEARNT:
            reason = (
                f"the network cannot tell the lattices up to {ranges.low:.4g} from those from "
                f"{ranges.high:.4g}: it labels only {accuracy:.0%} of the held-out ones rightly"
            )
            return {**notes, "reason": reason}
        summary = {"outputs": outputs, "chain": held_out.chain, "counts": held_out.counts}
        trained = [self.shards[name].sha256 for name in networks]
        key = derive_key(self.folder, "-evaluation.npz", networks=trained)
        self.shards["evaluation"], _ = ensure_shard(self.scan.store, key, 0, lambda: summary)
        return {
            **notes,
            "members": [self.shards[name].key for name in members],
            "alternatives": alternatives,
            "evaluation": key,
        }

    def _train(self, name: str, pool: Pool, ranges: Ranges, judged: Pool, steps: int) -> Values:
        """One network's P₁ for each of the judged lattices."""
        geometry = self.scan.geometry

        def make() -> Arrays:
            random = stream("dann", self.recipe.seed, geometry.size, geometry.dim, name)
            weights, losses = self.learner.learn(pool, ranges, steps, random)
            outputs = Predictor([weights], geometry.shape).probabilities(judged.lattices)[:, 0]
            kept = weights if name.startswith("member") else {}
            return {**kept, "outputs": outputs, "losses": losses}

        key = derive_key(self.folder, f"-{name}.npz", ranges=ranges, judged=judged.counts.tolist())
        self.shards[name], arrays = ensure_shard(self.scan.store, key, 0, make)
        return arrays["outputs"]

    def _above(self, pool: Pool, outputs: Values) -> Values:
        """The share of each point's lattices that are put in the phase of the high controls."""
        above = (outputs > 0.5) == self.recipe.ordered_at_high
        return np.array([each.mean() if len(each) else 0.5 for each in pool.by_point(above)])
