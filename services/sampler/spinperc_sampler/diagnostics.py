"""What a run of the sampler chose, and how independent its samples came out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from spinperc_core.diagnostics import Diagnostics
from spinperc_sampler.autocorrelation import autocorrelation_time
from spinperc_sampler.calibration import Calibration

_FEWEST_ROUNDS = 8


def diagnose_group(
    device: str,
    calibration: Calibration,
    chain: NDArray[np.int32],
    energy: NDArray[np.float64],
    order: NDArray[np.float64],
) -> Diagnostics:
    chains = len(np.unique(chain))
    rounds = len(chain) // chains
    taus = [
        autocorrelation_time(series[: rounds * chains].reshape(rounds, chains))
        if rounds >= _FEWEST_ROUNDS
        else None
        for series in (energy, order)
    ]
    updates = str(calibration.step) or "independent sites"
    choices = calibration.warmup, calibration.spacing, calibration.tau
    return Diagnostics(device, updates, *choices, taus[0], taus[1])


def combine(groups: Sequence[Diagnostics]) -> Diagnostics:
    """The choices of the group with the longest warm-up, and the mean τ of the stored series."""

    def mean(taus: list[float | None]) -> float | None:
        measured = [tau for tau in taus if tau is not None]
        return float(np.mean(measured)) if measured else None

    return replace(
        max(groups, key=lambda group: group.warmup),
        tau_energy=mean([group.tau_energy for group in groups]),
        tau_magnetization=mean([group.tau_magnetization for group in groups]),
    )
