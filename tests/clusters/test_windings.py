"""The kernel that takes 32 lattices at once, against the labeller that takes one."""

import numpy as np
import pytest

from spinperc_core.clusters.bonds import Bonds
from spinperc_core.clusters.census import take_census
from spinperc_core.clusters.windings import count_windings, sweep_of
from spinperc_core.geometry import Geometry
from spinperc_core.lattice import Lattices, pack
from spinperc_core.unit_cells import known_value

SHAPES = [
    ("square", None),
    ("square", 8),
    ("triangular", None),
    ("honeycomb", None),
    ("kagome", None),
]


def words_of(present):
    """From (rows, 32, sites) bool to (rows, sites) words."""
    octets = np.packbits(present.swapaxes(1, 2), axis=-1, bitorder="little")
    return np.ascontiguousarray(octets).view(np.uint32)[..., 0]


@pytest.mark.parametrize("sides", [(2, 2), (3, 7), (12, 12)])
@pytest.mark.parametrize(("lattice", "neighbours"), SHAPES)
def test_sites_wind_as_the_census_says(lattice, neighbours, sides):
    geometry = Geometry.of(sides, 2, lattice)
    clusters = geometry.with_neighbours(neighbours)
    chance = known_value(clusters.cell.known["site"])
    present = np.random.default_rng(0).random((40, 32, geometry.sites)) < chance
    lattices = Lattices(pack(present.reshape(-1, *geometry.shape)).words, geometry)
    rank = take_census(lattices, Bonds(neighbours=neighbours)).up.rank.reshape(40, 32)
    counts = count_windings(*sweep_of(clusters), words_of(present), False)
    np.testing.assert_array_equal(counts.T, [(rank > 0).sum(axis=1), (rank > 1).sum(axis=1)])
    assert set(rank.ravel()) == {0, 1, 2}


def test_every_set_of_bonds_of_a_self_dual_torus_balances():
    """On 3 × 3 cells, as many sets of k bonds wind in two ways as sets of 18 − k in none."""
    present = (np.arange(1 << 18)[:, None] >> np.arange(18)) & 1 == 1
    sweep, found = sweep_of(Geometry.of(3, 2)), {}
    for bonds in range(19):
        own = present[present.sum(axis=1) == bonds]
        padded = np.vstack([own, np.zeros((-len(own) % 32, 18), bool)])
        winding, crossed = count_windings(*sweep, words_of(padded.reshape(-1, 32, 18)), True).sum(0)
        found[bonds] = len(own) - winding, crossed
    assert [found[k][1] for k in range(19)] == [found[18 - k][0] for k in range(19)]
    assert found[3][0] == 816 - 6  # three bonds wind only as one of the six straight lines
