"""The figures of the observables and of the sampler's autocorrelation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spinperc_flows.analysis import Analysis
from spinperc_flows.report.chart import Chart, Panel, Trace, size_traces

_THERMAL = {
    "energy": ("Energy", "e"),
    "magnetization": ("Magnetisation", "⟨|m|⟩"),
    "susceptibility": ("Susceptibility", "χ"),
    "specific_heat": ("Specific heat", "c"),
    "binder": ("Binder cumulant", "U"),
    "s_max": ("Largest of all clusters", "share of the sites"),
}
_GEOMETRIC = {
    "strength": ("Percolation strength", "share of the sites"),
    "second_largest": ("Second-largest cluster", "sites"),
    "mean_size": ("Mean cluster size", "Σs²/N, without the largest"),
    "wrap_axis": ("Wrapping a given axis", "probability"),
    "wrap_any": ("Wrapping any axis", "probability"),
    "wrap_all": ("Wrapping all axes", "probability"),
}


def charts(analysis: Analysis) -> Iterator[Chart]:
    sizes = sorted({point.size for point in analysis.measurements.points})
    groups = {
        "thermal_observables": _observables(analysis, _THERMAL),
        "cluster_observables": _observables(analysis, _GEOMETRIC),
        "cluster_sizes": _distribution(analysis),
        "autocorrelation": _autocorrelation(analysis, sizes),
    }
    return (Chart(name, panels, sizes) for name, panels in groups.items() if panels)


def _observables(analysis: Analysis, labels: dict[str, tuple[str, str]]) -> list[Panel]:
    symbol, panels = analysis.measurements.study.control_symbol, []
    for name, (title, ylabel) in labels.items():
        if sampled := analysis.observables.get(name):
            reweighted = size_traces(analysis.reweighted.get(name, {}), "line")
            lines = [replace(line, label=f"{line.label}, reweighted") for line in reweighted]
            traces = lines + size_traces(sampled, "points")
            panels.append(Panel(symbol, ylabel, traces, title))
    return panels


def _distribution(analysis: Analysis) -> list[Panel]:
    """Each size at its point nearest to the threshold, or else to the middle of the scan."""
    distributions, threshold = analysis.size_distributions, analysis.wrapping.threshold
    if not distributions:
        return []
    centre = threshold.value if threshold else np.median([x for _, x in distributions])
    furthest_first = sorted(distributions, key=lambda point: -abs(point[1] - centre))
    nearest = dict(sorted(dict(furthest_first).items()))
    symbol = analysis.measurements.study.control_symbol
    traces = [
        replace(trace, label=f"{trace.label}, {symbol} = {x:g}")
        for size, x in nearest.items()
        for trace in size_traces({size: distributions[size, x]})
    ]
    title = f"Cluster sizes nearest to {symbol} = {centre:.4g}"
    return [Panel("s", "clusters of s sites, for each site", traces, title, log=True)]


def _autocorrelation(analysis: Analysis, sizes: list[int]) -> list[Panel]:
    measurements, panels = analysis.measurements, []
    if measurements.study.model == "site":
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
            panels.append(Panel("T", ylabel, traces, title, level=level))
    return panels
