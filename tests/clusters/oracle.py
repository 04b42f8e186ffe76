"""A labeller that walks site by site and shares no code with the product's."""

from typing import NamedTuple

import numpy as np


class Cluster(NamedTuple):
    up: bool
    sites: list
    wraps: np.ndarray


def clusters_of(up, bonds=None):
    """In order of their lowest site. `bonds[axis][site]` joins a site to the next on that axis."""
    size, dim = len(up), up.ndim
    if bonds is None:
        bonds = [up == np.roll(up, -1, axis) for axis in range(dim)]
    unrolled, found = {}, []
    for start in np.ndindex(up.shape):
        if start in unrolled:
            continue
        unrolled[start], sites, wraps = start, [start], np.zeros(dim, bool)
        for site in sites:
            for axis in range(dim):
                for step in (1, -1):
                    place = list(unrolled[site])
                    place[axis] += step
                    other = tuple(x % size for x in place)
                    if not bonds[axis][site if step == 1 else other]:
                        continue
                    if other not in unrolled:
                        unrolled[other] = tuple(place)
                        sites.append(other)
                    elif unrolled[other] != tuple(place):
                        wraps |= np.not_equal(unrolled[other], place)
        found.append(Cluster(bool(up[start]), sites, wraps))
    return found


def minority_sign(up):
    return not up.flat[0] if 2 * up.sum() == up.size else 2 * up.sum() < up.size


def largest_of(clusters, shape):
    mask = np.zeros(shape, bool)
    for site in max((cluster.sites for cluster in clusters), key=len, default=[]):
        mask[site] = True
    return mask
