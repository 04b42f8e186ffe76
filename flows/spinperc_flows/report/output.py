"""The numbers and figures of one folder of results, and the files that hold them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from spinperc_flows.archive import pack
from spinperc_flows.figures.canvas import image
from spinperc_flows.figures.chart import Chart, Rows
from spinperc_flows.report.lattices import Gallery
from spinperc_flows.report.summary import as_json
from spinperc_flows.report.tables import as_csv
from spinperc_flows.results import FIGURES
from spinperc_flows.study import Study
from spinperc_flows.study_file import study_toml

Drawing = Chart | Gallery


@dataclass(frozen=True)
class Output:
    study: Study
    results: dict[str, Any]
    tables: dict[str, Rows]
    charts: list[Drawing]

    @cached_property
    def data(self) -> dict[str, bytes]:
        """The files that need no drawing, by their paths."""
        sheets = {chart.name: chart.table() for chart in self.charts} | self.tables
        return {
            "results.json": as_json(self.results),
            "study.toml": study_toml(self.study).encode(),
            FIGURES: pack(self.charts),
        } | {f"tables/{name}.csv": as_csv(rows) for name, rows in sheets.items() if rows}

    @cached_property
    def images(self) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for chart in self.charts:
            figure = chart.figure()
            files |= {
                f"figures/{chart.name}.{kind}": image(figure, kind) for kind in ("png", "pdf")
            }
        return files
