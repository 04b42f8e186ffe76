"""The panels of curves that cross at a threshold: the scan, the fit, and the collapse."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from spinperc_flows.analysis.resampling import Series
from spinperc_flows.figures.chart import Panel, Trace, size_traces
from spinperc_flows.figures.panels import collapse_panels
from spinperc_scaling.curves import Curves
from spinperc_scaling.result import Collapse


def crossing_panels(
    curves: Mapping[int, Series], fit: Collapse, symbol: str, label: str
) -> Iterator[Panel]:
    threshold = fit.threshold
    forms = {int(form.size[0]): form for form in fit.fitted.by_size()} if fit.fitted else {}
    yield Panel(symbol, label, _marked(size_traces(curves), forms), "The whole scan", threshold)
    if not threshold:
        return
    # With no fit there are few points near the crossing, so those about it are shown too.
    nearest = np.sort(np.abs(curves[max(curves)].x - threshold.value))[:4].max()
    reach = max(fit.window or nearest, 3 * threshold.total) * (1 + 1e-9)
    low, high = threshold.value - reach, threshold.value + reach
    lines = []
    for size, form in forms.items():
        shown = form[(low <= form.x) & (form.x <= high)]
        lines.append(Trace(f"L = {size}, fit", shown.x, shown.y, kind="line", size=size))
    points = _marked(size_traces(curves, "points" if forms else "joined", (low, high)), forms)
    title = f"Crossing at {symbol} = {threshold}" if threshold.total else "About the held threshold"
    yield Panel(symbol, label, lines + points, title, threshold)
    yield from collapse_panels(curves, fit, symbol, label)


def _marked(traces: list[Trace], forms: Mapping[int, Curves]) -> list[Trace]:
    """With the points that were fitted, which are those that their size's form spans."""
    if not forms:
        return traces
    marked = []
    for trace in traces:
        x, fitted = np.asarray(trace.x), np.zeros(np.shape(trace.x), bool)
        if trace.size and trace.size in forms:
            fitted = (forms[trace.size].x[0] <= x) & (x <= forms[trace.size].x[-1])
        marked.append(replace(trace, fitted=fitted))
    return marked
