import numpy as np
import pytest

import spinperc
from spinperc_core.unit_cells import LATTICES
from spinperc_dann.pool import shuffled_sites


@pytest.mark.parametrize("boundary", ["periodic", "open"])
@pytest.mark.parametrize("lattice", LATTICES)
def test_augmented_lattices_keep_their_clusters(lattice, boundary):
    sides = [6, 6, 9][-LATTICES[lattice].dim :] if boundary == "open" else 7
    box = {"lattice": lattice, "boundary": boundary}
    drawn = spinperc.sample(sides, probability=0.35, count=64, **box).lattices
    moved = shuffled_sites(drawn, np.random.default_rng(1))
    before, after = (spinperc.find_clusters(each, **box).mean_size for each in (drawn, moved))
    np.testing.assert_array_equal(before, after)
    only_identity = (lattice, boundary) == ("kagome", "open")
    assert np.array_equal(moved, drawn.mask()) == only_identity
    if not drawn.geometry.is_plain:  # the control: a move of the periodic square or cube
        wrong = np.roll(np.flip(drawn.mask(), -1), 1, -1)
        assert not np.array_equal(spinperc.find_clusters(wrong, **box).mean_size, before)
