"""Lets `finally` blocks run when the process is told to end, as by `kill` or a batch system."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def cleanup_on_termination() -> Iterator[None]:
    """The signal then ends the process as it would have. A program's own handler is left alone."""
    owner = os.getpid()
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        if os.getpid() != owner:  # a fork has nothing of its own to clean up
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        elif not received:
            received.append(number)
            raise SystemExit(128 + number)

    fatal = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    handled = fatal if threading.current_thread() is threading.main_thread() else []
    for number in handled:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
