"""How far a study has come, stage by stage."""

import threading
from collections import Counter
from collections.abc import Callable

from spinperc_core.threads import Progress

Stages = dict[str, tuple[float, float]]  # by name: the work done, and the work known so far
Listener = Callable[[Stages], None]


class Tracker:
    def __init__(self) -> None:
        self._done: Counter[str] = Counter()
        self._total: Counter[str] = Counter()
        self._lock = threading.Lock()

    def expect(self, stage: str, work: int) -> Progress:
        """Add a call to a stage, and get the function that it reports to."""
        counted = 0

        def progress(done: int, total: int) -> None:
            nonlocal counted
            with self._lock:
                gained = max(0, work * done // max(total, 1) - counted)  # a retry starts from 0
                counted += gained
                self._done[stage] += gained

        with self._lock:
            self._total[stage] += work
        return progress

    def stages(self) -> Stages:
        with self._lock:
            return {stage: (self._done[stage], total) for stage, total in self._total.items()}
