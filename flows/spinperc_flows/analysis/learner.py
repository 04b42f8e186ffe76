"""What the learners share: T(L), from a level crossing or otherwise, and its extrapolation."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from spinperc_flows.analysis.resampling import Series
from spinperc_flows.refusals import FEWEST_SIZES
from spinperc_flows.study import Study
from spinperc_scaling.crossing import changes_sign, zero_crossing
from spinperc_scaling.curves import Floats
from spinperc_scaling.estimate import Estimate
from spinperc_scaling.extrapolation import PowerLaw, extrapolate

# T(L) − T_p goes as L^(−1/ν). 1/ν is at most the dimension, which it is at first order.
_LEAST_POWER = 0.5


@dataclass(frozen=True)
class Variant:
    """The result under another choice. Variants of one `source` are alternatives to one another."""

    source: str
    choice: str
    value: float


@dataclass(frozen=True)
class Extrapolation:
    """`missing` says why a size has no T(L), and `reason` why there is no threshold."""

    crossings: dict[int, Estimate] = field(default_factory=dict)
    missing: dict[int, str] = field(default_factory=dict)
    line: PowerLaw | None = None
    variants: list[Variant] = field(default_factory=list)
    threshold: Estimate | None = None
    reason: str | None = None

    def allowing(self, source: str, choice: str, shift: float) -> "Extrapolation":
        """With one more source of systematic error."""
        assert self.threshold
        variants = [*self.variants, Variant(source, choice, self.threshold.value + shift)]
        return replace(self, threshold=self.threshold.widened(shift), variants=variants)


Others = Mapping[tuple[str, str], Mapping[int, Series]]  # curves, by source and choice


def why_absent(study: Study, enabled: bool) -> str:
    if not enabled:
        return "it is switched off in the study"
    return "the study only measures" if not study.keeps_lattices else "no size was given to it"


def systematic(value: float, variants: Iterable[Variant]) -> float:
    """The largest shift from each source, added in quadrature."""
    shifts: dict[str, float] = defaultdict(float)
    for variant in variants:
        shifts[variant.source] = max(shifts[variant.source], abs(variant.value - value))
    return float(np.linalg.norm(list(shifts.values())))


def extrapolate_crossings(
    study: Study, curves: Mapping[int, Series], level: float, others: Others
) -> Extrapolation:
    """Where a size has no other curve, or that does not cross, its own curve stands in."""
    roots, missing = {}, {}
    for size, curve in curves.items():
        if not np.isfinite(curve.error).all():
            missing[size] = "some points have too few lattices to give an error"
        elif changes_sign(curve.y - level, curve.error + 1e-300):
            roots[size] = zero_crossing(curve.x, curve.values - level)
        else:
            missing[size] = f"its curve does not cross {level:g} within its errors"

    def root(size: int, curve: Series | None, smooth: bool = True) -> float:
        if curve is None or not curve.y.min() < level < curve.y.max():
            return roots[size][0]
        return zero_crossing(curve.x, curve.values[:1] - level, smooth)[0]

    moved = {key: [root(size, other.get(size)) for size in roots] for key, other in others.items()}
    moved["interpolation", "straight lines"] = [root(size, curves[size], False) for size in roots]
    return replace(extrapolate_places(study, roots, moved), missing=missing)


def extrapolate_places(
    study: Study, places: Mapping[int, Floats], moved: Mapping[tuple[str, str], list[float]]
) -> Extrapolation:
    """From each size's resampled T(L). `moved` has T(L) under other choices, in the same order."""
    crossings = {}
    for i, (size, resampled) in enumerate(places.items()):
        shift = systematic(resampled[0], (Variant(*key, moved[key][i]) for key in moved))
        crossings[size] = Estimate(resampled[0], resampled[1:].std(ddof=1), shift)
    if len(places) < FEWEST_SIZES:
        reason = f"extrapolation needs a crossing at {FEWEST_SIZES} sizes, not {len(places)}"
        return Extrapolation(crossings, reason=reason)

    sizes, values = np.array(list(places), float), np.column_stack(list(places.values()))
    free = _LEAST_POWER, study.dim
    line = extrapolate(sizes, values, *free)
    variants = [
        Variant(*key, extrapolate(sizes, values - values[0] + moved[key], *free).intercept)
        for key in moved
    ]
    without_smallest = free if len(sizes) > FEWEST_SIZES else (line.power, line.power)
    forms = {
        "a straight line in 1/L": extrapolate(sizes, values, 1, 1),
        "without the smallest size": extrapolate(sizes[1:], values[:, 1:], *without_smallest),
    }
    variants += [Variant("form", choice, form.intercept) for choice, form in forms.items()]
    threshold = Estimate(line.intercept, line.error, systematic(line.intercept, variants))
    return Extrapolation(crossings, line=line, variants=variants, threshold=threshold)
