"""Ends, in Prefect's records, the runs whose processes are gone. Prefect would wait for ever."""

from typing import Any
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun, State, StateType
from prefect.states import Cancelled, Crashed

_BEGUN = {"type": {"any_": [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]}}
_STOPPED = "The process that ran this study was stopped. Retry it: what was stored is used again."


def end_abandoned_runs(deployments: list[UUID]) -> None:
    """For a runner that is starting. The runs of the one before it ended with that one."""
    ours = DeploymentFilter.model_validate({"id": {"any_": deployments}})
    begun = FlowRunFilter.model_validate({"state": _BEGUN})
    with get_client(sync_client=True) as client:
        while runs := client.read_flow_runs(deployment_filter=ours, flow_run_filter=begun):
            for run in runs:
                cancelled = run.state_type == StateType.CANCELLING
                state: State = Cancelled() if cancelled else Crashed(message=_STOPPED)
                end_tasks(None, run, state)
                client.set_flow_run_state(run.id, state, force=True)


def end_tasks(flow: Any, flow_run: FlowRun, state: State) -> None:
    """Cancel the tasks that a run left open. The arguments are those of a flow's hook."""
    its = FlowRunFilter.model_validate({"id": {"any_": [flow_run.id]}})
    begun = TaskRunFilter.model_validate({"state": _BEGUN})
    with get_client(sync_client=True) as client:
        while tasks := client.read_task_runs(flow_run_filter=its, task_run_filter=begun):
            for task in tasks:
                client.set_task_run_state(task.id, Cancelled(message=state.message), force=True)
