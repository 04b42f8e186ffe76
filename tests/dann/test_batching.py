import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from spinperc_core.geometry import Geometry
from spinperc_core.lattice import Lattices
from spinperc_core.threads import cancelled_by, checkpoint
from spinperc_dann.batching import Batcher


def lattice(number):
    return Lattices(np.full((1, 1), number, np.uint64), Geometry.of(8, 2))


def test_each_caller_gets_its_own_answer_from_shared_batches():
    sizes = []

    def compute(lattices):
        sizes.append(len(lattices))
        time.sleep(0.005)
        return lattices.words[:, 0] * 2

    batcher = Batcher(compute)
    with ThreadPoolExecutor(100) as pool:
        answers = list(pool.map(lambda number: batcher(lattice(number)).item(), range(400)))
    assert answers == list(range(0, 800, 2))
    assert sum(sizes) == 400 and max(sizes) > 1


def test_a_failure_is_raised_and_a_cancelled_caller_harms_no_batch():
    def compute(lattices):
        checkpoint()
        return np.array([1 // int(lattices.words[0, 0])])

    batcher, stop = Batcher(compute), threading.Event()
    for _ in range(100):  # more than there are threads, so none may be lost
        with pytest.raises(ZeroDivisionError):
            batcher(lattice(0))
    stop.set()
    with cancelled_by(stop):
        assert batcher(lattice(1)) == 1
