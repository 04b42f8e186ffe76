"""Samples against exact results. Every tolerance is LIMIT standard errors."""

import numpy as np
import pytest

import spinperc
from spinperc_core.geometry import Geometry
from spinperc_core.models.built_in import Ising
from spinperc_core.rng import stream
from spinperc_sampler.chains import IsingChains
from spinperc_sampler.cpu.replicas import CpuReplicas
from spinperc_sampler.replicas import Step
from tests.sampler import exact
from tests.sampler.exact import LIMIT

ALGORITHMS = ["metropolis", "wolff", "swendsen-wang"]
T_C = {2: 2.269185, 3: 4.511523}
LATTICES = [(2, 2), (3, 2), (4, 2), (5, 2), (2, 3), (3, 3)]
CONDITIONS = [(0.65, 0.0), (1.0, 0.0), (1e9, 0.0), (1.0, 0.3), (0.7, -0.05), (3.0, -5.0)]  # T/T_c


def test_the_oracles_give_the_known_values():
    for size, energy, magnetization in ((3, -1.611247, 0.871072), (4, -1.565624, 0.843861)):
        weights = exact.distribution(size, 2, T_C[2])
        broken, up = np.indices(weights.shape) / size**2
        assert (weights * (2 * broken - 2)).sum() == pytest.approx(energy, abs=1e-6)
        assert (weights * abs(2 * up - 1)).sum() == pytest.approx(magnetization, abs=1e-6)
        assert exact.square_lattice_energy(size, T_C[2]) == pytest.approx(energy, abs=1e-6)


@pytest.mark.parametrize(("heat", "field"), CONDITIONS)
@pytest.mark.parametrize(("size", "dim"), LATTICES)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_matches_enumeration(algorithm, size, dim, heat, field):
    temperature = heat * T_C[dim]
    drawn = spinperc.sample(size, temperature, 4096, dim=dim, field=field, algorithm=algorithm)
    assert exact.deviation(drawn.spins, temperature, field) < LIMIT


@pytest.mark.parametrize("field", [0.0, 0.1])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_long_run_tells_temperatures_two_percent_apart(algorithm, field):
    spins = spinperc.sample(3, 4.5, 1 << 15, field=field, algorithm=algorithm).spins
    assert exact.deviation(spins, 4.5, field) < LIMIT
    assert exact.deviation(spins, 4.59, field) > LIMIT
    assert exact.deviation(spins, 4.5, field + 0.015) > LIMIT


@pytest.mark.parametrize("field", [0.0, 0.2, -0.02])
@pytest.mark.parametrize(("size", "dim"), [(4, 2), (5, 2), (2, 3), (3, 3)])
@pytest.mark.parametrize("step", [Step(1, wolff=2), Step(1, swendsen_wang=1)], ids=str)
def test_mixed_steps_match_enumeration(step, size, dim, field):
    model, random = Ising(T_C[dim], field), stream("mixed", size, dim, field)
    chains = IsingChains(
        CpuReplicas(model, size, dim, random), model, Geometry.of(size, dim), random
    )
    chains.advance(step, 50)
    spins = chains.record(step, 4, 400).spins()
    assert exact.deviation(spins, T_C[dim], field) < LIMIT
    assert exact.deviation(spins, 1.06 * T_C[dim], field) > LIMIT


@pytest.mark.parametrize("temperature", [6.0, 1e300])
@pytest.mark.parametrize(("size", "dim"), [(3, 2), (2, 3)])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_single_state_has_its_weight(algorithm, size, dim, temperature):
    sites, count = size**dim, 1 << 14
    states = (np.arange(1 << sites)[:, None] >> np.arange(sites) & 1).reshape(-1, *(size,) * dim)
    weights = np.exp(-2 * exact.broken_and_up(states)[0] / temperature)
    drawn = spinperc.sample(size, temperature, count, dim=dim, algorithm=algorithm)
    observed = np.bincount(drawn.lattices.words[:, 0].astype(int), minlength=1 << sites)
    assert exact.chi_square(observed, count * weights / weights.sum()) < LIMIT


@pytest.mark.parametrize(
    ("algorithm", "size", "temperature"),
    [
        ("auto", 40, T_C[2]),
        ("auto", 33, 2.1),
        ("metropolis", 70, 2.6),
        ("wolff", 40, 3.0),
        ("swendsen-wang", 33, T_C[2]),
    ],
)
def test_large_square_lattices_have_the_exact_energy(algorithm, size, temperature):
    drawn = spinperc.sample(size, temperature, 2048, dim=2, algorithm=algorithm)
    mean, error = exact.mean_and_error(drawn.energy, drawn.chain)
    assert abs(mean - exact.square_lattice_energy(size, temperature)) < LIMIT * error
    assert abs(mean - exact.square_lattice_energy(size, 1.02 * temperature)) > LIMIT * error


@pytest.mark.parametrize(("size", "field"), [(7, 0.0), (7, -0.05), (12, 0.0)])
def test_the_algorithms_agree_on_larger_cubes(size, field):
    local, *others = (
        spinperc.sample(size, 4.5, 1024, field=field, algorithm=a) for a in ALGORITHMS
    )
    warmer = spinperc.sample(size, 4.6, 2048, field=field)
    for other in others:
        assert exact.disagreement(local, other) < LIMIT < exact.disagreement(warmer, other)


def test_the_binder_cumulant_at_the_critical_point():
    def excess(temperature):
        """Over U* = 0.46548 and the correction to scaling, which is below 0.02 at this size."""
        drawn = spinperc.sample(20, temperature, 4096)
        squares = drawn.magnetization**2 / np.mean(drawn.magnetization**2)
        fourth = np.mean(squares**2)
        error = exact.mean_and_error(squares**2 - 2 * fourth * squares, drawn.chain)[1] / 3
        return (abs(1 - fourth / 3 - 0.47548) - 0.01) / error, drawn.diagnostics.updates

    deviation, updates = excess(T_C[3])
    assert updates == "metropolis+wolff"
    assert deviation < LIMIT < excess(4.55)[0]


@pytest.mark.parametrize("probability", [0.0, 1e-3, 0.3116077, 1.0])
def test_sites_are_occupied_independently(probability):
    occupied = spinperc.sample(9, probability=probability, count=2000).spins > 0
    pairs = [occupied & np.roll(occupied, 1, axis) for axis in range(4)]
    for events, chance in [(occupied, probability), *((pair, probability**2) for pair in pairs)]:
        error = np.sqrt(2 * chance * (1 - chance) / events.size)  # pairs overlap
        assert abs(events.mean() - chance) <= LIMIT * error
