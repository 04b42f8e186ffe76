"""Where a table's transition is, and how wide: the units in which priors and windows are stated."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from spinperc_scaling.curves import Curves, Floats

_CHANGE = 0.3  # of y's range in one width, as for a normal distribution function in one σ
_OF_STEP = 0.8  # on a side that levels off sooner, this share of its change marks the width
_LEAST_STEP = 0.02  # of y's range; a smaller one could be noise


@dataclass(frozen=True)
class Frame:
    """The curves collapse roughly, as y/ℓ^exponent against u = (x − centre) ℓ^power / width.

    ℓ is L/`largest`. At the largest size, y changes by much of its `height` within `width` of x.
    """

    centre: float
    power: float
    exponent: float
    largest: float
    width: float
    height: float

    @classmethod
    def of(cls, curves: Curves, centre: float, power: float, exponent: float) -> "Frame":
        ratio = curves.size / curves.sizes[-1]
        distance, y = (curves.x - centre) * ratio**power, curves.y / ratio**exponent
        # A table that covers little of the step shows its height by the size of y alone.
        gentlest = y[curves.size == curves.sizes[0]]
        height = float(max(np.ptp(gentlest), np.abs(gentlest).max()))
        weight = (ratio**exponent / curves.error) ** 2
        width = _width(distance, y / height, weight)
        return cls(centre, power, exponent, float(curves.sizes[-1]), width, height)

    def u(self, curves: Curves) -> Floats:
        return (curves.x - self.centre) * (curves.size / self.largest) ** self.power / self.width


def _width(distance: Floats, y: Floats, weight: Floats) -> float:
    """How far from 0 y has changed by _CHANGE, on its steeper side; extrapolated if it has not."""
    nearest = np.argsort(np.abs(distance), kind="stable")[:3]
    middle = y[nearest].mean()
    widths = []
    for side in (distance, -distance):
        order = np.argsort(side, kind="stable")
        order = order[side[order] > 0]
        if not len(order):
            continue
        change = isotonic_regression(np.abs(y[order] - middle), weights=weight[order]).x
        levels_off = np.interp(side[order[-1]] / 2, side[order], change) > 0.9 * change[-1]
        if levels_off and change[-1] > _LEAST_STEP:
            level = min(_CHANGE, _OF_STEP * change[-1])
            widths.append(np.interp(level, [0, *change], [0, *side[order]]))
        elif change[-1] >= _CHANGE:
            widths.append(np.interp(_CHANGE, [0, *change], [0, *side[order]]))
        elif change[-1] > 0:
            widths.append(side[order[-1]] * _CHANGE / change[-1])
    return float(min(widths, default=np.ptp(distance)))
