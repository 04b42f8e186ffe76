"""report.html, which holds its figures and its downloads, runs no script and fetches nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import tomli_w
from jinja2 import Environment, PackageLoader, StrictUndefined

from spinperc_core.models.built_in import BUILT_IN
from spinperc_flows.estimators import Analysis, all_estimators
from spinperc_flows.report.opening import clusters_in_words, listed
from spinperc_flows.report.output import Output
from spinperc_flows.report.references import is_papers, is_papers_system
from spinperc_flows.report.sampling import sampling_rows
from spinperc_flows.results import data_uri, estimates_table, estimator_name, quantities, quoted
from spinperc_flows.study import Study
from spinperc_scaling.estimate import Estimate

_KINDS = {
    ".csv": "text/csv",
    ".json": "application/json",
    ".pdf": "application/pdf",
    ".toml": "application/toml",
}
_LEARNERS_SEE = {
    "largest": "the mask of the largest cluster",
    "largest-minority": "the mask of the largest minority cluster",
    "spins": "the raw lattice",
}


@dataclass(frozen=True)
class Enclosures:
    """The files of one output, as a page holds them. The names of downloads take the `prefix`."""

    output: Output
    prefix: str = ""

    def __contains__(self, path: str) -> bool:
        return path in self.output.data or path in self.output.images

    def download(self, path: str) -> dict[str, str]:
        """The attributes of a link that saves the file."""
        data, file = (self.output.data | self.output.images)[path], PurePosixPath(path)
        return {"download": self.prefix + file.name, "href": data_uri(data, _KINDS[file.suffix])}

    def figure(self, name: str) -> dict[str, Any]:
        """Each panel is an image of its own, so that panels wrap on a phone and across pages."""
        (chart,) = (chart for chart in self.output.charts if chart.name == name)
        tiles = chart.cells.cut(self.output.images[f"figures/{name}.png"])
        return {"panels": map(data_uri, tiles), "columns": chart.cells.columns, "key": chart.key()}


def page(analysis: Analysis, output: Output) -> str:
    study, measurements = output.study, analysis.measurements
    # A learner is an estimator whose fits are among the measurements, under its name.
    learners = [name for name in analysis.findings if hasattr(measurements, name)]
    return _render(
        "report.html",
        output,
        [analysis],
        analysis=analysis,
        quantities=quantities(output.results),
        learners=[name for name in learners if getattr(measurements, name)],
        idle=[name for name in learners if not getattr(measurements, name)],
        papers=is_papers(study),
        papers_system=is_papers_system(study),
    )


def line_page(output: Output, scans: Sequence[tuple[Analysis, Output]]) -> str:
    parts = [
        {
            "analysis": analysis,
            "results": scan.results,
            "quantities": quantities(scan.results),
            "files": Enclosures(scan, f"scan{number}_"),
        }
        for number, (analysis, scan) in enumerate(scans, 1)
    ]
    analyses = [analysis for analysis, _ in scans]
    table = estimates_table(output.results)
    return _render("line.html", output, analyses, scans=parts, estimates=table, learners=[])


def _render(template: str, output: Output, analyses: list[Analysis], **own: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.filters["statistical"] = lambda fields: Estimate(fields["value"], fields["error"])
    environment.filters["quoted"] = quoted
    study, estimators = output.study, all_estimators()
    titles = {name: estimator.title for name, estimator in estimators.items()}
    environment.filters.update(listed=listed, estimator_name=estimator_name, title_of=titles.get)
    environment.globals.update(
        study=study,
        system=study.system,
        x=study.system.symbol,
        periodic=study.boundary == "periodic",
        clusters=clusters_in_words(study),
        seen=_LEARNERS_SEE[study.input],
        plugin=not study.imported and study.model not in BUILT_IN,
        short_toml=short_toml(study),
        results=output.results,
        files=Enclosures(output),
        estimators=estimators,
        titles=titles,
        sampling=sampling_rows([point for each in analyses for point in each.measurements.points]),
        collapses=[each["wrapping"].collapse for each in analyses],
        methods=[each["wrapping"].method for each in analyses],
        at_roots=sum(
            blocks.count
            for each in analyses
            for curve in each.measurements.at_roots.values()
            for blocks in curve.values()
        ),
        reweighted=any(each.reweighted for each in analyses),
        **own,
    )
    return environment.get_template(template).render()


def short_toml(study: Study) -> str:
    """The fields that differ from their defaults, with each list on one line."""
    text = tomli_w.dumps(study.model_dump(mode="json", exclude_defaults=True, exclude_none=True))
    return re.sub(r",\n\]", " ]", re.sub(r"\n +", " ", text))
