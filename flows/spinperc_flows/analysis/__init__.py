"""From a study's measurements to its estimates. Errors come from resampling blocks of samples."""

from dataclasses import dataclass

from spinperc_flows.analysis.dann import DannResult, estimate_dann
from spinperc_flows.analysis.observables import Table, size_distributions, tabulate
from spinperc_flows.analysis.pca import PcaResult, estimate_pca
from spinperc_flows.analysis.resampling import Series, curves_of
from spinperc_flows.analysis.wrapping import WrappingResult, estimate_wrapping
from spinperc_flows.measurements import Measurements


@dataclass(frozen=True)
class Analysis:
    measurements: Measurements
    observables: Table
    reweighted: Table
    size_distributions: dict[tuple[int, float], Series]  # by size and control value
    pca: PcaResult
    dann: DannResult
    wrapping: WrappingResult


def analyse(measurements: Measurements) -> Analysis:
    """The same measurements always give the same analysis."""
    study, points = measurements.study, measurements.points
    observables = tabulate(study, curves_of(points))
    return Analysis(
        measurements,
        observables,
        tabulate(study, measurements.reweighted),
        size_distributions(study, points),
        estimate_pca(study, measurements.pca, observables),
        estimate_dann(study, measurements.dann, observables),
        estimate_wrapping(study, points),
    )
