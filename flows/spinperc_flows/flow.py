"""The Prefect flow, which shows a study's tasks, progress and results in the UI."""

import json
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from prefect import Task, flow, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.states import Cancelled
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote

from spinperc_core.errors import CancelledError
from spinperc_flows.abandoned import end_tasks
from spinperc_flows.artifacts import ProgressArtifact, show_results
from spinperc_flows.conduct import conduct
from spinperc_flows.engine import MOST_TASKS, Pending
from spinperc_flows.results import headline
from spinperc_flows.run_log import tidy_run_log
from spinperc_flows.study import Study
from spinperc_flows.tasks import Job

tidy_run_log()  # now, since Prefect may refuse the study's fields before it calls the flow


@flow(
    name="spinperc",
    task_runner=ThreadPoolTaskRunner(max_workers=MOST_TASKS),
    persist_result=False,
    on_crashed=[end_tasks],
)
def study_flow(study: Study) -> str:
    """Sample, label, learn, and find the threshold by finite-size scaling."""
    engine = PrefectTasks()
    with ProgressArtifact() as bar:
        entry, files = conduct(study, engine, bar)
        show_results(entry, files)
    engine.log.info("The report is ready. The artifact “answer” opens it.")
    for line in headline(json.loads(files["results.json"])):
        engine.log.info(line)
    return entry.key


class PrefectTasks:
    """The engine of a flow run."""

    def __init__(self) -> None:
        self.log = get_run_logger()

    def submit(self, task: Callable[..., Any], job: Job, *arguments: Any) -> Pending:
        # Prefect would search all through an argument that is not quoted, for futures.
        marked = (each if isinstance(each, PrefectFuture) else quote(each) for each in arguments)
        return _prefect_task(task).submit(job, *marked)

    def wait(self, pending: Any, seconds: float | None = None) -> bool:
        """`prefect.futures.wait` times out by a signal, which may leave a lock held for ever."""
        pending.wait(seconds)
        return pending.wrapped_future.done()


@cache
def _prefect_task(task: Callable[..., Any]) -> Task:
    """If the study stops meanwhile, it is cancelled, not failed."""

    @wraps(task)
    def cancellable(*arguments: Any, **named: Any) -> Any:
        try:
            return task(*arguments, **named)
        except CancelledError:
            return Cancelled(message="The study has stopped.")

    # The store is the cache, and its keys are the services' business.
    return Task(
        cancellable, task_run_name="{job.name}", cache_policy=NO_CACHE, persist_result=False
    )
