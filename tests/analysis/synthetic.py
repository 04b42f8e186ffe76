"""Measurements of a made-up system whose answers are known."""

import numpy as np
from scipy.special import expit, ndtr

from spinperc_core.blocks import Blocks
from spinperc_core.diagnostics import Diagnostics
from spinperc_flows.measurements import (
    DannEvaluation,
    DannFit,
    Measurements,
    PcaFit,
    Point,
    Snapshot,
)
from spinperc_flows.study import Study

THRESHOLD, NU, FRACTAL_DIMENSION = 4.3, 0.88, 2.52
STEP, STEP_SHIFT, STEP_NU = 4.47, 0.3, 0.72  # the learners' step lies at STEP + STEP_SHIFT / L


def make_study(**changes):
    fields = {
        "sizes": [12, 16, 20, 28],
        "samples": 640,
        "scan": {"start": 3.52, "stop": 5.52, "step": 0.1},
        "refine": [
            {"start": 4.24, "stop": 4.36, "step": 0.02},
            {"start": 4.40, "stop": 4.56, "step": 0.02},
        ],
    }
    return Study(**fields | changes)


def blocks(count, chains=32, **columns):
    return Blocks.of(np.arange(count) % chains, columns)


def wrapping_chance(size, x, correction=0.0):
    u = (x - THRESHOLD) * size ** (1 / NU)
    return ndtr(0.8 * u + 0.02 * u * np.tanh(u) - 0.1 + correction / size)


def step(size, x, shift=0.0):
    return expit(-(x - STEP - shift / size) * size ** (1 / STEP_NU) / 4)


def wrapping_point(rng, size, x, count, correction=0.0, falling=False, chains=32):
    """Drawn block by block, so that a million samples cost nothing."""
    counts = np.where(np.arange(64) < chains, count // chains, 0)
    chance = wrapping_chance(size, x, correction)
    wraps = rng.binomial(counts, 1 - chance if falling else chance).astype(float)
    u = (x - THRESHOLD) * size ** (1 / NU)
    mean = 0.3 * size**FRACTAL_DIMENSION * np.exp(np.tanh(u / 2)) * (1 + correction / size)
    largest = mean * (counts + 0.4 * np.sqrt(counts) * rng.standard_normal(64))
    sums = {"wrap_any": wraps, "wrap_axis": wraps, "wrap_all": wraps, "largest": largest}
    peak = size ** (2 * FRACTAL_DIMENSION - 3) * np.exp(-(np.tanh(u / 2) ** 2))
    sums["mean_size"] = peak * (counts + np.sqrt(counts) * rng.standard_normal(64))
    return Point(size, x, Blocks(counts, sums), Blocks(counts, {}), None)


def full_point(rng, size, x, count):
    sites, noise = size**3, rng.standard_normal((3, count))
    m = 0.8 * step(size, x, STEP_SHIFT) + 0.05 + noise[0] / np.sqrt(sites)
    e = -1 - m + 0.01 * noise[1]
    thermal = blocks(
        count,
        **{"e": e, "e2": e**2, "m": m, "m_abs": abs(m), "m2": m**2, "m4": m**4},
        **{"s_max": sites * (1 + m) / 2, "second": 50 + noise[2], "mean_size": 9 + noise[2]},
    )
    geometric = wrapping_point(rng, size, x, count).observables
    clusters = {f"size_{k}": rng.poisson(sites / 20 / 2.3**k, count) for k in range(9)}
    diagnostics = Diagnostics("cpu", "metropolis+wolff", 200, 8, 3.1, 0.52, None)
    observables = Blocks(thermal.counts, thermal.sums | geometric.sums)
    return Point(size, x, observables, blocks(count, **clusters), diagnostics)


def pca_fit(study, points):
    fitted = [x for x in study.scan.values() if study.in_pca_window(x)]
    centre = np.mean([p.observables.mean("s_max") for p in points if p.control in fitted])
    projections = {}
    for point in points:
        counts, population = point.observables.counts, point.observables.sums["s_max"]
        k1 = (population - centre * counts) / point.size**1.5
        sums = {"k1": k1, "k1_abs": abs(k1), "population": population}
        projections[point.control] = Blocks(counts, sums)
    return PcaFit(points[0].size, [0.1], fitted, projections)


def evaluation(rng, study, size, members, spread, offset=0.0):
    """Each member's curve is displaced by training noise of the given spread."""
    shifts = offset + spread * rng.standard_normal(members)
    outputs = {}
    for x in study.controls:
        noise = 0.05 * rng.standard_normal(128)
        chances = {f"p{i}": step(size, x - shift) + noise for i, shift in enumerate(shifts)}
        outputs[x] = blocks(128, **chances)
    return DannEvaluation(4.32 + offset, 4.62 + offset, outputs, f"moved by {offset}")


def measure(study=None, seed=0, sizes=None, spread=0.001):
    study, rng = study or make_study(), np.random.default_rng(seed)
    points, pca, dann = [], [], []
    for size in sizes or study.sizes:
        curve = [full_point(rng, size, x, study.samples) for x in study.controls]
        points += curve
        if study.pca.enabled:
            pca.append(pca_fit(study, curve))
        if study.dann.enabled:
            others = [evaluation(rng, study, size, 1, 0, offset) for offset in (-0.004, 0.002)]
            dann.append(DannFit(size, evaluation(rng, study, size, 5, spread), others))
    spins = [(rng.random((8, 8, 8)) < up).astype(np.uint8) for up in (0.5, 0.8)]
    snapshots = [Snapshot(x, each, each > 0) for x, each in zip((7.52, 4.42), spins, strict=True)]
    return Measurements(study, points, pca, dann, snapshots=snapshots)
