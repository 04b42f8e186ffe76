"""mcising and peapods as samplers. Only their updates and handing out a lattice are timed."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import mcising._core
import numpy as np
import peapods

WARMUP = 20  # in τ; spinperc discards at least 50
TRIAL_STEPS, TRIAL_SECONDS = 30, 0.15
BOUNDED_STEPS, BOUNDED_SECONDS = 80, 1.0


@dataclass(frozen=True)
class Sampler:
    name: str
    advance: Callable[[int], object]
    spins: Callable[[], np.ndarray]
    restart: Callable[[], object]
    energy: Callable[[np.ndarray], float]  # per site, of what `spins` gave


def _energy_by_offsets(offsets: list) -> Callable[[np.ndarray], float]:
    def energy(spins: np.ndarray) -> float:
        shifted = (np.roll(spins, offset, range(spins.ndim)) for offset in offsets)
        broken = sum(np.count_nonzero(spins != other) for other in shifted)
        return 2 * broken / spins.size - len(offsets)

    return energy


def _mcising(algorithm: str, start: np.ndarray, temperature: float, lattice: str) -> Sampler:
    core = mcising._core.IsingSimulation(len(start), 1.0, 0.0, 0.0, 0.0, 1, algorithm, lattice)
    if lattice != "cubic":  # its sites are in another order than ours, so it equilibrates itself
        warming = mcising._core.IsingSimulation(
            len(start), 1.0, 0, 0, 0, 1, "swendsen_wang", lattice
        )
        warming.sweep(100, temperature=temperature)
        start = warming.get_spins()
    core.set_spins(start)
    updates = 1
    if algorithm == "wolff":  # as many clusters as flip a quarter of the lattice
        clusters = flipped = 0
        while flipped < 2 * start.size:
            batch = 1 + clusters // 2
            flipped += core.sweep(batch, temperature=temperature)[0]
            clusters += batch
        updates = max(1, round(clusters / flipped * start.size / 4))
    return Sampler(
        f"mcising {algorithm}",
        lambda steps: core.sweep(steps * updates, temperature=temperature),
        core.get_spins,
        lambda: core.set_spins(np.ones_like(start)),
        lambda spins: core.energy(),
    )


def _peapods(clusters: str | None, shape: tuple, temperature: float, offsets: list) -> Sampler:
    own = None if len(offsets) == len(shape) else offsets  # hypercubic ones have a faster path
    model = peapods.Ising(shape, temperatures=np.array([temperature]), neighbor_offsets=own)

    def advance(steps: int, mode: str | None = clusters) -> None:
        interval = 1 if mode else None
        model._sim.sample(
            steps, "metropolis", cluster_update_interval=interval, cluster_mode=mode, warmup_ratio=0
        )

    advance(60, "sw")
    name = f"peapods metropolis+{clusters}" if clusters else "peapods metropolis"
    return Sampler(
        name,
        advance,
        lambda: model._sim.get_spins().reshape(shape),
        model.reset,
        _energy_by_offsets(offsets),
    )


def _run(sampler: Sampler, spacing: int, count: int, seconds: float = 0) -> tuple:
    """The series of e and |m|, and the time spent updating and handing out lattices."""
    series, updating, reading = [], 0.0, 0.0
    while len(series) < count or updating < seconds:
        start = time.perf_counter()
        sampler.advance(spacing)
        updated = time.perf_counter()
        spins = sampler.spins()
        updating, reading = updating + updated - start, reading + time.perf_counter() - updated
        up = np.count_nonzero(spins > 0)
        series.append((sampler.energy(spins), abs(2 * up / spins.size - 1)))
    return np.array(series), updating, reading


def _decay(series: np.ndarray, variances: list[float]) -> float:
    """λ in ρ(t) = λ^t, from ⟨(x(t) − x(0))²⟩ = 2σ²(1 − ρ) and the known σ², for the slower of two.

    Unlike a sum of ρ, this needs no run of many τ. Slower modes are missed, in the peer's favour.
    """
    for lag in range(1, len(series) // 8 + 1):
        rho = (1 - np.mean((series[lag:] - series[:-lag]) ** 2, axis=0) / variances / 2).max()
        if rho < 0.6:
            break
    return max(rho, 1e-3) ** (1 / lag)


def _steady(sampler: Sampler, variances: list[float], steps: int, seconds: float) -> dict:
    """Seconds for an independent sample at the best spacing, with no warm-up."""
    series, updating, reading = _run(sampler, 1, steps, seconds)
    decay, spacings = _decay(series, variances), np.arange(1, 1000)
    twice_tau = (1 + decay**spacings) / (1 - decay**spacings)
    costs = twice_tau * (spacings * updating + reading) / len(series)
    return {
        "name": sampler.name,
        "cost": costs.min(),
        "spacing": int(spacings[costs.argmin()]),
        "tau": twice_tau[0] / 2,
        "series": series.tolist(),
    }


def best(
    start: str,
    temperature: float,
    variances: list[float],
    count: int | None,
    lattice: str,
    offsets: list | None,
) -> dict:
    """Try every algorithm from an equilibrated lattice, and run the fastest.

    With a `count`, the run is that many samples after a warm-up. Without, it is a bounded run from
    that lattice, which peapods cannot be given. It takes any lattice that has `offsets`.
    """
    spins = np.load(start)
    samplers = []
    if lattice in ("cubic", "triangular", "honeycomb"):
        algorithms = ("metropolis", "wolff", "swendsen_wang")
        samplers += [_mcising(each, spins, temperature, lattice) for each in algorithms]
    if count and offsets:
        modes = (None, "wolff", "sw")
        samplers += [_peapods(mode, spins.shape, temperature, offsets) for mode in modes]
    trials = [_steady(sampler, variances, TRIAL_STEPS, TRIAL_SECONDS) for sampler in samplers]
    # A short trial can mistake the order of close contenders, so the best two run for longer.
    finalists = [samplers[i] for i in np.argsort([trial["cost"] for trial in trials])[:2]]
    seconds = TRIAL_SECONDS if count else BOUNDED_SECONDS
    finals = [_steady(sampler, variances, BOUNDED_STEPS, seconds) for sampler in finalists]
    sampler, trial = min(zip(finalists, finals, strict=True), key=lambda pair: pair[1]["cost"])
    if not count:
        return trial
    sampler.restart()
    _, warming, _ = _run(sampler, math.ceil(WARMUP * trial["tau"]), 1)
    series, updating, reading = _run(sampler, trial["spacing"], count)
    seconds = warming + updating + reading
    return {"name": sampler.name, "seconds": seconds, "series": series.tolist()}
