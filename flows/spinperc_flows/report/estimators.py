"""The figures of the three estimators. Those of PCA and the DANN follow the paper's 4, 5 and 6."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from spinperc_flows.analysis import Analysis
from spinperc_flows.analysis.fractal import Fractal
from spinperc_flows.analysis.learner import Extrapolation
from spinperc_flows.analysis.resampling import Series
from spinperc_flows.report.chart import Chart, Panel, Trace, size_traces
from spinperc_scaling.result import Collapse


def charts(analysis: Analysis) -> Iterator[Chart]:
    sizes = sorted({point.size for point in analysis.measurements.points})
    symbol = analysis.measurements.study.control_symbol
    if analysis.pca.curves:
        yield Chart("pca_correlation", [_correlation(analysis)], sizes)
        yield Chart("pca", list(_pca(analysis, symbol)), sizes)
    if analysis.dann.curves:
        yield Chart("dann", list(_dann(analysis, symbol)), sizes)
    if analysis.wrapping.curves:
        yield Chart("wrapping", list(_wrapping(analysis, symbol)), sizes)


def _component(analysis: Analysis) -> str:
    return "⟨|K₁|⟩ less its mean" if analysis.pca.folded else "⟨K₁⟩"


def _correlation(analysis: Analysis) -> Panel:
    pca, fit = analysis.pca, analysis.measurements.pca[-1]
    fitted = np.isin(pca.curves[fit.size].x, fit.fitted)
    component, order = pca.curves[fit.size][fitted], pca.order[fit.size][fitted]
    label = "⟨sites in the cluster⟩"
    if analysis.measurements.study.input == "spins":
        label = "⟨|m|⟩" if pca.folded else "⟨sites that are up⟩"
    title = f"Pearson r = {pca.pearsons[fit.size]:.6f}" if fit.size in pca.pearsons else ""
    trace = Trace(f"L = {fit.size}", component.y, order.y, order.error, size=fit.size)
    return Panel(_component(analysis), label, [trace], title)


def _pca(analysis: Analysis, symbol: str) -> Iterator[Panel]:
    fitted = [x for fit in analysis.measurements.pca for x in fit.fitted]
    traces = size_traces(analysis.pca.curves, between=(min(fitted), max(fitted)))
    yield Panel(symbol, _component(analysis), traces, "First principal component", level=0)
    yield from _extrapolation(analysis.pca.extrapolation, symbol)


def _dann(analysis: Analysis, symbol: str) -> Iterator[Panel]:
    dann, label = analysis.dann, "mean probability of phase 1"
    trained = [fit.ensemble for fit in analysis.measurements.dann if fit.ensemble]
    low, high = min(each.low for each in trained), max(each.high for each in trained)
    margin = 0.6 * (high - low)
    traces = size_traces(dann.curves, between=(low - margin, high + margin))
    yield Panel(symbol, label, traces, "Output on held-out lattices", level=0.5)
    yield from _extrapolation(dann.extrapolation, symbol)
    yield from _collapse(dann.curves, dann.collapse, symbol, label)


def _wrapping(analysis: Analysis, symbol: str) -> Iterator[Panel]:
    wrapping, label = analysis.wrapping, "wrapping probability"
    threshold = wrapping.threshold
    yield Panel(symbol, label, size_traces(wrapping.curves), "The whole scan", threshold)
    if threshold:
        reach = max(wrapping.collapse.window or 0, 3 * threshold.total)
        near = threshold.value - reach, threshold.value + reach
        traces = size_traces(wrapping.curves, between=near)
        yield Panel(symbol, label, traces, f"Crossing at {symbol} = {threshold}", threshold)
    yield from _collapse(wrapping.curves, wrapping.collapse, symbol, label)
    if wrapping.fractal:
        yield _fractal(wrapping.fractal)


def _extrapolation(extrapolation: Extrapolation, symbol: str) -> Iterator[Panel]:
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


def _collapse(
    curves: Mapping[int, Series], fit: Collapse, symbol: str, label: str
) -> Iterator[Panel]:
    """The sizes and the window that were fitted, against t L^(1/ν) with t = (x − x_c)/x_c."""
    if not (fit.threshold and fit.nu and fit.window and fit.min_size):
        return
    centre, power = fit.threshold.value, 1 / fit.nu.value
    reach = fit.window / centre * max(curves) ** power
    scaled = {
        size: replace(curve, x=(curve.x / centre - 1) * size**power)
        for size, curve in curves.items()
        if size >= fit.min_size
    }
    traces = size_traces(scaled, "points", (-reach, reach))
    xlabel = rf"$({symbol}/{symbol}_\mathrm{{th}} - 1)\,L^{{1/\nu}}$"
    yield Panel(xlabel, label, traces, f"Collapse at {fit.threshold} with ν = {fit.nu}")


def _fractal(fractal: Fractal) -> Panel:
    """On linear axes in the logarithms, since a decade of L is rare."""
    largest = fractal.largest
    x, y, error = np.log(largest.x), np.log(largest.y), largest.error / largest.y
    traces = [
        Trace(f"L = {size:g}", x[[i]], y[[i]], error[[i]], size=int(size))
        for i, size in enumerate(largest.x)
    ]
    line = y[-1] + fractal.dimension.value * (x - x[-1])
    traces.append(Trace(f"slope {fractal.dimension}", x, line, kind="line"))
    return Panel("ln L", "ln ⟨sites⟩", traces, "Largest cluster at the threshold")
