"""The output of a phase diagram: its line, and under scans/ the whole report of each scan."""

from dataclasses import asdict
from typing import Any

from spinperc_flows.figures.chart import Chart, Panel, Trace
from spinperc_flows.phase_diagram import Line
from spinperc_flows.report import output_of, scan_files
from spinperc_flows.report.opening import line_opening
from spinperc_flows.report.output import Output
from spinperc_flows.report.page import line_page
from spinperc_flows.report.summary import header
from spinperc_flows.report.tables import estimate_columns
from spinperc_flows.study import Study
from spinperc_scaling.estimate import Estimate, as_dict


def render_line(study: Study, line: Line) -> dict[str, bytes]:
    output = line_output(study, line)
    scans = [(analysis, output_of(analysis)) for analysis in line.values()]
    files = output.data | output.images
    for row, scan in zip(output.results["line"], scans, strict=True):
        files |= {f"{row['folder']}/{path}": data for path, data in scan_files(*scan).items()}
    return files | {"report.html": line_page(output, scans).encode()}


def line_output(study: Study, line: Line) -> Output:
    assert study.across
    symbol = study.system.domains[study.across.parameter].symbol
    rows, checks = [], []
    for number, (value, analysis) in enumerate(line.items(), 1):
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
    results |= header(study, analysis.choices) | {"estimates": {}, "references": {}}
    results["symbols"]["across"] = symbol
    sizes = [point.size for each in line.values() for point in each.measurements.points]
    results["summary"] = line_opening(study, results, sizes)
    charts = [_chart(study, line, symbol)] if any(row["threshold"] for row in rows) else []
    tables = {"line": [_flat(row, study.across.parameter) for row in rows], "checks": checks}
    return Output(study, results, tables, [*charts])


def _flat(row: dict[str, Any], parameter: str) -> dict[str, Any]:
    flat = {parameter: row["value"]}
    for name in ("threshold", "nu"):
        for part, number in estimate_columns(row[name] and Estimate(**row[name])).items():
            flat[f"{name}_{part}".removesuffix("_value")] = number
    return flat | {"order": row["order"]}


def _chart(study: Study, line: Line, symbol: str) -> Chart:
    answers = {value: each.answer for value, each in sorted(line.items()) if each.answer}
    panels = []
    for name, label, title in (
        ("threshold", study.system.symbol, "The line of thresholds"),
        ("nu", "ν", "ν along it"),
    ):
        found = {x: estimate for x, each in answers.items() if (estimate := getattr(each, name))}
        if found:
            values, errors = zip(
                *((each.value, each.total) for each in found.values()), strict=True
            )
            trace = Trace("", list(found), values, errors, "joined", accent=True)
            panels.append(Panel(symbol, label, [trace], title))
    return Chart("line", panels)
