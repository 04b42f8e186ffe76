"""The content of results.json."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from spinperc_flows.analysis import Analysis
from spinperc_flows.analysis.learner import Extrapolation
from spinperc_flows.report.references import references
from spinperc_scaling.estimate import as_dict

FORMAT = 1


def summarise(analysis: Analysis) -> dict[str, Any]:
    measurements = analysis.measurements
    return {
        "answer": _answer(analysis),
        "reason": analysis.wrapping.reason,
        "checks": [asdict(check) for check in analysis.checks],
        "format": FORMAT,
        "version": version("spinperc"),
        "study": measurements.study.model_dump(mode="json"),
        "estimates": {
            "wrapping": _wrapping(analysis),
            "pca": _pca(analysis),
            "dann": _dann(analysis),
        },
        "references": references(measurements.study),
        "steering": measurements.steering or None,
        "diagnostics": [
            {"size": point.size, "control": point.control, "samples": point.observables.count}
            | (asdict(point.diagnostics) if point.diagnostics else {})
            for point in measurements.points
        ],
    }


def _answer(analysis: Analysis) -> dict[str, Any] | None:
    """Only wrapping measures the threshold, so a learner never stands in for it."""
    wrapping = analysis.wrapping
    if not wrapping.threshold:
        return None
    found = {"threshold": as_dict(wrapping.threshold), "nu": as_dict(wrapping.nu)}
    return {"estimator": "wrapping", **found, "order": "continuous"}


def _size(extrapolation: Extrapolation, size: int) -> dict[str, Any]:
    crossing = extrapolation.crossings.get(size)
    reason = None if crossing else extrapolation.missing.get(size, extrapolation.reason)
    return {"size": size, "crossing": as_dict(crossing), "reason": reason}


def _fit(extrapolation: Extrapolation) -> dict[str, Any]:
    return {
        "extrapolation": asdict(extrapolation.line) if extrapolation.line else None,
        "variants": [asdict(variant) for variant in extrapolation.variants],
    }


def _pca(analysis: Analysis) -> dict[str, Any]:
    pca = analysis.pca
    sizes = [
        _size(pca.extrapolation, fit.size)
        | {
            "low": min(fit.fitted),
            "high": max(fit.fitted),
            "pearson": pca.pearsons.get(fit.size),
            "explained_variance_ratio": list(fit.explained_variance_ratio),
        }
        for fit in analysis.measurements.pca
    ]
    found = {"threshold": as_dict(pca.threshold), "pearson": pca.pearson, "reason": pca.reason}
    return found | {"sizes": sizes} | _fit(pca.extrapolation)


def _dann(analysis: Analysis) -> dict[str, Any]:
    dann = analysis.dann
    sizes = [
        _size(dann.extrapolation, fit.size)
        | {
            "low": fit.ensemble.low if fit.ensemble else None,
            "high": fit.ensemble.high if fit.ensemble else None,
            "alternatives": [[other.low, other.high] for other in fit.alternatives],
        }
        for fit in analysis.measurements.dann
    ]
    found = {"threshold": as_dict(dann.threshold), "nu": as_dict(dann.nu), "reason": dann.reason}
    return found | {"sizes": sizes, **_fit(dann.extrapolation), "collapse": dann.collapse.to_dict()}


def _wrapping(analysis: Analysis) -> dict[str, Any]:
    wrapping, study = analysis.wrapping, analysis.measurements.study
    return {
        "threshold": as_dict(wrapping.threshold),
        "nu": as_dict(wrapping.nu),
        "fractal_dimension": as_dict(wrapping.fractal_dimension),
        "reason": wrapping.reason,
        "subject": study.subject,
        "axes": study.axes,
        "crossings": [
            {"sizes": list(sizes), "crossing": crossing.to_dict()}
            for sizes, crossing in wrapping.crossings.items()
        ],
        "collapse": wrapping.collapse.to_dict(),
    }
