"""The paper's second estimator: T(L) is where the networks' mean output is ½."""

from dataclasses import dataclass, field, replace

import numpy as np

from spinperc_flows.analysis.advice import advice_for
from spinperc_flows.analysis.learner import (
    Extrapolation,
    Variant,
    extrapolate_crossings,
    systematic,
    why_absent,
)
from spinperc_flows.analysis.observables import Table
from spinperc_flows.analysis.resampling import Series, resample, stacked, weights
from spinperc_flows.analysis.transition import require_transition, steepest_point
from spinperc_flows.measurements import DannEvaluation, DannFit
from spinperc_flows.section import Interval
from spinperc_flows.study import Study
from spinperc_scaling.collapse import Options, collapse_curves
from spinperc_scaling.curves import Floats
from spinperc_scaling.estimate import Estimate, NoEstimateError
from spinperc_scaling.result import Collapse


@dataclass(frozen=True)
class DannResult:
    """`curves` are the mean probability of phase 1. ν comes from their collapse."""

    extrapolation: Extrapolation
    curves: dict[int, Series] = field(default_factory=dict)
    collapse: Collapse = field(default_factory=Collapse)

    @property
    def threshold(self) -> Estimate | None:
        return self.extrapolation.threshold

    @property
    def nu(self) -> Estimate | None:
        return self.collapse.nu

    @property
    def reason(self) -> str | None:
        no_nu = self.collapse.reason
        if no_nu and not self.collapse.threshold:
            no_nu = f"no ν: {no_nu}"
        return self.extrapolation.reason or no_nu


def estimate_dann(study: Study, fits: list[DannFit], observables: Table) -> DannResult:
    untrained = {fit.size: fit.reason for fit in fits if not fit.ensemble}
    curves = {fit.size: _mean_output(study, fit.size, fit.ensemble) for fit in fits if fit.ensemble}
    if not curves:
        reason = next(iter(untrained.values()), why_absent(study, study.dann.enabled))
        return DannResult(Extrapolation(missing=untrained, reason=reason))
    others: dict[tuple[str, str], dict[int, Series]] = {}
    for fit in fits:
        for number, alternative in enumerate(fit.alternatives, 1):
            key = "labelled ranges", f"alternative {number}"
            others.setdefault(key, {})[fit.size] = _mean_output(study, fit.size, alternative)
    try:
        ranges = {size: (curve.x[0], curve.x[-1]) for size, curve in curves.items()}
        require_transition(study, observables, ranges)
        if given := study.dann.ranges:
            ranges = {size: _about(curve.x, given) for size, curve in curves.items()}
            require_transition(study, observables, ranges)
    except NoEstimateError as error:
        return DannResult(Extrapolation(missing=untrained, reason=str(error)), curves)
    extrapolation = extrapolate_crossings(study, curves, 0.5, others)
    extrapolation = replace(extrapolation, missing=extrapolation.missing | untrained)
    if not extrapolation.threshold:
        return DannResult(extrapolation, curves)
    if study.dann.ranges:
        extrapolation = _allow_for_ranges(study, observables, extrapolation)
    assert extrapolation.threshold
    crossing = {size: curves[size] for size in extrapolation.crossings}
    collapse = _collapse(study, crossing, list(others.values()), extrapolation.threshold.value)
    return DannResult(extrapolation, curves, collapse)


def _about(x: Floats, ranges: Interval) -> tuple[float, float]:
    """The unlabelled range, and one more point on each side to give a slope there."""
    return max(x[x < ranges.low], default=x[0]), min(x[x > ranges.high], default=x[-1])


def _allow_for_ranges(study: Study, observables: Table, found: Extrapolation) -> Extrapolation:
    """T(L) follows the given ranges, so its distance from the input's step is an error."""
    assert found.threshold
    size = max(found.crossings)
    distance = steepest_point(study, observables, size) - found.crossings[size].value
    variant = Variant(
        "given ranges", "the input's steepest point", found.threshold.value + distance
    )
    threshold = found.threshold.widened(distance)
    return replace(found, threshold=threshold, variants=[*found.variants, variant])


def _mean_output(study: Study, size: int, evaluation: DannEvaluation) -> Series:
    """Replicas redraw the members as well as the blocks, so errors include training noise."""
    members = list(
        resample(evaluation.outputs, study.seed, size, study.system.shares_samples).values()
    )
    outputs = np.stack([member.values for member in members], axis=-1)
    if len(members) > 1:
        outputs *= weights(len(members), study.seed, size, "members")[:, None]
    return members[0].replaced(outputs.mean(axis=-1), 1 / (members[0].counts + 1))


def _collapse(
    study: Study,
    curves: dict[int, Series],
    alternatives: list[dict[int, Series]],
    extrapolated: float,
) -> Collapse:
    """The collapse, with its shifts under the other labelled ranges in its systematic errors.

    Its threshold and the extrapolated one come from the same curves, so their gap counts too.
    """
    table, replicas = stacked(curves)
    advice = advice_for(study)
    fit = collapse_curves(table, Options(), advice, replicas)
    if not (fit.threshold and fit.nu):
        return fit
    thresholds, nus = [Variant("form", "extrapolation", extrapolated)], []
    for alternative in alternatives:
        y = np.concatenate([alternative.get(size, curves[size]).y for size in sorted(curves)])
        same_cut = Options(min_size=fit.min_size, window=fit.window)
        other = collapse_curves(replace(table, y=y), same_cut, advice)
        if other.threshold and other.nu:
            thresholds.append(Variant("labelled ranges", "", other.threshold.value))
            nus.append(Variant("labelled ranges", "", other.nu.value))
    return replace(fit, threshold=_widened(fit.threshold, thresholds), nu=_widened(fit.nu, nus))


def _widened(estimate: Estimate, variants: list[Variant]) -> Estimate:
    return estimate.widened(systematic(estimate.value, variants))
