"""Gathers the jobs of all groups of one lattice size, whoever asked for them, into shared launches.

Each group has a thread, which hands in a job and waits. The batch has one too, which launches. This
decides only when a job runs: what the job gives does not depend on its company.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spinperc_core.errors import SpinpercError
from spinperc_core.lattice import Words
from spinperc_core.rng import DIGITS
from spinperc_core.threads import checkpoint
from spinperc_sampler.cuda.generators import KEY_WORDS
from spinperc_sampler.cuda.program import JOB
from spinperc_sampler.cuda.workspace import CLASSES, Shape, Workspace

_GLANCE = 0.1  # seconds between a waiting group's looks at cancellation
_PATIENCE = 1.0  # seconds that a launch waits for a job which is expected

_lock = threading.Lock()
_batches: dict[Shape, "Batch"] = {}


@dataclass(eq=False)
class _Job:
    fields: dict[str, Any]
    out: Words  # for the packed lattices, or else for the tallies
    ended: threading.Event = field(default_factory=threading.Event)


@contextmanager
def place_in_batch(shape: Shape, key: Words, digits: Words) -> Iterator[tuple["Batch", int]]:
    """A batch and a slot of it. Groups wait here while all the slots are taken."""
    with _lock:
        if shape not in _batches:
            _batches[shape] = Batch(shape)
        batch = _batches[shape]
        batch.groups += 1
    slot = None
    try:
        slot = batch.enter(key, digits)
        yield batch, slot
    finally:
        batch.leave(slot)


class Batch:
    """It lasts, with its memory on the GPU, for as long as it has groups."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self.groups = shape, 0
        self._changed, self._vacated = threading.Condition(_lock), threading.Condition(_lock)
        self._taken: set[int] = set()
        self._expected: set[int] = set()  # slots whose next job is only a little arithmetic away
        self._jobs: dict[int, _Job] = {}
        self._keys = np.zeros((shape.slots, KEY_WORDS), np.uint64)
        self._digits = np.zeros((shape.slots, DIGITS, CLASSES), np.uint64)
        self._slots_to_load = 0
        self._failure: Exception | None = None
        threading.Thread(target=self._serve, name=f"gpu L={shape.size}", daemon=True).start()

    def enter(self, key: Words, digits: Words) -> int:
        with _lock:
            while len(self._taken) == self.shape.slots:
                checkpoint()
                self._vacated.wait(_GLANCE)
            slot = min(set(range(len(self._taken) + 1)) - self._taken)
            self._keys[slot], self._digits[slot, :, : digits.shape[1]] = key, digits
            self._slots_to_load = max(self._slots_to_load, slot + 1)
            self._taken.add(slot)
            self._expected.add(slot)
            return slot

    def leave(self, slot: int | None) -> None:
        with _lock:
            self.groups -= 1
            if slot is not None:
                self._taken.remove(slot)
                self._expected.discard(slot)
                self._jobs.pop(slot, None)
                self._vacated.notify()
            self._changed.notify()

    def run(self, slot: int, fields: dict[str, Any], out: Words) -> None:
        """Do a job with these fields of JOB, and fill `out` with its rounds."""
        job = _Job(fields | {"slot": slot, "done": 0}, out)
        with _lock:
            self._jobs[slot] = job
            self._expected.discard(slot)
            self._changed.notify()
        while True:
            checkpoint()
            if job.ended.wait(_GLANCE):
                return
            if isinstance(self._failure, SpinpercError):
                raise SpinpercError(str(self._failure))
            if self._failure:
                raise SpinpercError(
                    f"the GPU failed ({self._failure}); see `spinperc doctor`, or use device 'cpu'"
                ) from self._failure

    def _serve(self) -> None:
        try:
            self.workspace = Workspace(self.shape)
            while jobs := self._gather():
                self._launch(jobs)
        except Exception as error:  # every group of the batch raises it
            with _lock:
                self._failure = error
                del _batches[self.shape]

    def _gather(self) -> dict[int, _Job]:
        """The jobs of the next launch, or none once the last group has left."""

        def complete() -> bool:
            return not self._expected or self.workspace.is_filled_by(len(self._jobs))

        with _lock:
            while True:
                self._changed.wait_for(lambda: bool(self._jobs) or not self.groups)
                self._changed.wait_for(complete, _PATIENCE)
                if not self.groups:
                    del _batches[self.shape]
                    return {}
                if self._jobs:
                    break
            jobs, slots, self._slots_to_load = dict(self._jobs), self._slots_to_load, 0
        if slots:  # one that is taken meanwhile is loaded again, before its first job
            self.workspace.load(self._keys[:slots], self._digits[:slots])
        return jobs

    def _launch(self, jobs: dict[int, _Job]) -> None:
        rows = [tuple(job.fields[name] for name in JOB.names or ()) for job in jobs.values()]
        ticks = self.workspace.advance(np.array(rows, JOB))
        for job in jobs.values():
            job.fields["done"] += ticks
        done = {s: job for s, job in jobs.items() if job.fields["done"] >= job.fields["ticks"]}
        if not done:
            return
        tallies = self.workspace.tallies(max(done) + 1)
        for slot, job in done.items():
            if job.fields["packs"]:
                self.workspace.read_packed(slot, job.out)
            else:
                job.out[:] = tallies[slot, : len(job.out)]
            with _lock:
                if self._jobs.get(slot) is job:  # or its group has left
                    del self._jobs[slot]
                    if not job.fields["packs"]:  # it is warming up, and has nothing to store
                        self._expected.add(slot)
            job.ended.set()
