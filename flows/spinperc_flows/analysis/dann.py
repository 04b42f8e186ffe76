"""The paper's second estimator: T(L) is where the networks' mean output is ½."""

from dataclasses import dataclass, field, replace

import numpy as np

from spinperc_flows.analysis.learner import (
    Extrapolation,
    Variant,
    extrapolate_crossings,
    systematic,
    why_absent,
)
from spinperc_flows.analysis.observables import Table
from spinperc_flows.analysis.resampling import Series, resample, stacked, weights
from spinperc_flows.analysis.transition import require_transition
from spinperc_flows.fss.collapse import Collapse, collapse_curves
from spinperc_flows.fss.estimate import Estimate, NoEstimateError
from spinperc_flows.measurements import DannEvaluation, DannFit
from spinperc_flows.study import Study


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
        no_nu = self.collapse.reason and f"no ν: {self.collapse.reason}"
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
    except NoEstimateError as error:
        return DannResult(Extrapolation(missing=untrained, reason=str(error)), curves)
    extrapolation = extrapolate_crossings(study, curves, 0.5, others)
    extrapolation = replace(extrapolation, missing=extrapolation.missing | untrained)
    if not extrapolation.threshold:
        return DannResult(extrapolation, curves)
    crossing = {size: curves[size] for size in extrapolation.crossings}
    collapse = _collapse(crossing, list(others.values()), extrapolation.threshold.value)
    return DannResult(extrapolation, curves, collapse)


def _mean_output(study: Study, size: int, evaluation: DannEvaluation) -> Series:
    """Replicas redraw the members as well as the blocks, so errors include training noise."""
    members = list(resample(evaluation.outputs, study.seed, size).values())
    outputs = np.stack([member.values for member in members], axis=-1)
    if len(members) > 1:
        outputs *= weights(len(members), study.seed, size, "members")[:, None]
    return members[0].replaced(outputs.mean(axis=-1), 1 / (members[0].counts + 1))


def _collapse(
    curves: dict[int, Series], alternatives: list[dict[int, Series]], extrapolated: float
) -> Collapse:
    """The collapse, with its shifts under the other labelled ranges in its systematic errors.

    Its threshold and the extrapolated one come from the same curves, so their gap counts too.
    """
    table, replicas = stacked(curves)
    fit = collapse_curves(table, replicas=replicas)
    if not (fit.threshold and fit.nu):
        return fit
    thresholds, nus = [Variant("form", "extrapolation", extrapolated)], []
    for alternative in alternatives:
        y = np.concatenate([alternative.get(size, curves[size]).y for size in sorted(curves)])
        other = collapse_curves(replace(table, y=y), min_size=fit.min_size, window=fit.window)
        if other.threshold and other.nu:
            thresholds.append(Variant("labelled ranges", "", other.threshold.value))
            nus.append(Variant("labelled ranges", "", other.nu.value))
    return replace(fit, threshold=_widened(fit.threshold, thresholds), nu=_widened(fit.nu, nus))


def _widened(estimate: Estimate, variants: list[Variant]) -> Estimate:
    shift = systematic(estimate.value, variants)
    return replace(estimate, systematic=np.hypot(estimate.systematic, shift))
