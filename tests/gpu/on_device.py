"""The CUDA kernels against exact results: on a GPU by `make test-gpu`, or in the simulator.

Tolerances are LIMIT standard errors. The simulator gets fewer samples and the smallest lattices.
"""

from dataclasses import replace
from threading import Thread

import numpy as np
import pytest

import spinperc
from spinperc_core.geometry import Geometry
from spinperc_core.lattice import Lattices, word_count
from spinperc_core.models.built_in import Ising, SitePercolation
from spinperc_core.rng import stream
from spinperc_sampler.chains import IsingChains
from spinperc_sampler.cuda import replicas, runtime
from spinperc_sampler.devices import resolve_device, why_no_gpu
from spinperc_sampler.replicas import Step
from spinperc_sampler.source import Source
from tests.sampler import exact
from tests.sampler.exact import LIMIT

hardware = pytest.mark.skipif(runtime.SIMULATED, reason="too slow for the simulator")
pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")  # words wrap, as they should

LOCAL, CLUSTERS, MIXED = Step(sweeps=1), Step(swendsen_wang=1), Step(1, swendsen_wang=1)


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    if reason := why_no_gpu():
        pytest.fail(reason)
    if runtime.SIMULATED:  # where each thread is one of Python's
        monkeypatch.setattr(runtime, "BLOCK", 2)
        monkeypatch.setattr(replicas, "MOST_BLOCKS", 2)
        # Its scheduler polls the threads without a pause, which would take most of the time.
        waiting = "numba.cuda.simulator.kernel.BlockThread.is_alive"
        monkeypatch.setattr(waiting, lambda thread: thread.join(2e-4) or Thread.is_alive(thread))


def start(model, size, dim):
    random = stream(size, dim, model.temperature, model.field)
    return IsingChains(
        replicas.CudaReplicas(model, size, dim, random), model, Geometry.of(size, dim), random
    )


def lattices_of(chains):
    words = np.empty((1, chains.count, word_count(chains.sites)), np.uint64)
    chains.replicas.record(0, words)
    return Lattices(words[0], chains.geometry)


def fill_at_random(chains):
    sites = np.random.default_rng(1).integers(0, 1 << 64, chains.sites, np.uint64)
    chains.replicas.spins.copy_to_device(sites)
    bits = sites >> np.arange(64, dtype=np.uint64)[:, None] & 1
    return bits.astype(bool).reshape(64, *chains.geometry.shape)


@pytest.mark.parametrize(
    ("step", "size", "dim", "temperature", "field", "one_block"),
    [
        (LOCAL, 3, 2, 3.0, 0.0, True),
        (LOCAL, 4, 2, 3.0, -0.3, False),
        (LOCAL, 2, 3, 5.0, 0.4, True),
        (LOCAL, 3, 3, 5.0, 0.0, False),
        (CLUSTERS, 3, 2, 3.0, 0.0, True),
        (CLUSTERS, 2, 3, 5.0, -0.4, True),
        (MIXED, 2, 2, 3.0, 0.3, True),
    ],
    ids=str,
)
def test_matches_enumeration(step, size, dim, temperature, field, one_block, monkeypatch):
    if not one_block:  # as on a large lattice
        monkeypatch.setattr(replicas, "ONE_BLOCK_SITES", 0)
        monkeypatch.setattr(replicas, "_TASKS_PER_THREAD", 1)
    chains = start(Ising(temperature, field), size, dim)
    warmup, spacing, rounds, wrong = (6, 3, 12, 0.8) if runtime.SIMULATED else (100, 6, 1000, 0.97)
    chains.advance(step, warmup)
    spins = chains.record(step, spacing, rounds).spins()
    assert exact.deviation(spins, temperature, field) < LIMIT
    assert exact.deviation(spins, wrong * temperature, field) > LIMIT


@pytest.mark.parametrize(("size", "dim"), [(2, 2), (8, 2), (9, 2), (5, 3)])
def test_packing_and_turning_over(size, dim):
    chains = start(Ising(1.0), size, dim)
    up, chosen = fill_at_random(chains), np.arange(64) % 3 == 0
    chains.replicas.turn_over(chosen)
    up[chosen] ^= True
    packed = lattices_of(chains)
    assert np.array_equal(packed.mask(), up)
    assert packed.population().sum() == up.sum()


@pytest.mark.parametrize(("size", "dim"), [(2, 3), (3, 3), (4, 3), (5, 3), (6, 2), (7, 2)])
@pytest.mark.parametrize("block", [3, 32])
def test_a_sweep_updates_every_site_once_and_no_neighbours_together(size, dim, block, monkeypatch):
    monkeypatch.setattr(runtime, "BLOCK", block)
    certain = np.zeros((64, 4), np.uint64)
    certain[:, 0] = ~certain[:, 0]
    monkeypatch.setattr(replicas, "flip_digits", lambda *_: certain)
    chains = start(Ising(1.0), size, dim)
    arguments, visits = chains.replicas._sweep_arguments, np.zeros((size,) * dim, int)
    for colour in range(2 + size % 2):
        chains.replicas.stream.launch(replicas.sweep.update_colour, 1, *arguments, colour)
        chains.replicas.stream.wait()
        flipped = chains.replicas.spins.copy_to_host().reshape(visits.shape) == 0
        now = flipped ^ (visits == 1)
        assert not any((now & np.roll(now, 1, axis)).any() for axis in range(dim))
        visits += now
    assert (visits == 1).all()


@pytest.mark.parametrize(("size", "dim"), [(7, 2)] if runtime.SIMULATED else [(301, 2), (47, 3)])
def test_union_find_keeps_clusters_whole_and_apart(size, dim, monkeypatch):
    """As T → 0 all equal neighbours are bonded, so the clusters are known."""
    monkeypatch.setattr(replicas, "MOST_NODES", 20 * size**dim)
    chains = start(Ising(1e-9), size, dim)
    before = fill_at_random(chains)
    chains.replicas.swendsen_wang()
    after, rolled = lattices_of(chains).mask(), lambda spins, axis: np.roll(spins, 1, axis)
    for axis in range(1, dim + 1):
        bonded, equal = before == rolled(before, axis), after == rolled(after, axis)
        assert equal[bonded].all()
        # The variance of a share is at most 1/4 in each of 64 replicas.
        assert abs(equal[~bonded].mean() - 0.5) < LIMIT / 16
    assert (before != after).reshape(64, -1).any(axis=1).sum() > 32


def test_sample_uses_the_gpu_and_repeats_itself():
    many, few = (spinperc.sample(2, 3.0, count, dim=2) for count in (1024, 70))
    assert many.diagnostics.device == "cuda"
    assert exact.deviation(many.spins, 3.0) < LIMIT < exact.deviation(many.spins, 2.4)
    assert np.array_equal(few.spins, many.spins[:70])


def test_what_has_no_kernel_runs_on_the_cpu():
    assert (
        resolve_device(Source(Ising(4.0), Geometry.of(4), algorithm="wolff", device="auto")).device
        == "cpu"
    )
    site = Source(SitePercolation(0.5), Geometry.of(4), device="auto")
    assert (
        resolve_device(site).device == resolve_device(replace(site, device="cuda")).device == "cpu"
    )


@hardware
@pytest.mark.parametrize("algorithm", ["auto", "swendsen-wang"])
@pytest.mark.parametrize(
    ("size", "temperature", "field"),
    [(12, 4.5115, 0), (28, 4.3, 0), (33, 4.5115, 0), (40, 4.6, -0.01), (64, 5.52, 0)],
)
def test_agrees_with_the_cpu(algorithm, size, temperature, field):
    def draw(temperature, **choices):
        return spinperc.sample(size, temperature, 4096, field=field, **choices)

    on_gpu = draw(temperature, algorithm=algorithm, device="cuda")
    assert exact.disagreement(on_gpu, draw(temperature, device="cpu")) < LIMIT
    assert exact.disagreement(on_gpu, draw(1.01 * temperature, device="cpu")) > LIMIT
    assert max(on_gpu.diagnostics.tau_energy, on_gpu.diagnostics.tau_magnetization) < 0.7
    again = draw(temperature, algorithm=algorithm, device="cuda")
    assert np.array_equal(again.lattices.words, on_gpu.lattices.words)


@hardware
@pytest.mark.parametrize(("size", "temperature"), [(40, 2.269185), (255, 2.269185), (256, 2.6)])
def test_large_square_lattices_have_the_exact_energy(size, temperature):
    drawn = spinperc.sample(size, temperature, 2048, dim=2, device="cuda")
    mean, error = exact.mean_and_error(drawn.energy, drawn.chain)
    assert abs(mean - exact.square_lattice_energy(size, temperature)) < LIMIT * error


@hardware
@pytest.mark.parametrize("step", [LOCAL, CLUSTERS], ids=str)
def test_replicas_are_uncorrelated(step):
    chains = start(Ising(5.0), 5, 3)
    chains.advance(step, 100)
    up = chains.record(step, 4, 400).population().reshape(-1, 64)
    assert exact.strongest_correlation(abs(2 * up - chains.sites)) < 5.5  # the most of 2016 pairs
