"""Labels, spanning and winding on every lattice, against oracles that share no code with ours."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import spinperc
from spinperc_core.clusters.bonds import Bonds
from spinperc_core.geometry import Geometry
from spinperc_core.lattice import pack_states
from spinperc_core.unit_cells import LATTICES, NEIGHBOURHOODS
from tests.clusters.oracle import assert_clusters_match
from tests.lattices import bonds_of

KINDS = [(name, None) for name in LATTICES] + list(NEIGHBOURHOODS)


def random_geometry(random, lattice, boundary, long):
    """A long row takes more than one word."""
    cell = LATTICES[lattice]
    sides = random.integers(2, 9 if cell.dim == 2 else 5, cell.dim)
    if long:
        sides = [*sides[:-1].clip(0, 3), random.integers(60, 135) // cell.basis]
    return Geometry.of([int(side) for side in sides], lattice=lattice, boundary=boundary)


@pytest.mark.parametrize("boundary", ["periodic", "open"])
@pytest.mark.parametrize(("lattice", "neighbours"), KINDS)
def test_random_shapes(lattice, neighbours, boundary):
    random = np.random.default_rng(KINDS.index((lattice, neighbours)))
    for trial in range(12):
        geometry = random_geometry(random, lattice, boundary, long=trial % 4 == 3)
        wide = geometry.with_neighbours(neighbours)
        pairs = Counter(frozenset(bond[:2]) for bond in bonds_of(wide))
        assert Counter(map(frozenset, wide.edges().T.tolist())) == pairs
        states = random.integers(1, (2, 3, 6)[trial % 3], (3, *geometry.shape))
        threshold = float(wide.cell.known["site"][:3]) + 0.05
        for row, density in enumerate((threshold, 0.5, 0.9)):
            states[row] *= random.random(geometry.shape) < density
        lattices = replace(pack_states(states), geometry=geometry)
        for probability in (None, 0.6):
            assert_clusters_match(lattices, Bonds(probability, seed=trial, neighbours=neighbours))


@pytest.mark.parametrize(
    ("shape", "neighbours", "steps", "density"),
    [
        ((300, 517), 4, 1, 0.6),
        ((300, 517), 8, 2, 0.41),
        ((30, 41, 140), 6, 1, 0.32),
        ((30, 41, 140), 18, 2, 0.14),
        ((30, 41, 140), 26, 3, 0.1),
    ],
)
def test_open_boxes_match_scipy(shape, neighbours, steps, density):
    image = np.random.default_rng(neighbours).random(shape) < density
    expected, count = ndimage.label(image, ndimage.generate_binary_structure(len(shape), steps))
    options = {"subject": "up", "boundary": "open", "neighbours": neighbours, "dim": len(shape)}
    np.testing.assert_array_equal(spinperc.label_clusters(image, **options), expected)
    census = spinperc.find_clusters(image, **options)
    ends = [[set(expected.take(end, axis).flat) for end in (0, -1)] for axis in range(len(shape))]
    assert census.spans.tolist() == [[bool((first & last) - {0}) for first, last in ends]]
    assert census.count == count and not hasattr(census, "wraps")


def within(found, exact):
    """Four standard errors of a probability."""
    return abs(found.mean() - exact) < 4 * np.sqrt(exact * (1 - exact) / len(found))


@pytest.mark.parametrize(("shift", "agrees"), [(0, True), (0.01, False)])
def test_exact_probabilities_at_the_threshold(shift, agrees):
    """Pinson's on the 60° rhombus, and Cardy's for a 2:1 rectangle."""
    drawn = spinperc.sample(48, probability=0.5 + shift, lattice="triangular", count=8000)
    census = spinperc.find_clusters(drawn.lattices, subject="up")
    assert within(census.winding_rank == 2, 0.316053) == agrees
    assert within(census.wraps.all(axis=1), 0.440619) == agrees
    options = {"model": "bond", "probability": 0.5 + shift, "boundary": "open", "count": 8000}
    spans = spinperc.find_clusters(spinperc.sample([48, 97], **options).lattices).spans
    assert within(spans[:, 1], 0.175647) == agrees


@pytest.mark.parametrize(
    ("lattice", "aspect", "count"),
    [("square", None, 8), ("square", [1, 2], 4), ("triangular", None, 4), ("cubic", None, 48),
     ("cubic", [1, 1, 2], 16), ("bcc", None, 12), ("honeycomb", None, 2), ("kagome", None, 1)],
)  # fmt: skip
def test_symmetries(lattice, aspect, count):
    assert len(Geometry.of(6, lattice=lattice, aspect=aspect).symmetries()) == count


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((1, 4, 4), {"neighbours": 6}, "4 or 8 on the square"),
        ((1, 4, 4), {"lattice": "kagome"}, "3 sites a cell"),
        ((1, 4, 4), {"lattice": "fcc"}, "is 3D"),
        ((1, 4, 4), {"boundary": "helical"}, "periodic or open"),
        ((2, 1, 4), {}, "sides must be from 2"),
    ],
)
def test_a_geometry_that_does_not_fit_is_refused(shape, options, message):
    with pytest.raises(spinperc.InputError, match=message):
        spinperc.find_clusters(np.ones(shape), **options)


def test_no_state_of_three_is_up():
    with pytest.raises(spinperc.InputError, match="none is up"):
        spinperc.find_clusters(np.arange(16).reshape(4, 4) % 3, subject="up")
