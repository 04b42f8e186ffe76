"""PCA's estimate. Its figures follow the paper's 4 and 5."""

from dataclasses import replace

import numpy as np

from spinperc_flows.analysis.controls import MIDPOINT, STEEPEST, what_it_added
from spinperc_flows.analysis.learner import Extrapolation
from spinperc_flows.analysis.pca import PcaResult, estimate_pca
from spinperc_flows.analysis.transition import steepest_points
from spinperc_flows.estimators.base import Estimator, Evidence, Finding
from spinperc_flows.estimators.learners import details_and_tables, extrapolation_panels
from spinperc_flows.figures.chart import Chart, Panel, Trace, size_traces, wide_rows


def estimate(evidence: Evidence) -> Finding:
    study, fits = evidence.study, evidence.measurements.pca
    found = estimate_pca(study, fits, evidence.observables)
    if evidence.objection:
        found = replace(found, extrapolation=Extrapolation(reason=evidence.objection))
    by_size = {
        fit.size: {
            "low": min(fit.fitted),
            "high": max(fit.fitted),
            "pearson": found.pearsons.get(fit.size),
            "explained_variance_ratio": list(fit.explained_variance_ratio),
        }
        for fit in fits
    }
    controls = {
        MIDPOINT: {fit.size: (min(fit.fitted) + max(fit.fitted)) / 2 for fit in fits},
        STEEPEST: steepest_points(study, evidence.observables, by_size),
    }
    crossings = found.extrapolation.crossings
    added = what_it_added("PCA", "its window", study.system.symbol, crossings, controls)
    details, tables = details_and_tables("pca", found.extrapolation, by_size, controls)
    details = {"pearson": found.pearson, "added": added} | details
    tables["pca_components"] = wide_rows(found.components)
    charts = _charts(evidence, found) if found.curves else []
    return Finding(
        {"threshold": found.threshold},
        found.reason,
        [],
        details,
        charts,
        tables,
        found,
        found.curves,
    )


def _charts(evidence: Evidence, pca: PcaResult) -> list[Chart]:
    fits, symbol = evidence.measurements.pca, evidence.study.system.symbol
    name, size = "⟨|K₁|⟩ less its mean" if pca.folded else "⟨K₁⟩", fits[-1].size
    inside = np.isin(pca.curves[size].x, fits[-1].fitted)
    component, order = pca.curves[size][inside], pca.order[size][inside]
    label = "⟨sites in the cluster⟩"
    if evidence.study.input == "spins":
        label = "⟨|m|⟩" if pca.folded else "⟨sites that are up⟩"
    title = f"Pearson r = {pca.pearsons[size]:.6f}" if size in pca.pearsons else ""
    trace = Trace(f"L = {size}", component.y, order.y, order.error, size=size)

    fitted = [x for fit in fits for x in fit.fitted]
    traces = size_traces(pca.curves, between=(min(fitted), max(fitted)))
    panels = [Panel(symbol, name, traces, "First principal component", level=0)]
    return [
        Chart("pca_correlation", [Panel(name, label, [trace], title)], evidence.sizes),
        Chart("pca", [*panels, *extrapolation_panels(pca.extrapolation, symbol)], evidence.sizes),
    ]


ESTIMATOR = Estimator("Principal component analysis", 3, estimate)
