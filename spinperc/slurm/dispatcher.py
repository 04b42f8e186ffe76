"""Keeps a study's jobs in the queue until every unit has its reply."""

import threading
import time
from collections import Counter, deque
from contextlib import suppress

from spinperc.slurm.cluster import MAX_ARRAY, Cluster, Queued
from spinperc.slurm.packing import pack
from spinperc.slurm.units import Mailbox, Reply, Unit
from spinperc_core.errors import (
    DamagedError,
    InputError,
    NotFoundError,
    SpinpercError,
    UnavailableError,
)

MOST_LOSSES = 4  # so many jobs that end at one unit are no accident
_MOST_NEWS = 20  # lines, however many jobs are lost
_PATIENCE_SECONDS = 1800  # with a Slurm that does not answer
_ORDINARY_REASONS = {"None", "Priority", "Resources", "JobArrayTaskLimit", "BeginTime"}


def pause_after(seconds: float) -> float:
    """Between two looks at the queue, so long after the latest work was added."""
    return min(max(seconds / 20, 1.0), 30.0)


class Dispatcher:
    """Any thread may add units and take replies. One thread calls `step`, often."""

    def __init__(self, mailbox: Mailbox, cluster: Cluster) -> None:
        self.mailbox, self.cluster = mailbox, cluster
        self.news: list[str] = []  # for the user
        self._lock = threading.RLock()
        self._packs: deque[list[Unit]] = deque()  # that wait for room in the queue
        self._jobs: dict[str, deque[Unit]] = {}  # by id: the units that each has yet to answer
        self._underway: set[str] = set()  # the ids of the units in both
        self._losses = Counter[str]()
        self._accepted = False  # whether sbatch has taken these options
        self._added_at = self._next_look = self._answered_at = time.monotonic()
        self._adopt()
        self._stored = mailbox.answered()

    def add(self, units: list[Unit]) -> None:
        """See that these get replies. Those that have one, or a job, cost nothing more."""
        with self._lock:
            new = {unit.id: unit for unit in units if not self._known(unit)}
            if new:
                self._underway.update(new)
                self._packs.extend(self._packed(list(new.values())))
                self._hurry()

    def take(self, unit: Unit) -> Reply | None:
        """Its reply, or None if that is yet to come. One that was not added gets its own job."""
        with self._lock:
            if unit.id in self._underway:
                return None
            # Read again, not held: behind one late job, the others' replies would fill the memory.
            reply = self.mailbox.find_reply(unit) if unit.id in self._stored else None
            if not reply:
                self._stored.discard(unit.id)
                self._underway.add(unit.id)
                self._packs.appendleft([unit])  # ahead of the rest, since a training is long
                self._hurry()
            elif reply.error:  # so that a later run tries again
                self._stored.discard(unit.id)
                self.mailbox.withdraw_reply(unit)
            return reply

    def step(self) -> None:
        """If it is time: read the new replies, replace lost jobs, and fill the queue."""
        with self._lock:
            if (now := time.monotonic()) < self._next_look:
                return
            try:
                if self._jobs:
                    self._look()
                    self._answered_at = now  # a site's limit may refuse more jobs until these end
                self._submit()
                self._answered_at = now
            except UnavailableError as error:
                if now - self._answered_at > _PATIENCE_SECONDS:
                    raise
                self._say(f"Slurm or the store failed, and will be tried again: {error}")
            self._next_look = time.monotonic() + pause_after(now - self._added_at)

    def start_afresh(self) -> None:
        """Replies name data sets, so after damage to the store none can be trusted."""
        with self._lock:
            self.cluster.cancel()
            self.mailbox.clear()
            for held in (self._packs, self._jobs, self._underway, self._stored):
                held.clear()

    def _hurry(self) -> None:
        self._added_at = self._next_look = time.monotonic()

    def _known(self, unit: Unit) -> bool:
        return unit.id in self._underway or unit.id in self._stored

    def _packed(self, units: list[Unit]) -> list[list[Unit]]:
        hands = pack([unit.seconds for unit in units], self.cluster.options)
        return [[units[number] for number in hand] for hand in hands]

    def _adopt(self) -> None:
        queued = self.cluster.queued()
        for job, key in self.mailbox.submitted().items():
            if job in queued:
                with suppress(NotFoundError, DamagedError):  # its job cannot read it either
                    self._jobs[job] = deque(self.mailbox.read_pack(key))
                    self._underway.update(unit.id for unit in self._jobs[job])
        if self._jobs:
            self._say(f"Jobs adopted from an earlier run: {len(self._jobs):,}.")

    def _look(self) -> None:
        # The queue before the replies, or a job that ends between the two would seem lost.
        queued = self.cluster.queued()
        for job, units in list(self._jobs.items()):
            if job in queued and queued[job].waiting:
                self._explain(queued[job])
                continue
            while units and self.mailbox.find_reply(units[0]):
                unit = units.popleft()
                self._stored.add(unit.id)
                self._underway.discard(unit.id)
            if units and job not in queued:
                self._replace(job, list(units))
            if not units or job not in queued:
                del self._jobs[job]

    def _replace(self, job: str, units: list[Unit]) -> None:
        unfinished, log = units[0], self.cluster.log_of(job)
        self._losses[unfinished.id] += 1
        if self._losses[unfinished.id] >= MOST_LOSSES:
            lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
            raise SpinpercError(
                f"{MOST_LOSSES} Slurm jobs ended during “{unfinished.name}”. It may need more time "
                f"or mem, and the nodes must see this installation and {self.cluster.home}. The "
                f"log {log} ends: {' '.join(lines[-2:])[-500:] or 'nothing'}"
            )
        self._say(f"Job {job} ended during “{unfinished.name}”. The rest is submitted again.")
        self._packs.appendleft(units)

    def _submit(self) -> None:
        room = self.cluster.options.jobs - len(self._jobs)
        packs = list(self._packs)[: max(0, min(room, MAX_ARRAY))]
        if not packs:
            return
        keys = [self.mailbox.write_pack(units) for units in packs]
        try:
            jobs = self.cluster.submit(keys)
        except UnavailableError as error:
            if self._accepted or self._jobs:
                raise
            raise InputError(f"Slurm refused an array of {len(keys):,}: {error}") from None
        self._accepted = True
        for job in jobs:
            self._jobs[job] = deque(self._packs.popleft())
        self.mailbox.write_array(dict(zip(jobs, keys, strict=True)))

    def _explain(self, job: Queued) -> None:
        if job.reason not in _ORDINARY_REASONS:
            self._say(f"Slurm holds jobs back, for the reason {job.reason}.")

    def _say(self, message: str) -> None:
        if message not in self.news and len(self.news) < _MOST_NEWS:
            self.news.append(message)
