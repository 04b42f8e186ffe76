"""`make bench-gpu`: the rate of local updates, and the time for the paper's data set."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import spinperc
from benchmarks.__main__ import line
from benchmarks.harness import T_C, Row, timed
from spinperc_core.geometry import Geometry
from spinperc_core.models.built_in import Ising
from spinperc_core.rng import stream
from spinperc_core.threads import thread_count
from spinperc_sampler.devices import start_chains, why_no_gpu
from spinperc_sampler.source import Source

PUBLISHED_RATE = 900  # updates/ns of NVIDIA's ising-gpu on one H100, in 2D; it is not run here
PAPER_SIZES = (12, 16, 20, 24, 28)
PAPER_TEMPERATURES = np.round(np.arange(0.02, 7.93, 0.1), 2)
PAPER_SECONDS = 10


def rows(scratch: Path) -> Iterator[Row]:
    for size in (128, 255, 256):
        published = "ising-gpu as published, 2D, H100"
        cost = _picoseconds_per_update(size)
        yield Row("Metropolis", f"L={size}", "ps", cost, 1e3 / PUBLISHED_RATE, published, 1, None)

    for size in (28, 64):
        _draw(size, T_C, 64, "cuda"), _draw(size, T_C, 16, "cpu")  # compiles
        ours, on_gpu = timed(partial(_draw, size, T_C, 2000, "cuda"))
        theirs, on_cpu = timed(partial(_draw, size, T_C, 2000, "cpu"))
        agrees = abs(on_gpu.value - on_cpu.value) < 4 * np.hypot(on_gpu.error, on_cpu.error)
        yield Row("2000 samples", f"L={size}, T_c", "s", ours, theirs, "our CPU", None, agrees)

    # As a study does, several points are asked for at once.
    points = [(size, t, 2000, "cuda") for size in PAPER_SIZES for t in PAPER_TEMPERATURES]
    with ThreadPoolExecutor(thread_count()) as callers:
        seconds, _ = timed(lambda: list(callers.map(lambda point: _draw(*point), points)))
    case = f"{len(points)} points, {thread_count()} threads"
    yield Row("The paper's data set", case, "s", seconds, PAPER_SECONDS, "budget", 1, None)


def _draw(size: int, temperature: float, count: int, device: str):
    return spinperc.sample(size, temperature, count, device=device).mean_energy


def _picoseconds_per_update(size: int, sweeps: int = 500) -> float:
    model = Ising(T_C)
    replicas = start_chains(Source(model, Geometry.of(size), device="cuda"), stream(size)).replicas

    def run() -> None:
        replicas.sweep(sweeps)
        replicas.stream.wait()

    return 1e12 * timed(run, repeats=3)[0] / (sweeps * replicas.count * size**3)


if __name__ == "__main__":
    if reason := why_no_gpu():
        sys.exit(f"bench-gpu needs a CUDA GPU, but {reason}")
    for row in rows(Path()):
        print(line(row), flush=True)
