import numpy as np
import pytest

from spinperc_core.errors import InputError
from spinperc_core.lattice import pack


def random_spins(shape):
    return np.random.default_rng(1).choice(np.array([-1, 1], np.int8), shape)


@pytest.mark.parametrize("shape", [(3, 2, 2), (5, 3, 3, 3), (2, 8, 8), (40, 17, 17, 17), (0, 4, 4)])
def test_packing_is_numpys_little_endian_packbits(shape):
    spins = random_spins(shape)
    lattices = pack(spins)
    expected = np.packbits(spins.reshape(len(spins), lattices.sites) > 0, 1, bitorder="little")
    octets = lattices.words.view(np.uint8)
    assert np.array_equal(octets[:, : expected.shape[1]], expected)
    assert not octets[:, expected.shape[1] :].any()
    assert np.array_equal(lattices.spins(), spins)
    assert np.array_equal(lattices.mask(), spins > 0)


@pytest.mark.parametrize("dtype", [bool, "u1", ">i4", "f2", ">f8", "u8"])
def test_any_type_and_memory_order_packs_alike(dtype):
    spins = random_spins((4, 5, 5, 5))
    values = np.asfortranarray((spins > 0).astype(dtype))
    assert np.array_equal(pack(values).words, pack(spins).words)


@pytest.mark.parametrize("value", [np.nan, 0.5, 2, 255, 257, -128, np.inf])
def test_other_values_are_refused_by_place(value):
    values = np.ones((3, 9, 9), np.asarray(value).dtype)
    values[2, 8, 7] = value
    with pytest.raises(InputError, match=r"lattice 2 .* site \(8, 7\)"):
        pack(values)


def test_three_states_are_refused():
    with pytest.raises(InputError, match="both 0 and -1"):
        pack([[[1, 0], [-1, 1]]])


@pytest.mark.parametrize("shape", [(4, 4), (2, 1, 5), (1, 1, 1), (2,) * 5])
def test_other_shapes_are_refused(shape):
    with pytest.raises(InputError):
        pack(np.ones(shape))
