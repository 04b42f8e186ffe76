"""A study's output: the page, its figures, the tables behind them, and results.json."""

from spinperc_flows.estimators import Analysis
from spinperc_flows.figures.chart import Chart
from spinperc_flows.report import lattices, observables
from spinperc_flows.report.page import page
from spinperc_flows.report.summary import as_json, summarise
from spinperc_flows.report.tables import as_csv, tables
from spinperc_flows.results import MAIN_FIGURES

__all__ = ["MAIN_FIGURES", "render"]


def render(analysis: Analysis) -> dict[str, bytes]:
    """Every file by its relative path. The same analysis gives the same bytes.

    The study's name is the only text of the user's, and only the page and the JSON hold it.
    """
    results = summarise(analysis)
    files = {"results.json": as_json(results)}
    sheets = tables(analysis, results)
    charts: list[Chart | lattices.Gallery] = [
        *lattices.charts(analysis.measurements),
        *(chart for found in analysis.findings.values() for chart in found.charts),
        *observables.charts(analysis),
    ]
    for chart in charts:
        files |= {f"figures/{chart.name}.{kind}": data for kind, data in chart.images().items()}
        sheets[chart.name] = chart.table()
    files |= {f"tables/{name}.csv": as_csv(rows) for name, rows in sheets.items() if rows}
    files["report.html"] = page(analysis, results, files).encode()
    return files
