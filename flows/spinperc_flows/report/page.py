"""report.html, which holds its figures and fetches nothing."""

from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from spinperc_flows.estimators import Analysis, all_estimators
from spinperc_flows.figures.chart import Rows
from spinperc_flows.report.references import is_papers, is_papers_system
from spinperc_flows.results import data_uri, estimates_table, headline
from spinperc_flows.study import Study
from spinperc_scaling.estimate import Estimate


def page(analysis: Analysis, results: dict[str, Any], files: dict[str, bytes]) -> str:
    study = analysis.measurements.study
    return (
        _environment(study, results, files)
        .get_template("report.html")
        .render(
            analysis=analysis,
            titles={name: estimator.title for name, estimator in all_estimators().items()},
            sampling=_sampling(results["diagnostics"]),
            papers=is_papers(study),
            papers_system=is_papers_system(study),
        )
    )


def line_page(study: Study, results: dict[str, Any], files: dict[str, bytes]) -> str:
    return _environment(study, results, files).get_template("line.html").render()


def _environment(study: Study, results: dict[str, Any], files: dict[str, bytes]) -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.filters["data_uri"] = data_uri
    environment.filters["statistical"] = lambda fields: Estimate(fields["value"], fields["error"])
    environment.globals.update(files=files, study=study, x=study.system.symbol, results=results)
    environment.globals.update(headline=headline(results), estimates=estimates_table(results))
    return environment


def _sampling(diagnostics: Rows) -> Rows:
    """One row for each size, with the worst of its points."""
    rows = []
    for size, group in groupby(diagnostics, key=lambda point: point["size"]):
        points = list(group)
        row = {
            "size": size,
            "points": len(points),
            "low": points[0]["control"],
            "high": points[-1]["control"],
            "samples": sum(point["samples"] for point in points),
        }
        for name in ("device", "updates"):
            row[name] = ", ".join(sorted({point.get(name, "imported") for point in points}))
        for name in ("warmup", "spacing", "tau_steps", "tau_energy", "tau_magnetization"):
            known = [point[name] for point in points if point.get(name) is not None]
            row[name] = f"{round(max(known), 2):g}" if known else "–"
        rows.append(row)
    return rows
