"""Starting values for the collapse, from a search that assumes no form for the curves."""

from itertools import pairwise

import numpy as np

from spinperc_scaling.curves import Curves, Floats

INVERSE_NU = (0.15, 5.0)  # the range that is searched, and outside which a fit is not believed
_MOST_POINTS = 100


def search(
    curves: Curves, scale_y: bool, threshold: float | None = None, nu: float | None = None
) -> tuple[float, float, float]:
    """x_c, 1/ν and a: the least misfit on a grid, then on finer grids about the best node."""
    sizes = [curve[_thinned(len(curve))] for curve in curves.by_size() if len(curve) > 1]
    x = np.unique(curves.x)
    thresholds = np.interp(np.linspace(0, len(x) - 1, 61), np.arange(len(x)), x)
    if threshold is not None:
        thresholds = np.array([threshold], float)
    powers = np.geomspace(*INVERSE_NU, 13) if nu is None else np.array([1 / nu])
    for _ in range(3):
        misfit, exponent = _misfit(sizes, thresholds[:, None, None], powers[:, None], scale_y)
        i, j = np.unravel_index(misfit.argmin(), misfit.shape)
        best = float(thresholds[i]), float(powers[j]), float(exponent[i, j])
        thresholds, powers = _around(thresholds, i), _around(powers, j)
    return best


def _thinned(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _MOST_POINTS)).round().astype(int)


def _around(grid: Floats, node: np.intp) -> Floats:
    return np.interp(np.linspace(node - 2, node + 2, 13), np.arange(len(grid)), grid)


def _misfit(
    sizes: list[Curves], threshold: Floats, power: Floats, scale_y: bool
) -> tuple[Floats, Floats]:
    """The geometric mean, over neighbouring sizes, of Σ(y − y′)² / Σ(y − ȳ)² where they overlap.

    y′ is the other size's curve at the same scaled x. The denominator keeps a flat tail, which
    matches anything, from looking like a collapse.
    """
    pairs = [
        _overlap(small, large, threshold, power)
        for small, large in pairwise(sizes)
        if small.x[0] < large.x[-1] and large.x[0] < small.x[-1]
    ]
    exponent = np.zeros((len(threshold), len(power)))
    if scale_y:
        for small, large, _, step in pairs:
            growth = np.log(((large**2).sum(-1) + 1e-300) / ((small**2).sum(-1) + 1e-300)) / 2
            exponent += step * growth
        exponent = np.clip(exponent / sum(pair[3] ** 2 for pair in pairs), -20, 20)
    logs = []
    for small, large, inside, step in pairs:
        large = large * np.exp(-exponent * step)[..., None]
        count = np.maximum(inside.sum(-1), 1)
        mean = (small + large).sum(-1) / (2 * count)
        spread = (inside * ((small + large) / 2 - mean[..., None]) ** 2).sum(-1)
        apart = ((small - large) ** 2).sum(-1)
        share = apart / (spread + apart / 10 + 1e-300)
        # A few points can agree by chance, so they earn less.
        logs.append(np.log(np.where((count > 3) & (spread > 0), share, 10) + 0.05 / count**2))
    return np.exp(np.mean(logs, axis=0)), exponent


def _overlap(
    small: Curves, large: Curves, threshold: Floats, power: Floats
) -> tuple[Floats, Floats, np.ndarray, float]:
    """Both curves at the scaled x of either's points, zero outside the overlap; and ln(L′/L)."""
    step = float(np.log(large.size[0] / small.size[0]))
    stretch = np.exp(power * step)
    there = threshold + (small.x - threshold) / stretch
    back = threshold + (large.x - threshold) * stretch
    y_large = np.interp(there, large.x, large.y, np.nan, np.nan)
    y_small = np.interp(back, small.x, small.y, np.nan, np.nan)
    y_small = np.concatenate([np.broadcast_to(small.y, there.shape), y_small], -1)
    y_large = np.concatenate([y_large, np.broadcast_to(large.y, back.shape)], -1)
    inside = np.isfinite(y_small + y_large)
    return np.where(inside, y_small, 0), np.where(inside, y_large, 0), inside, step
