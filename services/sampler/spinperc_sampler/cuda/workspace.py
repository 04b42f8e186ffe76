"""The GPU's memory for the groups of one lattice size, with a slot for each, and its launches."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spinperc_core.lattice import Words, word_count
from spinperc_core.rng import DIGITS
from spinperc_sampler.cuda import program, runtime
from spinperc_sampler.cuda.generators import KEY_WORDS
from spinperc_sampler.cuda.readout import TALLY
from spinperc_sampler.cuda.sweep import CHAINS, lane_count

MOST_SLOTS = 256
MOST_ROUNDS = 32  # in one job
MOST_TURNS = 1024  # lanes that a thread runs in one launch, so that it can be cancelled soon
CLASSES = 16  # the most columns of `flip_digits`

_BYTES = 1 << 30  # of a workspace, unless one slot needs more
_PACKED_SITES = 1 << 21  # of each replica in one job, unless one lattice has more


@dataclass(frozen=True)
class Shape:
    size: int
    dim: int

    @property
    def sites(self) -> int:
        return self.size**self.dim

    @property
    def packed_rounds(self) -> int:
        """The most that a job can pack. A group has 16."""
        return min(16, max(1, _PACKED_SITES // self.sites))

    @property
    def slots(self) -> int:
        slot_bytes = 8 * self.sites * (2 + self.packed_rounds)  # spins, union-find and samples
        return min(MOST_SLOTS, max(1, _BYTES // slot_bytes))


class Workspace:
    def __init__(self, shape: Shape) -> None:
        self.gpu = gpu = runtime.Gpu()
        size, sites, slots = shape.size, shape.sites, shape.slots
        lanes = lane_count(size, shape.dim)
        self._job_threads = program.thread_count(lanes)
        self._jobs = gpu.empty((slots,), program.JOB)
        self._keys = gpu.empty((slots, KEY_WORDS), np.uint64)
        self._digits = gpu.empty((slots, DIGITS, CLASSES), np.uint64)
        self.spins = gpu.empty((slots, sites), np.uint64)
        forest = gpu.empty((slots, sites), np.int32), gpu.empty((slots, sites), np.int32)
        self._tallies = gpu.empty((slots, MOST_ROUNDS, TALLY), np.uint64)
        self._packed = gpu.empty((slots, shape.packed_rounds, CHAINS, word_count(sites)), np.uint64)
        self._shape = size, sites // size, lanes, self._job_threads
        self._memory = self._keys, self._digits, self.spins, *forest, self._tallies, self._packed
        self._launch(blocks=1, ticks=0, jobs=0)  # compiles, which settles how many blocks fit
        self._resident_blocks = gpu.resident_blocks(program.run)

    def is_filled_by(self, jobs: int) -> bool:
        return jobs * self._job_threads >= self._resident_blocks * runtime.BLOCK

    def load(self, keys: Words, digits: Words) -> None:
        """Those of the first slots."""
        self.gpu.upload(keys, self._keys)
        self.gpu.upload(digits, self._digits)

    def advance(self, jobs: NDArray[np.void]) -> int:
        """Run the jobs for some ticks, or until all are done, and return the number of ticks."""
        left = jobs["ticks"] - jobs["done"]
        wanted = -(-len(jobs) * self._job_threads // runtime.BLOCK)
        blocks = min(wanted, self._resident_blocks)
        ticks = min(int(left.max()), max(1, MOST_TURNS * blocks // wanted))
        # Longest first, so that those which go on are spread evenly over the threads.
        self.gpu.upload(jobs[np.argsort(-left)], self._jobs)
        self._launch(blocks, ticks, len(jobs))
        return ticks

    def tallies(self, slots: int) -> Words:
        """Those of the first slots."""
        out = np.empty((slots, MOST_ROUNDS, TALLY), np.uint64)
        self.gpu.download(self._tallies, out)
        return out

    def read_packed(self, slot: int, out: Words) -> None:
        self.gpu.download(self._packed[slot], out)

    def _launch(self, blocks: int, ticks: int, jobs: int) -> None:
        self.gpu.launch(program.run, blocks, ticks, self._jobs, jobs, *self._shape, *self._memory)
