"""From a study's measurements to its estimates. Errors come from resampling blocks of samples."""

from dataclasses import dataclass, replace

from spinperc_flows.analysis.dann import DannResult, estimate_dann
from spinperc_flows.analysis.equilibrium import check_samples
from spinperc_flows.analysis.learner import Extrapolation
from spinperc_flows.analysis.observables import Table, size_distributions, tabulate
from spinperc_flows.analysis.pca import PcaResult, estimate_pca
from spinperc_flows.analysis.resampling import Series, curves_of
from spinperc_flows.analysis.wrapping import (
    WrappingResult,
    estimate_wrapping,
    with_fractal_dimension,
)
from spinperc_flows.measurements import Measurements
from spinperc_scaling.checks import Check
from spinperc_scaling.result import Collapse


@dataclass(frozen=True)
class Analysis:
    """`checks` are those that the wrapping estimate, which is the study's answer, rests on."""

    measurements: Measurements
    observables: Table
    reweighted: Table
    size_distributions: dict[tuple[int, float], Series]  # by size and control value
    pca: PcaResult
    dann: DannResult
    wrapping: WrappingResult
    checks: list[Check]


def analyse(measurements: Measurements) -> Analysis:
    """The same measurements always give the same analysis."""
    measurements, checks, objection = check_samples(measurements)
    study, points = measurements.study, measurements.points
    observables = tabulate(study, curves_of(points))
    pca = estimate_pca(study, measurements.pca, observables)
    dann = estimate_dann(study, measurements.dann, observables)
    if objection:  # the curves are still drawn
        pca = replace(pca, extrapolation=Extrapolation(reason=objection))
        dann = DannResult(Extrapolation(reason=objection), dann.curves)
        curves = observables[f"wrap_{study.axes}"]
        wrapping = WrappingResult(Collapse(reason=objection), curves=curves)
    else:
        wrapping = with_fractal_dimension(study, observables, estimate_wrapping(study, observables))
    return Analysis(
        measurements,
        observables,
        tabulate(study, measurements.reweighted, reweighted=True),
        size_distributions(study, points),
        pca,
        dann,
        wrapping,
        checks + wrapping.collapse.checks,
    )
