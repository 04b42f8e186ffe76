"""The content of results.json."""

import json
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from spinperc_flows.analysis.choices import Choices
from spinperc_flows.estimators import Analysis
from spinperc_flows.report.opening import scan_opening
from spinperc_flows.report.references import references
from spinperc_flows.results import FORMAT
from spinperc_flows.study import Study
from spinperc_scaling.estimate import as_dict


def as_json(results: dict[str, Any]) -> bytes:
    return f"{json.dumps(results, indent=2, allow_nan=False, ensure_ascii=False)}\n".encode()


def header(study: Study, choices: Choices) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": version("spinperc"),
        "study": study.model_dump(mode="json"),
        "choices": choices.given(),
        "symbols": {"scan": study.system.symbol},
    }


def summarise(analysis: Analysis) -> dict[str, Any]:
    measurements = analysis.measurements
    results = {
        "answer": asdict(analysis.answer) if analysis.answer else None,
        "reason": analysis.reason,
        "checks": [asdict(check) for check in analysis.checks],
        **header(measurements.study, analysis.choices),
        "estimates": {
            estimator: {name: as_dict(estimate) for name, estimate in found.estimates.items()}
            | {"reason": found.reason}
            | found.details
            for estimator, found in analysis.findings.items()
        },
        "references": references(measurements.study),
        "steering": measurements.steering or None,
        "diagnostics": [
            {"size": point.size, "control": point.control, "samples": point.observables.count}
            | (asdict(point.diagnostics) if point.diagnostics else {})
            for point in measurements.points
        ],
    }
    return results | {"summary": scan_opening(measurements.study, results)}
