"""The reasons for which a collapse gives no estimate. Each check raises NoEstimateError."""

from itertools import combinations, pairwise

import numpy as np
from scipy.special import chdtrc

from spinperc_flows.fss import pilot
from spinperc_flows.fss.crossing import changes_sign, difference
from spinperc_flows.fss.curves import Curves
from spinperc_flows.fss.estimate import NoEstimateError
from spinperc_flows.fss.fit import Fit
from spinperc_flows.fss.selection import FEWEST_SIZES, LEAST_P_VALUE

WORST_CHI2_PER_DOF = 25  # errors five times too small


def check_usable(curves: Curves) -> None:
    if len(curves.sizes) < FEWEST_SIZES:
        raise NoEstimateError(
            f"a collapse needs at least {FEWEST_SIZES} sizes, and there are {len(curves.sizes)}"
        )
    if zeros := np.count_nonzero(curves.error == 0):
        raise NoEstimateError(
            f"{zeros} of the {len(curves)} points have an error of zero and cannot be weighted; "
            "leave them out or give them errors (about 1/n for a probability of 0 or 1 in n trials)"
        )
    sizes = [curve for curve in curves.by_size() if len(curve) > 1]
    if len(sizes) < 2:
        raise NoEstimateError("the sizes have one value of x each, so there are no curves")
    if not any(a.x[0] < b.x[-1] and b.x[0] < a.x[-1] for a, b in pairwise(sizes)):
        raise NoEstimateError("the ranges of x do not overlap from one size to the next")
    pulls = [(each.y - np.average(each.y, weights=each.error**-2)) / each.error for each in sizes]
    if chdtrc(sum(len(pull) - 1 for pull in pulls), sum(pull @ pull for pull in pulls)) > 1e-4:
        raise NoEstimateError("the curves are flat within their errors")


def check_crossing(curves: Curves, start: pilot.Pilot) -> None:
    """Curves with no y exponent all pass through one point at the threshold."""
    if not any(changes_sign(*difference(*pair)[1:]) for pair in combinations(curves.by_size(), 2)):
        _check_y_exponent(curves, start)
        raise NoEstimateError(
            "the curves of different sizes do not cross within their errors; widen the range of "
            "x, or set scale_y (--scale-y) if y goes as a power of L at the threshold"
        )


def check_quality(curves: Curves, start: pilot.Pilot, fit: Fit) -> None:
    # Any family of smooth curves collapses in a narrow enough window, so look for a better story.
    if fit.p_value < LEAST_P_VALUE or 2 * len(fit.residuals) < len(curves):
        if not fit.model.scale_y:
            _check_y_exponent(curves, start)
        elif pilot.search(curves, scale_y=True, outside=True).misfit < start.misfit:
            raise NoEstimateError("the threshold seems to lie outside the range of x; widen it")
    if fit.chi2_per_dof > WORST_CHI2_PER_DOF:
        raise NoEstimateError(
            f"the curves do not collapse: χ²/dof is {fit.chi2_per_dof:.0f}; check the errors, add "
            "larger sizes, or allow a y exponent or a correction to scaling"
        )


def _check_y_exponent(curves: Curves, start: pilot.Pilot) -> None:
    scaled = pilot.search(curves, scale_y=True)
    _, power, exponent = scaled.parameters
    if scaled.misfit < start.misfit / 5 and abs(exponent) > 0.03 and power > 0.3:
        raise NoEstimateError(
            "the curves collapse only if y is also scaled by a power of L; set scale_y (--scale-y)"
        )
