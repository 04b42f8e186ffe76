"""The percolation threshold and the clusters' exponents, from wrapping or spanning."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from spinperc_core.observables import OBSERVABLES
from spinperc_flows.analysis.exponents import ClusterExponents, cluster_exponents
from spinperc_flows.analysis.wrapping import WrappingResult, estimate_wrapping
from spinperc_flows.estimators.base import Estimator, Evidence, Finding
from spinperc_flows.figures.chart import Chart, Panel, Rows, Trace
from spinperc_flows.figures.crossing import crossing_panels
from spinperc_flows.universality import BALANCE
from spinperc_scaling.estimate import NoEstimateError
from spinperc_scaling.result import Collapse

_EXPONENTS = ("fractal_dimension", "beta_over_nu", "gamma_over_nu", "tau")
_PROBABILITIES = {BALANCE: "Critical polynomial"} | {each.name: each.title for each in OBSERVABLES}


def estimate(evidence: Evidence) -> Finding:
    study, system = evidence.study, evidence.study.system
    if evidence.objection:
        curves = evidence.observables[f"wrap_{system.axes}"]
        found = WrappingResult(Collapse(reason=evidence.objection), curves)
    else:
        at_roots = evidence.measurements.at_roots
        found = estimate_wrapping(
            study, evidence.observables, evidence.choices, lambda: evidence.binder, at_roots
        )
        found = replace(found, collapse=evidence.order.without_nu(found.collapse))
    estimates = {"threshold": found.threshold, "nu": found.nu} | dict.fromkeys(_EXPONENTS)
    reason, checks, exponents = found.reason, found.collapse.checks, None
    if found.threshold and found.nu:
        try:
            exponents = cluster_exponents(
                study, evidence.observables, found.threshold, found.nu, evidence.choices
            )
            estimates, checks = estimates | exponents.estimates, checks + exponents.checks
            if estimates["tau"] is None:
                reason = "no γ/ν or τ, as the mean cluster size does not collapse"
        except NoEstimateError as error:
            reason = f"no exponents of the clusters: {error}"
    crossings = found.crossings.items()
    collapse = found.collapse.to_dict()
    details: dict[str, Any] = {
        "subject": system.subject,
        "axes": system.axes,
        "method": found.method,
        "methods": {name: each.to_dict() for name, each in found.thresholds.items()},
        "roots": _roots(found),
        "crossings": [{"sizes": list(sizes), "crossing": x.to_dict()} for sizes, x in crossings],
        "collapse": collapse,
    }
    tables = {
        "wrapping_crossings": [{"small": a, "large": b, **x.to_dict()} for (a, b), x in crossings],
        "wrapping_roots": details["roots"],
        "wrapping_stability": collapse["stability"],
    }
    panels = list(_panels(evidence, found, exponents)) if found.curves else []
    charts = [Chart("wrapping", panels, evidence.sizes)] if panels else []
    if found.anchored:
        charts.append(_roots_chart(evidence, found))
    return Finding(estimates, reason, checks, details, charts, tables, found, found.curves)


def _roots(found: WrappingResult) -> Rows:
    return [
        {
            "size": root.size,
            "probability": root.name,
            "root": float(root.place[0]),
            "error": float(root.place[1:].std(ddof=1)),
            "samples": round(root.samples),
        }
        for root in (found.anchored.roots if found.anchored else [])
    ]


def _panels(
    evidence: Evidence, found: WrappingResult, exponents: ClusterExponents | None
) -> Iterator[Panel]:
    study = evidence.study
    label = "wrapping probability" if study.boundary == "periodic" else "spanning probability"
    yield from crossing_panels(found.curves, found.collapse, study.system.symbol, label)
    if exponents:
        yield _largest_panel(exponents)


def _roots_chart(evidence: Evidence, found: WrappingResult) -> Chart:
    assert found.anchored
    symbol, rows = evidence.study.system.symbol, _roots(found)
    panels = []
    for name in dict.fromkeys(row["probability"] for row in rows):
        traces = [
            Trace(
                f"L = {row['size']}",
                [1 / row["size"]],
                [row["root"]],
                [row["error"]],
                size=row["size"],
            )
            for row in rows
            if row["probability"] == name
        ]
        limit = found.anchored.threshold
        traces.append(
            Trace("L → ∞, with total error", [0.0], [limit.value], [limit.total], accent=True)
        )
        title = _PROBABILITIES[name]
        panels.append(Panel("1/L", f"root in {symbol}", traces, title))
    return Chart("roots", panels, evidence.sizes)


def _largest_panel(exponents: ClusterExponents) -> Panel:
    # On linear axes in the logarithms, since a decade of L is rare.
    largest, dimension = exponents.largest, exponents.estimates["fractal_dimension"]
    fitted = exponents.fitted
    x, y, error = np.log(largest.x), np.log(largest.y), largest.error / largest.y
    traces = [
        Trace(f"L = {size:g}", x[[i]], y[[i]], error[[i]], size=int(size), fitted=[size in fitted])
        for i, size in enumerate(largest.x)
    ]
    if fitted:
        sizes, sites = np.log(list(fitted.items())).T
        traces.insert(0, Trace(f"fit, of dimension {dimension}", sizes, sites, kind="line"))
    return Panel("ln L", "ln ⟨sites⟩", traces, "Largest cluster at the threshold")


ESTIMATOR = Estimator("Wrapping", 1, estimate, measures="Where the clusters percolate")
