"""What every call passes through: the credential, the queue, cancellation, status, log, metrics."""

import hmac
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from prometheus_client import Counter, Gauge, Histogram

from spinperc_core.errors import OverloadedError, SpinpercError
from spinperc_core.rpc.status import status_of
from spinperc_core.threads import cancelled_by, checkpoint

log = logging.getLogger("spinperc.rpc")

_CALLS = Counter("spinperc_calls", "Finished calls", ["method", "status"])
_SECONDS = Histogram(
    "spinperc_call_seconds",
    "Time from a call's arrival to its end",
    ["method"],
    buckets=(0.002, 0.005, 0.02, 0.1, 0.5, 2, 10, 60, 600),
)
_ADMITTED = Gauge("spinperc_calls_admitted", "Calls that run or wait")


def authorised(header: str | bytes | None, credential: str) -> bool:
    return hmac.compare_digest(str(header).encode(), f"Bearer {credential}".encode())


class Admission:
    """Lets `running` calls work and `waiting` more wait, and refuses the rest."""

    def __init__(self, running: int, waiting: int) -> None:
        self.capacity = running + waiting
        self._places = threading.Semaphore(self.capacity)
        self._turns = threading.Semaphore(running)

    @contextmanager
    def turn(self) -> Iterator[None]:
        if not self._places.acquire(blocking=False):
            raise OverloadedError(f"{self.capacity} calls already run or wait; try again shortly")
        try:
            with _ADMITTED.track_inprogress():
                while not self._turns.acquire(timeout=0.2):
                    checkpoint()
                try:
                    yield
                finally:
                    self._turns.release()
        finally:
            self._places.release()


class Guard(grpc.ServerInterceptor):
    """Long (streaming) and short calls queue apart, so that training never blocks serving."""

    def __init__(self, credential: str, long: Admission, short: Admission) -> None:
        self.credential, self.long, self.short = credential, long, short

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        handler = continuation(details)
        method = details.method
        if handler is None or method.startswith("/grpc.health."):
            return handler
        if not authorised(dict(details.invocation_metadata).get("authorization"), self.credential):
            _CALLS.labels(method, "UNAUTHENTICATED").inc()
            return grpc.stream_stream_rpc_method_handler(_refuse)  # reads none of the request

        def unary(request: Any, context: grpc.ServicerContext) -> Any:
            with _call(method, context, self.short):
                return handler.unary_unary(request, context)

        def stream(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with _call(method, context, self.long):
                yield from handler.unary_stream(request, context)

        if handler.request_streaming:  # reflection
            return handler
        if handler.response_streaming:
            return handler._replace(unary_stream=stream)
        return handler._replace(unary_unary=unary)


def _refuse(requests: Any, context: grpc.ServicerContext) -> Any:
    message = "send the metadata 'authorization: Bearer TOKEN', with this service's SPINPERC_TOKEN"
    context.abort(grpc.StatusCode.UNAUTHENTICATED, message)


@contextmanager
def _call(method: str, context: grpc.ServicerContext, admission: Admission) -> Iterator[None]:
    ended = threading.Event()
    if not context.add_callback(ended.set):
        ended.set()
    start, status = time.perf_counter(), grpc.StatusCode.CANCELLED
    try:
        with cancelled_by(ended), admission.turn():
            yield
        status = grpc.StatusCode.OK
    except Exception as error:
        status = status_of(error)
        if isinstance(error, SpinpercError):
            context.abort(status, str(error)[:2000])
        log.exception("unexpected failure", extra={"method": method})
        context.abort(status, f"unexpected {type(error).__name__}; the service's log has more")
    finally:
        seconds = time.perf_counter() - start
        _CALLS.labels(method, status.name).inc()
        _SECONDS.labels(method).observe(seconds)
        log.info("call", extra={"method": method, "status": status.name, "seconds": seconds})
