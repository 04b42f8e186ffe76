"""The labelled ranges: how a training draws on them, and the rule that moves their bounds.

`controls` are the scan's values of T or p, ascending. docs/dann.md gives the reasons for the rules.
"""

import statistics
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from scipy.special import ndtr

Values = NDArray[np.float64]

RELIABLE = 0.95  # the share of the lattices at a bound that must be put on the right side
LEARNT = 0.75  # below this accuracy on labelled lattices, the network has found no two phases


class Ranges(NamedTuple):
    """Points up to `low` and from `high` are labelled."""

    low: float
    high: float

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    @property
    def reach(self) -> float:
        return (self.high - self.low) / 2


def mean_ranges(several: list[Ranges]) -> Ranges:
    """Exact if all are the same."""
    return Ranges(*map(statistics.mean, zip(*several, strict=True)))


def clipped(controls: Values, low: float, high: float) -> Ranges:
    return Ranges(float(max(low, controls[0])), float(min(high, controls[-1])))


def shares(controls: Values, ranges: Ranges) -> Values:
    """The probability of each point in draws from below, from above and from the target; (3, n).

    The target is uniform between the bounds. A labelled draw lies a distance d beyond its bound,
    with density ∝ (1 + d/reach)⁻³. Each draw goes to the nearest point that it may take, so a
    finer grid adds no weight.
    """
    edges = np.concatenate([[-np.inf], (controls[1:] + controls[:-1]) / 2, [np.inf]])

    def beyond(distance: Values) -> Values:
        return (1 + np.maximum(distance, 0) / ranges.reach) ** -2.0

    below = np.where(np.r_[controls, np.inf] > ranges.low, 1, beyond(ranges.low - edges))
    above = np.where(np.r_[-np.inf, controls] < ranges.high, 1, beyond(edges - ranges.high))
    target = np.clip((edges - ranges.low) / (2 * ranges.reach), 0, 1)
    return np.array([np.diff(below), np.diff(-above), np.diff(target)])


def nearby(controls: Values, ranges: Ranges) -> NDArray[np.bool_]:
    """The points within twice the reach of the centre, and the next one on each side."""
    first = np.searchsorted(controls, ranges.low - ranges.reach) - 1
    last = np.searchsorted(controls, ranges.high + ranges.reach, "right")
    return np.isin(np.arange(len(controls)), np.arange(first, last + 1))


def accuracy(controls: Values, ranges: Ranges, above: Values) -> float:
    """On labelled draws. `above` is the share of each point's lattices put in the upper phase."""
    from_below, from_above, _ = shares(controls, ranges)
    return float(from_below @ (1 - above) + from_above @ above) / 2


def resolution(controls: Values, ranges: Ranges, above: Values) -> float:
    """Half the distance over which `above` climbs from 1 − RELIABLE to RELIABLE.

    `above` is as in `accuracy`, and is needed at the nearby points only.
    """
    near = nearby(controls, ranges)
    rising = isotonic_regression(above[near]).x + 1e-9 * np.arange(near.sum())
    start, end = np.interp([1 - RELIABLE, RELIABLE], rising, controls[near])
    return float(end - start) / 2 or 2 * ranges.reach  # a flat curve resolves nothing


def centred(controls: Values, order: Values, reach: float) -> Ranges:
    """The bounds `reach` either side of where an order parameter is steepest on that scale.

    The slope is that of the points joined by lines, smoothed by a Gaussian of width `reach`.
    """
    slopes = np.diff(order) / np.diff(controls)
    centres = np.unique([*controls, *(controls[1:] + controls[:-1]) / 2])
    for _ in range(3):  # each pass looks more finely about the best of the one before
        smoothed = np.diff(ndtr((controls - centres[:, None]) / reach)) @ slopes
        best = int(np.abs(smoothed).argmax())
        centre, around = centres[best], centres[max(best - 1, 0) : best + 2]
        centres = np.linspace(around[0], around[-1], 21)
    return clipped(controls, centre - reach, centre + reach)


def neighbours(controls: Values, ranges: Ranges) -> dict[str, Ranges]:
    """One bound at a time, moved by half the reach inwards or outwards."""
    low, high, step = *ranges, ranges.reach / 2
    moved = {
        "lower bound inwards": clipped(controls, low + step, high),
        "lower bound outwards": clipped(controls, low - step, high),
        "upper bound inwards": clipped(controls, low, high - step),
        "upper bound outwards": clipped(controls, low, high + step),
    }
    return {choice: each for choice, each in moved.items() if each != ranges}


def steepens(controls: Values, ranges: Ranges, order: Values, error: Values) -> bool:
    """Whether an order parameter changes faster about the centre than on either side of it.

    Any two distant temperatures can be told apart, so learning to do so shows no transition.
    The slopes are chords, and must differ by two standard errors.
    """
    centre = ranges.centre
    half = min(ranges.reach, (centre - controls[0]) / 2, (controls[-1] - centre) / 2)
    knots = np.array([controls[0], centre - half, centre + half, controls[-1]])
    at_knots = np.array([np.interp(knots, controls, unit) for unit in np.eye(len(controls))]).T
    before, middle, after = np.diff(at_knots, axis=0) / np.diff(knots)[:, None]
    contrasts = np.sign(middle @ order) * np.array([middle - before, middle - after])
    return bool(np.all(contrasts @ order > 2 * np.sqrt(contrasts**2 @ error**2) + 1e-9))
