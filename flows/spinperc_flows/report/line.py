"""The output of a phase diagram: its line, and under scans/ the whole report of each scan."""

from dataclasses import asdict
from typing import Any

from spinperc_flows.figures.chart import Chart, Panel, Trace
from spinperc_flows.phase_diagram import Line
from spinperc_flows.report import render
from spinperc_flows.report.page import line_page
from spinperc_flows.report.summary import as_json, header
from spinperc_flows.report.tables import as_csv
from spinperc_flows.study import Study
from spinperc_scaling.estimate import as_dict


def render_line(study: Study, line: Line) -> dict[str, bytes]:
    assert study.across
    symbol = study.system.domains[study.across.parameter].symbol
    files: dict[str, bytes] = {}
    rows, checks = [], []
    for number, (value, analysis) in enumerate(line.items(), 1):
        files |= {f"scans/{number}/{path}": data for path, data in render(analysis).items()}
        answer = analysis.answer
        rows.append(
            {
                "value": value,
                "threshold": as_dict(answer.threshold) if answer else None,
                "nu": as_dict(answer.nu) if answer else None,
                "order": answer.order if answer else None,
                "reason": analysis.reason,
                "folder": f"scans/{number}",
            }
        )
        for check in analysis.checks:
            checks.append(asdict(check) | {"name": f"{check.name} at {symbol} = {value:g}"})
    reason = "a phase diagram has a line, and each of its scans has the estimates"
    results: dict[str, Any] = {"answer": None, "reason": reason, "line": rows, "checks": checks}
    results |= header(study) | {"estimates": {}, "references": {}}
    results["symbols"]["across"] = symbol
    files |= {"results.json": as_json(results), "tables/line.csv": as_csv([*map(_flat, rows)])}
    if any(row["threshold"] for row in rows):
        images = _chart(study, line, symbol).images()
        files |= {f"figures/line.{kind}": data for kind, data in images.items()}
    return files | {"report.html": line_page(study, results, files).encode()}


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    flat = {"value": row["value"]}
    for name in ("threshold", "nu"):
        for part in ("value", "error", "systematic"):
            flat[f"{name}_{part}".removesuffix("_value")] = row[name] and row[name][part]
    return flat | {"order": row["order"]}


def _chart(study: Study, line: Line, symbol: str) -> Chart:
    answers = {value: each.answer for value, each in sorted(line.items()) if each.answer}
    panels = []
    for name, label, title in (
        ("threshold", study.system.symbol, "The line"),
        ("nu", "ν", "ν along it"),
    ):
        found = {x: estimate for x, each in answers.items() if (estimate := getattr(each, name))}
        if found:
            values, errors = zip(
                *((each.value, each.total) for each in found.values()), strict=True
            )
            trace = Trace("with total errors", list(found), values, errors, "joined", accent=True)
            panels.append(Panel(symbol, label, [trace], title))
    return Chart("line", panels)
