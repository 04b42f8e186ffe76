"""Warm-up, the choice of updates and the spacing of samples, all from the measured τ.

Nothing here looks at a clock, so the same seed gives the same choices on any machine.
"""

import math
from dataclasses import dataclass

import numpy as np

from spinperc_core.errors import InputError
from spinperc_sampler.autocorrelation import autocorrelation_time
from spinperc_sampler.chains import Chains, CpuChains
from spinperc_sampler.replicas import Step

DISCARDED = 0.4  # of the pilot run, before τ is measured
TAUS_MEASURED = 30  # the least length of the rest, in τ
CORRELATION = 0.05  # between successive samples of a chain
MOST_STEPS = 1 << 18

_FIRST_RECORDS, _MOST_RECORDS = 32, 96
_MIXED_SHARE = 0.2  # of the sites in the Wolff clusters that go with the replicas' `mixed_sweeps`


@dataclass(frozen=True)
class Calibration:
    step: Step
    warmup: int  # steps
    spacing: int  # steps
    tau: float  # steps


def calibrate(chains: Chains, algorithm: str) -> Calibration:
    """Bring the chains to equilibrium, and find how far apart independent samples are."""
    if algorithm == "auto":
        if local := _pilot(chains, Step(sweeps=1), patient=False):
            return local
        step = chains.mixed_step
        if isinstance(chains, CpuChains) and chains.replicas.has_wolff:
            step = _step_with_wolff(chains)
    elif algorithm == "wolff":
        assert isinstance(chains, CpuChains)
        step = Step(wolff=math.ceil(1 / _cluster_share(chains, sweeps=0)))
    else:
        step = Step(sweeps=1) if algorithm == "metropolis" else Step(swendsen_wang=1)
    calibration = _pilot(chains, step, patient=True)
    if calibration is None:
        advice = "use algorithm 'auto'" if algorithm != "auto" else "use a smaller size"
        if chains.model.may_be_first_order:
            advice = f"at a first-order transition the chains do not visit both phases; {advice}"
        raise InputError(
            f"{step} updates did not reach equilibrium in {MOST_STEPS} steps at "
            f"L={chains.geometry.size}, {chains.model!r}; {advice}"
        )
    return calibration


def _pilot(chains: Chains, step: Step, patient: bool) -> Calibration | None:
    """Run until the part that is measured is TAUS_MEASURED times its own τ, of e and of |m|."""
    series = np.empty((2, 0, chains.count))
    stride, steps, records = 1, 0, _FIRST_RECORDS
    while steps < MOST_STEPS:
        series = np.concatenate([series, chains.series(step, stride, records)], axis=1)
        steps += stride * records
        length = series.shape[1]
        measured = series[:, int(DISCARDED * length) :].copy()
        tau = max(0.5, *map(autocorrelation_time, measured))
        if measured.shape[1] >= TAUS_MEASURED * tau:
            # ρ(t) = λ^t has τ = (1 + λ) / 2(1 − λ).
            decay = max((2 * tau - 1) / (2 * tau + 1), 1e-9)
            spacing = math.ceil(stride * math.log(CORRELATION) / math.log(decay))
            return Calibration(step, steps, spacing, stride * tau)
        if not patient and steps >= chains.local_sweeps and stride * tau > chains.local_tau:
            return None
        if length >= _MOST_RECORDS:
            series, stride = series[:, ::-2][:, ::-1], 2 * stride
        records = 16
    return None


def _step_with_wolff(chains: CpuChains) -> Step:
    share = _cluster_share(chains, chains.replicas.mixed_sweeps)
    clusters = max(1, round(_MIXED_SHARE / share))
    return Step(
        max(1, round(chains.replicas.mixed_sweeps * clusters * share / _MIXED_SHARE)), clusters
    )


def _cluster_share(chains: CpuChains, sweeps: int) -> float:
    """The mean share of the sites in a Wolff cluster, once it has stopped falling.

    The number of clusters in a step is fixed from this. Stopping instead when enough spins have
    flipped would favour states that follow a large cluster.

    A field refuses some clusters. Beside sweeps they count, as cost. Alone they do not, or a step
    could move so little that the pilot run would see no τ.
    """
    share, clusters, settled = 1.0, 1, 0
    while settled < 3:
        chains.replicas.sweep(sweeps)
        flipped, visited = chains.replicas.wolff(np.full(chains.count, clusters))
        sites = visited if sweeps else flipped
        before, share = share, max(1, sites / (clusters * chains.count)) / chains.sites
        settled = settled + 1 if share > 0.8 * before else 0
        clusters = min(4 * clusters, math.ceil(1 / share))
    return share
