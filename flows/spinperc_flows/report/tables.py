"""The study's numbers as rows, for CSV files. Each figure adds a table of its own."""

import csv
import io
import math
from typing import Any

from spinperc_flows.analysis import Analysis
from spinperc_flows.analysis.observables import Table
from spinperc_flows.results import estimates_table

Rows = list[dict[str, Any]]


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


def tables(analysis: Analysis, results: dict[str, Any]) -> dict[str, Rows]:
    estimates = results["estimates"]
    header, rows = estimates_table(results)
    return {
        "estimates": [dict(zip(header, row, strict=True)) for row in rows],
        "checks": results["checks"],
        "observables": _wide(analysis.observables),
        "reweighted": _wide(analysis.reweighted),
        "size_distribution": [
            {"size": size, "control": control, "s_from": s, "s_below": 2 * s, "n_s": n, "error": e}
            for (size, control), each in analysis.size_distributions.items()
            for s, n, e in zip(each.x, each.y, each.error, strict=True)
        ],
        "pca_components": _wide(analysis.pca.components),
        "pca_sizes": _flat(estimates["pca"]["sizes"]),
        "pca_variants": estimates["pca"]["variants"],
        "dann_outputs": _wide({"output": analysis.dann.curves}),
        "dann_sizes": _flat(estimates["dann"]["sizes"]),
        "dann_variants": estimates["dann"]["variants"],
        "dann_stability": estimates["dann"]["collapse"]["stability"],
        "wrapping_crossings": [
            {"small": small, "large": large, **crossing.to_dict()}
            for (small, large), crossing in analysis.wrapping.crossings.items()
        ],
        "wrapping_stability": estimates["wrapping"]["collapse"]["stability"],
        "diagnostics": results["diagnostics"],
    }


def _wide(table: Table) -> Rows:
    """A row for each size and control value, with a column for each quantity and its error."""
    rows: dict[tuple[int, float], dict[str, Any]] = {}
    for name, curves in table.items():
        for size, curve in curves.items():
            for x, y, error in zip(curve.x, curve.y, curve.error, strict=True):
                row = rows.setdefault((size, x), {"size": size, "control": x})
                row |= {name: y, f"{name}_error": error}
    return [rows[key] for key in sorted(rows)]


def _flat(sizes: Rows) -> Rows:
    return [
        {"size": row["size"], **(row["crossing"] or {})}
        | {name: value for name, value in row.items() if not isinstance(value, dict | list | None)}
        for row in sizes
    ]
