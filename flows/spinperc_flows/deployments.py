"""Registers every preset as a Prefect deployment, and runs what is started from them.

Run it with `python -m spinperc_flows.deployments`.
"""

from prefect import serve
from prefect.types.entrypoint import EntrypointType

from spinperc_flows.flow import study_flow
from spinperc_flows.study_file import load_study, preset_description, preset_names

if __name__ == "__main__":
    deployments = [
        study_flow.to_deployment(
            name=name,
            description=preset_description(name),
            parameters={"study": load_study(name).model_dump()},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for name in preset_names()
    ]
    serve(
        *deployments,  # type: ignore[arg-type]
        limit=4,
        pause_on_shutdown=False,
        print_starting_message=False,
        query_seconds=2,
    )
