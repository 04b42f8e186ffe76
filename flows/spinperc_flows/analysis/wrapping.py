"""The percolation threshold, from the probability R that a cluster winds round the lattice."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from spinperc_core.blocks import Blocks
from spinperc_flows.analysis.fractal import Fractal, fractal_dimension
from spinperc_flows.analysis.resampling import Series, curves_of, resample, stacked
from spinperc_flows.fss import pilot
from spinperc_flows.fss.checks import check_usable
from spinperc_flows.fss.collapse import Collapse, collapse_curves
from spinperc_flows.fss.crossing import size_crossing
from spinperc_flows.fss.curves import Curves, Floats
from spinperc_flows.fss.estimate import Estimate, NoEstimateError
from spinperc_flows.measurements import Point
from spinperc_flows.study import FEWEST_SIZES, Study

_REACH = 1.5  # of the probit, on either side of the crossing
_FEWEST_EVENTS = 10  # lattices that wrap, and that do not, for an error to be near Gaussian


@dataclass(frozen=True)
class WrappingResult:
    """`reason` says why any estimate is None. `crossings` are by pair of sizes."""

    threshold: Estimate | None = None
    nu: Estimate | None = None
    fractal: Fractal | None = None
    reason: str | None = None
    curves: dict[int, Series] = field(default_factory=dict)
    crossings: dict[tuple[int, int], Estimate] = field(default_factory=dict)
    collapse: Collapse = field(default_factory=Collapse)

    @property
    def fractal_dimension(self) -> Estimate | None:
        return self.fractal.dimension if self.fractal else None


def estimate_wrapping(study: Study, points: list[Point]) -> WrappingResult:
    """Collapse R. On a grid too coarse for that, the crossings still bound the threshold."""
    name = f"wrap_{study.axes}"
    curves, largest = {}, {}
    for size, curve in curves_of(points).items():
        needed = {
            x: Blocks(blocks.counts, {key: blocks.sums[key] for key in (name, "largest")})
            for x, blocks in curve.items()
            if np.count_nonzero(blocks.counts) > 1
        }
        if needed:
            means = resample(needed, study.seed, size)
            curves[size], largest[size] = _with_binomial_errors(means[name]), means["largest"]
    if not curves:
        return WrappingResult(reason="the points have too few lattices to give errors")
    crossings = _crossings(curves)
    if len(curves) < FEWEST_SIZES:
        reason = f"finite-size scaling needs {FEWEST_SIZES} sizes, not {len(curves)}"
        return WrappingResult(reason=reason, curves=curves, crossings=crossings)
    if len(crossings) < 2:
        reason = (
            "the wrapping probabilities of different sizes do not cross by more than their errors; "
            "add samples or sizes, or widen the scan"
        )
        return WrappingResult(reason=reason, curves=curves, crossings=crossings)

    fit = _collapse(curves)
    if not (fit.threshold and fit.nu and fit.window):
        reason = f"the threshold is from crossings alone, as the collapse failed: {fit.reason}"
        return WrappingResult(_last_crossing(crossings), None, None, reason, curves, crossings, fit)
    try:
        fractal = fractal_dimension(largest, fit.threshold, fit.nu.value, fit.window, fit.corrected)
        note = None
    except NoEstimateError as error:
        fractal, note = None, f"no fractal dimension: {error}"
    return WrappingResult(fit.threshold, fit.nu, fractal, note, curves, crossings, fit)


def _with_binomial_errors(curve: Series) -> Series:
    """σ² = g R(1 − R)/n, with one inefficiency g for the size, measured from all its blocks.

    Each point's own blocks give σ to 10–20% only, and such weights would inflate χ². R is taken
    as (k + 1)/(n + 2) here, so that 0 and 1 have an error too.
    """
    chance = (curve.y * curve.counts + 1) / (curve.counts + 2)
    binomial = chance * (1 - chance) / curve.counts
    informative = _informative(curve)
    ratios = (curve.error**2 / binomial)[informative]
    inefficiency = ratios.mean() if ratios.any() else 1.0
    return replace(curve, error=np.sqrt(inefficiency * binomial))


def _informative(curve: Series) -> np.ndarray:
    return np.minimum(curve.y, 1 - curve.y) * curve.counts >= _FEWEST_EVENTS


def _crossings(curves: dict[int, Series]) -> dict[tuple[int, int], Estimate]:
    crossings = {}
    for small, large in combinations(stacked(curves)[0].by_size(), 2):
        with suppress(NoEstimateError):
            crossings[int(small.size[0]), int(large.size[0])] = size_crossing(small, large)
    return crossings


def _last_crossing(crossings: dict[tuple[int, int], Estimate]) -> Estimate:
    """That of the largest sizes, with its distance from the others' as a systematic error."""
    last = crossings[max(crossings, key=np.prod)]
    drift = max(abs(other.value - last.value) for other in crossings.values())
    return Estimate(last.value, last.error, np.hypot(last.systematic, drift))


def _collapse(curves: dict[int, Series]) -> Collapse:
    """Collapse the probit Φ⁻¹(R), which scales as R does but is nearly straight."""
    table, replicas = stacked(curves)
    keep = np.concatenate([_informative(curves[size]) for size in sorted(curves)])
    table, replicas = table[keep], replicas[:, keep]
    probit = ndtri(table.y)
    slope = np.sqrt(2 * np.pi) * np.exp(probit**2 / 2)
    replicas = probit + (replicas - table.y) * slope
    table = replace(table, y=probit, error=table.error * slope)
    with suppress(NoEstimateError):
        check_usable(table)
        near = _near_crossing(table)
        if (fit := _fit(table[near], replicas[:, near])).threshold:
            return fit
    return _fit(table, replicas)


def _near_crossing(probits: Curves) -> np.ndarray:
    """The points nearer to the crossing, in scaled x, than any whose probit is far from its own.

    Further out R can follow another length, such as that of random percolation above T_c in 2D,
    and the correction term would bend to fit it.
    """
    threshold, power, _ = pilot.search(probits, scale_y=False).parameters
    distance = np.abs(probits.x - threshold) * probits.size**power
    centre = np.median(probits.y[np.argsort(distance)[:5]])
    return distance < distance[np.abs(probits.y - centre) > _REACH].min(initial=np.inf)


def _fit(probits: Curves, replicas: Floats) -> Collapse:
    """Fit the correction to scaling if a fourth size tests it, and ν is then still fixed to 10%.

    Otherwise its effect goes into the systematic error.
    """
    if len(probits.sizes) > FEWEST_SIZES:
        fit = collapse_curves(probits, correction=True, replicas=replicas)
        if fit.nu and fit.nu.error < fit.nu.value / 10:
            return fit
    return collapse_curves(probits, replicas=replicas)
