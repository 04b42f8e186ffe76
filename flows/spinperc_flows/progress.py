"""How far a study has come, stage by stage. No share ever falls."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from spinperc_core.threads import Progress

STEERING, REWEIGHTING, ANALYSIS = "steering", "reweight", "analysis"

# Roughly how long a stage takes, where that differs from the sampling of the scan.
_WEIGHTS = {STEERING: 5.0, REWEIGHTING: 0.2, ANALYSIS: 0.2}


@dataclass(frozen=True)
class Status:
    shares: dict[str, float]  # of each stage that is done, from 0 to 1
    note: str = ""  # where the study stands: its scan, its round, its error
    warnings: list[str] = field(default_factory=list)  # all so far

    @property
    def share(self) -> float:
        """Of the whole study."""
        weights = {stage: _WEIGHTS.get(stage, 1.0) for stage in self.shares}
        done = sum(weights[stage] * share for stage, share in self.shares.items())
        return done / sum(weights.values())


Listener = Callable[[Status], None]


class Tracker:
    """Of one pass over one scan. All its stages are expected before the first status is read."""

    def __init__(self) -> None:
        self.note = ""
        self.warnings: list[str] = []
        self._shares: dict[str, float] = {}
        self._lock = threading.Lock()

    def expect(self, stage: str, share: float = 0.0) -> Progress:
        """Add a call that is this share of a stage, and get the function that it reports to."""
        counted = 0.0

        def progress(done: int, total: int) -> None:
            nonlocal counted
            with self._lock:
                gained = max(0.0, share * done / max(total, 1) - counted)  # a retry starts from 0
                counted += gained
                self._shares[stage] += gained

        with self._lock:
            self._shares.setdefault(stage, 0.0)
        return progress

    def finish(self, stage: str) -> None:
        with self._lock:
            self._shares[stage] = 1.0

    def status(self) -> Status:
        with self._lock:
            shares = {stage: round(share, 9) for stage, share in self._shares.items()}
        return Status(shares, self.note, list(self.warnings))


class Overall:
    """Joins the passes over a study's scans. Work that is repeated holds the shares still."""

    def __init__(self, listener: Listener, scans: int) -> None:
        self._listener, self._scans = listener, scans
        self._highest: dict[str, float] = {}

    def of_scan(self, earlier: int, title: str) -> Listener:
        """The listener for the scan that comes after so many others."""

        def listener(status: Status) -> None:
            for stage, share in status.shares.items():
                reached = (earlier + share) / self._scans
                self._highest[stage] = max(reached, self._highest.get(stage, 0.0))
            note = ". ".join(filter(None, [title, status.note]))
            self._listener(Status(dict(self._highest), note, status.warnings))

        return listener
