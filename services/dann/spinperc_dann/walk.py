"""The paper's search for the labelled ranges: `search = "paper"`.

One bound stays while the other moves inwards, and only the networks' outputs steer them. The paper
gives no step and no rule for stopping; docs/dann.md states those used here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from spinperc_dann.ranges import LEARNT, Ranges, Values

LOWER, UPPER = 0, 1
STRICT, LAX = 0.99, 0.95
CHOSEN, FIRST_REFUSAL, LAXER = "99%", "stop at the first refusal", "keep a move at 95%"


class Verdict(NamedTuple):
    """What a new network, trained on some ranges, makes of the scan."""

    accuracy: float  # at the worse of the two bounds
    crossing: float


Trial = Callable[[Ranges], Verdict]


def verdict(controls: Values, ranges: Ranges, above: Values) -> Verdict:
    """`above` is the share of each point's lattices put in the upper phase, from bound to bound."""
    inside = (ranges.low <= controls) & (controls <= ranges.high)
    above = above[inside]
    rising = isotonic_regression(above).x + 1e-9 * np.arange(len(above))
    crossing = np.interp(0.5, rising, controls[inside])
    return Verdict(float(min(1 - above[0], above[-1])), float(crossing))


def walk(controls: Values, side: int, trial: Trial) -> dict[str, Ranges]:
    """Where each rule for stopping ends, if `side` moves first. Empty if the ends look alike."""
    ends = Ranges(float(controls[0]), float(controls[-1]))
    if trial(ends).accuracy < LEARNT:
        return {}
    first_refusal, strict = _close_in(controls, ends, side, trial, STRICT)
    _, lax = _close_in(controls, strict, side, trial, LAX)
    return {CHOSEN: strict, FIRST_REFUSAL: first_refusal, LAXER: lax}


def _close_in(
    controls: Values, ranges: Ranges, side: int, trial: Trial, required: float
) -> tuple[Ranges, Ranges]:
    """The ranges when a move was first refused, and when neither bound has a move left."""
    refused = {LOWER: np.inf, UPPER: -np.inf}
    first_refusal, stuck = None, 0
    while stuck < 2:
        nearer = min if side == LOWER else max
        bound, limit = ranges[side], nearer(trial(ranges).crossing, refused[side])
        between = controls[(controls - bound) * (limit - controls) > 0]
        stuck = 0 if len(between) else stuck + 1
        if len(between):
            point = float(between[np.abs(between - (bound + limit) / 2).argmin()])
            moved = Ranges(point, ranges.high) if side == LOWER else Ranges(ranges.low, point)
            if trial(moved).accuracy >= required:
                ranges = moved
            else:
                refused[side], first_refusal = point, first_refusal or ranges
        side = 1 - side
    return first_refusal or ranges, ranges
