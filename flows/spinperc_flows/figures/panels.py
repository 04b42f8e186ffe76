"""Panels that several estimators draw."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from spinperc_flows.analysis.resampling import Series
from spinperc_flows.figures.chart import Panel, size_traces
from spinperc_scaling.result import Collapse


def collapse_panels(
    curves: Mapping[int, Series], fit: Collapse, symbol: str, label: str
) -> Iterator[Panel]:
    """The sizes and the window that were fitted, against (x − x_c) L^(1/ν)."""
    if not (fit.threshold and fit.nu and fit.window and fit.min_size):
        return
    centre, power = fit.threshold.value, 1 / fit.nu.value
    reach = fit.window * max(curves) ** power
    scaled = {
        size: replace(curve, x=(curve.x - centre) * size**power)
        for size, curve in curves.items()
        if size >= fit.min_size
    }
    traces = size_traces(scaled, "points", (-reach, reach))
    xlabel = rf"({symbol} − threshold) $L^{{1/\nu}}$"
    title = f"Collapse with ν = {fit.nu}" if fit.nu.total else f"Collapse with ν held at {fit.nu}"
    yield Panel(xlabel, label, traces, title, xname=f"scaled {symbol}")
