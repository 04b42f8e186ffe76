"""The integrated autocorrelation time, τ = ½ + Σ ρ(t), of several chains at once."""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.jit import kernel

WINDOW = 5  # Sokal's rule: the sum stops at the first t ≥ WINDOW · τ


@kernel
def autocorrelation_time(series: NDArray[np.float64]) -> float:
    """τ in units of rows, for `series` of shape (time, chains).

    Deviations are taken from the mean of all chains. So a chain that still drifts, or that is
    stuck apart from the others, shows as a long τ.
    """
    values, chains = series.flatten(), series.shape[1]
    spread = values.max() - values.min()
    if not spread:
        return 0.5
    deviations = (values - values.mean()) / spread
    tau, variance = 0.5, 0.0
    for lag in range(len(series)):
        ahead, covariance = deviations[lag * chains :], 0.0
        for i in range(len(ahead)):
            covariance += ahead[i] * deviations[i]
        if lag:
            tau += covariance / len(ahead) / variance
        else:
            variance = covariance / len(ahead)
        if lag >= WINDOW * tau:
            break
    return tau
