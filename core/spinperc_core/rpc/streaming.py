"""Turns a function that computes a result into a call that streams progress and then the result."""

import queue
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import wraps
from typing import Any

from spinperc_core.threads import Progress


def streaming(response: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorate `method(self, request, progress)`; `response` has the fields progress and result."""

    def decorate(method: Callable[[Any, Any, Progress], Any]) -> Callable[..., Iterator[Any]]:
        @wraps(method)
        def handler(self: Any, request: Any, context: Any) -> Iterator[Any]:
            events: queue.SimpleQueue[Any] = queue.SimpleQueue()

            def progress(done: int, total: int) -> None:
                events.put(response(progress={"done": done, "total": total}))

            with ThreadPoolExecutor(1, method.__name__) as worker:
                result = worker.submit(copy_context().run, method, self, request, progress)
                result.add_done_callback(lambda _: events.put(None))
                yield from iter(events.get, None)
            yield response(result=result.result())

        return handler

    return decorate
