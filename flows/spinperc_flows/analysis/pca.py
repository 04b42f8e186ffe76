"""The paper's first estimator: T(L) is where ⟨K1⟩ = 0."""

from dataclasses import dataclass, field

import numpy as np

from spinperc_flows.analysis.learner import Extrapolation, extrapolate_crossings, why_absent
from spinperc_flows.analysis.observables import Table
from spinperc_flows.analysis.resampling import Series, resample
from spinperc_flows.analysis.transition import require_transition
from spinperc_flows.measurements import PcaFit
from spinperc_flows.study import Study
from spinperc_scaling.curves import Floats
from spinperc_scaling.estimate import Estimate, NoEstimateError

# As shares of the fitted range.
_SUB_WINDOWS = {
    "the lower three quarters": (0.0, 0.75),
    "the upper three quarters": (0.25, 1.0),
    "the middle half": (0.25, 0.75),
}


@dataclass(frozen=True)
class PcaResult:
    """`curves` are ⟨K1⟩, or ⟨|K1|⟩ less its mean if `folded`. `order` is what they should follow.

    That is the number of sites in the mask, or |m| if `folded`. `components` are ⟨K1⟩ … ⟨KK⟩.
    """

    extrapolation: Extrapolation
    curves: dict[int, Series] = field(default_factory=dict)
    order: dict[int, Series] = field(default_factory=dict)
    components: Table = field(default_factory=dict)
    pearsons: dict[int, float] = field(default_factory=dict)
    folded: bool = False

    @property
    def threshold(self) -> Estimate | None:
        return self.extrapolation.threshold

    @property
    def reason(self) -> str | None:
        return self.extrapolation.reason

    @property
    def pearson(self) -> float | None:
        return min(self.pearsons.values(), default=None)


def estimate_pca(study: Study, fits: list[PcaFit], observables: Table) -> PcaResult:
    if not fits:
        return PcaResult(Extrapolation(reason=why_absent(study, study.pca.enabled)))
    shared = study.system.shares_samples
    means = {fit.size: resample(fit.projections, study.seed, fit.size, shared) for fit in fits}
    folded = _signs_cancel(study, means[max(means)]["population"], observables, max(means))
    curves, order, pearsons = {}, {}, {}
    components: Table = {}
    others: dict[tuple[str, str], dict[int, Series]] = {}
    for fit in fits:
        size, fitted = fit.size, np.array(fit.fitted)
        for k in range(1, len(fit.explained_variance_ratio) + 1):
            components.setdefault(f"k{k}", {})[size] = means[size][f"k{k}"]
        curve = curves[size] = _centred(means[size]["k1_abs" if folded else "k1"], fitted)
        follows = observables["magnetization"][size] if folded else means[size]["population"]
        order[size] = follows[np.isin(follows.x, curve.x)]
        pair = [each.y[np.isin(curve.x, fitted)] for each in (curve, order[size])]
        if all(map(np.ptp, pair)):
            pearsons[size] = float(np.corrcoef(pair[0], pair[1])[0, 1])
        share = (fitted - fitted.min()) / (np.ptp(fitted) or 1)
        for choice, (low, high) in _SUB_WINDOWS.items():
            part = fitted[(low - 1e-9 <= share) & (share <= high + 1e-9)]
            if len(part) > 1:
                others.setdefault(("window", choice), {})[size] = _centred(curve, part)
    try:
        ranges = {fit.size: (min(fit.fitted), max(fit.fitted)) for fit in fits}
        require_transition(study, observables, ranges)
        extrapolation = extrapolate_crossings(study, curves, 0.0, others)
    except NoEstimateError as reason:
        extrapolation = Extrapolation(reason=str(reason))
    return PcaResult(extrapolation, curves, order, components, pearsons, folded)


def _signs_cancel(study: Study, up: Series, observables: Table, size: int) -> bool:
    """Whether ordered raw spins come in both signs, so that only |K1| says anything."""
    if study.input != "spins" or not study.system.kind.thermal or study.system.in_field:
        return False
    curve = observables["magnetization"][size]
    magnitude = curve.y[np.isin(curve.x, up.x)]
    signed = 2 * up.y / study.system.sites(size) - 1
    return bool(abs(signed @ magnitude) < 0.8 * magnitude @ magnitude)


def _centred(curve: Series, fitted: Floats) -> Series:
    """Subtract the mean over the fitted points from every replica, as a new PCA would."""
    weights = curve.counts * np.isin(curve.x, fitted)
    return curve.replaced(curve.values - (curve.values @ weights / weights.sum())[:, None])
