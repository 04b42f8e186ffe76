"""The GPU's replicas. Each set has its own stream, so several groups share the GPU."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinperc_core.lattice import Words
from spinperc_core.models.built_in import Ising
from spinperc_core.rng import DIGITS, seed_state
from spinperc_core.threads import checkpoint
from spinperc_sampler.cuda import runtime, sweep, swendsen_wang
from spinperc_sampler.cuda.runtime import DeviceArray
from spinperc_sampler.metropolis import flip_digits

ONE_BLOCK_SITES = 1 << 15  # up to here, a launch for each colour would take as long as its work
MOST_BLOCKS = 1 << 10
MOST_NODES = 1 << 27  # in union-find at once, at 8 bytes each; the largest lattice has as many
_TASKS_PER_THREAD = 8  # which pay for loading and saving its generator
_QUEUED_WORK = 1 << 31  # site updates between looks at cancellation: tenths of a second


class CudaReplicas:
    count = sweep.CHAINS
    has_wolff = False
    mixed_sweeps = 8

    def __init__(self, model: Ising, size: int, dim: int, source: np.random.Generator) -> None:
        self.model, self.size, self.sites = model, size, size**dim
        self.stream = runtime.Stream()
        self.spins = self.stream.empty(self.sites, np.uint64)
        self._sweep_source, self._cluster_source = source.spawn(2)
        self._one_block = self.sites <= ONE_BLOCK_SITES
        self._sweep_blocks = 1 if self._one_block else _blocks(self.sites // 2)
        digits = self.stream.upload(flip_digits(model, dim))
        state = self._generators(self._sweep_source, self._sweep_blocks)
        self._sweep_arguments = self.spins, size, size ** (dim - 2), digits, state
        self._packed = self.stream.empty(1, np.uint64)
        self._queued = 0
        self._mask(keep=np.uint64(0), flip=np.uint64((2**64 - 1) * (model.field >= 0)))

    def sweep(self, sweeps: int) -> None:
        most = self._sweeps_per_launch() if self._one_block else 1
        for done in range(0, sweeps, most):
            if self._one_block:
                self._in_one_block(min(most, sweeps - done), rounds=0)
                continue
            for colour in range(2 + self.size % 2):
                self._launch(
                    sweep.update_colour, self._sweep_blocks, *self._sweep_arguments, colour
                )
            self._pace(self.sites)

    def swendsen_wang(self) -> None:
        parent, margin, state = self._forest
        blocks, pull = _blocks(len(parent)), abs(self.model.reduced_field)
        threshold = np.uint64(min(int(self.model.bond_probability * 2**DIGITS), 2**DIGITS - 1))
        for first in range(0, self.count, len(parent) // self.sites):
            self._launch(swendsen_wang.separate, blocks, parent, margin, state, pull)
            lattice = self.spins, self.size, first
            self._launch(swendsen_wang.join, blocks, *lattice, parent, state, threshold)
            if pull:
                self._launch(swendsen_wang.weigh, blocks, parent, margin)
            up = self.model.field >= 0
            self._launch(swendsen_wang.paint, blocks, self.spins, first, parent, margin, up)
            self._pace(16 * len(parent))

    def wolff(self, clusters: NDArray[np.int64]) -> NDArray[np.int64]:
        raise NotImplementedError("a single cluster is no work for a GPU")

    def turn_over(self, chosen: NDArray[np.bool_]) -> None:
        flip = np.packbits(chosen, bitorder="little").view("<u8")[0]
        self._mask(keep=~np.uint64(0), flip=flip)

    def record(self, sweeps: int, out: Words) -> None:
        if len(self._packed) < out.size:
            self.stream.wait()
            self._packed = self.stream.empty(out.size, np.uint64)
        if self._one_block and 0 < len(out) * sweeps <= self._sweeps_per_launch():
            self._in_one_block(sweeps, len(out))
        else:
            for first in range(0, out.size, out[0].size):
                self.sweep(sweeps)
                self._launch(sweep.pack, _blocks(8 * self.sites), self.spins, self._packed, first)
        self.stream.download(self._packed, out)

    def _sweeps_per_launch(self) -> int:
        return (1 << 25) // max(self.sites, 1024)  # a block has about 1% of the GPU

    def _in_one_block(self, sweeps: int, rounds: int) -> None:
        arguments = *self._sweep_arguments, sweeps, rounds, self._packed
        self._launch(sweep.record_in_one_block, 1, *arguments)
        self._pace(_QUEUED_WORK * sweeps * max(1, rounds) // self._sweeps_per_launch())

    def _mask(self, keep: np.uint64, flip: np.uint64) -> None:
        self._launch(sweep.mask, _blocks(self.sites), self.spins, keep, flip)

    def _launch(self, function: Any, blocks: int, *arguments: Any) -> None:
        checkpoint()
        self.stream.launch(function, blocks, *arguments)

    def _pace(self, work: int) -> None:
        """Launches return at once. Without a wait, cancelled work would stay in the queue."""
        self._queued += work
        if self._queued >= _QUEUED_WORK:
            self.stream.wait()
            self._queued = 0

    def _generators(self, source: np.random.Generator, blocks: int) -> DeviceArray:
        return self.stream.upload(seed_state(source, blocks * runtime.BLOCK))

    @cached_property
    def _forest(self) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
        """Union-find's arrays, for a number of replicas that divides 64."""
        together = min(self.count, 1 << (MOST_NODES // self.sites).bit_length() - 1)
        parent, margin = (self.stream.empty(together * self.sites, np.int32) for _ in range(2))
        return parent, margin, self._generators(self._cluster_source, _blocks(len(parent)))


def _blocks(tasks: int) -> int:
    return min(MOST_BLOCKS, -(-tasks // (_TASKS_PER_THREAD * runtime.BLOCK)))
