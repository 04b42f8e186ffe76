"""The DANN's estimate. Its figure follows the paper's 6."""

from dataclasses import replace

from spinperc_flows.analysis.dann import DannResult, estimate_dann
from spinperc_flows.analysis.learner import Extrapolation
from spinperc_flows.estimators.base import Estimator, Evidence, Finding
from spinperc_flows.estimators.learners import details_and_tables
from spinperc_flows.figures.chart import Chart, Panel, size_traces, wide_rows
from spinperc_flows.figures.panels import collapse_panels, extrapolation_panels


def estimate(evidence: Evidence) -> Finding:
    fits = evidence.measurements.dann
    found = estimate_dann(evidence.study, fits, evidence.observables)
    if evidence.objection:
        found = DannResult(Extrapolation(reason=evidence.objection), found.curves)
    found = replace(found, collapse=evidence.order.without_nu(found.collapse))
    by_size = {
        fit.size: {
            "low": fit.ensemble.low if fit.ensemble else None,
            "high": fit.ensemble.high if fit.ensemble else None,
            "alternatives": [[other.low, other.high] for other in fit.alternatives],
        }
        for fit in fits
    }
    details, tables = details_and_tables("dann", found.extrapolation, by_size)
    details["collapse"] = found.collapse.to_dict()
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
        *collapse_panels(dann.curves, dann.collapse, symbol, label),
    ]
    return Chart("dann", panels, evidence.sizes)


ESTIMATOR = Estimator("Domain-adversarial network", 4, estimate)
