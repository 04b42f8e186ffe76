"""The figures of the observables and of the sampler's autocorrelation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spinperc_core.observables import OBSERVABLES
from spinperc_flows.estimators import Analysis
from spinperc_flows.figures.chart import Chart, Panel, Trace, size_traces


def charts(analysis: Analysis) -> Iterator[Chart]:
    sizes = sorted({point.size for point in analysis.measurements.points})
    groups = {
        "thermal_observables": _observables(analysis, thermal=True),
        "cluster_observables": _observables(analysis, thermal=False),
        "cluster_sizes": _distribution(analysis),
        "autocorrelation": _autocorrelation(analysis, sizes),
    }
    return (Chart(name, panels, sizes) for name, panels in groups.items() if panels)


def _observables(analysis: Analysis, thermal: bool) -> list[Panel]:
    study, panels = analysis.measurements.study, []
    for observable in (each for each in OBSERVABLES if each.thermal == thermal):
        name, title = observable.name, observable.title
        if study.boundary == "open":
            title = title.replace("Wrapping", "Spanning")
        if sampled := analysis.observables.get(name):
            reweighted = size_traces(analysis.reweighted.get(name, {}), "line")
            lines = [replace(line, label=f"{line.label}, reweighted") for line in reweighted]
            traces = lines + size_traces(sampled, "points")
            panels.append(Panel(study.system.symbol, observable.label, traces, title))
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
    return [Panel("s", "clusters of s sites, for each site", traces, title, log=True)]


def _autocorrelation(analysis: Analysis, sizes: list[int]) -> list[Panel]:
    measurements, panels = analysis.measurements, []
    if not measurements.study.system.kind.thermal:
        return []
    for name, title, ylabel, level in (
        ("tau_steps", "Autocorrelation of the updates", "τ in steps", None),
        ("tau_energy", "Left in the stored e", "τ in samples", 0.5),
        ("tau_magnetization", "Left in the stored |m|", "τ in samples", 0.5),
    ):
        traces = []
        for size in sizes:
            taus = {
                point.control: tau
                for point in measurements.points
                if point.size == size and (tau := getattr(point.diagnostics, name, None))
            }
            if taus:
                traces.append(Trace(f"L = {size}", list(taus), list(taus.values()), size=size))
        if traces:
            panels.append(
                Panel(measurements.study.system.symbol, ylabel, traces, title, level=level)
            )
    return panels
