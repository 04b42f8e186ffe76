"""Whether there is a first-order transition in the scan; if so, where and with what heat.

Where two phases coexist, the energy has two peaks, which narrow as L grows. Its kurtosis less its
squared skewness, B, then falls to 1, whatever the weights of the peaks. One Gaussian peak has
B = 3, and at a continuous transition B rises with L, to 2.5 or more. B is taken where the energy's
variance is greatest.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from scipy.interpolate import PchipInterpolator

from spinperc_flows.analysis.advice import advice_for
from spinperc_flows.analysis.equilibrium import INDEPENDENT, LONG_TAU, autocorrelation_time
from spinperc_flows.analysis.resampling import Series, curves_of, resample
from spinperc_flows.measurements import Measurements
from spinperc_flows.study import Study
from spinperc_flows.system import BOND_PROBABILITY
from spinperc_scaling.checks import Check
from spinperc_scaling.crossing import zero_crossing
from spinperc_scaling.curves import Floats
from spinperc_scaling.estimate import Estimate, NoEstimateError
from spinperc_scaling.result import Collapse

CONTINUOUS, FIRST = "continuous", "first"
_TWO_PHASES, _ONE_PHASE = 1.9, 2.3  # of B; a weak first-order transition stays between for long
_CHECKS_OF_NU = ("enough samples",)
_WIDEST_STEP = 2.0  # of the mean energy from point to point, in its standard deviations


@dataclass(frozen=True)
class Peak:
    """One size, where its energy varies most. Each number is resampled."""

    energy: Series
    place: Floats  # where the skewness passes 0: the two phases have equal weights
    width: float  # of the range in which both occur
    shape: Floats  # B
    gap: Floats  # between two sharp peaks with this variance and skewness


@dataclass(frozen=True)
class Order:
    """`kind` is None where the data cannot tell, and `reason` then says why."""

    kind: str | None = CONTINUOUS
    reason: str | None = None
    threshold: Estimate | None = None
    latent_heat: Estimate | None = None
    checks: list[Check] = field(default_factory=list)
    peaks: dict[int, Peak] = field(default_factory=dict)

    def governs(self, threshold: Estimate | None) -> bool:
        """Whether a threshold belongs to a transition that is, or may be, of first order."""
        if self.kind == CONTINUOUS:
            return False
        if not (threshold and self.peaks):
            return True
        peak = self.peaks[max(self.peaks)]
        return abs(threshold.value - peak.place[0]) < 3 * (threshold.total + peak.width)

    def without_nu(self, fit: Collapse) -> Collapse:
        if fit.threshold and self.governs(fit.threshold):
            checks = [check for check in fit.checks if check.name not in _CHECKS_OF_NU]
            reason = f"no ν, as {self.reason}"
            return replace(fit, nu=None, reason=reason, checks=checks, stability=[])
        return fit


def examine_order(measurements: Measurements) -> Order:
    study = measurements.study
    if not study.system.kind.may_be_first_order or study.system.parameter == BOND_PROBABILITY:
        return Order()
    advice, peaks, inner = advice_for(study), {}, 0
    for size, sampled in curves_of(measurements.points).items():
        reweighted = measurements.reweighted.get(size, {})
        shared = any("e4" in blocks.sums for blocks in reweighted.values())
        means = resample(reweighted if shared else sampled, study.seed, size, shared)
        variance = means["e2"].y - means["e"].y ** 2
        if 0 < variance.argmax() < len(variance) - 1:
            inner += 1
            if peak := _peak(means):
                peaks[size] = peak
    if not inner:
        return Order()
    if len(peaks) < 2:
        detail = "the scan is too coarse to tell the order of the transition"
        return _undecided(
            Check("order of the transition", False, None, detail, advice.finer_grid), peaks
        )

    *_, size = sorted(peaks)
    first, last = peaks[min(peaks)].shape, peaks[size].shape
    shape = Estimate(last[0], last[1:].std())
    falls = first[0] - last[0] > 3 * math.hypot(first[1:].std(), shape.error)
    detail = f"the energy's kurtosis less its squared skewness is {shape} at L = {size}"
    name = "order of the transition"
    if shape.value - shape.error > _ONE_PHASE and not falls:
        return Order(checks=[Check(name, True, shape.value, f"{detail}: one phase")], peaks=peaks)
    if not (falls and shape.value + 2 * shape.error < _TWO_PHASES):
        detail = f"the transition may be of first order: {detail}"
        return _undecided(Check(name, False, shape.value, detail, advice.larger_sizes), peaks)
    checks = [Check(name, True, shape.value, f"{detail}, and falls with L: two phases coexist")]
    checks.append(_check_visits(measurements, peaks))
    if not checks[-1].passed:
        return Order(FIRST, str(checks[-1]), checks=checks, peaks=peaks)
    reason = "the transition is of first order"
    return Order(FIRST, reason, _threshold(study, peaks), _latent_heat(study, peaks), checks, peaks)


def _undecided(check: Check, peaks: dict[int, Peak]) -> Order:
    return Order(None, str(check), checks=[check], peaks=peaks)


def _peak(means: dict[str, Series]) -> Peak | None:
    """None unless the points resolve it."""
    energy = means["e"]
    e, e2, e3, e4 = (means[name].values for name in ("e", "e2", "e3", "e4"))
    top = int((e2[0] - e[0] ** 2).argmax())
    variance = (e2 - e**2).clip(1e-300)
    spread = math.sqrt(variance[0, top])
    if np.abs(np.diff(e[0, top - 1 : top + 2])).max() > _WIDEST_STEP * spread:
        return None
    third = e3 - 3 * e * e2 + 2 * e**3
    fourth = (e4 - 4 * e * e3 + 6 * e**2 * e2 - 3 * e**4)[:, top]
    skewness = third[:, top] / variance[:, top] ** 1.5
    near = variance[0] > variance[0, top] / 4
    near[top - 1 : top + 2] = True
    try:
        place = zero_crossing(energy.x[near], third[:, near])
    except NoEstimateError:
        place = np.full(len(e), energy.x[top])
    slope = abs((e[0, top + 1] - e[0, top - 1]) / (energy.x[top + 1] - energy.x[top - 1]))
    shape = fourth / variance[:, top] ** 2 - skewness**2
    gap = np.sqrt(variance[:, top] * (4 + skewness**2))
    return Peak(energy, place, spread / max(slope, 1e-300), shape, gap)


def _check_visits(measurements: Measurements, peaks: dict[int, Peak]) -> Check:
    """Chains start in both phases. If they stayed there, they would differ as by a long τ."""
    taus = []
    for size, curve in curves_of(measurements.points).items():
        if size in peaks:
            nearest = min(curve, key=lambda x: abs(x - peaks[size].place[0]))
            taus.append(autocorrelation_time(curve[nearest], "e") or INDEPENDENT)
    tau = max(taus, key=float)
    passed = tau.value <= LONG_TAU
    verdict = "visit" if passed else "do not visit"
    detail = f"the chains {verdict} both phases: there the energy's τ_int is {tau} samples"
    advice = "take the largest value off sizes"
    return Check.of("both phases visited", passed, tau.value, detail, advice)


def _threshold(study: Study, peaks: dict[int, Peak]) -> Estimate:
    """Half way between two estimates that approach it from either side.

    One is where the energies of the two largest sizes cross. The other is the limit, in 1/volume,
    of where the phases have equal weights. The errors of the middle follow from theirs.
    """
    sizes = sorted(peaks)
    places = np.column_stack([peaks[size].place for size in sizes[-2:]])
    limit = _limit(np.array(sizes[-2:], float), places, study.dim)
    crossings = [_crossing(peaks[small], peaks[large]) for small, large in pairwise(sizes[-3:])]
    if (last := crossings[-1]) is None:
        return limit.widened(limit.value - places[0, -1])
    drift = crossings[0].value - last.value if crossings[0] else 0
    systematic = math.hypot(limit.value - last.value, drift) / 2
    return Estimate((last.value + limit.value) / 2, (last.error + limit.error) / 2, systematic)


def _crossing(small: Peak, large: Peak) -> Estimate | None:
    x, reach = large.energy.x, small.energy.x
    near = (np.abs(x - large.place[0]) < 3 * small.width) & (reach[0] <= x) & (x <= reach[-1])
    smaller = PchipInterpolator(reach, small.energy.values, axis=1)(x[near])
    try:
        roots = zero_crossing(x[near], large.energy.values[:, near] - smaller)
    except NoEstimateError:
        return None
    return Estimate(roots[0], roots[1:].std(ddof=1))


def _latent_heat(study: Study, peaks: dict[int, Peak]) -> Estimate:
    """The gap's square approaches its limit as 1/volume at last, but the gap as 1/L for long."""
    sizes = np.array(sorted(peaks)[-2:], float)
    gaps = np.column_stack([peaks[size].gap for size in sorted(peaks)[-2:]])
    slow, squared = _limit(sizes, gaps, 1), _limit(sizes, gaps**2, study.dim)
    fast = math.sqrt(max(squared.value, 0))
    return Estimate((slow.value + fast) / 2, slow.error, abs(slow.value - fast) / 2)


def _limit(sizes: Floats, values: Floats, power: float) -> Estimate:
    """That of the line in L^(−power) through two sizes."""
    small, large = sizes**power
    limits = values @ np.array([-small, large]) / (large - small)
    return Estimate(limits[0], limits[1:].std(ddof=1))
