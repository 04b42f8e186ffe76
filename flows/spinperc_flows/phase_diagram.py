"""Follows a transition along `across`. Each scan starts from its neighbour's answer."""

import math
from collections.abc import Callable

from spinperc_flows.estimators import Analysis
from spinperc_flows.study import Scan, Study

Line = dict[float, Analysis]  # by the value of `across`, in the study's order


def follow_line(study: Study, analysed: Callable[[Study], Analysis]) -> Line:
    """Where a moved scan finds nothing, the study's own scan is tried."""
    assert study.across and study.scan
    line: Line = {}
    for value in study.across.values:
        answers = {x: each.answer.threshold.value for x, each in line.items() if each.answer}
        scan = _moved(study, _predicted(answers, value)) if answers else study.scan
        line[value] = analysed(study.at(value, scan))
        if not line[value].answer and scan != study.scan:
            again = analysed(study.at(value))
            line[value] = again if again.answer else line[value]
    return line


def _predicted(answers: dict[float, float], value: float) -> float:
    """The nearest answer, moved on by the step that led to it, or by less for a shorter step."""
    nearest, *others = sorted(answers, key=lambda x: abs(x - value))
    if not others:
        return answers[nearest]
    steps = (value - nearest) / (nearest - others[0])
    return answers[nearest] + max(-1, min(steps, 1)) * (answers[nearest] - answers[others[0]])


def _moved(study: Study, centre: float) -> Scan:
    """The scan, shifted by whole steps towards this centre, within its parameter's domain."""
    scan, domain = study.scan, study.system.domains[study.system.parameter]
    assert scan
    # A scan of fields from 0 up stays there: the negative ones mirror them.
    low = max(domain.low, 0) if scan.start >= 0 else domain.low
    steps = round((centre - (scan.start + scan.stop) / 2) / scan.step)
    while steps and not (
        low <= scan.start + steps * scan.step and scan.stop + steps * scan.step <= domain.high
    ):
        steps -= int(math.copysign(1, steps))
    start, stop = (float(f"{end + steps * scan.step:.12g}") for end in (scan.start, scan.stop))
    return scan.model_copy(update={"start": start, "stop": stop})
