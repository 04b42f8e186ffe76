"""The generator, the layout and the observables against plain NumPy."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from spinperc_core import rng
from spinperc_core.geometry import Geometry
from spinperc_core.lattice import Lattices, pack, word_count
from spinperc_core.models.built_in import Ising
from spinperc_sampler.cpu import replicas as cpu
from spinperc_sampler.metropolis import flip_digits
from tests.sampler.exact import LIMIT, broken_and_up

GEOMETRIES = [(size, 3) for size in (2, 3, 4, 5, 6, 8, 13, 16, 33)]
GEOMETRIES += [(size, 2) for size in (2, 3, 8, 30, 31, 32, 33, 64, 65, 130)]


def lattices_of(replicas):
    size, dim = replicas.layout[:2]
    words = np.empty((1, replicas.count, word_count(size**dim)), np.uint64)
    replicas.record(0, words)
    return Lattices(words[0], Geometry.of(size, dim))


def filled_at_random(model, size, dim):
    """Replicas, and their spins as an array."""
    replicas = cpu.CpuReplicas(model, size, dim, rng.stream(size, dim))
    sites = np.random.default_rng(size).integers(0, 1 << 16, (size,) * dim, np.uint16)
    coordinates = np.indices(sites.shape)
    _, _, row, plane, stride = replicas.layout
    slices = np.empty((size, plane), np.uint16)
    slices[coordinates.sum(0) % size, np.arange(sites.size).reshape(sites.shape) % plane] = sites
    with_ghosts = np.hstack([slices[:, -row:], slices, slices[:, :row]])
    replicas.spins.reshape(size, stride)[:, : plane + 2 * row] = with_ghosts
    return replicas, np.array([sites >> replica & 1 for replica in range(16)], bool)


def test_the_generator_is_numpys_sfc64():
    state = rng.seed_state(rng.stream("test"))
    expected = []
    for lane in state.T:
        oracle = np.random.SFC64()
        oracle.state = {**oracle.state, "state": {"state": lane.copy()}}
        expected.append(oracle.random_raw())
    bits = np.empty(8, np.uint64)
    rng.fill_bernoulli(state, rng.binary_digits(0.5), bits)  # the first digit decides
    assert bits.tolist() == expected
    later = oracle.random_raw(63)  # the bits left tied drew a few more numbers
    rng.fill_bernoulli(state, rng.binary_digits(0.5), bits)
    assert bits[-1] in later


@pytest.mark.parametrize("probability", [0.0, 2.0**-14, 0.3116077, 0.5, 0.999, 1.0])
def test_random_bits_have_their_probability(probability):
    words = np.empty((1 << 18) + 3, np.uint64)
    rng.fill_bernoulli(rng.seed_state(rng.stream(1)), rng.binary_digits(probability), words)
    counts = np.bitwise_count(words)
    variance = 64 * probability * (1 - probability)
    assert abs(counts.mean() - 64 * probability) <= LIMIT * np.sqrt(variance / len(words))
    assert counts.var() == pytest.approx(variance, rel=0.15)


def test_a_probability_keeps_all_its_digits():
    digits = rng.binary_digits(0.1) & 1
    assert sum(Fraction(int(d), 2 << place) for place, d in enumerate(digits)) == Fraction(0.1)


@pytest.mark.parametrize(("size", "dim"), GEOMETRIES)
def test_packing_and_observables(size, dim):
    replicas, up = filled_at_random(Ising(1.0), size, dim)
    lattices = lattices_of(replicas)
    assert np.array_equal(lattices.words, pack(up).words)
    broken, ups = np.array(broken_and_up(up)) / size**dim
    energy, magnetization, _ = Ising(1, 0.3).measure(lattices)
    np.testing.assert_allclose(magnetization, 2 * ups - 1, atol=1e-12)
    np.testing.assert_allclose(energy, 2 * broken - dim - 0.3 * magnetization, atol=1e-12)


@pytest.mark.parametrize("field", [0.0, 1.0, -3.0])
@pytest.mark.parametrize(("size", "dim"), GEOMETRIES)
def test_sweeps_see_the_right_neighbours(size, dim, field, monkeypatch):
    """With probabilities of 0 and 1, a spin flips exactly when that does not raise the energy."""
    model = Ising(1e-9, field)
    certain = np.repeat(flip_digits(model, dim)[:1], rng.DIGITS, axis=0)
    monkeypatch.setattr(cpu, "flip_digits", lambda *_: certain)
    replicas, up = filled_at_random(model, size, dim)
    spins, diagonal = np.where(up, 1, -1).astype(np.int8), np.indices(up.shape[1:]).sum(0) % size
    for _, k in product(range(2), range(size)):
        around = sum(np.roll(spins, by, axis) for axis in range(1, dim + 1) for by in (1, -1))
        spins[(spins * (around + np.int8(field)) <= 0) & (diagonal == k)] *= -1
    replicas.sweep(2)
    assert np.array_equal(lattices_of(replicas).spins(), spins)


@pytest.mark.parametrize(("size", "dim"), [(2, 3), (7, 3), (13, 3), (3, 2), (33, 2)])
@pytest.mark.parametrize("update", ["wolff", "swendsen_wang"])
def test_cold_cluster_updates_move_whole_clusters(update, size, dim):
    replicas, before = filled_at_random(Ising(1e-9), size, dim)
    replicas.wolff(np.ones(16, int)) if update == "wolff" else replicas.swendsen_wang()
    after = lattices_of(replicas).mask()
    assert (after != before).any()
    for axis in range(1, dim + 1):
        assert (after == np.roll(after, 1, axis))[before == np.roll(before, 1, axis)].all()


def test_samples_do_not_depend_on_how_sweeps_are_cut_into_calls(monkeypatch):
    def record():
        out = np.empty((5, 16, 2), np.uint64)
        cpu.CpuReplicas(Ising(4.5), 5, 3, rng.stream(1)).record(3, out)
        return out

    whole = record()
    for sites in (1, 1000, 4000):
        monkeypatch.setattr(cpu, "_SITES_PER_CALL", sites)
        assert np.array_equal(record(), whole)
