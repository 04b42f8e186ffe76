"""Runs the flow once, for `spinperc run`, which follows it through a file of JSON lines.

A process of its own keeps Prefect's settings and threads out of the caller's.
"""

import json
import sys
import time
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import Any

import httpx
from prefect.client.orchestration import get_client

from spinperc_core.errors import SpinpercError
from spinperc_flows.flow import progress_listener, study_flow
from spinperc_flows.study import Study


def main(study_path: Path, events_path: Path) -> None:
    study = Study.model_validate_json(study_path.read_text())
    with events_path.open("a", buffering=1) as events, get_client(sync_client=True) as client:

        def tell(**event: Any) -> None:
            events.write(json.dumps(event) + "\n")

        while isinstance(client.api_healthcheck(), httpx.TransportError):
            time.sleep(0.2)  # the server starts beside this process
        progress_listener.set(lambda status: tell(status=asdict(status)))
        try:
            tell(entry=study_flow(study))
        except SpinpercError as error:
            tell(error=type(error).__name__, message=str(error))
        except Exception as error:  # a restart would only meet it again
            traceback.print_exc()
            tell(error=SpinpercError.__name__, message=f"the flow failed unexpectedly: {error!r}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
