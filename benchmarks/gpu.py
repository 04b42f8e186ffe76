"""`make bench-gpu`: the rate of local updates, and the time for the paper's lattices."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

import spinperc
from benchmarks.__main__ import line
from benchmarks.harness import T_C, Row, timed
from spinperc_core.geometry import Geometry
from spinperc_core.models.built_in import Ising
from spinperc_core.rng import stream
from spinperc_core.threads import parallel_map
from spinperc_sampler import gpu
from spinperc_sampler.devices import open_chains
from spinperc_sampler.replicas import Step
from spinperc_sampler.source import Source

PUBLISHED_RATE = 900  # updates/ns of NVIDIA's ising-gpu on one H100, in 2D; it is not run here
PAPER_SIZES = (12, 16, 20, 24, 28)
PAPER_TEMPERATURES = np.round(np.arange(0.02, 7.93, 0.1), 2)
PAPER_SECONDS = 2


def rows() -> Iterator[Row]:
    for size in (128, 255, 256):
        published = "ising-gpu as published, 2D, H100"
        cost = _picoseconds_per_update(size)
        yield Row("Metropolis", f"L={size}", "ps", cost, 1e3 / PUBLISHED_RATE, published, 1, None)

    # These show from which size `auto` should take the GPU for one point.
    for size in (8, 12, 16, 28, 64):
        _draw(size, T_C, 64, "cuda"), _draw(size, T_C, 16, "cpu")  # compiles
        ours, on_gpu = timed(partial(_draw, size, T_C, 2000, "cuda"))
        theirs, on_cpu = timed(partial(_draw, size, T_C, 2000, "cpu"))
        agrees = abs(on_gpu.value - on_cpu.value) < 4 * np.hypot(on_gpu.error, on_cpu.error)
        yield Row("2000 samples", f"L={size}, T_c", "s", ours, theirs, "our CPU", None, agrees)

    seconds, _ = timed(partial(_draw_the_papers_lattices, "cuda"))
    case = f"{len(PAPER_SIZES) * len(PAPER_TEMPERATURES)} points"
    yield Row("The paper's lattices", case, "s", seconds, PAPER_SECONDS, "budget", 1, None)
    theirs, _ = timed(partial(_draw_the_papers_lattices, "cpu"))
    yield Row("The paper's lattices", case, "s", seconds, theirs, "our CPU", None, None)


def _draw(size: int, temperature: float, count: int, device: str):
    return spinperc.sample(size, temperature, count, device=device).mean_energy


def _draw_the_papers_lattices(device: str) -> None:
    """As a study does, all the points of one size at once."""
    waiting = "gpu-points" if device == "cuda" else None
    for size in PAPER_SIZES:
        point = partial(_draw, size, count=2000, device=device)
        list(parallel_map(point, PAPER_TEMPERATURES, waiting))


def _picoseconds_per_update(size: int, sweeps: int = 500) -> float:
    source = Source(Ising(T_C), Geometry.of(size), device="cuda")
    with open_chains(source, stream(size)) as chains:
        seconds, _ = timed(partial(chains.series, Step(sweeps=1), sweeps, 1), repeats=3)
    return 1e12 * seconds / (sweeps * chains.count * size**3)


if __name__ == "__main__":
    if reason := gpu.verdict().unusable:
        sys.exit(f"bench-gpu needs a CUDA GPU, but {reason}")
    for row in rows():
        print(line(row), flush=True)
