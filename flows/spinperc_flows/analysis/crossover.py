"""Whether the lattices are larger than the spins' own correlation length at the threshold.

If they are not, the wrapping curves cross cleanly at a place that belongs to neither the thermal
nor the percolation transition, and that moves too slowly with L for the curves to show it. The
susceptibility does show it: χ ∝ L^κ with κ near 2 while the spins are critical, and κ = 0 beyond.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spinperc_flows.analysis.advice import advice_for
from spinperc_flows.analysis.observables import Table
from spinperc_flows.analysis.resampling import Series, stacked
from spinperc_flows.refusals import FEWEST_SIZES
from spinperc_flows.study import Study
from spinperc_flows.system import BOND_PROBABILITY
from spinperc_scaling.checks import Check
from spinperc_scaling.collapse import Options, collapse_curves
from spinperc_scaling.diagnosis import check_statistics
from spinperc_scaling.estimate import Estimate
from spinperc_scaling.result import Collapse

NAME = "sizes beyond the correlation length"
_SATURATED, _CRITICAL = 0.5, 1.0  # of κ; between them the allowance sets in gradually
_APART = 2 / 3  # of the window; transitions so far apart differ, and ν is then that of neither
_FROZEN = 0.01  # a χ below this is that of a few stray spins, whose growth is noise


def collapse_binder(study: Study, observables: Table) -> Collapse:
    """The spins' own transition."""
    return collapse_curves(stacked(observables["binder"])[0], Options(), advice_for(study))


def allow_for_crossover(
    study: Study,
    observables: Table,
    collapse_from: Callable[[int], Collapse],
    binder: Callable[[], Collapse],
) -> Collapse:
    """`collapse_from` fits the sizes from a given one up. `binder` is called only if needed."""
    fit = collapse_from(0)
    # These clusters are the correlations.
    one_length = study.clusters == "fk" and not study.system.in_field
    if one_length or not fit.threshold or "susceptibility" not in observables:
        return fit
    growths = _growths(observables["susceptibility"], fit.threshold.value)
    if not growths:
        return fit
    growth = growths[max(growths)]
    detail = f"at the threshold χ grows as L^{growth:z.2f}"
    if growth > _SATURATED:
        return _within_one_length(study, binder, fit, growth, detail)
    sizes = sorted(observables["susceptibility"])
    # The first doubling without critical growth begins at the size to start from.
    first = min(size for size in growths if growths[size] < _CRITICAL)
    smallest = min(_nearest_to_half(first, sizes), sizes[-FEWEST_SIZES])
    if smallest > sizes[0]:
        fit = collapse_from(smallest)
        detail += f"; sizes below {smallest} are within the correlation length, and left out"
    doubled = min(growths, key=lambda size: abs(math.log(size / smallest / 2)))
    factor = 1 + float(np.interp(growths[doubled], [_SATURATED / 2, _SATURATED], [0, 2]))
    if factor > 1:
        detail += f"; but as L^{growths[doubled]:.2f} from L = {smallest}, which multiplies the "
        detail += f"systematic errors by {factor:.2g}"
    check = Check.of(NAME, factor == 1, growth, detail, advice_for(study).larger_sizes)
    threshold, nu = (
        each and replace(each, systematic=factor * each.systematic)
        for each in (fit.threshold, fit.nu)
    )
    return replace(fit, threshold=threshold, nu=nu, checks=[*fit.checks, check])


def _within_one_length(
    study: Study, binder: Callable[[], Collapse], fit: Collapse, growth: float, detail: str
) -> Collapse:
    """In a field, withhold. In none, the distance to the thermal transition counts as an error."""
    advice, thermal = advice_for(study), Collapse()
    detail = within = f"the sizes are within the spins' correlation length: {detail}"
    if _at_critical_point(study):
        detail = "the spins are at their known critical point"
        return replace(fit, checks=[*fit.checks, Check(NAME, True, growth, detail)])
    if not study.system.in_field:
        thermal = binder()
    if not (fit.threshold and thermal.threshold):
        check = Check(NAME, False, growth, detail, advice.larger_sizes)
        return Collapse(reason=str(check), checks=[*fit.checks, check])

    share = min(1, (growth - _SATURATED) / (_CRITICAL - _SATURATED))
    added = share * _gap(fit.threshold, thermal.threshold)
    if added:
        detail += (
            f", and the thermal transition at {thermal.threshold} adds {added:.2g} to the error"
        )
    else:
        detail = f"the threshold agrees with the thermal transition, at {thermal.threshold}"
    check = Check.of(NAME, not added, growth, detail, advice.larger_sizes)
    fit = replace(fit, threshold=fit.threshold.widened(added), checks=[*fit.checks, check])
    if not (fit.nu and fit.nu.total):
        return fit
    nu = fit.nu.widened(share * _gap(fit.nu, thermal.nu)) if thermal.nu else fit.nu
    if added > _APART * (fit.window or math.inf):
        return replace(fit, nu=None, reason=f"no ν, as {within}; {advice.larger_sizes}")
    statistics = check_statistics(nu, advice)
    checks = [statistics if each.name == statistics.name else each for each in fit.checks]
    if not statistics.passed:
        return replace(fit, nu=None, reason=str(statistics), checks=checks)
    return replace(fit, nu=nu, checks=checks)


def _at_critical_point(study: Study) -> bool:
    """There the correlation length is infinite on purpose, throughout a scan of the bonds."""
    system = study.system
    known = system.model.known(system.cluster_geometry.with_neighbours(None)).get("threshold")
    if system.parameter != BOND_PROBABILITY or not known:
        return False
    return math.isclose(system.model.temperature, float(known.partition("(")[0]), rel_tol=1e-5)


def _growths(susceptibility: dict[int, Series], threshold: float) -> dict[int, float]:
    """κ up to each size, from the one nearest to half of it."""
    values = {size: curve.at(threshold) for size, curve in susceptibility.items()}
    known = {size: value[0] + _FROZEN for size, value in values.items() if value is not None}
    sizes, growths = sorted(known), {}
    for large in sizes[1:]:
        small = _nearest_to_half(large, sizes)
        growths[large] = math.log(known[large] / known[small]) / math.log(large / small)
    return growths


def _nearest_to_half(size: int, sizes: list[int]) -> int:
    smaller = (other for other in sizes if other < size)
    return min(smaller, key=lambda other: abs(math.log(2 * other / size)))


def _gap(own: Estimate, thermal: Estimate) -> float:
    """The distance that the error does not yet cover. A value held fixed has none."""
    if not own.total:
        return 0.0
    return math.sqrt(max((own.value - thermal.value) ** 2 - own.total**2, 0))
