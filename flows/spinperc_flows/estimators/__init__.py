"""From a study's measurements to its answer. Each module here with an ESTIMATOR takes part."""

import pkgutil
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from spinperc_core.models.imported import States
from spinperc_flows.analysis.choices import FREE, Choices
from spinperc_flows.analysis.equilibrium import check_samples
from spinperc_flows.analysis.observables import Table, size_distributions, tabulate
from spinperc_flows.analysis.order import CONTINUOUS, FIRST, Order, examine_order
from spinperc_flows.analysis.resampling import Series, curves_of
from spinperc_flows.estimators.base import Estimator, Evidence, Finding
from spinperc_flows.measurements import Measurements
from spinperc_scaling.blas import one_blas_thread
from spinperc_scaling.checks import Check
from spinperc_scaling.estimate import Estimate


def all_estimators() -> dict[str, Estimator]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    modules = {name: import_module(f"{__name__}.{name}") for name in names}
    found = {name: each.ESTIMATOR for name, each in modules.items() if hasattr(each, "ESTIMATOR")}
    return dict(sorted(found.items(), key=lambda item: item[1].place))


@dataclass(frozen=True)
class Answer:
    """The estimate to quote. `order` is None if the data cannot tell."""

    estimator: str
    threshold: Estimate
    nu: Estimate | None
    order: str | None


@dataclass(frozen=True)
class Analysis:
    """`checks` are those that the answer rests on. `reason` says what it lacks, and why.

    `measured` is the input. `measurements` are its chosen sizes, in blocks that are independent.
    """

    measurements: Measurements
    observables: Table
    reweighted: Table
    size_distributions: dict[tuple[int, float], Series]  # by size and control value
    findings: dict[str, Finding]
    answer: Answer | None
    reason: str | None
    checks: list[Check]
    measured: Measurements
    choices: Choices

    def __getitem__(self, estimator: str) -> Any:
        return self.findings[estimator].result


@one_blas_thread()
def analyse(measured: Measurements, choices: Choices = FREE) -> Analysis:
    """The same measurements always give the same analysis."""
    measurements, checks, objection = check_samples(choices.kept(measured))
    study, points = measurements.study, measurements.points
    observables = tabulate(study, curves_of(points))
    order = Order() if objection else examine_order(measurements)
    evidence = Evidence(measurements, observables, order, objection, choices)
    findings = {
        name: estimator.estimate(evidence)
        for name, estimator in all_estimators().items()
        if observables.keys() >= set(estimator.needs)
    }

    # Only wrapping measures the percolation threshold, so a learner never stands in for it. At a
    # first-order transition the clusters jump with the energy, which may place it better.
    wrapping, chosen = findings["wrapping"].estimates["threshold"], "wrapping"
    governed = order.governs(wrapping)
    if governed and order.kind == FIRST and not _is_sharper(wrapping, order.threshold):
        chosen = "thermal"
    found, answer = findings[chosen], None
    if threshold := found.estimates["threshold"]:
        kind = order.kind if governed else CONTINUOUS
        if study.system.kind is States:  # with no energy, nothing has tested it
            kind = None
        answer = Answer(chosen, threshold, found.estimates["nu"], kind)
    return Analysis(
        measurements,
        observables,
        tabulate(study, measurements.reweighted, reweighted=True),
        size_distributions(study, points),
        findings,
        answer,
        found.reason,
        checks + order.checks + found.checks,
        measured,
        choices,
    )


def _is_sharper(wrapping: Estimate | None, thermal: Estimate | None) -> bool:
    if not (wrapping and thermal):
        return False
    return (
        wrapping.total < thermal.total and abs(wrapping.value - thermal.value) < 2 * thermal.total
    )
