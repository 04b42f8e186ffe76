"""Panels that several estimators draw."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from spinperc_flows.analysis.learner import Extrapolation
from spinperc_flows.analysis.resampling import Series
from spinperc_flows.figures.chart import Panel, Trace, size_traces
from spinperc_scaling.result import Collapse


def extrapolation_panels(extrapolation: Extrapolation, symbol: str) -> Iterator[Panel]:
    if not extrapolation.crossings:
        return
    traces = [
        Trace(f"L = {size}", [1 / size], [crossing.value], [crossing.error], size=size)
        for size, crossing in extrapolation.crossings.items()
    ]
    title = "Crossing at each size"
    if (line := extrapolation.line) and (limit := extrapolation.threshold):
        ends = np.array([0, 1.05 / min(extrapolation.crossings)])
        traces += [
            Trace("linear fit", ends, line.intercept + line.slope * ends, kind="line"),
            Trace("L → ∞, with total error", [0.0], [limit.value], [limit.total], accent=True),
        ]
        title = f"Extrapolation to {symbol} = {limit}"
    yield Panel("1/L", f"{symbol}(L)", traces, title)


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
