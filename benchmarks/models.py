"""Sampling on the other lattices, of the Potts model, and of a plug-in."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import numba
import numpy as np

import spinperc
from benchmarks.harness import ROOT, Row, contestant, timed
from benchmarks.sampling import AGREEMENT, COUNT, WORK, compare
from spinperc_core.geometry import Geometry
from spinperc_core.models import PLUGINS, find_model
from spinperc_core.unit_cells import LATTICES, known_value
from spinperc_sampler.graph.replicas import GraphReplicas

SIZES = {"triangular": 64, "honeycomb": 48, "bcc": 16, "fcc": 16}  # no peer has kagome
POTTS = [(2, 64, 0.9), (2, 64, 0.994973), (2, 64, 1.2), (3, 16, 1.6), (3, 16, 2.0)]


def rows(scratch: Path) -> Iterator[Row]:
    for lattice, size in SIZES.items():
        curie_point = known_value(LATTICES[lattice].known["ising"])
        for ratio in (0.85, 1, 1.2):
            yield compare(scratch, size, ratio * curie_point, lattice=lattice)
    for dim, size, temperature in POTTS:
        point = {"dim": dim, "size": size, "temperature": temperature}
        us = contestant(f"{__spec__.name}:potts", **point)
        peer = contestant("benchmarks.peers.potts:best", peers=True, scratch=str(scratch), **point)
        (a, da), (b, db) = us["energy"], peer["energy"]
        case, costs = f"Potts, q=3, {dim}D, L={size}, T={temperature:g}", (us["cost"], peer["cost"])
        agrees = abs(a - b) < AGREEMENT * math.hypot(da, db)
        yield Row(WORK, case, "ms", *(1e3 * cost for cost in costs), peer["name"], 10, agrees)
    for size, temperature in ((16, 1.7), (128, 1.2), (128, 2.5)):
        ours, plain, agrees = contestant(
            f"{__spec__.name}:plugin", size=size, temperature=temperature
        )
        case = f"Blume–Capel, L={size}, T={temperature}"
        yield Row("A plug-in's update", case, "ns", ours, plain, "a plain Numba loop", 1, agrees)


def potts(dim: int, size: int, temperature: float) -> dict:
    options = {"model": "potts", "q": 3, "dim": dim}
    spinperc.sample(4, 1.0, 32, algorithm="wolff", **options)
    spinperc.sample(4, 1.0, 32, **options)
    seconds, drawn = timed(lambda: spinperc.sample(size, temperature, COUNT, **options))
    tau = max(0.5, drawn.diagnostics.tau_energy, drawn.diagnostics.tau_magnetization)
    energy = drawn.mean_energy
    return {"cost": 2 * tau * seconds / COUNT, "energy": [energy.value, energy.error]}


@numba.njit
def _plain_sweeps(spins: np.ndarray, temperature: float, delta: float, sweeps: int, random) -> None:
    size = len(spins)
    for _ in range(sweeps):
        for i in range(size):
            up, down = (i - 1) % size, (i + 1) % size
            for j in range(size):
                old = spins[i, j]
                new = (old + 2 + (random.random() < 0.5)) % 3 - 1
                near = spins[up, j] + spins[down, j] + spins[i, j - 1] + spins[i, j + 1 - size]
                change = (old - new) * near + delta * (new * new - old * old)
                if change <= 0 or random.random() < math.exp(-change / temperature):
                    spins[i, j] = new


def plugin(size: int, temperature: float) -> tuple[float, float, bool]:
    """Nanoseconds for one update, and whether the shares of vacancies agree."""
    os.environ[PLUGINS] = str(ROOT / "examples/blume_capel.py")
    random, geometry = np.random.Generator(np.random.SFC64(1)), Geometry.of(size, 2)
    replicas = GraphReplicas(find_model("blume-capel")(temperature), geometry, random)
    sweeps = max(20, 10**6 // size**2)
    spins = np.ones((replicas.count, size, size), np.int8)
    ours, _ = timed(lambda: replicas.sweep(sweeps), 3)
    plain, _ = timed(
        lambda: [_plain_sweeps(each, temperature, 0.0, sweeps, random) for each in spins], 3
    )
    drawn = spinperc.sample(size, temperature, len(spins), model="blume-capel", dim=2).spins
    a, b = ((each == 0).mean(axis=(1, 2)) for each in (drawn, spins))
    agrees = abs(a.mean() - b.mean()) < AGREEMENT * math.sqrt((a.var() + b.var()) / len(a))
    return 1e9 * ours / (sweeps * spins.size), 1e9 * plain / (sweeps * spins.size), bool(agrees)
