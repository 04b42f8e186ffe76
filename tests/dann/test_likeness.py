"""Which lattices get no phase."""

import numpy as np
import pytest

import spinperc
from spinperc_core.lattice import pack
from spinperc_dann.likeness import Region, describe


def noise(density, size, dim):
    return pack(np.random.default_rng(0).random((200, *(size,) * dim)) < density)


@pytest.mark.parametrize(
    ("size", "dim", "field", "cold", "hot"),
    [(12, 3, 0, 3.5, 5.5), (12, 3, 0.3, 3.5, 5.5), (32, 2, 0, 1.8, 2.8)],
)
def test_noise_is_unlike_a_scan_and_its_own_lattices_are_not(size, dim, field, cold, hot):
    def drawn(temperature, seed):
        return pack(spinperc.sample(size, temperature, 256, seed=seed, dim=dim, field=field).spins)

    def refused(lattices, called_ordered=True):
        called = np.full(len(lattices), called_ordered)
        return np.mean(~region.holds(describe(lattices, True), called))

    region = Region.of([describe(drawn(t, 1), True) for t in np.linspace(cold, hot, 6)], size**dim)
    assert np.mean([refused(drawn(t, 2)) for t in np.linspace(cold, hot, 11)]) < 0.002
    assert min(refused(noise(density, size, dim)) for density in (0.2, 0.5, 0.7, 0.8)) > 0.95
    halves = np.indices((1, *(size,) * dim))[1] < size // 2
    assert refused(pack(halves)) == 1
    assert refused(drawn(0.7 * cold, 2)) < 0.01
    assert refused(noise(1, size, dim)) == 0


def test_the_margin_of_a_long_tail_does_not_take_in_noise():
    scan = [spinperc.sample(32, t, 256, seed=1, dim=2).spins for t in np.linspace(1.5, 3.5, 11)]
    region = Region.of([describe(pack(spins), True) for spins in scan], 32**2)
    assert region.holds(describe(noise(0.9, 32, 2), True), np.full(200, True)).mean() < 0.1


def test_beyond_the_ordered_end_only_the_ordered_phase_is_given():
    region = Region.of([describe(noise(p, 32, 2), False) for p in (0.7, 0.6, 0.5)], 32**2)
    for density, ordered, disordered in [(0.55, 1, 1), (0.95, 1, 0), (0.1, 0, 0)]:
        described = describe(noise(density, 32, 2), False)
        assert region.holds(described, np.full(200, True)).mean() == ordered
        assert region.holds(described, np.full(200, False)).mean() == disordered
