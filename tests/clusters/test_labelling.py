import numpy as np
import pytest
from scipy import ndimage

import spinperc
from spinperc_core.clusters.bonds import Bonds
from spinperc_core.clusters.census import take_census
from spinperc_core.clusters.masks import largest_mask
from spinperc_core.lattice import pack
from tests.clusters.oracle import assert_clusters_match


def assert_matches_oracle(batch, probability=None):
    assert_clusters_match(pack(batch), Bonds(probability, seed=5))


@pytest.mark.parametrize("probability", [None, 0.6])
@pytest.mark.parametrize(
    ("size", "dim", "repeats"),
    [
        *[(2, 2, 8), (3, 2, 12), (4, 2, 12), (7, 2, 8), (16, 2, 3), (17, 2, 3)],
        *[(63, 2, 1), (64, 2, 1), (65, 2, 1), (130, 2, 1)],
        *[(2, 3, 12), (3, 3, 12), (5, 3, 6), (8, 3, 3), (13, 3, 1)],
    ],
)
def test_random_lattices(size, dim, repeats, probability):
    densities = np.repeat([0.03, 0.31, 0.41, 0.5, 0.6, 0.97], repeats).reshape(-1, *[1] * dim)
    noise = np.random.default_rng(size).random((len(densities), *[size] * dim))
    assert_matches_oracle(noise < densities, probability)


def drawn(size, dim, steps):
    """The sites on a walk from the origin, given as (axis, signed length) pairs."""
    up, place = np.zeros((1, *[size] * dim), bool), np.zeros(dim, int)
    up[0, *place] = True
    for axis, length in steps:
        for _ in range(abs(length)):
            place[axis] = (place[axis] + np.sign(length)) % size
            up[0, *place] = True
    return up


@pytest.mark.parametrize(
    ("size", "dim", "steps", "wraps"),
    [
        (8, 2, [(1, -1)], [0, 0]),
        (8, 2, [(1, 6), (0, 2), (1, 5)], [0, 0]),
        (8, 2, [(0, 1), (1, 1)] * 8, [1, 1]),
        (12, 2, [(0, 1), (1, 2)] * 12, [1, 1]),
        (12, 2, ([(0, 1), (1, 2)] * 12)[:-2], [0, 0]),
        (70, 2, [(1, 70)], [0, 1]),
        (2, 3, [(1, 1)], [0, 1, 0]),
        (9, 3, [(2, 9), (0, 2), (2, -9), (0, -2)], [0, 0, 1]),
        (10, 3, [(2, 5), (0, 4), (2, 4), (1, 4), (2, 6), (0, -4), (2, 5), (1, -4)], [0, 0, 1]),
        (10, 3, [(2, 5), (0, 4), (2, 8), (1, 4), (2, -6), (0, -4), (2, -7), (1, -4)], [0, 0, 0]),
    ],
    ids=[
        *["a pair across the seam", "longer than the box", "staircase", "twice round", "cut"],
        *[
            "two words a row",
            "L = 2",
            "two rings",
            "twice round in 3D",
            "a loop that undoes itself",
        ],
    ],
)
def test_wrapping_is_winding(size, dim, steps, wraps):
    up = drawn(size, dim, steps)
    assert spinperc.find_clusters(up).wraps_up.tolist() == [wraps]
    assert_matches_oracle(up)


def test_a_spiral():
    steps = [(turn % 2, (66 - turn) * (1, 1, -1, -1)[turn % 4]) for turn in range(65)]
    assert_matches_oracle(drawn(69, 2, steps))


@pytest.mark.parametrize(("size", "dim"), [(63, 3), (65, 3), (130, 3), (1000, 2)])
def test_large_lattices_match_scipy(size, dim):
    """A frame of down spins makes the open boundaries of `ndimage.label` right for the up ones."""
    up = np.pad(np.random.default_rng(size).random([size - 1] * dim) < 1.1 / dim + 0.05, (0, 1))
    labels, count = ndimage.label(up)
    sizes = np.bincount(labels.ravel())[1:]
    spins, largest = (np.roll(a, 40, range(dim))[None] for a in (up, labels == sizes.argmax() + 1))
    census = spinperc.find_clusters(spins, subject="up")
    assert [census.count, census.largest_size, census.second_size] == [
        count,
        *np.sort(sizes)[:-3:-1],
    ]
    assert census.mean_size == (np.sort(sizes)[:-1] ** 2).sum() / size**dim
    assert not census.wraps.any()
    assert (spinperc.largest_cluster(spins, of="largest-up").mask == largest).all()


def test_every_4x4_mask_is_the_same_after_a_global_flip():
    states = pack((np.arange(1 << 16)[:, None] >> np.arange(16) & 1).reshape(-1, 4, 4))
    for of in ("largest", "largest-minority"):
        masks = largest_mask(states, of).words
        np.testing.assert_array_equal(masks, masks[::-1])


def test_wrapping_probabilities_of_2d_site_percolation():
    """Newman and Ziff's values at p_c, within 4 standard errors; p_c + 0.01 must miss them."""
    noise = np.random.default_rng(0).random((10_000, 32, 32), np.float32)
    exact = np.array([0.521058, 0.690474, 0.351643])
    for p, agrees in ((0.59274605, True), (0.60274605, False)):
        wraps = spinperc.find_clusters(noise < p).wraps_up
        found = np.mean([wraps[:, 0], wraps.any(axis=1), wraps.all(axis=1)], axis=1)
        errors = np.sqrt(exact * (1 - exact) / len(noise))
        assert ((abs(found - exact) < 4 * errors) == agrees).all()


def test_bonds_of_equal_lattices_are_independent():
    """Their numbers are binomial and uncorrelated, within 4 standard errors."""
    count, total, p = 4000, 3 * 5**3, 0.3
    bonds = take_census(pack(np.ones((count, 5, 5, 5))), Bonds(p, seed=1)).bonds
    pulls = (bonds - total * p) / np.sqrt(total * p * (1 - p))
    assert abs(pulls.mean()) < 4 / np.sqrt(count)
    assert abs(pulls.var() - 1) < 4 * np.sqrt(2 / count)
    assert abs(np.mean(pulls[1:] * pulls[:-1])) < 4 / np.sqrt(count)


def test_bonds_do_not_depend_on_the_batch():
    lattices = pack(np.random.default_rng(0).random((300, 9, 9, 9)) < 0.5)
    unseeded = largest_mask(lattices, bonds=Bonds(0.5)).words
    assert (largest_mask(lattices[200:], bonds=Bonds(0.5)).words == unseeded[200:]).all()
    whole = spinperc.largest_cluster(lattices, bond_probability=0.5, seed=3)
    for seed, same in ((3, True), (4, False)):
        part = spinperc.largest_cluster(lattices[200:], bond_probability=0.5, seed=seed, first=200)
        assert np.array_equal(part.mask, whole.mask[200:]) == same


def test_no_bonds_and_no_lattices():
    assert_matches_oracle(np.random.default_rng(0).random((3, 4, 4)) < 0.5, probability=0.0)
    assert spinperc.largest_cluster(np.ones((0, 4, 4))).mask.shape == (0, 4, 4)
    assert spinperc.find_clusters(np.ones((0, 4, 4))).wraps_up.shape == (0, 2)


def test_one_cube_is_not_taken_for_its_planes():
    cube = np.ones((4, 4, 4), np.int8)
    cube[0] = -1
    for function in (spinperc.largest_cluster, spinperc.find_clusters):
        with pytest.raises(spinperc.InputError, match=r"4 lattices of 4×4 \(dim=2\) or one"):
            function(cube)
    assert spinperc.largest_cluster(cube, dim=3).size.tolist() == [48]
    assert spinperc.find_clusters(cube, dim=2).largest_size.tolist() == [16] * 4
    assert spinperc.find_clusters(cube[0], dim=2).largest_size.tolist() == [16]
    for spins, dim in ((cube[None], 2), (pack(cube), 3), (cube[0], 3), (cube, 4)):
        with pytest.raises(spinperc.InputError, match="dim"):
            spinperc.find_clusters(spins, dim=dim)
