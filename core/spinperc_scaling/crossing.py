"""Where a curve crosses a level, or the curve of another size."""

from contextlib import suppress
from itertools import combinations, pairwise

import numpy as np
from scipy.interpolate import PchipInterpolator

from spinperc_scaling.curves import Curves, Floats
from spinperc_scaling.estimate import Estimate, NoEstimateError

SIGNIFICANCE = 3.5  # standard errors; many points are looked at
_REACH = 4  # points on each side of a crossing that are looked at


def changes_sign(y: Floats, error: Floats) -> bool:
    """Whether y is significantly positive on some run of points, and negative on another."""
    pulls = y / error
    runs = [
        np.convolve(pulls, np.ones(length), "valid") / np.sqrt(length)
        for length in (1, 3, 9, 27)
        if length <= len(pulls)
    ]
    return bool(runs) and min(max(map(max, runs)), -min(map(min, runs))) > SIGNIFICANCE


def sign_changes(x: Floats, y: Floats, error: Floats) -> list[float]:
    """Roughly where y passes from one sign to the other, between stretches that are clear of 0.

    A stretch under a tenth of the greatest, such as corrections leave in a tail, does not count.
    """
    clear = np.abs(y) > np.maximum((SIGNIFICANCE + 1) * error, np.abs(y).max(initial=0) / 10)
    places = np.flatnonzero(clear)
    return [
        float(zero_crossing(x[before : after + 1], y[None, before : after + 1], smooth=False)[0])
        for before, after in pairwise(places)
        if y[before] * y[after] < 0
    ]


def zero_crossing(x: Floats, y: Floats, smooth: bool = True) -> Floats:
    """The x at which each row of y passes zero. Row 0 is the data, and the rest are resampled.

    The curve is a monotone cubic through the points, or straight lines if not `smooth`. Where
    noise makes it cross several times, the stretches on either side are set against each other.
    """
    balance = np.cumsum(np.sign(y[0]))
    contrast = (2 * balance - balance[-1])[:-1]  # of the signs before and after each gap
    gaps = np.flatnonzero((y[0, :-1] > 0) != (y[0, 1:] > 0))
    if not len(gaps):
        raise NoEstimateError("the curve does not cross the level within the range")
    gap = gaps[np.abs(contrast[gaps]).argmax()]
    near = slice(max(gap + 1 - _REACH, 0), gap + 1 + _REACH)
    x, y = x[near], y[:, near] * (1 if y[0, gap] > 0 else -1)
    if smooth:
        fine = np.interp(np.arange(16 * len(x) - 15) / 16, np.arange(len(x)), x)
        x, y = fine, PchipInterpolator(x, y, axis=1)(fine)
    left, right = y[:, :-1], y[:, 1:]
    positive = (left.clip(0) + right.clip(0)) / np.maximum(np.abs(left) + np.abs(right), 1e-300)
    return x[0] + positive @ np.diff(x)


def difference(small: Curves, large: Curves) -> tuple[Floats, Floats, Floats]:
    """x, y(large) − y(small) and its error, at the larger size's points that the other spans.

    The smaller size has the smoother curve, so it is the one that is interpolated.
    """
    large = large[(small.x[0] <= large.x) & (large.x <= small.x[-1])]
    y = PchipInterpolator(small.x, small.y)(large.x) if len(small) > 1 else small.y
    return large.x, large.y - y, np.hypot(large.error, np.interp(large.x, small.x, small.error))


def size_crossing(small: Curves, large: Curves, seed: int = 0) -> Estimate:
    """Where the curves of two sizes cross, between their largest differences of either sign.

    The systematic error is that of a position anywhere in the gap between two points.
    """
    x, y, error = difference(small, large)
    if not changes_sign(y, error):
        raise NoEstimateError("the curves do not cross within their errors")
    first, last = sorted([(y / error).argmin(), (y / error).argmax()])
    x, y, error = (column[first : last + 1] for column in (x, y, error))
    noise = np.random.default_rng(seed).standard_normal((200, len(x))) * error
    roots = zero_crossing(x, np.vstack([y, y + noise]))
    gap = np.diff(x)[np.searchsorted(x[1:-1], roots[0])]
    return Estimate(roots[0], roots[1:].std(ddof=1), gap / np.sqrt(12))


def size_crossings(curves: Curves) -> dict[tuple[int, int], Estimate]:
    """Those of every pair of sizes that cross within their errors."""
    crossings = {}
    for small, large in combinations(curves.by_size(), 2):
        with suppress(NoEstimateError):
            crossings[int(small.size[0]), int(large.size[0])] = size_crossing(small, large)
    return crossings


def last_crossing(crossings: dict[tuple[int, int], Estimate]) -> Estimate:
    """That of the largest sizes, with its distance from the others' as a systematic error."""
    last = crossings[max(crossings, key=np.prod)]
    return last.widened(max(abs(other.value - last.value) for other in crossings.values()))
