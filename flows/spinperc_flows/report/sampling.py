"""How the lattices were sampled, and how independent they are: a table and a figure."""

import math

import numpy as np

from spinperc_flows.analysis.equilibrium import autocorrelation_time
from spinperc_flows.figures.chart import Panel, Rows, Trace
from spinperc_flows.measurements import Measurements, Point
from spinperc_scaling.estimate import Estimate

_SERIES = {"e": "e", "m_abs": "|m|"}


def _by_size(points: list[Point]) -> dict[int, list[Point]]:
    sizes = sorted({point.size for point in points})
    return {size: [point for point in points if point.size == size] for size in sizes}


def _taus(points: list[Point], name: str) -> dict[Point, Estimate]:
    return {
        point: tau for point in points if (tau := autocorrelation_time(point.observables, name))
    }


def sampling_rows(every_point: list[Point]) -> Rows:
    rows = []
    for size, points in _by_size(every_point).items():
        controls = [point.control for point in points]
        sampled = [point.diagnostics for point in points if point.diagnostics]
        rows.append(
            {
                "size": size,
                "points": len(points),
                "low": min(controls),
                "high": max(controls),
                "samples": sum(point.observables.count for point in points),
                "devices": sorted({each.device for each in sampled}),
                "updates": sorted({each.updates for each in sampled}),
                "warmup": max((each.warmup for each in sampled), default=0),
                "spacing": max((each.spacing for each in sampled), default=0),
                "taus": [_mean(list(_taus(points, name).values())) for name in _SERIES],
            }
        )
    return rows


def _mean(taus: list[Estimate]) -> Estimate | None:
    if not taus:
        return None
    error = math.hypot(*(tau.error for tau in taus)) / len(taus)
    return Estimate(float(np.mean([tau.value for tau in taus])), error)


def autocorrelation_panels(measurements: Measurements) -> list[Panel]:
    system, sizes = measurements.study.system, _by_size(measurements.points)
    if not system.kind.thermal:
        return []
    panels = []
    for name, label in _SERIES.items():
        traces = []
        for size, points in sizes.items():
            if taus := _taus(points, name):
                rows = [(point.control, tau.value, tau.error) for point, tau in taus.items()]
                x, y, error = np.transpose(rows)
                traces.append(Trace(f"L = {size}", x, y, error, size=size))
        if traces:
            title, ylabel = f"Autocorrelation of {label}", r"$\tau_\mathrm{int}$ in samples"
            panels.append(
                Panel(system.symbol, ylabel, traces, title, level=0.5, yname=f"tau_int_{name}")
            )
    spacings = []
    for size, points in sizes.items():
        if steps := {p.control: p.diagnostics.spacing for p in points if p.diagnostics}:
            spacings.append(Trace(f"L = {size}", list(steps), list(steps.values()), size=size))
    if spacings:
        panels.append(
            Panel(system.symbol, "steps", spacings, "Spacing of samples", yname="spacing")
        )
    return panels
