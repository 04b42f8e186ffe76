"""A labeller that walks site by site and shares no code with the product's."""

from collections import Counter, defaultdict
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from spinperc_core.clusters import grid, links
from spinperc_core.clusters.census import take_census
from spinperc_core.clusters.labels import label_sites
from spinperc_core.clusters.masks import largest_mask
from tests.lattices import bonds_of


class Cluster(NamedTuple):
    state: int
    sites: list
    wraps: np.ndarray  # or spans, if the edges are open
    rank: int


def clusters_of(states, geometry, bonds=None):
    """In order of their lowest site. `bonds` are by default all those between equal states."""
    states, neighbours = states.ravel().tolist(), defaultdict(list)
    for a, b, image in bonds_of(geometry) if bonds is None else bonds:
        if states[a] == states[b]:
            neighbours[a].append((b, image))
            neighbours[b].append((a, tuple(-step for step in image)))
    images, found, origin = {}, [], (0,) * geometry.dim
    for start in range(len(states)):
        if start in images:
            continue
        images[start], sites, loops = origin, [start], {origin}
        for site in sites:
            for other, step in neighbours[site]:
                image = tuple(a + b for a, b in zip(images[site], step, strict=True))
                if other not in images:
                    images[other] = image
                    sites.append(other)
                loops.add(tuple(a - b for a, b in zip(image, images[other], strict=True)))
        wraps, rank = np.any(list(loops), axis=0), 0
        if len(loops) > 1:
            rank = np.linalg.matrix_rank(list(loops))
        if not geometry.periodic:
            wraps = np.ptp(np.unravel_index(sites, geometry.shape), axis=1) + 1 == geometry.shape
        found.append(Cluster(states[start], sites, wraps, rank))
    return found


def majority_of(states):
    counts = Counter(states.ravel().tolist())
    return max(sorted(counts), key=lambda state: (counts[state], state == states.flat[0]))


def largest_of(clusters, shape):
    mask = np.zeros(shape, bool)
    mask.flat[max((cluster.sites for cluster in clusters), key=len, default=[])] = True
    return mask


def drawn_bonds(lattices, bonds, row):
    """The product's random bonds of one lattice, in the oracle's form."""
    words, layout, wiring, draw, streams = bonds.prepare(lattices).arguments(slice(row, row + 1))
    fields = np.zeros((grid.FIELDS, len(layout)), np.uint64)
    linked = np.zeros((2, len(wiring.links) + 1), np.uint64)
    grid.lay_out(words[0], layout, wiring, draw, streams[0], False, fields, linked)
    shape, first, found = lattices.geometry.shape, layout[:, grid.FIRST_SITE].tolist(), []

    def bits(word):
        return [bit for bit in range(64) if int(word) >> bit & 1]

    fields[grid.BOND] |= fields[grid.HOP]
    for axis, step in enumerate(np.eye(len(shape), dtype=int)[::-1]):
        for site in (first[c] + bit for c, word in enumerate(fields[axis]) for bit in bits(word)):
            image, far = np.divmod(np.unravel_index(site, shape) + step, shape)
            found.append((site, int(np.ravel_multi_index(far, shape)), tuple(image.tolist())))
    for word, number in takewhile(lambda pair: pair[0], linked.T):
        link = wiring.links[number].tolist()
        kind = wiring.kinds[link[links.KIND]].tolist()
        shifted = kind[links.IMAGE] + sum(1 << links.IMAGE_BITS * axis for axis in range(3))
        image = tuple((shifted >> links.IMAGE_BITS * axis & 3) - 1 for axis in (2, 1, 0))
        for bit in bits(word):
            far = first[link[links.OTHER]] + (bit + kind[links.SHIFT]) % 64
            found.append((first[link[links.CELL]] + bit, far, image[-len(shape) :]))
    return found


def assert_clusters_match(lattices, bonds):
    geometry, two = lattices.geometry.with_neighbours(bonds.neighbours), len(lattices.values) == 2
    census, labels = take_census(lattices, bonds), label_sites(lattices, bonds)
    masks = {"all": "largest", "minority": "largest-minority"} | (
        {"up": "largest-up"} if two else {}
    )
    masks = {subject: largest_mask(lattices, of, bonds).mask() for subject, of in masks.items()}
    subjects = {name: census.of(name) for name in (*masks, "majority")}
    for row, states in enumerate(lattices.states()):
        drawn = drawn_bonds(lattices, bonds, row) if bonds.random else None
        if bonds.random:
            assert census.bonds[row] == len(drawn)
            real = set(bonds_of(geometry))
            for a, b, image in drawn:
                assert states.flat[a] == states.flat[b]
                assert (a, b, image) in real or (b, a, tuple(-step for step in image)) in real
        clusters, majority = clusters_of(states, geometry, drawn), majority_of(states)
        for number, cluster in enumerate(clusters, 1):
            assert (labels[row].flat[cluster.sites] == number).all()
        for subject, ours in subjects.items():
            wanted = {
                "minority": lambda s, m=majority: s != m,
                "majority": majority.__eq__,
                "up": bool,
            }
            chosen = [c for c in clusters if subject == "all" or wanted[subject](c.state)]
            sizes = sorted((len(cluster.sites) for cluster in chosen), reverse=True)
            assert [ours.largest[row], ours.second[row]] == [*sizes, 0, 0][:2]
            assert ours.squares[row] == sum(size**2 for size in sizes)
            bins = Counter(size.bit_length() - 1 for size in sizes)
            assert list(ours.histogram[row]) == [bins[k] for k in range(states.size.bit_length())]
            wraps = [any(cluster.wraps[axis] for cluster in chosen) for axis in range(states.ndim)]
            assert list(ours.wraps[row]) == wraps
            assert ours.rank[row] == max((cluster.rank for cluster in chosen), default=0)
            if subject in masks:
                np.testing.assert_array_equal(masks[subject][row], largest_of(chosen, states.shape))
