"""Answers concurrent requests for single lattices together, with one reading of the weights."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context

import numpy as np
from numpy.typing import NDArray

from spinperc_core.lattice import Lattices
from spinperc_core.threads import thread_count

MOST_REQUESTS = 8  # more gain little

Request = tuple[Lattices, Future[NDArray]]


class Batcher:
    """No request waits for company: a batch is whatever arrived while the last was computed.

    `compute` must give a row for each lattice that does not depend on the other lattices.
    """

    def __init__(self, compute: Callable[[Lattices], NDArray]) -> None:
        self._compute = compute
        self._waiting: list[Request] = []
        # Receiving a request costs as much as answering it. Without cores left for that, no
        # batch would form.
        self._idle = max(1, thread_count() // 2)
        self._lock = threading.Lock()

    def __call__(self, lattices: Lattices) -> NDArray:
        result: Future[NDArray] = Future()
        with self._lock:
            self._waiting.append((lattices, result))
            leads = self._idle > 0
            self._idle -= leads
        # Further batches go to a thread that no caller is waiting on.
        if leads and self._lead():
            threading.Thread(target=self._drain, name="batch", daemon=True).start()
        return result.result()

    def _lead(self) -> bool:
        """Answer a batch, and say whether more requests wait."""
        with self._lock:
            batch, self._waiting = self._waiting[:MOST_REQUESTS], self._waiting[MOST_REQUESTS:]
        if batch:  # one caller's cancellation must not reach the others
            Context().run(self._answer, batch)
        with self._lock:
            self._idle += not self._waiting
            return bool(self._waiting)

    def _drain(self) -> None:
        while self._lead():
            pass

    def _answer(self, batch: list[Request]) -> None:
        first = batch[0][0]
        words = np.concatenate([lattices.words for lattices, _ in batch])
        ends = np.cumsum([len(lattices) for lattices, _ in batch])
        try:
            parts = np.split(self._compute(Lattices(words, first.geometry)), ends[:-1])
        except Exception as error:
            for _, result in batch:
                result.set_exception(error)
        else:
            for (_, result), part in zip(batch, parts, strict=True):
                result.set_result(part)
