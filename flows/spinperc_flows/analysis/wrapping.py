"""The percolation threshold, from the probability R that a cluster winds round the lattice."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from spinperc_flows.analysis.advice import advice_for
from spinperc_flows.analysis.choices import FREE, Choices
from spinperc_flows.analysis.crossover import allow_for_crossover, collapse_binder
from spinperc_flows.analysis.observables import Table
from spinperc_flows.analysis.resampling import Series, for_collapse, stacked
from spinperc_flows.study import Study
from spinperc_scaling.collapse import collapse_curves
from spinperc_scaling.crossing import size_crossings
from spinperc_scaling.estimate import Estimate
from spinperc_scaling.result import Collapse


@dataclass(frozen=True)
class WrappingResult:
    """`crossings` are by pair of sizes."""

    collapse: Collapse
    curves: dict[int, Series] = field(default_factory=dict)
    crossings: dict[tuple[int, int], Estimate] = field(default_factory=dict)

    @property
    def threshold(self) -> Estimate | None:
        return self.collapse.threshold

    @property
    def nu(self) -> Estimate | None:
        return self.collapse.nu

    @property
    def reason(self) -> str | None:
        return self.collapse.reason


def estimate_wrapping(
    study: Study,
    observables: Table,
    choices: Choices = FREE,
    binder: Callable[[], Collapse] | None = None,
) -> WrappingResult:
    """`binder` gives the collapse of the Binder cumulant, for a caller that needs it too."""
    curves = observables[f"wrap_{study.system.axes}"]
    table, replicas = for_collapse(curves, study.system.shares_samples)
    if not len(table):
        return WrappingResult(Collapse(reason="the points have too few lattices to give errors"))

    def collapse_from(min_size: float) -> Collapse:
        options, kept = choices.options(study), table.size >= min_size
        correlated = None if replicas is None else replicas[:, kept]
        return collapse_curves(table[kept], options, advice_for(study), correlated)

    binder = binder or partial(collapse_binder, study, observables)
    collapse = allow_for_crossover(study, observables, collapse_from, binder)
    return WrappingResult(collapse, curves, size_crossings(stacked(curves)[0]))
