"""Whether a lattice is like those of a scan. A network is as sure outside its training as within.

Two numbers describe a lattice: the density u of its set sites, and the correlation r of nearest
neighbours. Along a scan they trace a curve, and each point's lattices scatter about it. Noise has
r = 0 at any density, and so lies off the curve of a model with interactions. The region about the
curve is a list of boxes, each with the rows (lowest u, lowest r) and (highest u, highest r).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from spinperc_core.counting import bond_count, unequal_bonds
from spinperc_core.lattice import Lattices

Values = NDArray[np.float64]

_TAIL = 7, 32  # the fewest and the most extreme values whose mean excess is a tail's length
_TAIL_LENGTHS = 6.5  # from the start of a tail to the side of its box
_FEWEST_IN_SLICE, _MOST_SLICES = 48, 24
_FEW_SITES = 8  # with fewer that differ from the rest, r means little and is damped
_STEPS_BEYOND = 16


def describe(lattices: Lattices, either_sign: bool) -> Values:
    """u and r, shape (count, 2). With `either_sign`, u is the density of the majority."""
    magnetization = 2 * lattices.population() / lattices.sites - 1
    covariance = 1 - 2 * unequal_bonds(lattices) / bond_count(lattices.geometry) - magnetization**2
    variance = 1 - magnetization**2 + 4 * _FEW_SITES / lattices.sites
    if either_sign:
        magnetization = np.abs(magnetization)
    return np.column_stack([(1 + magnetization) / 2, covariance / variance])


@dataclass(frozen=True)
class Region:
    scanned: Values  # for each range of densities, the correlations that the scan has there
    beyond: Values  # boxes from the ordered end of the scan to the uniform lattice

    @classmethod
    def of(cls, points: Sequence[Values], sites: int) -> "Region":
        """From the descriptions of each point's lattices, the most ordered point first."""
        cloud = np.concatenate(points)
        cloud = cloud[np.argsort(cloud[:, 0], kind="stable")]
        slices = np.array_split(cloud, np.clip(len(cloud) // _FEWEST_IN_SLICE, 2, _MOST_SLICES))
        # Each box takes two slices. They overlap, and so cover what lies between the points too.
        boxes = []
        for pair in map(np.concatenate, pairwise(slices)):
            low, high = _limits(pair[:, 1], sites)
            # A long tail's margin must not reach down to noise where the scan stays far from it.
            least = pair[:, 1].min()
            low = max(low, least - max(least / 2, _noise_scatter(sites)))
            boxes.append(np.column_stack([pair[[0, -1], 0], (low, high)]))
        scanned = np.array(boxes)
        scanned[0, 0, 0], scanned[-1, 1, 0] = _limits(cloud[:, 0], sites)

        ordered, disordered = points[0][:, 0], points[-1][:, 0]
        beyond = []
        if ordered.max() > disordered.max():
            beyond += _boxes_beyond(scanned[-1], ordered.max(), 1, sites)
        if ordered.min() < disordered.min():
            beyond += _boxes_beyond(scanned[0], ordered.min(), 0, sites)
        return cls(scanned, np.array(beyond))

    def holds(self, described: Values, called_ordered: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Beyond the ordered end the phase is known, so there the networks must agree with it."""
        return _within(self.scanned, described) | (called_ordered & _within(self.beyond, described))


def _limits(values: Values, sites: int) -> tuple[float, float]:
    """Bounds that a further value hardly ever passes, if the tails fall at least exponentially."""
    ascending = np.sort(values)
    count = np.clip(len(values) // 12, *_TAIL)
    limits = []
    for tail in (ascending[: count + 1], ascending[::-1][: count + 1]):
        start = tail[-1]
        limits.append(start + _TAIL_LENGTHS * (tail[:-1].mean() - start))
    site = 2 / sites  # lattices that were all alike may still differ by one
    return min(limits[0], ascending[0]) - site, max(limits[1], ascending[-1]) + site


def _noise_scatter(sites: int) -> float:
    """The r of independent sites stays this close to 0: 3.5 standard deviations in 2D."""
    return 2.5 / np.sqrt(sites)


def _boxes_beyond(last: Values, start: float, uniform: float, sites: int) -> list[Values]:
    """As the density goes from `start` to 0 or 1, the lowest r falls to that of noise."""
    noise = -_noise_scatter(sites)
    densities = np.linspace(start, uniform, _STEPS_BEYOND + 1)
    lowest = np.linspace(last[0, 1], min(noise, last[0, 1]), _STEPS_BEYOND + 1)[1:]
    highest = max(last[1, 1], 0)
    return [
        np.array([[min(ends), low], [max(ends), highest]])
        for ends, low in zip(pairwise(densities), lowest, strict=True)
    ]


def _within(boxes: Values, described: Values) -> NDArray[np.bool_]:
    lows, highs = boxes.reshape(-1, 2, 2).swapaxes(0, 1)
    places = described[:, None]
    inside = np.all((lows <= places) & (places <= highs), axis=2)
    return np.any(inside, axis=1)
