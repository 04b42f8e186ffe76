"""A signal that ends a wait may strike while a lock is held, and the study then hangs for ever."""

import signal
from concurrent.futures import Future
from uuid import uuid4

import prefect.futures
from prefect.logging import disable_run_logger

from spinperc_flows.flow import PrefectTasks


def test_a_flow_waits_for_its_task_with_no_alarm(monkeypatch):
    alarms = []
    monkeypatch.setattr(signal, "setitimer", lambda *timer: alarms.append(timer) or (0, 0))
    with disable_run_logger():
        engine = PrefectTasks()
    task = prefect.futures.PrefectConcurrentFuture(uuid4(), Future())
    assert not engine.wait(task, 0.01)
    assert not alarms

    prefect.futures.wait([task], 0.01)  # the control
    assert alarms

    task.wrapped_future.set_result(None)
    assert engine.wait(task, 0.01)
