"""From pseudo-critical points T(L) to the infinite lattice: |T(L) − T_p| ∼ L^(−1/ν)."""

from dataclasses import dataclass

import numpy as np

from spinperc_scaling.curves import Floats

_POWERS_TRIED = 251


@dataclass(frozen=True)
class PowerLaw:
    """T(L) = intercept + slope · L^(−power), with the intercept's statistical error."""

    intercept: float
    slope: float
    power: float
    error: float
    chi2_per_dof: float

    def at(self, inverse_size: Floats) -> Floats:
        return self.intercept + self.slope * inverse_size**self.power


def extrapolate(sizes: Floats, values: Floats, lowest: float, highest: float) -> PowerLaw:
    """Fit T(L), with the power between two limits. Row 0 of `values` is the data, and the rest
    are resampled.

    The sizes have equal weights, since weights from a few blocks or networks are mostly noise.
    χ²/dof is the sum of squared residuals over what resampling alone gives at the fitted power,
    and the error is widened by its root where it is above 1.
    """
    powers = np.unique(np.linspace(lowest, highest, _POWERS_TRIED))
    designs = np.stack(np.broadcast_arrays(1.0, sizes ** -powers[:, None]), axis=-1)
    lines = values @ np.linalg.pinv(designs).swapaxes(1, 2)  # by power, row and coefficient
    residuals = values - lines @ designs.swapaxes(1, 2)
    best = (residuals**2).sum(axis=-1).argmin(axis=0)
    intercepts, slopes = lines[best, np.arange(len(values))].T
    left = residuals[best[0]]
    misfit = float(left[0] @ left[0] / max(left[1:].var(axis=0, ddof=1).sum(), 1e-30))
    error = intercepts[1:].std(ddof=1) * max(1.0, misfit) ** 0.5
    return PowerLaw(*map(float, (intercepts[0], slopes[0], powers[best[0]], error, misfit)))
