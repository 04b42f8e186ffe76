import numpy as np
import pytest

from spinperc_core.clusters import grid
from spinperc_core.clusters.bonds import Bonds
from spinperc_core.clusters.census import take_census
from spinperc_core.clusters.masks import largest_mask
from spinperc_core.lattice import pack
from tests.clusters.oracle import clusters_of, largest_of, minority_sign


def drawn_bonds(lattices, bonds, row):
    """The product's random bonds of one lattice, in the oracle's form."""
    size, dim = lattices.size, lattices.dim
    layout = grid.layout_of(size, dim)
    fields = np.zeros((grid.FIELDS, len(layout)), np.uint64)
    digits, state, labels = bonds.draw(lattices)
    grid.lay_out(lattices.words[row], size, dim, layout, fields)
    grid.thin_bonds(fields, dim, digits, state, labels[row])
    fields[grid.BOND] |= fields[grid.HOP]
    bits = np.unpackbits(fields[:dim].view(np.uint8), bitorder="little")
    return bits.reshape(dim, *(size,) * (dim - 1), -1)[::-1, ..., :size].astype(bool)


def assert_matches_oracle(batch, probability=None):
    lattices, bonds = pack(batch), Bonds(probability, seed=5)
    census, census_masks = take_census(lattices, bonds, "largest-minority")
    masks = {
        of: largest_mask(lattices, of, probability, seed=5).mask()
        for of in ("largest", "largest-minority", "largest-up")
    }
    np.testing.assert_array_equal(census_masks.mask(), masks["largest-minority"])
    subjects = {name: census.of(name) for name in ("all", "minority", "majority", "up")}
    for row, up in enumerate(batch):
        links = drawn_bonds(lattices, bonds, row) if bonds.random else None
        if bonds.random:
            assert census.bonds[row] == links.sum()
            assert not (links & [up != np.roll(up, -1, axis) for axis in range(up.ndim)]).any()
        clusters, minority = clusters_of(up, links), minority_sign(up)
        for subject, signs, of in (
            ("all", (False, True), "largest"),
            ("minority", (minority,), "largest-minority"),
            ("majority", (not minority,), None),
            ("up", (True,), "largest-up"),
        ):
            chosen, ours = [c for c in clusters if c.up in signs], subjects[subject]
            sizes = sorted((len(cluster.sites) for cluster in chosen), reverse=True)
            assert [ours.largest[row], ours.second[row]] == [*sizes, 0, 0][:2]
            assert ours.squares[row] == sum(size**2 for size in sizes)
            bins = [size.bit_length() - 1 for size in sizes]
            assert list(ours.histogram[row]) == [bins.count(k) for k in range(up.size.bit_length())]
            wraps = [any(cluster.wraps[axis] for cluster in chosen) for axis in range(up.ndim)]
            assert list(ours.wraps[row]) == wraps
            if of:
                np.testing.assert_array_equal(masks[of][row], largest_of(chosen, up.shape))


@pytest.mark.parametrize("probability", [None, 0.6])
@pytest.mark.parametrize(
    ("size", "dim", "repeats"),
    [
        *[(2, 2, 8), (3, 2, 12), (4, 2, 12), (7, 2, 8), (16, 2, 3)],
        *[(63, 2, 1), (64, 2, 1), (65, 2, 1), (130, 2, 1)],
        *[(2, 3, 12), (3, 3, 12), (5, 3, 6), (8, 3, 3), (13, 3, 1)],
    ],
)
def test_random_lattices(size, dim, repeats, probability):
    densities = np.repeat([0.03, 0.31, 0.41, 0.5, 0.6, 0.97], repeats).reshape(-1, *[1] * dim)
    noise = np.random.default_rng(size).random((len(densities), *[size] * dim))
    assert_matches_oracle(noise < densities, probability)
