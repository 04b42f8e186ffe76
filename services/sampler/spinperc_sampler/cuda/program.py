"""The one kernel. It advances many groups of one lattice size together, tick by tick.

In a tick, each group does one stage of its own job, spread over its lanes, and then the whole GPU
waits. A job is some rounds, and a round has these ticks:

    clear | `spacing` × step                                    | count, choose, turn, pack
            `sweeps` × colours, `swendsen_wang` × 64 × stages

A launch may stop after any tick, and the next may have other jobs and threads. A group sees
neither: its slot of each array is its own, and its random numbers follow its own clock.
"""

from typing import Any

import numpy as np

from spinperc_sampler.cuda import readout, swendsen_wang
from spinperc_sampler.cuda.generators import generator_at
from spinperc_sampler.cuda.runtime import (
    WARP,
    DeviceArray,
    device,
    kernel,
    thread,
    threads,
    wait_for_grid,
)
from spinperc_sampler.cuda.sweep import CHAINS, split, update_colour
from spinperc_sampler.replicas import Step

JOB = np.dtype(
    [
        ("slot", np.int64),
        ("clock", np.int64),  # the group's ticks before this job
        ("done", np.int64),  # the job's ticks before this launch
        ("ticks", np.int64),
        ("round_ticks", np.int64),
        ("step_ticks", np.int64),
        ("sweep_ticks", np.int64),  # the first ones of a step
        ("packs", np.int64),
        ("bond_threshold", np.uint64),  # the bond probability, times 2⁶⁴
        ("field", np.float64),  # 2H/T
    ],
    align=True,
)


def timetable(step: Step, spacing: int, rounds: int, size: int) -> dict[str, int]:
    """The fields of a job that count its ticks."""
    sweep_ticks = step.sweeps * (2 + size % 2)
    step_ticks = sweep_ticks + step.swendsen_wang * CHAINS * swendsen_wang.STAGES
    round_ticks = 1 + spacing * step_ticks + readout.STAGES
    return {
        "sweep_ticks": sweep_ticks,
        "step_ticks": step_ticks,
        "round_ticks": round_ticks,
        "ticks": rounds * round_ticks,
    }


def thread_count(lanes: int) -> int:
    """For one job. A warp that served two would take as long as both."""
    return -(-lanes // WARP) * WARP


@device
def _cluster_stage(job: Any, tick: int, lattice: Any, forest: Any, generator: Any) -> None:
    spins, size, _, lane, lanes = lattice
    parent, margin = forest
    update, stage = split(tick, swendsen_wang.STAGES)
    bit, field = np.uint64(1) << np.uint64(update & (CHAINS - 1)), job["field"]
    if stage == swendsen_wang.SEPARATE:
        swendsen_wang.separate(parent, margin, lane, lanes, generator, abs(field))
    elif stage == swendsen_wang.JOIN:
        threshold = job["bond_threshold"]
        swendsen_wang.join(spins, size, bit, parent, lane, lanes, generator, threshold)
    elif stage == swendsen_wang.WEIGH and field:
        swendsen_wang.weigh(parent, margin, lane, lanes)
    elif stage == swendsen_wang.PAINT:
        swendsen_wang.paint(spins, bit, parent, margin, lane, lanes, field >= 0)


@device
def _run_lane(job: Any, tick: int, lane: int, shape: Any, memory: Any) -> None:
    size, layer, lanes, _ = shape
    keys, digits, every_lattice, parents, margins, tallies, packed = memory
    slot, field, clock = job["slot"], job["field"], job["clock"] + tick
    spins, generator = every_lattice[slot], generator_at(keys[slot], clock * lanes + lane)
    number, tick = split(tick, job["round_ticks"])
    stage = tick + readout.STAGES - job["round_ticks"]
    if tick == 0:
        readout.fill(tallies[slot, number], lane, lanes, np.uint64(0))
        if clock == 0:  # chains start ordered, along the field
            readout.fill(spins, lane, lanes, ~np.uint64(0) if field >= 0 else np.uint64(0))
    elif stage < 0:
        tick = split(tick - 1, job["step_ticks"])[1]
        if tick < job["sweep_ticks"]:
            colour = split(tick, 2 + (size & 1))[1]
            update_colour(spins, size, layer, lane, colour, generator, digits[slot], field != 0)
        else:
            lattice, forest = (spins, size, layer, lane, lanes), (parents[slot], margins[slot])
            _cluster_stage(job, tick - job["sweep_ticks"], lattice, forest, generator)
    elif stage == readout.COUNT:
        readout.count(spins, size, layer, lane, lanes, tallies[slot, number])
    elif stage == readout.CHOOSE:
        readout.choose(len(spins), lane, lanes, tallies[slot, number], generator, field)
    elif stage == readout.TURN:
        readout.turn(spins, lane, lanes, tallies[slot, number])
    elif job["packs"]:
        readout.pack(spins, lane, lanes, packed[slot, number])


@device
def run_tick(
    first: int, stride: int, tick: int, jobs: DeviceArray, count: int, shape: Any, memory: Any
) -> None:
    """One thread's share of a tick."""
    _, _, lanes, job_threads = shape
    for task in range(first, count * job_threads, stride):
        row, lane = split(task, job_threads)
        job = jobs[row]
        if lane < lanes and job["done"] + tick < job["ticks"]:
            _run_lane(job, job["done"] + tick, lane, shape, memory)


@kernel
def run(
    ticks: int,
    jobs: DeviceArray,
    count: int,
    size: int,
    layer: int,
    lanes: int,
    job_threads: int,
    keys: DeviceArray,
    digits: DeviceArray,
    spins: DeviceArray,
    parents: DeviceArray,
    margins: DeviceArray,
    tallies: DeviceArray,
    packed: DeviceArray,
) -> None:
    """The arrays after `jobs` have a row for each slot."""
    shape = size, layer, lanes, job_threads
    memory = keys, digits, spins, parents, margins, tallies, packed
    for tick in range(ticks):
        run_tick(thread(), threads(), tick, jobs, count, shape, memory)
        wait_for_grid()
