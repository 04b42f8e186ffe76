"""`spinperc.load`: a finished study in a notebook. Heavy libraries load only when they are used."""

import io
import json
import re
from collections.abc import Mapping
from functools import cached_property
from html import escape
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from spinperc.api.output_folder import FolderFiles
from spinperc_core.errors import InputError, NotFoundError
from spinperc_flows.results import (
    FIGURES,
    FORMAT,
    MAIN_FIGURES,
    MEASUREMENTS,
    data_uri,
    estimates_table,
    headline,
    is_estimate,
)
from spinperc_scaling.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from spinperc.api.refitting import Refit
    from spinperc_flows.measurements import Measurements


def load(folder: str | Path) -> "Results":
    """The results in a study's output folder, as `spinperc.run` returned them.

    They need nothing but that folder: no store, no services and no sampling.
    """
    return Results(Path(folder).expanduser())


class Results:
    """The fields of results.json as attributes, such as `.answer.threshold.value`."""

    answer: SimpleNamespace | None
    study: SimpleNamespace
    symbols: SimpleNamespace
    estimates: SimpleNamespace

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        self.report = self.folder / "report.html"
        self._open(FolderFiles(self.folder), str(folder))

    def _open(self, files: Mapping[str, bytes], place: str) -> None:
        """`place` says in messages where the files are."""
        self._files, self._place = files, place
        if "results.json" not in files:
            raise NotFoundError(f"{place} holds no results.json; is it a run's output folder?")
        try:
            self._text = json.dumps(_completed(json.loads(files["results.json"])))
        except ValueError as error:
            raise InputError(f"the results.json of {place} cannot be read: {error}") from None
        vars(self).update(vars(json.loads(self._text, object_hook=_as_object)))

    def to_dict(self) -> dict[str, Any]:
        return json.loads(self._text)

    @cached_property
    def scans(self) -> Mapping[float, "Results"]:
        """Those of a phase diagram, by the value of its second parameter. One scan has none."""
        line = self.to_dict().get("line", [])
        return {row["value"]: Results(self.folder / row["folder"]) for row in line}

    @cached_property
    def tables(self) -> dict[str, "DataFrame"]:
        """Every table of tables/, by its name. Each figure has one of its own name."""
        found = (re.fullmatch(r"tables/(\w+)\.csv", path) for path in sorted(self._files))
        return {match[1]: self._table(match[1]) for match in found if match}

    @cached_property
    def observables(self) -> "DataFrame":
        """A row for each `size` and `control`, with every observable and its `_error`."""
        return self._of_every_scan("observables")

    @cached_property
    def curves(self) -> "DataFrame":
        """Like `observables`, with a column for the curve that each estimator worked on."""
        return self._of_every_scan("curves")

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """Every figure of the report as a Matplotlib figure, by its name."""
        from spinperc_flows.archive import unpack
        from spinperc_flows.report.output import Drawing

        data = self._needed(FIGURES, "give Matplotlib figures")
        charts = unpack(data, list[Drawing], f"the {FIGURES} of {self._place}")
        return {chart.name: chart.figure() for chart in charts}

    @cached_property
    def measurements(self) -> "Measurements":
        """The block sums from which all estimates follow."""
        from spinperc_flows.archive import unpack
        from spinperc_flows.measurements import Measurements

        data = self._needed(MEASUREMENTS, "be refitted")
        return unpack(data, Measurements, f"the {MEASUREMENTS} of {self._place}")

    def refit(
        self,
        *,
        min_size: float | None = None,
        max_size: float | None = None,
        window: float | None = None,
        threshold: float | None = None,
        nu: float | None = None,
        omega: float | None = None,
    ) -> "Refit":
        """Analyse the study's measurements again, with these choices held fixed.

        Sizes outside `min_size` and `max_size` are left out of everything. The others are for the
        wrapping collapse: `window` is the largest distance from the threshold at the largest size.
        Every refit starts from all the measurements, and changes no file.
        """
        from spinperc.api.refitting import Refit
        from spinperc_flows.analysis.choices import Choices

        return Refit(self, Choices(min_size, max_size, window, threshold, nu, omega))

    def _needed(self, path: str, purpose: str) -> bytes:
        if path in self._files:
            return self._files[path]
        if self.to_dict().get("format") == 1:
            raise InputError(
                f"{self._place} is from spinperc 0.1.0 and cannot {purpose}, as that kept no "
                f"{path}. Its estimates, observables and tables do open. To get the rest, "
                f"run its study.toml again, into a new folder"
            )
        raise NotFoundError(f"{self._place} cannot {purpose}, as it holds no {path}")

    def _table(self, name: str) -> "DataFrame":
        import pandas

        data = self._needed(f"tables/{name}.csv", f"give its {name}")
        return pandas.read_csv(io.BytesIO(data), float_precision="round_trip")

    def _of_every_scan(self, name: str) -> "DataFrame":
        """A phase diagram's table begins with a column for its second parameter."""
        import pandas

        if not self.scans:
            return self._table(name)
        tables = {value: scan._table(name) for value, scan in self.scans.items()}
        joined = pandas.concat(tables, names=[self.study.across.parameter])
        return joined.reset_index(level=0).reset_index(drop=True)

    def _whereabouts(self) -> str:
        return f"Report: {self.report}"

    def _pictures(self) -> dict[str, bytes]:
        return {path: self._files[path] for path in MAIN_FIGURES if path in self._files}

    def __repr__(self) -> str:
        lines = [
            "  ".join(filter(None, [*row[:-1][:3], row[-1]]))
            for row in estimates_table(self.to_dict())[1]
        ]
        return "\n".join([*headline(self.to_dict()), *lines, self._whereabouts()])

    def _repr_html_(self) -> str:
        header, rows = estimates_table(self.to_dict())
        lines = [
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for tag, row in [("th", header), *(("td", row) for row in rows)]
        ]
        images = [
            f'<img alt="{PurePosixPath(path).stem}" src="{data_uri(png)}">'
            for path, png in self._pictures().items()
        ]
        answer = "".join(f"<p>{escape(line)}</p>" for line in headline(self.to_dict()))
        # <code> keeps a notebook from reading $ in a name as mathematics.
        return (
            f"<h3><code>{escape(self.study.name)}</code></h3>{answer}<table>{''.join(lines)}</table>"
            f"{''.join(images)}<p><code>{escape(self._whereabouts())}</code></p>"
        )


def _completed(results: Any) -> dict[str, Any]:
    """Those of release 0.1.0 name no answer, since they were never checked, and no symbol."""
    if not (isinstance(results, dict) and results.keys() & {"answer", "estimates"}):
        raise ValueError("spinperc did not write it")
    if results.get("format", FORMAT) > FORMAT:
        raise ValueError("a later version of spinperc wrote it; upgrade")
    if results.get("format") != 1:
        return results
    reason = "these results predate the checks on the estimates; run their study.toml again"
    symbols = {"scan": "p" if results["study"]["model"] == "site" else "T"}
    return {"answer": None, "reason": reason, "checks": [], "symbols": symbols} | results


def _as_object(fields: dict[str, Any]) -> Estimate | SimpleNamespace:
    return Estimate(**fields) if is_estimate(fields) else SimpleNamespace(**fields)
