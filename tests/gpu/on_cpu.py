"""A pytest plugin that compiles the CUDA kernel for the CPU, where its threads take turns.

The simulator runs it as Python. This gives it Numba's integer types, and is fast enough for the
sample counts meant for a GPU. The threads run in another order in every tick, so no result may
depend on that order. It says nothing of threads that run at the same moment.
"""

import numba
import numpy as np

from spinperc_sampler import gpu
from spinperc_sampler.cuda import runtime

compiled = numba.njit(error_model="numpy", _nrt=False, nogil=True)


def atomic_add(array, index, value):
    array[index] += value


def compare_and_swap(array, index, expected, value):
    found = array[index]
    if found == expected:
        array[index] = value
    return found


runtime.device = compiled
runtime.atomic_add, runtime.compare_and_swap = compiled(atomic_add), compiled(compare_and_swap)

from spinperc_sampler.cuda.program import run_tick  # noqa: E402


@compiled
def run(order, ticks, jobs, count, shape, memory):
    for tick in range(ticks):
        for thread in order:
            run_tick((thread + 7 * tick) % len(order), len(order), tick, jobs, count, shape, memory)


class Gpu:
    blocks = 3

    def empty(self, shape, dtype):
        """A GPU does not clear its memory."""
        array = np.empty(shape, dtype)
        array.view(np.uint8).reshape(len(array), -1)[:4] = 0xA5
        return array

    def upload(self, array, out):
        out[: len(array)] = array

    def download(self, array, out):
        out[:] = array[: len(out)]

    def launch(self, function, blocks, ticks, jobs, count, *rest):
        assert blocks <= self.blocks
        order = np.random.default_rng().permutation(blocks * runtime.BLOCK)
        run(order, ticks, jobs, count, rest[:4], rest[4:])

    def resident_blocks(self, function):
        return self.blocks


runtime.Gpu = Gpu
gpu.examine = lambda afresh: gpu.Verdict("the CPU")
