"""`results.refit`: a study's measurements, analysed again under other choices."""

import hashlib
from pathlib import Path

from spinperc.api.output_folder import OutputFolder
from spinperc.api.results import Results, load
from spinperc_core.errors import InputError
from spinperc_flows.analysis.choices import Choices
from spinperc_flows.estimators import Analysis, analyse
from spinperc_flows.figures.canvas import image
from spinperc_flows.report import output_of, render
from spinperc_flows.report.line import line_output, render_line
from spinperc_flows.results import MAIN_FIGURES
from spinperc_flows.study import Study


class Refit(Results):
    """Results that are in memory only, and so have no `folder` or `report`, until `save`."""

    _analysis: Analysis

    def __init__(self, source: Results, choices: Choices) -> None:
        if source.scans and choices.threshold is not None:
            raise InputError(
                "threshold: each scan of a phase diagram has its own; refit one of scans"
            )
        scans = {value: Refit(scan, choices) for value, scan in source.scans.items()}
        self.scans = scans
        self._line = {value: scan._analysis for value, scan in scans.items()}
        if scans:
            self._study = Study.model_validate(source.to_dict()["study"])
            output = line_output(self._study, self._line)
        else:
            self.measurements = source.measurements
            self._analysis = analyse(self.measurements, choices)
            output = output_of(self._analysis)
        self._open(output.data, "this refit")

    def save(self, folder: str | Path) -> Results:
        """Write its report, figures and tables to a folder of its own, and load that."""
        key = hashlib.sha256(self._text.encode()).hexdigest()
        target = OutputFolder(Path(folder).expanduser(), self.study.name, key, option="folder")
        target.check()
        target.write(render_line(self._study, self._line) if self._line else render(self._analysis))
        return load(target.path)

    def _whereabouts(self) -> str:
        held = ", ".join(f"{name}={value:g}" for name, value in self.to_dict()["choices"].items())
        return f"From refit({held}); .save(folder) writes its report."

    def _pictures(self) -> dict[str, bytes]:
        drawn = {f"figures/{name}.png": figure for name, figure in self.figures.items()}
        return {path: image(drawn[path], "png") for path in MAIN_FIGURES if path in drawn}
