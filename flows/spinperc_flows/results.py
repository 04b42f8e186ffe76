"""A finished study, read back from its output folder."""

import base64
import json
from html import escape
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from spinperc_core.errors import NotFoundError
from spinperc_scaling.checks import Check
from spinperc_scaling.estimate import Estimate

# A figure is written only if its estimator had data.
MAIN_FIGURES = ("figures/line.png", "figures/wrapping.png", "figures/pca.png", "figures/dann.png")

_ESTIMATORS = {"pca": "PCA", "dann": "DANN"}  # the others go by their keys
_QUANTITIES = {
    "threshold": "threshold",
    "latent_heat": "latent heat",
    "nu": "ν",
    "fractal_dimension": "fractal dimension",
    "beta_over_nu": "β/ν",
    "gamma_over_nu": "γ/ν",
    "tau": "τ",
}


def headline(results: dict[str, Any]) -> list[str]:
    """The answer, and then each check that failed, as sentences."""
    answer, reason = results["answer"], results["reason"]
    if "line" in results:
        found = sum(row["threshold"] is not None for row in results["line"])
        symbols = results["symbols"]
        first = f"Answer: a line of thresholds in {symbols['scan']}, found at {found} of "
        first += f"{len(results['line'])} values of {symbols['across']}."
    elif answer:
        what = "a first-order transition at" if answer["order"] == "first" else "the threshold is"
        first = f"Answer: {what} {results['symbols']['scan']} = {Estimate(**answer['threshold'])}"
        if answer["order"] == "first":
            heat = results["estimates"]["thermal"]["latent_heat"]
            first += f", with a latent heat of {Estimate(**heat)}"
        first += f", with ν = {Estimate(**answer['nu'])}." if answer["nu"] else "."
    else:
        first = f"No answer: {reason}."
    failed = [Check(**check) for check in results["checks"] if not check["passed"]]
    unsaid = [check for check in failed if answer or str(check) != reason]
    return [first, *(f"Failed check, {check.name}: {check}." for check in unsaid)]


def _with_answer(results: dict[str, Any]) -> dict[str, Any]:
    """A results.json that names no answer, as those of release 0.1.0, was never checked."""
    reason = "these results predate the checks on the estimates; run their study.toml again"
    return {"answer": None, "reason": reason, "checks": []} | results


def estimates_table(results: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """The header and rows of the estimates in a results.json, as plain text."""
    if "line" in results:
        return _line_table(results)
    rows: list[list[str]] = []
    for key, found in results["estimates"].items():
        estimator, references = (
            _ESTIMATORS.get(key, key.capitalize()),
            results["references"].get(key, {}),
        )
        own = [name for name, value in found.items() if _is_estimate(value)]
        for name in dict.fromkeys([*(name for name in _QUANTITIES if name in found), *own]):
            quantity = _QUANTITIES.get(name, name.replace("_", " "))
            if found[name] is None:
                if not rows or rows[-1][:3:2] != [estimator, "none"]:  # one reason covers the rest
                    rows.append([estimator, quantity, "none", "", "", found["reason"]])
                continue
            estimate = Estimate(**found[name])
            errors = [f"{error:.2g}" for error in (estimate.error, estimate.systematic)]
            note = references.get(name, "")
            rows.append([estimator, quantity, str(estimate), *errors, note])
        if found.get("pearson") is not None:
            pearson = f"{found['pearson']:.6f}"
            rows.append([estimator, "Pearson r", pearson, "", "", references.get("pearson", "")])
    return ["Estimator", "Quantity", "Estimate", "Statistical", "Systematic", "Note"], rows


def _line_table(results: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    rows = []
    for row in results["line"]:
        estimates = (
            str(Estimate(**row[key])) if row[key] else "none" for key in ("threshold", "nu")
        )
        note = "" if row["nu"] else row["reason"]
        rows.append([f"{row['value']:g}", *estimates, note])
    return [results["symbols"]["across"], results["symbols"]["scan"], "ν", "Note"], rows


def _is_estimate(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"value", "error", "systematic"}


def data_uri(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _as_object(fields: dict[str, Any]) -> Estimate | SimpleNamespace:
    return Estimate(**fields) if _is_estimate(fields) else SimpleNamespace(**fields)


class Results:
    """The fields of results.json as attributes, such as `.answer.threshold.value`."""

    answer: SimpleNamespace | None
    study: SimpleNamespace
    estimates: SimpleNamespace

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        self.report = self.folder / "report.html"
        try:
            text = (self.folder / "results.json").read_text(encoding="utf-8")
        except FileNotFoundError:
            raise NotFoundError(f"{folder} holds no results.json; is it a run's output?") from None
        self._text = json.dumps(_with_answer(json.loads(text)))
        vars(self).update(vars(json.loads(self._text, object_hook=_as_object)))

    def to_dict(self) -> dict[str, Any]:
        return json.loads(self._text)

    def __repr__(self) -> str:
        lines = [
            "  ".join(filter(None, [*row[:3], row[-1]]))
            for row in estimates_table(self.to_dict())[1]
        ]
        return "\n".join([*headline(self.to_dict()), *lines, f"Report: {self.report}"])

    def _repr_html_(self) -> str:
        header, rows = estimates_table(self.to_dict())
        lines = [
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for tag, row in [("th", header), *(("td", row) for row in rows)]
        ]
        figures = [path for name in MAIN_FIGURES if (path := self.folder / name).exists()]
        images = [
            f'<img alt="{path.stem}" src="{data_uri(path.read_bytes())}">' for path in figures
        ]
        answer = "".join(f"<p>{escape(line)}</p>" for line in headline(self.to_dict()))
        # <code> keeps a notebook from reading $ in a name as mathematics.
        return (
            f"<h3><code>{escape(self.study.name)}</code></h3>{answer}<table>{''.join(lines)}</table>"
            f"{''.join(images)}<p>Report: <code>{escape(str(self.report))}</code></p>"
        )
