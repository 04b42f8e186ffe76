"""Whether a scan holds a transition at all.

⟨K1⟩ passes zero, and a network's output passes ½, in any scan. So both are believed only if the
quantity that their input carries has a step.
"""

from collections.abc import Iterable

import numpy as np

from spinperc_flows.analysis.observables import Table
from spinperc_flows.analysis.resampling import Series
from spinperc_flows.study import Study
from spinperc_scaling.curves import Floats
from spinperc_scaling.estimate import NoEstimateError

_SIGNIFICANCE = 4.0  # standard errors; many slopes are compared
_INTERVALS = (6, 12, 24, 48)


def require_transition(study: Study, table: Table, ranges: dict[int, tuple[float, float]]) -> None:
    """At the largest size, the curve must be steeper inside its range than at either end."""
    if not study.system.kind.thermal and study.input == "spins":
        raise NoEstimateError("raw occupied sites show their density, which has no transition")
    name = _carried_by_input(study)
    curves = []
    for size in (min(ranges), max(ranges)):
        curve, (low, high) = table[name][size], ranges[size]
        curves.append(curve[(low <= curve.x) & (curve.x <= high)])
    small, large = curves
    if not np.isfinite(large.error).all():
        raise NoEstimateError("some points have too few lattices to give an error")
    what = "|m|" if name == "magnetization" else "the largest cluster"
    if not any(_has_step(_slopes(large, intervals)) for intervals in _INTERVALS):
        raise NoEstimateError(
            f"{what} has no step between {study.system.symbol} = {low:g} and {high:g}, so that "
            "range holds no transition, or holds it at its edge"
        )
    if (
        study.system.in_field
        and len(ranges) > 1
        and not any(_sharpens(small, large, n) for n in _INTERVALS)
    ):
        raise NoEstimateError(
            f"the step of {what} does not sharpen with L: in this field it is a crossover"
        )


def steepest_points(
    study: Study,
    table: Table,
    sizes: Iterable[int],
    between: tuple[float, float] = (-np.inf, np.inf),
) -> dict[int, float]:
    """Where the input changes fastest: the middle of its slopes above half the greatest."""
    points, curves = {}, table.get(_carried_by_input(study), {})
    for size in sorted(curves.keys() & sizes):
        curve = curves[size][(between[0] <= curves[size].x) & (curves[size].x <= between[1])]
        steepness = np.abs(np.diff(curve.y) / np.diff(curve.x))
        weights = (steepness - steepness.max(initial=0) / 2).clip(0) * np.diff(curve.x)
        if weights.any():
            points[size] = float(np.average((curve.x[1:] + curve.x[:-1]) / 2, weights=weights))
    return points


def _carried_by_input(study: Study) -> str:
    if study.input == "spins":
        return "magnetization"
    minority = study.input == "largest-minority" and study.system.subject == "minority"
    return "strength" if minority or not study.system.kind.thermal else "s_max"


def _slopes(curve: Series, intervals: int) -> Floats:
    """Resampled slopes between the points nearest to evenly spaced x, signed as the steepest."""
    even = np.linspace(curve.x[0], curve.x[-1], intervals + 1)
    nodes = np.unique(np.abs(curve.x - even[:, None]).argmin(axis=1))
    slopes = np.diff(curve.values[:, nodes]) / np.diff(curve.x[nodes])
    return slopes * np.sign(max(slopes[0], key=abs, default=1))


def _positive(resampled: Floats) -> bool:
    return bool(resampled[0] > _SIGNIFICANCE * resampled[1:].std() + 1e-12)


def _has_step(slopes: Floats) -> bool:
    if slopes.shape[1] < 3:
        return False
    steepest = slopes[:, slopes[0].argmax()]
    return _positive(steepest - slopes[:, 0]) and _positive(steepest - slopes[:, -1])


def _sharpens(small: Series, large: Series, intervals: int) -> bool:
    shared = np.intersect1d(small.x, large.x)
    if len(shared) < 2:
        return False
    before, after = (_slopes(each[np.isin(each.x, shared)], intervals) for each in (small, large))
    return _positive((after - before)[:, after[0].argmax()])
