"""The figures of the observables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from spinperc_core.observables import OBSERVABLES
from spinperc_flows.analysis.resampling import Series
from spinperc_flows.estimators import Analysis
from spinperc_flows.estimators.base import Finding
from spinperc_flows.figures.chart import Chart, Panel, size_traces
from spinperc_flows.report.sampling import autocorrelation_panels

_TAIL = 0.05  # of a curve's rise; the transition lies between its two tails
_WIDE = 2  # a scan of so many times the transition's range gets a closer view


def charts(analysis: Analysis) -> Iterator[Chart]:
    sizes = sorted({point.size for point in analysis.measurements.points})
    groups = {}
    for kind, estimator in (("thermal", "thermal"), ("cluster", "wrapping")):
        if found := analysis.findings.get(estimator):
            whole = (-np.inf, np.inf)
            groups[f"{kind}_observables"] = _observables(analysis, found, kind == "thermal", whole)
            if near := _transition(found.curves):
                groups[f"{kind}_transition"] = _observables(
                    analysis, found, kind == "thermal", near
                )
    groups["cluster_sizes"] = _distribution(analysis)
    groups["autocorrelation"] = autocorrelation_panels(analysis.measurements)
    return (Chart(name, panels, sizes) for name, panels in groups.items() if panels)


def _transition(curves: Mapping[int, Series]) -> tuple[float, float] | None:
    """The range in which the middle size's curve rises or falls, if the scan is much wider."""
    if not curves:
        return None
    curve = curves[sorted(curves)[len(curves) // 2]]
    curve = curve[np.isfinite(curve.y)]
    if len(curve.x) < 2:
        return None
    rising = curve.y if curve.y[-1] > curve.y[0] else -curve.y
    rising = isotonic_regression(rising, weights=curve.counts).x
    tail = _TAIL * np.ptp(rising)
    low = curve.x[rising <= rising[0] + tail][-1]
    high = curve.x[rising >= rising[-1] - tail][0]
    scan = np.ptp(np.concatenate([each.x for each in curves.values()]))
    is_a_step = np.ptp(rising) > 10 * curve.error.max()
    return (low, high) if is_a_step and 0 < _WIDE * (high - low) < scan else None


def _observables(
    analysis: Analysis, found: Finding, thermal: bool, between: tuple[float, float]
) -> list[Panel]:
    """Those of the spins or of the clusters, with the threshold that was `found` for them."""
    study, panels = analysis.measurements.study, []
    for observable in (each for each in OBSERVABLES if each.thermal == thermal):
        name, title = observable.name, observable.title
        if study.boundary == "open":
            title = title.replace("Wrapping", "Spanning")
        if sampled := analysis.observables.get(name):
            reweighted = size_traces(analysis.reweighted.get(name, {}), "line", between)
            lines = [replace(line, label=f"{line.label}, reweighted") for line in reweighted]
            traces = lines + size_traces(sampled, "points", between)
            threshold = found.estimates["threshold"]
            panels.append(
                Panel(study.system.symbol, observable.label, traces, title, threshold, yname=name)
            )
    return panels


def _distribution(analysis: Analysis) -> list[Panel]:
    """Each size at its point nearest to the threshold, or else to the middle of the scan."""
    distributions, answer = analysis.size_distributions, analysis.answer
    if not distributions:
        return []
    centre = answer.threshold.value if answer else np.median([x for _, x in distributions])
    furthest_first = sorted(distributions, key=lambda point: -abs(point[1] - centre))
    nearest = dict(sorted(dict(furthest_first).items()))
    symbol = analysis.measurements.study.system.symbol
    traces = [
        replace(trace, label=f"{trace.label}, {symbol} = {x:g}")
        for size, x in nearest.items()
        for trace in size_traces({size: distributions[size, x]})
    ]
    title = f"Cluster sizes nearest to {symbol} = {centre:.4g}"
    return [Panel("s", "clusters of s sites, for each site", traces, title, log=True, yname="n_s")]
