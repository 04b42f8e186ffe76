"""What a results.json says, in words and rows, for the terminal, the Prefect UI and the report."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from spinperc_scaling.checks import Check
from spinperc_scaling.estimate import Estimate

FORMAT = 2
MEASUREMENTS, FIGURES = "measurements.npz", "figures.npz"  # what a notebook refits, and redraws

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
    "tau": "Fisher τ",
    "pearson": "Pearson r",
}


def headline(results: dict[str, Any]) -> list[str]:
    """The answer, and then each check that failed, as sentences."""
    answer, reason = results["answer"], results["reason"]
    if "line" in results:
        first = f"Answer: {line_in_words(results)}."
    elif answer:
        first = f"Answer: {answer_in_words(results)}."
    else:
        first = f"No answer: {reason}."
    failed = [Check(**check) for check in results["checks"] if not check["passed"]]
    unsaid = [check for check in failed if answer or str(check) != reason]
    return [first, *(f"Failed check, {check.name}: {check}." for check in unsaid)]


def line_in_words(results: dict[str, Any]) -> str:
    line, symbols = results["line"], results["symbols"]
    found = sum(row["threshold"] is not None for row in line)
    where = f"{found} of {len(line)} values of {symbols['across']}"
    return f"a line of thresholds in {symbols['scan']}, found at {where}"


def answer_in_words(results: dict[str, Any], threshold: str = "the threshold") -> str:
    answer = results["answer"]
    place = f"{results['symbols']['scan']} = {quoted(answer['threshold'])}"
    if answer["order"] == "first":
        heat = quoted(results["estimates"]["thermal"]["latent_heat"])
        return f"a first-order transition at {place}, with a latent heat of {heat}"
    with_nu = f", with ν = {quoted(answer['nu'])}" if answer["nu"] else ""
    return f"{threshold} is {place}{with_nu}"


def quoted(fields: dict[str, float]) -> str:
    estimate = Estimate(**fields)
    return str(estimate) if estimate.total else f"{estimate.value:.10g} (held fixed)"


@dataclass(frozen=True)
class Quantity:
    """One number of one estimator, by their keys. The note of one that is None is the reason."""

    estimator: str
    name: str
    value: Estimate | float | None
    note: str

    @property
    def label(self) -> str:
        return _QUANTITIES.get(self.name, self.name.replace("_", " "))

    def cells(self) -> list[str]:
        """The estimate, and its statistical and systematic errors."""
        if self.value is None:
            return ["none", "", ""]
        if not isinstance(self.value, Estimate):
            return [f"{self.value:.6f}", "", ""]
        errors = (f"{error:.2g}" for error in (self.value.error, self.value.systematic))
        return [quoted(self.value.to_dict()), *errors]


def quantities(results: dict[str, Any]) -> list[Quantity]:
    """Those of the answer's estimator come first."""
    first = results["answer"]["estimator"] if results["answer"] else "wrapping"
    listed: list[Quantity] = []
    for key in sorted(results["estimates"], key=lambda key: key != first):
        found, references = results["estimates"][key], results["references"].get(key, {})
        explained = False
        for name, value in _numbers(found):
            if value is not None:
                listed.append(Quantity(key, name, value, references.get(name, "")))
            elif not explained:  # one reason covers all that are missing
                listed.append(Quantity(key, name, None, found["reason"] or ""))
                explained = True
    return listed


def _numbers(found: dict[str, Any]) -> Iterator[tuple[str, Estimate | float | None]]:
    """A list of several, such as `thresholds`, takes the place of its singular."""
    own = [name for name, value in found.items() if is_estimate(value)]
    for name in dict.fromkeys([*(name for name in _QUANTITIES if name in found), *own]):
        several = found.get(f"{name}s", [])
        if len(several) > 1:
            yield from ((f"{name}_{i}", Estimate(**each)) for i, each in enumerate(several, 1))
        elif is_estimate(found[name]):
            yield name, Estimate(**found[name])
        else:
            yield name, found[name]


def estimates_table(results: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """The header and rows of the estimates in a results.json, as plain text."""
    if "line" in results:
        return _line_table(results)
    rows = [
        [estimator_name(each.estimator), each.label, *each.cells(), each.note]
        for each in quantities(results)
    ]
    return ["Estimator", "Quantity", "Estimate", "Statistical", "Systematic", "Note"], rows


def estimator_name(key: str) -> str:
    return _ESTIMATORS.get(key, key.capitalize())


def _line_table(results: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    rows = []
    for row in results["line"]:
        estimates = (quoted(row[key]) if row[key] else "none" for key in ("threshold", "nu"))
        note = "" if row["nu"] else row["reason"]
        rows.append([f"{row['value']:g}", *estimates, note])
    return [results["symbols"]["across"], results["symbols"]["scan"], "ν", "Note"], rows


def is_estimate(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"value", "error", "systematic"}


def data_uri(data: bytes, kind: str = "image/png") -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
