"""A study's output: the page, its figures, the tables behind them, and results.json."""

from spinperc_flows.archive import pack
from spinperc_flows.estimators import Analysis
from spinperc_flows.report import lattices, observables
from spinperc_flows.report.output import Drawing, Output
from spinperc_flows.report.page import page
from spinperc_flows.report.summary import summarise
from spinperc_flows.report.tables import tables
from spinperc_flows.results import MAIN_FIGURES, MEASUREMENTS

__all__ = ["MAIN_FIGURES", "output_of", "render"]


def output_of(analysis: Analysis) -> Output:
    results = summarise(analysis)
    charts: list[Drawing] = [
        *(chart for found in analysis.findings.values() for chart in found.charts),
        *lattices.charts(analysis.measurements),
        *observables.charts(analysis),
    ]
    return Output(analysis.measurements.study, results, tables(analysis, results), charts)


def render(analysis: Analysis) -> dict[str, bytes]:
    """Every file by its relative path. The same analysis gives the same bytes."""
    return scan_files(analysis, output_of(analysis))


def scan_files(analysis: Analysis, output: Output) -> dict[str, bytes]:
    own = {"report.html": page(analysis, output).encode(), MEASUREMENTS: pack(analysis.measured)}
    return output.data | output.images | own
