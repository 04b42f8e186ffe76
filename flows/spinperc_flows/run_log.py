"""Keeps a run's log to the study's story. Prefect's own lines about each task would drown it."""

import logging

from prefect.exceptions import ParameterTypeError

from spinperc_core.errors import SpinpercError


def tidy_run_log() -> None:
    logging.getLogger("prefect.task_runs").addFilter(_tidy_task)
    logging.getLogger("prefect.flow_runs").addFilter(_tidy_flow)


def _tidy_task(record: logging.LogRecord) -> bool:
    """The flow reports or mends an error that is foreseen."""
    return not (_is_state(record) or _foreseen(record))


def _tidy_flow(record: logging.LogRecord) -> bool:
    error = _foreseen(record)
    if isinstance(error, SpinpercError) and record.getMessage().startswith("Engine execution"):
        return False  # it was logged as it left the flow
    if error:
        record.msg, record.args, record.exc_info = str(error), (), None
    return not _is_state(record)


def _is_state(record: logging.LogRecord) -> bool:
    """The UI shows states anyway, and of a cancelled run this line says Running."""
    return record.getMessage().startswith("Finished in state")


def _foreseen(record: logging.LogRecord) -> Exception | None:
    """The record's error, if its message says it all."""
    error = record.exc_info[1] if record.exc_info else None
    return error if isinstance(error, SpinpercError | ParameterTypeError) else None
