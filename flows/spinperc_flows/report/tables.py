"""The study's numbers as rows, for CSV files. Each figure adds a table of its own."""

import csv
import io
import math
from typing import Any

from spinperc_flows.estimators import Analysis
from spinperc_flows.figures.chart import Rows, wide_rows
from spinperc_flows.results import Quantity, quantities
from spinperc_scaling.estimate import Estimate


def as_csv(rows: Rows) -> bytes:
    """A number that the data cannot give is an empty cell."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}))
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.12g}" if math.isfinite(value) else ""
    return value


def estimate_columns(value: Estimate | float | None) -> dict[str, float | None]:
    if isinstance(value, Estimate):
        return {**value.to_dict(), "total": value.total}
    return {"value": value, "error": None, "systematic": None, "total": None}


def _estimate_row(quantity: Quantity) -> dict[str, Any]:
    names = {"estimator": quantity.estimator, "quantity": quantity.name}
    return {**names, **estimate_columns(quantity.value), "note": quantity.note}


def tables(analysis: Analysis, results: dict[str, Any]) -> dict[str, Rows]:
    curves = {name: found.curves for name, found in analysis.findings.items()}
    return {
        "estimates": [_estimate_row(each) for each in quantities(results)],
        "checks": results["checks"],
        "observables": wide_rows(analysis.observables),
        "curves": wide_rows(curves),
        "reweighted": wide_rows(analysis.reweighted),
        "size_distribution": [
            {"size": size, "control": control, "s_from": s, "s_below": 2 * s, "n_s": n, "error": e}
            for (size, control), each in analysis.size_distributions.items()
            for s, n, e in zip(each.x, each.y, each.error, strict=True)
        ],
        "diagnostics": results["diagnostics"],
    } | {name: rows for found in analysis.findings.values() for name, rows in found.tables.items()}
