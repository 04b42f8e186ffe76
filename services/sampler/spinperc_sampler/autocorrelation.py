"""The integrated autocorrelation time, τ = ½ + Σ ρ(t), of several chains at once."""

import numpy as np
from numpy.typing import NDArray

WINDOW = 5  # Sokal's rule: the sum stops at the first t ≥ WINDOW · τ


def autocorrelation_time(series: NDArray[np.float64]) -> float:
    """τ in units of rows, for `series` of shape (time, chains).

    Deviations are taken from the mean of all chains. So a chain that still drifts, or that is
    stuck apart from the others, shows as a long τ.
    """
    length = len(series)
    if series.max() == series.min():
        return 0.5
    deviations = series - series.mean()
    variance = np.mean(deviations**2)
    tau = 0.5
    for lag in range(1, length):
        ahead = deviations[lag:]
        tau += np.einsum("tc,tc->", ahead, deviations[:-lag]) / (ahead.size * variance)
        if lag >= WINDOW * tau:
            break
    return float(tau)
