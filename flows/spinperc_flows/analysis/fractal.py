"""The fractal dimension: at the threshold, the largest cluster has S ∝ L^(d_f) sites."""

import math
from dataclasses import dataclass

import numpy as np

from spinperc_flows.analysis.advice import advice_for
from spinperc_flows.analysis.resampling import Series, stacked
from spinperc_flows.study import Study
from spinperc_scaling.collapse import Options, collapse_curves
from spinperc_scaling.estimate import Estimate, NoEstimateError


@dataclass(frozen=True)
class Fractal:
    """`largest` is S at the threshold, against L."""

    dimension: Estimate
    largest: Series


def fractal_dimension(
    study: Study, strength: dict[int, Series], threshold: Estimate, nu: Estimate
) -> Fractal:
    """S/N collapses with the y exponent d_f − dim. The threshold's errors enter d_f's."""
    table, _ = stacked(strength)

    def exponent(place: float) -> Estimate:
        options = Options(scale_y=True, threshold=place, nu=nu.value, omega=study.wrapping.omega)
        fit = collapse_curves(table, options, advice_for(study))
        if fit.y_exponent is None:
            raise NoEstimateError(fit.reason)
        return fit.y_exponent

    found, sensitivity = exponent(threshold.value), 0.0
    if threshold.total:
        moved = exponent(threshold.value + threshold.total)
        sensitivity = (moved.value - found.value) / threshold.total
    dimension = Estimate(
        study.dim + found.value,
        math.hypot(found.error, sensitivity * threshold.error),
        math.hypot(found.systematic, sensitivity * threshold.systematic),
    )
    largest = {
        size: share * size**study.dim
        for size, curve in strength.items()
        if (share := curve.at(threshold.value)) is not None
    }
    counts = np.array([strength[size].counts.sum() for size in largest])
    sizes = np.array(list(largest), float)
    return Fractal(dimension, Series.of(sizes, np.column_stack(list(largest.values())), counts))
