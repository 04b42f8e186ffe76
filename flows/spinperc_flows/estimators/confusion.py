"""The estimate of learning by confusion, which may find no transition, one, or several."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from spinperc_flows.analysis.confusion import ConfusionResult, estimate_confusion
from spinperc_flows.analysis.controls import MIDPOINT, STEEPEST, what_it_added
from spinperc_flows.analysis.transition import steepest_points
from spinperc_flows.estimators.base import Estimator, Evidence, Finding
from spinperc_flows.estimators.learners import details_and_tables, extrapolation_panels
from spinperc_flows.figures.chart import Chart, Panel, Rows, size_traces, wide_rows
from spinperc_scaling.estimate import as_dict


def estimate(evidence: Evidence) -> Finding:
    study = evidence.study
    found = estimate_confusion(study, evidence.measurements.confusion)
    if evidence.objection:
        found = replace(found, tracks=[], reason=evidence.objection)
    thresholds, reason = found.thresholds, found.reason
    if len(thresholds) > 1:
        reason = "; ".join(filter(None, [f"it finds {len(thresholds)} transitions", reason]))
    peaks, tables = _peaks_and_tables(evidence, found)
    details = {
        "thresholds": list(map(as_dict, thresholds)),
        "peaks": peaks,
        "sizes": [{"size": size, "smoothing": width} for size, width in found.smoothing.items()],
    }
    tables["confusion_indicator"] = wide_rows({"indicator": found.curves})
    only = thresholds[0] if len(thresholds) == 1 else None
    charts = [_chart(evidence, found)] if found.curves else []
    return Finding({"threshold": only}, reason, [], details, charts, tables, found, found.curves)


def _peaks_and_tables(
    evidence: Evidence, found: ConfusionResult
) -> tuple[list[dict[str, Any]], dict[str, Rows]]:
    """Each peak's controls are taken from the part of the scan that is nearest to it."""
    study = evidence.study
    peaks: list[dict[str, Any]] = []
    tables: dict[str, Rows] = {}
    places = [track.crossings[max(track.crossings)].value for track in found.tracks]
    borders = [-np.inf, *((a + b) / 2 for a, b in pairwise(places)), np.inf]
    for track, between in zip(found.tracks, pairwise(borders), strict=False):
        sizes = list(track.crossings)
        controls = {
            MIDPOINT: {size: float(found.curves[size].x[[0, -1]].mean()) for size in sizes},
            STEEPEST: steepest_points(study, evidence.observables, sizes, between),
        }
        name = f"confusion_peak_{len(peaks) + 1}"
        details, own = details_and_tables(name, track, {size: {} for size in sizes}, controls)
        added = what_it_added(
            "The network", "the scan", study.system.symbol, track.crossings, controls
        )
        peaks.append({"threshold": as_dict(track.threshold), "added": added} | details)
        tables |= own
    return peaks, tables


def _chart(evidence: Evidence, found: ConfusionResult) -> Chart:
    symbol = evidence.study.system.symbol
    label = f"change of the input for each unit of {symbol}"
    panels = [Panel(symbol, label, size_traces(found.curves), "Indicator", yname="indicator")]
    largest = found.curves[max(found.curves)]
    high = largest.x[largest.y > largest.y.max() / 5]
    if found.tracks and 0 < np.ptp(high) < np.ptp(largest.x) / 3:
        traces = size_traces(found.curves, between=(high[0], high[-1]))
        panels.append(replace(panels[0], traces=traces, title="Where it is high"))
    for track in found.tracks:
        panels += extrapolation_panels(track, symbol)
    return Chart("confusion", panels, evidence.sizes)


ESTIMATOR = Estimator("Learning by confusion", 5, estimate)
