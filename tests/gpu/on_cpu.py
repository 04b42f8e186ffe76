"""A pytest plugin that compiles the CUDA kernels for the CPU, as a grid of one thread.

The simulator runs them as Python. This gives them Numba's integer types, and is fast enough for
the sample counts meant for a GPU. It says nothing of races.
"""

import numba
import numpy as np

from spinperc_sampler import devices
from spinperc_sampler.cuda import runtime


class Stream:
    empty = staticmethod(np.empty)
    upload = staticmethod(np.copy)

    def download(self, array, out):
        out.reshape(-1)[:] = array[: out.size]

    def launch(self, function, blocks, *arguments):
        function(*arguments)

    def wait(self):
        pass


def atomic_add(array, index, value):
    array[index] += value


def atomic_xor(array, index, value):
    array[index] ^= value


def compare_and_swap(array, index, expected, value):
    found = array[index]
    if found == expected:
        array[index] = value
    return found


devices.why_no_gpu = lambda: None
runtime.Stream = Stream
runtime.kernel = runtime.device = numba.njit(error_model="numpy", _nrt=False)
runtime.thread, runtime.threads = runtime.device(lambda: 0), runtime.device(lambda: 1)
runtime.wait_for_block = runtime.device(lambda: None)
for function in (atomic_add, atomic_xor, compare_and_swap):
    setattr(runtime, function.__name__, runtime.device(function))
