"""What runs a study's tasks: Prefect where there is a UI to show them, or else plain threads."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Protocol

from spinperc_flows.tasks import Job

MOST_TASKS = 1024  # at once


class Pending(Protocol):
    def result(self) -> Any: ...


class Engine(Protocol):
    log: Any  # with a logger's methods

    def submit(self, task: Callable[..., Any], job: Job, *arguments: Any) -> Pending:
        """Start `task(job, *arguments)`. An argument that is pending stands for its result."""

    def wait(self, pending: Any, seconds: float | None = None) -> bool:
        """Whether it has ended by then."""


class Threads:
    def __init__(self) -> None:
        self.log = logging.getLogger("spinperc.flow")
        self._pool = ThreadPoolExecutor(MOST_TASKS)

    def submit(self, task: Callable[..., Any], job: Job, *arguments: Any) -> Pending:
        def run() -> Any:
            return task(job, *(a.result() if isinstance(a, Future) else a for a in arguments))

        return self._pool.submit(run)

    def wait(self, pending: Any, seconds: float | None = None) -> bool:
        return not wait([pending], seconds).not_done
