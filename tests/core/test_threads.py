import threading
import time

import pytest

from spinperc_core.errors import CancelledError
from spinperc_core.threads import cancelled_by, checkpoint, parallel_map, thread_count


def test_results_keep_their_order_when_maps_nest():
    def row(i):
        time.sleep(0.002 * (i % 3))
        return list(parallel_map(lambda j: i * j, range(3)))

    assert list(parallel_map(row, range(20))) == [[0, i, 2 * i] for i in range(20)]


def test_few_items_are_taken_ahead():
    items = iter(range(10_000))
    next(parallel_map(abs, items))
    assert next(items) <= 2 * thread_count() + 1


def test_cancellation_reaches_the_pool():
    stop = threading.Event()

    def work(_):
        stop.set()
        checkpoint()

    with cancelled_by(stop), pytest.raises(CancelledError):
        list(parallel_map(work, range(4)))
