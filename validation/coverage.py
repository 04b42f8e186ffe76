"""How far each study's answer is from the truth, and whether all together keep the promise."""

import math
from dataclasses import dataclass

import numpy as np

from spinperc_flows.analysis.order import CONTINUOUS, FIRST
from spinperc_flows.estimators import analyse
from spinperc_flows.study import Study
from validation.measuring import measure
from validation.systems import System

# The least and the greatest share of studies, for the threshold and for ν.
REQUIRED: dict[str, dict[str, tuple[float, float]]] = {
    "within one error": {"threshold": (0.62, 0.85), "ν": (0.62, 0.88)},
    "within two": {"threshold": (0.92, 1), "ν": (0.92, 1)},
    "beyond four": {"threshold": (0, 0), "ν": (0, 0)},
    "answered, if the sizes span 4×": {"threshold": (0.85, 1), "ν": (0.70, 1)},
}


@dataclass(frozen=True)
class Outcome:
    """`pulls` are the distances from the truth in total errors, or NaN for what was withheld.

    A wrong order of the transition counts as a ν that is infinitely far off.
    """

    system: System
    study: Study
    pulls: dict[str, float]


def run(system: System, study: Study) -> Outcome:
    found = analyse(measure(study)).answer
    pulls = {"threshold": math.nan, "ν": math.nan}
    if found:
        error = math.hypot(found.threshold.total, system.threshold_error)
        pulls["threshold"] = (found.threshold.value - system.threshold) / error
    if found and found.nu and system.nu_is_known:
        pulls["ν"] = (found.nu.value - system.nu) / found.nu.total
    if found and system.first_order and (found.nu or found.order == CONTINUOUS):
        pulls["ν"] = math.inf
    if found and found.order == FIRST and not system.first_order:
        pulls["ν"] = math.inf
    return Outcome(system, study, pulls)


def shares(outcomes: list[Outcome], quantity: str) -> dict[str, float]:
    """By the rows of REQUIRED. A share of no studies is NaN, which meets no requirement."""
    misses = np.abs([outcome.pulls[quantity] for outcome in outcomes])
    wide = np.array([max(each.study.sizes) >= 4 * min(each.study.sizes) for each in outcomes])
    if quantity == "ν":
        wide &= [each.system.has_nu for each in outcomes]
    answered = ~np.isnan(misses)
    events = misses[answered] < 1, misses[answered] < 2, misses[answered] > 4, answered[wide]
    means = [float(event.mean()) if len(event) else math.nan for event in events]
    return dict(zip(REQUIRED, means, strict=True))


def shortfalls(outcomes: list[Outcome]) -> list[str]:
    return [
        f"{quantity} {row}: {share:.1%}, not {low:.0%} to {high:.0%}"
        for row, limits in REQUIRED.items()
        for quantity, (low, high) in limits.items()
        if not low <= (share := shares(outcomes, quantity)[row]) <= high
    ]
