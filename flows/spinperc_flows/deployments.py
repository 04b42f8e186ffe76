"""Registers every preset as a Prefect deployment, and runs what is started from them.

Run it with `python -m spinperc_flows.deployments`, and only once for each Prefect server.
"""

import asyncio
import hashlib
import json
import re
from typing import Any, cast

from prefect.client.orchestration import get_client
from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.settings import (
    PREFECT_CLIENT_MAX_RETRIES,
    PREFECT_RUNNER_POLL_FREQUENCY,
    temporary_settings,
)
from prefect.types.entrypoint import EntrypointType

from spinperc_flows.abandoned import end_abandoned_runs
from spinperc_flows.flow import study_flow
from spinperc_flows.study_file import load_study, preset_description, preset_names

# The pauses double from 2 s, so these outlast two hours without Prefect. A runner that gave up
# would end its studies.
_RETRIES = 12
_FROM_PRESET = ("parameters", "description")
_USERS_OWN = {"tags", "schedules", "job_variables", "enforce_parameter_schema"}
_USERS_OWN |= {"concurrency_limit", "concurrency_options"}


def main() -> None:
    defaults: Any = {PREFECT_CLIENT_MAX_RETRIES: _RETRIES, PREFECT_RUNNER_POLL_FREQUENCY: 2}
    with temporary_settings(set_defaults=defaults):
        runner = Runner(limit=4, pause_on_shutdown=False)
        served: list[Any] = [runner.add_deployment(deployment_of(name)) for name in preset_names()]
        end_abandoned_runs(served)
        asyncio.run(runner.start())


def deployment_of(preset: str) -> RunnerDeployment:
    """The preset, with whatever a user has saved in its deployment."""
    fields: dict[str, Any] = {
        "parameters": {"study": load_study(preset).model_dump(mode="json")},
        "description": preset_description(preset),
    }
    # The version records what the preset gave, which tells an edit from an older preset.
    version = "-".join(["preset", *(_digest(fields[name]) for name in _FROM_PRESET)])
    fresh = study_flow.to_deployment(
        preset, version=version, entrypoint_type=EntrypointType.MODULE_PATH, **fields
    )
    deployment = cast(RunnerDeployment, fresh)
    with get_client(sync_client=True) as client:
        try:
            saved = client.read_deployment_by_name(deployment.full_name)
        except ObjectNotFound:
            return deployment
    deployment = deployment.model_copy(update=_edits(saved) | {"paused": saved.paused})
    deployment.model_fields_set.difference_update(_USERS_OWN)  # what is unset is left as it is
    return deployment


def _edits(saved: DeploymentResponse) -> dict[str, Any]:
    registered = re.findall(r"-([0-9a-f]{8})", saved.version or "")
    return {
        name: getattr(saved, name)
        for name, digest in zip(_FROM_PRESET, registered, strict=False)
        if _digest(getattr(saved, name)) != digest
    }


def _digest(value: Any) -> str:
    # A browser saves 1.0 as 1.
    numbers_alike = json.loads(json.dumps(value), parse_int=float)
    return hashlib.sha256(json.dumps(numbers_alike, sort_keys=True).encode()).hexdigest()[:8]


if __name__ == "__main__":
    main()
