"""Errors for the points of a table that has none, or that has errors of zero."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinperc_scaling.checks import Check
from spinperc_scaling.curves import Curves

_ORDER = 4  # of the differences; they leave nothing of a cubic


def with_zeros_filled(curves: Curves) -> tuple[Curves, list[Check]]:
    """A probability that came out as 0 or 1 has no measured error. It takes its neighbours'."""
    zero = curves.error == 0
    if not zero.any():
        return curves, []
    error = curves.error.copy()
    for size in curves.sizes:
        own = curves.size == size
        if (known := own & ~zero).any():
            error[own & zero] = np.interp(curves.x[own & zero], curves.x[known], error[known])
    count = int(np.count_nonzero(error[zero]))
    detail = f"{count} of the {len(curves)} errors are 0, and are taken from neighbouring points"
    return replace(curves, error=error), [Check("errors", True, count, detail)] if count else []


def roughness(curves: Curves) -> float:
    """A first guess at the noise of y, from divided differences. Sharp bends make it too large."""
    noises = []
    for curve in replace(curves, error=np.ones(len(curves))).by_size():
        if len(curve) > _ORDER:
            x, y = (sliding_window_view(each, _ORDER + 1) for each in (curve.x, curve.y))
            gaps = (x[:, :, None] - x[:, None, :]) / np.ptp(curve.x) + np.eye(_ORDER + 1)
            weights = 1 / gaps.prod(axis=2)
            noises += list(np.abs((weights * y).sum(axis=1)) / np.linalg.norm(weights, axis=1))
    span = float(np.ptp(curves.y)) or 1.0
    noisy = [noise for noise in noises if noise > 1e-9 * span]  # a tail may be exactly flat
    return float(np.median(noisy) / 0.6745) if noisy else 0.01 * span
