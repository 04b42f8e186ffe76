"""From pseudo-critical points T(L) to the infinite lattice."""

from dataclasses import dataclass

import numpy as np

from spinperc_scaling.curves import Floats


@dataclass(frozen=True)
class Line:
    """T(L) = intercept + slope · L^(−power), with the intercept's statistical error."""

    intercept: float
    slope: float
    error: float
    chi2_per_dof: float


def extrapolate(sizes: Floats, values: Floats, power: float = 1.0) -> Line:
    """Fit T(L) for three sizes or more. Row 0 of `values` is the data, and the rest are resampled.

    The sizes have equal weights, since weights from a few blocks or networks are mostly noise.
    χ²/dof is the sum of squared residuals over what resampling alone gives, and the error is
    widened by its root where it is above 1.
    """
    design = np.column_stack([np.ones(len(sizes)), sizes**-power])
    lines = values @ np.linalg.pinv(design).T
    residuals = values - lines @ design.T
    expected = residuals[1:].var(axis=0, ddof=1).sum()
    misfit = float(residuals[0] @ residuals[0] / max(expected, 1e-30))
    error = lines[1:, 0].std(ddof=1) * max(1.0, misfit) ** 0.5
    return Line(float(lines[0, 0]), float(lines[0, 1]), float(error), misfit)
