"""The sites in order of their colours, with a table of their neighbours.

No two sites of one colour are neighbours, and each colour fills whole vectors. So a vector of
sites can be updated at once, on any lattice.

    spins[plane, place]     bit r is that binary digit of replica r's state
    order[place]            the site that is there, or −1 for padding
    place[site]             the inverse
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinperc_core.geometry import Geometry
from spinperc_core.jit import inline, kernel
from spinperc_core.lattice import Words
from spinperc_core.simd import gather, load, nonzero_lanes

CHAINS = 32
LANES = 16  # sites in a vector
ABSENT = 1 << 31  # marks a neighbour beyond an open edge

Spins = NDArray[np.uint32]
Places = NDArray[np.uint32]


class Graph(NamedTuple):
    place: Places  # by site, padded to whole words
    by_vector: Places  # (vector, neighbour, lane)
    by_site: Places  # (place, neighbour), where a site stands in for its absent neighbours
    sites: int


@lru_cache(4)
def graph_of(geometry: Geometry) -> Graph:
    sites = geometry.sites
    neighbours, colours = _adjacency(*geometry.edges(), sites, geometry.coordination)
    groups = (np.flatnonzero(colours == colour) for colour in range(colours.max() + 1))
    order = np.concatenate([np.pad(g, (0, -len(g) % LANES), constant_values=-1) for g in groups])
    place = np.zeros(sites + -sites % 64, np.uint32)
    place[order[order >= 0]] = np.flatnonzero(order >= 0)
    present = (neighbours[order] >= 0) & (order >= 0)[:, None]
    own = np.arange(len(order), dtype=np.uint32)[:, None]
    by_site = np.where(present, place[neighbours[order]], own)
    marked = np.where(present, by_site, own | np.uint32(ABSENT))
    by_vector = marked.reshape(-1, LANES, geometry.coordination).transpose(0, 2, 1).copy()
    return Graph(place, by_vector, by_site, sites)


@kernel
def _adjacency(first: NDArray, second: NDArray, sites: int, most: int) -> tuple[NDArray, NDArray]:
    """Each site's neighbours, or −1; and the lowest colour that no earlier neighbour has."""
    neighbours, counts = np.empty((sites, most), np.int32), np.zeros(sites, np.int32)
    neighbours[:] = -1
    for bond in range(len(first)):
        for site, other in ((first[bond], second[bond]), (second[bond], first[bond])):
            neighbours[site, counts[site]] = other
            counts[site] += 1
    colours = np.zeros(sites, np.int32)
    for site in range(sites):
        taken = 0
        for k in range(counts[site]):
            if neighbours[site, k] < site:
                taken |= 1 << colours[neighbours[site, k]]
        while (taken >> colours[site]) & 1:
            colours[site] += 1
    return neighbours, colours


@inline
def state_at(spins: Spins, place: np.uint32, replica: int) -> np.uint64:
    state = np.uint64(0)
    for plane in range(len(spins)):
        state |= np.uint64((spins[plane, place] >> replica) & 1) << np.uint64(plane)
    return state


@inline
def toggle(spins: Spins, place: np.uint32, replica: int, digits: np.uint64) -> None:
    """Change the binary digits of a state that are set in `digits`."""
    for plane in range(len(spins)):
        spins[plane, place] ^= ((digits >> np.uint64(plane)) & np.uint64(1)) << np.uint64(replica)


@kernel
def read(spins: Spins, graph: Graph, out: Words) -> None:
    """Write each replica to its row of `out`, as a packed lattice."""
    width = len(graph.place) // 64
    for plane in range(len(spins)):
        start = plane * spins.shape[1]
        for word in range(width):
            a = gather(spins, start, load(graph.place, 64 * word))
            b = gather(spins, start, load(graph.place, 64 * word + 16))
            c = gather(spins, start, load(graph.place, 64 * word + 32))
            d = gather(spins, start, load(graph.place, 64 * word + 48))
            sites = ~np.uint64(0) >> np.uint64(max(0, 64 * word + 64 - graph.sites))
            for replica in range(CHAINS):
                bit = 1 << replica
                low = nonzero_lanes(a & bit) | (nonzero_lanes(b & bit) << np.uint64(16))
                high = nonzero_lanes(c & bit) | (nonzero_lanes(d & bit) << np.uint64(16))
                out[replica, plane * width + word] = (low | (high << np.uint64(32))) & sites
