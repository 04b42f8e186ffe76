"""The DANN's estimate. Its figure follows the paper's 6."""

from dataclasses import replace

from spinperc_flows.analysis.controls import what_it_added
from spinperc_flows.analysis.dann import DannResult, controls_of, estimate_dann
from spinperc_flows.analysis.learner import Extrapolation
from spinperc_flows.estimators.base import Estimator, Evidence, Finding
from spinperc_flows.estimators.learners import details_and_tables, extrapolation_panels
from spinperc_flows.figures.chart import Chart, Panel, size_traces, wide_rows
from spinperc_flows.figures.panels import collapse_panels
from spinperc_scaling.estimate import Estimate
from spinperc_scaling.result import Collapse


def estimate(evidence: Evidence) -> Finding:
    study, fits = evidence.study, evidence.measurements.dann
    found = estimate_dann(study, fits, evidence.observables)
    if evidence.objection:
        found = DannResult(Extrapolation(reason=evidence.objection), found.curves)
    found = replace(found, collapse=evidence.order.without_nu(found.collapse))
    by_size = {
        fit.size: {
            "low": fit.ensemble.low if fit.ensemble else None,
            "high": fit.ensemble.high if fit.ensemble else None,
            "member_ranges": fit.ensemble.member_ranges if fit.ensemble else [],
            "alternatives": [[other.low, other.high] for other in fit.alternatives],
        }
        for fit in fits
    }
    controls = controls_of(study, fits, evidence.observables)
    crossings = found.extrapolation.crossings
    added = what_it_added("The network", "its ranges", study.system.symbol, crossings, controls)
    details, tables = details_and_tables("dann", found.extrapolation, by_size, controls)
    details |= {"added": added, "collapse": found.collapse.to_dict()}
    tables["dann_outputs"] = wide_rows({"output": found.curves})
    tables["dann_stability"] = details["collapse"]["stability"]
    estimates = {"threshold": found.threshold, "nu": found.nu}
    charts = [_chart(evidence, found)] if found.curves else []
    return Finding(
        estimates, found.reason, found.collapse.checks, details, charts, tables, found, found.curves
    )


def _chart(evidence: Evidence, dann: DannResult) -> Chart:
    symbol, label = evidence.study.system.symbol, "mean probability of phase 1"
    trained = [fit.ensemble for fit in evidence.measurements.dann if fit.ensemble]
    low, high = min(each.low for each in trained), max(each.high for each in trained)
    margin = 0.6 * (high - low)
    traces = size_traces(dann.curves, between=(low - margin, high + margin))
    panels = [
        Panel(symbol, label, traces, "Output on held-out lattices", level=0.5),
        *extrapolation_panels(dann.extrapolation, symbol),
        *_collapse_panels(dann, symbol, label, high - low),
    ]
    return Chart("dann", panels, evidence.sizes)


def _collapse_panels(dann: DannResult, symbol: str, label: str, window: float) -> list[Panel]:
    """If the collapse gives no ν, the extrapolation's is tried, so that the reader sees why."""
    law = dann.extrapolation.line
    if dann.nu or not law:
        return list(collapse_panels(dann.curves, dann.collapse, symbol, label))
    attempt = Collapse(
        dann.threshold, Estimate(1 / law.power, 0), window=window, min_size=min(dann.curves)
    )
    panels = collapse_panels(dann.curves, attempt, symbol, label)
    return [replace(panel, title="Scaled with the ν of (b); no ν is found") for panel in panels]


ESTIMATOR = Estimator("Domain-adversarial network", 4, estimate)
