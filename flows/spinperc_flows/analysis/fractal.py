"""The fractal dimension: at the threshold, the largest cluster has S ∝ L^(d_f) sites."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyvander

from spinperc_flows.analysis.resampling import Series
from spinperc_flows.fss.curves import Floats
from spinperc_flows.fss.estimate import Estimate, NoEstimateError
from spinperc_flows.fss.selection import FEWEST_SIZES, OMEGA, OTHER_OMEGA

_NODES = 4  # the fewest points that are interpolated


@dataclass(frozen=True)
class Fractal:
    """`largest` is S at the threshold, against L."""

    dimension: Estimate
    largest: Series


def fractal_dimension(
    largest: dict[int, Series], threshold: Estimate, nu: float, window: float, corrected: bool
) -> Fractal:
    """Fit ln S = c + d_f ln L, and b/L if `corrected`. The threshold's errors enter d_f's."""
    centre, top = threshold.value, max(largest)
    near = {}
    for size, curve in largest.items():
        curve = curve[curve.y > 0]
        distance = np.abs(curve.x - centre)
        if len(curve.x) >= 3 and curve.x[0] <= centre <= curve.x[-1]:
            reach = max(window * (top / size) ** (1 / nu), np.sort(distance)[:_NODES][-1])
            near[size] = curve[distance <= reach]
    if len(near) < FEWEST_SIZES:
        raise NoEstimateError(f"fewer than {FEWEST_SIZES} sizes were sampled on both sides")

    sizes = np.array(list(near), float)
    expansions = [_expansion(curve, centre) for curve in near.values()]
    logs = np.column_stack([value for value, *_ in expansions])
    rates = np.array([rate for _, rate, _ in expansions])
    errors = np.maximum(logs[1:].std(axis=0), 1e-12)
    omega = OMEGA if corrected and len(sizes) > FEWEST_SIZES else None
    weights, misfit = _slope_weights(sizes, logs[0], errors, omega)
    slopes = logs @ weights
    others = [
        logs[0, 1:] @ _slope_weights(sizes[1:], logs[0, 1:], errors[1:], omega)[0],
        logs[0] @ _slope_weights(sizes, logs[0], errors, OTHER_OMEGA if omega else OMEGA)[0],
    ]
    # What another degree of interpolation changes, beyond the noise of that change.
    change = np.column_stack([other for *_, other in expansions]) @ weights - slopes
    rough = max(change[0] ** 2 - change[1:].var(), 0) ** 0.5
    sensitivity = abs(rates @ weights)
    dimension = Estimate(
        slopes[0],
        np.hypot(slopes[1:].std(ddof=1) * max(1, misfit) ** 0.5, sensitivity * threshold.error),
        math.hypot(np.abs(others - slopes[0]).max(), sensitivity * threshold.systematic, rough),
    )
    counts = np.array([curve.counts.sum() for curve in near.values()])
    return Fractal(dimension, Series.of(sizes, np.exp(logs), counts))


def _expansion(curve: Series, centre: float) -> tuple[Floats, float, Floats]:
    """Resampled ln S at `centre` from a polynomial; its derivative; and ln S by another degree."""
    count, reach = len(curve.x), np.abs(curve.x - centre).max()
    weight = np.sqrt(curve.counts)
    logs = np.log(curve.y) + curve.values / curve.y - 1  # to first order in the replicas

    def coefficients(degree: int) -> Floats:
        design = polyvander((curve.x - centre) / reach, degree)
        return (logs * weight) @ np.linalg.pinv(design * weight[:, None]).T

    degree = 4 if count > 2 * _NODES else min(_NODES, count) - 1
    best, other = coefficients(degree), coefficients(degree + (1 if count > _NODES else -1))
    return best[:, 0], best[0, 1] / reach, other[:, 0]


def _slope_weights(
    sizes: Floats, logs: Floats, errors: Floats, omega: float | None
) -> tuple[Floats, float]:
    """The least-squares d_f as weights on ln S, and the fit's χ²/dof."""
    columns = [np.log(sizes), np.ones(len(sizes))] + ([sizes**-omega] if omega else [])
    design = np.column_stack(columns) / errors[:, None]
    solve = np.linalg.pinv(design)
    residuals = logs / errors - design @ (solve @ (logs / errors))
    return solve[0] / errors, residuals @ residuals / max(len(sizes) - len(columns), 1)
