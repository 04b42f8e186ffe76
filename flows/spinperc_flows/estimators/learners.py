"""How the learners report T(L), its extrapolation and its controls."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from spinperc_flows.analysis.controls import Controls
from spinperc_flows.analysis.learner import Extrapolation
from spinperc_flows.figures.chart import Panel, Rows, Trace
from spinperc_scaling.estimate import as_dict


def details_and_tables(
    name: str, extrapolation: Extrapolation, by_size: dict[int, dict[str, Any]], controls: Controls
) -> tuple[dict[str, Any], dict[str, Rows]]:
    """`by_size` has what else is known of each size."""
    sizes, rows = [], []
    for size, more in by_size.items():
        crossing = as_dict(extrapolation.crossings.get(size))
        reason = None if crossing else extrapolation.missing.get(size, extrapolation.reason)
        beside = {control: places.get(size) for control, places in controls.items()}
        sizes.append({"size": size, "crossing": crossing, "reason": reason} | more | beside)
        plain = {
            key: value for key, value in sizes[-1].items() if isinstance(value, str | int | float)
        }
        rows.append({"size": size, **(crossing or {})} | plain)
    variants = [asdict(variant) for variant in extrapolation.variants]
    line = asdict(extrapolation.line) if extrapolation.line else None
    details = {"sizes": sizes, "extrapolation": line, "variants": variants}
    return details, {f"{name}_sizes": rows, f"{name}_variants": variants}


def extrapolation_panels(extrapolation: Extrapolation, symbol: str) -> Iterator[Panel]:
    if not extrapolation.crossings:
        return
    traces = [
        Trace(f"L = {size}", [1 / size], [crossing.value], [crossing.error], size=size)
        for size, crossing in extrapolation.crossings.items()
    ]
    title = f"{symbol}(L) at each size"
    if (law := extrapolation.line) and (limit := extrapolation.threshold):
        inverse_sizes = np.linspace(0, 1.05 / min(extrapolation.crossings), 64)
        fitted = f"fit with 1/ν = {law.power:.2f}"
        traces += [
            Trace(fitted, inverse_sizes, law.at(inverse_sizes), kind="line"),
            Trace("L → ∞, with total error", [0.0], [limit.value], [limit.total], accent=True),
        ]
        title = f"Extrapolation to {symbol} = {limit}"
    yield Panel("1/L", f"{symbol}(L)", traces, title)
