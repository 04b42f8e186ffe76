"""A stand-in for an H100 that runs no kernel, and notes what every launch would do.

The sampler's jobs follow from the τ that it measures. So the stand-in answers with tallies of an
autoregressive series, whose τ is fitted to that of Metropolis sweeps in 3D at L = 12 and 28.
"""

import math
import threading
from dataclasses import dataclass, field

import numpy as np

from spinperc_sampler.cuda.readout import STAGES
from spinperc_sampler.cuda.runtime import BLOCK
from spinperc_sampler.cuda.sweep import CHAINS

MULTIPROCESSORS = 132
RESIDENT_BLOCKS = 5 * MULTIPROCESSORS  # at the 88 registers a thread that ptxas gives the kernel
T_C = 4.511523


def tau_in_sweeps(size, temperature):
    return min(0.11 * size**2, 0.5 + 0.7 / abs(temperature - T_C) ** 1.25)


@dataclass
class Count:
    launches: int = 0
    work: float = 0  # blocks × ticks
    filling_work: float = 0  # that of the ticks with a block for every multiprocessor
    lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, ticks, jobs, job_threads):
        left = jobs["ticks"] - jobs["done"]
        busy_blocks = (np.arange(ticks)[:, None] < left).sum(axis=1) * job_threads / BLOCK
        with self.lock:
            self.launches += 1
            self.work += busy_blocks.sum()
            self.filling_work += busy_blocks[busy_blocks >= MULTIPROCESSORS].sum()

    @property
    def filled(self):
        return self.filling_work / self.work


class CountingGpu:
    def __init__(self, count):
        self.count, self.series = count, {}

    def empty(self, shape, dtype):
        return np.zeros(shape, dtype)

    def upload(self, array, out):
        out[: len(array)] = array

    def download(self, array, out):
        out[:] = array[: len(out)]

    def resident_blocks(self, function):
        return RESIDENT_BLOCKS

    def launch(
        self, function, blocks, ticks, jobs, count, size, layer, lanes, job_threads, *memory
    ):
        keys, tallies, jobs = memory[0], memory[5], jobs[:count]
        assert blocks >= min(count * job_threads / BLOCK, RESIDENT_BLOCKS)
        self.count.add(ticks, jobs, job_threads)
        for job in jobs[(jobs["done"] + ticks >= jobs["ticks"]) & (jobs["packs"] == 0)]:
            self._tally(job, size, keys[job["slot"]], tallies[job["slot"]])

    def _tally(self, job, size, key, tallies):
        if job["clock"] == 0:
            random = np.random.default_rng(key)
            self.series[job["slot"]] = random, random.normal(size=CHAINS)
        random, values = self.series[job["slot"]]
        no_bond = (2**64 - int(job["bond_threshold"])) / 2**64
        tau = tau_in_sweeps(size, -2 / math.log(no_bond))
        steps = (job["round_ticks"] - 1 - STAGES) // job["step_ticks"]
        decay = ((2 * tau - 1) / (2 * tau + 1)) ** (steps * job["sweep_ticks"] / 2)
        noise = random.normal(size=(job["ticks"] // job["round_ticks"], CHAINS))
        for tally, kick in zip(tallies, noise * math.sqrt(1 - decay**2), strict=False):
            values[:] = decay * values + kick
            counts = (size**3 * (0.75 + 0.02 * values)).astype(np.uint64)
            tally[:CHAINS] = counts << np.uint64(32) | counts
