"""The CUDA kernel against exact results: on a GPU by `make test-gpu`, on the CPU, or simulated.

Tolerances are LIMIT standard errors. The simulator gets fewer samples and the smallest lattices.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import spinperc
from spinperc_core.errors import CancelledError
from spinperc_core.geometry import Geometry
from spinperc_core.models.built_in import Ising, SitePercolation
from spinperc_core.rng import stream
from spinperc_core.threads import cancelled_by
from spinperc_sampler import gpu
from spinperc_sampler.cuda import chains, program, runtime, self_test, workspace
from spinperc_sampler.devices import resolve_device
from spinperc_sampler.replicas import Step
from spinperc_sampler.source import Source
from tests.sampler import exact
from tests.sampler.exact import LIMIT

hardware = pytest.mark.skipif(runtime.SIMULATED, reason="too slow for the simulator")
pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")  # words wrap, as they should

LOCAL, CLUSTERS, MIXED = Step(sweeps=1), Step(swendsen_wang=1), Step(1, swendsen_wang=1)


@pytest.fixture(autouse=True)
def usable_gpu(monkeypatch):
    if runtime.SIMULATED:  # where each thread is one of Python's
        monkeypatch.setattr(gpu, "verdict", lambda: gpu.Verdict("the simulator"))
        monkeypatch.setattr(runtime, "BLOCK", 2)
        monkeypatch.setattr(program, "WARP", 1)
        # Its scheduler polls the threads without a pause, which would take most of the time.
        waiting, is_alive = "numba.cuda.simulator.kernel.BlockThread", threading.Thread.is_alive
        monkeypatch.setattr(f"{waiting}.is_alive", lambda each: each.join(1e-4) or is_alive(each))
    elif reason := gpu.verdict().unusable:
        pytest.fail(reason)


def start(size, dim, temperature, field=0.0):
    random = stream(size, dim, temperature, field)
    return chains.open_chains(Ising(temperature, field), Geometry.of(size, dim), random)


def fill_at_random(started):
    """Replace the spins of the only group, and return which are up in each replica."""
    started.record(Step(), 0, 1)  # a group's first job would order them
    sites = np.random.default_rng(1).integers(0, 1 << 64, started.sites, np.uint64)
    runtime.Gpu().upload(sites[None], started.batch.workspace.spins)
    bits = sites >> np.arange(64, dtype=np.uint64)[:, None] & 1
    return bits.astype(bool).reshape(64, *started.geometry.shape)


def first_site_up(up):
    """Every round may turn a lattice over."""
    return up ^ ~up.reshape(64, -1)[:, 0].reshape(64, *[1] * (up.ndim - 1))


@pytest.mark.parametrize(
    ("step", "size", "dim", "temperature", "field"),
    [
        (LOCAL, 3, 2, 3.0, 0.0),
        (LOCAL, 4, 2, 3.0, -0.3),
        (LOCAL, 2, 3, 5.0, 0.4),
        pytest.param(LOCAL, 3, 3, 5.0, 0.0, marks=hardware),
        pytest.param(CLUSTERS, 3, 2, 3.0, 0.0, marks=hardware),
        pytest.param(CLUSTERS, 2, 3, 5.0, -0.4, marks=hardware),
        pytest.param(MIXED, 2, 2, 3.0, 0.3, marks=hardware),
    ],
    ids=str,
)
def test_matches_enumeration(step, size, dim, temperature, field):
    warmup, spacing, rounds, wrong = (6, 3, 12, 0.8) if runtime.SIMULATED else (100, 6, 1000, 0.97)
    with start(size, dim, temperature, field) as started:
        started.record(step, warmup, 1)
        spins = started.record(step, spacing, rounds).spins()
    assert exact.deviation(spins, temperature, field) < LIMIT
    assert exact.deviation(spins, wrong * temperature, field) > LIMIT


@pytest.mark.parametrize(("size", "dim"), [(2, 2), (8, 2), (9, 2), (5, 3)])
def test_counting_packing_and_turning_over(size, dim):
    with start(size, dim, 1.0) as started:
        up = fill_at_random(started)
        counts = started.counts(Step(), 0, 1)
        packed = started.record(Step(), 0, 1)
    assert np.array_equal(np.squeeze(counts), exact.broken_and_up(up))
    assert np.array_equal(first_site_up(packed.mask()), first_site_up(up))
    assert packed.population().sum() == packed.mask().sum()  # no bit is set beyond the sites
    turned = (packed.mask() != up).reshape(64, -1).all(axis=1)
    assert abs(turned.sum() - 32) < LIMIT * 4


@pytest.mark.parametrize(("size", "dim"), [(2, 3), (3, 3), (4, 3), (9, 3), (16, 2), (17, 2)])
def test_a_sweep_updates_every_site_once_and_no_neighbours_together(size, dim, monkeypatch):
    certain = np.zeros((64, 4), np.uint64)
    certain[:, 0] = ~certain[:, 0]
    monkeypatch.setattr(chains, "flip_digits", lambda *_: certain)
    monkeypatch.setattr(workspace, "MOST_TURNS", 1)  # so that a launch is one tick
    advance, seen = workspace.Workspace.advance, []

    def watched(self, jobs):
        ticks = advance(self, jobs)
        seen.append(np.empty((1, size**dim), np.uint64))
        self.gpu.download(self.spins, seen[-1])
        return ticks

    monkeypatch.setattr(workspace.Workspace, "advance", watched)
    with start(size, dim, 1.0) as started:
        started.counts(LOCAL, 1, 1)
    flipped = np.diff(np.array(seen[: 3 + size % 2]) == 0, axis=0).reshape(-1, *(size,) * dim)
    assert (flipped.sum(axis=0) == 1).all()
    assert not any((flipped & np.roll(flipped, 1, axis + 1)).any() for axis in range(dim))


@pytest.mark.parametrize(("size", "dim"), [(7, 2)] if runtime.SIMULATED else [(301, 2), (47, 3)])
def test_union_find_keeps_clusters_whole_and_apart(size, dim):
    """As T → 0 all equal neighbours are bonded, so the clusters are known."""
    with start(size, dim, 1e-9) as started:
        before = fill_at_random(started)
        after = started.record(CLUSTERS, 1, 1).mask()
    for axis in range(1, dim + 1):
        bonded, equal = before == np.roll(before, 1, axis), after == np.roll(after, 1, axis)
        assert equal[bonded].all()
        # The variance of a share is at most 1/4 in each of 64 replicas.
        assert abs(equal[~bonded].mean() - 0.5) < LIMIT / 16


def test_sample_uses_the_gpu_and_repeats_itself():
    many, few = (spinperc.sample(2, 3.0, count, dim=2, device="cuda") for count in (1024, 70))
    assert many.diagnostics.device == "cuda"
    assert exact.deviation(many.spins, 3.0) < LIMIT < exact.deviation(many.spins, 2.4)
    assert np.array_equal(few.spins, many.spins[:70])


@hardware
def test_lattices_do_not_depend_on_what_shares_their_launches(monkeypatch):
    def draw(point):
        temperature, field, algorithm = point
        choices = {"field": field, "algorithm": algorithm, "device": "cuda"}
        return spinperc.sample(5, temperature, 1100, **choices).lattices.words

    points = [(t, h, a) for t in (3, 4.5) for h in (0, -0.1) for a in ("auto", "swendsen-wang")]
    alone = list(map(draw, points))
    monkeypatch.setattr(workspace, "MOST_SLOTS", 5)  # so that groups wait, and slots are used again
    monkeypatch.setattr(workspace, "MOST_TURNS", 101)
    with ThreadPoolExecutor(len(points)) as pool:
        assert np.array_equal(list(pool.map(draw, points)), alone)


@hardware
def test_a_cancelled_group_leaves_and_the_others_go_on():
    def draw():
        with start(6, 3, 4.0) as started:
            return started.record(LOCAL, 20, 2).words

    def endless():
        with cancelled_by(stop), start(6, 3, 5.0) as started:
            entered.set()
            started.record(LOCAL, 10**9, 1)

    alone, stop, entered = draw(), threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        cancelled = pool.submit(endless)
        entered.wait()
        beside = draw()
        stop.set()
        assert isinstance(cancelled.exception(), CancelledError)
    assert np.array_equal([beside, draw()], [alone, alone])


def test_a_failed_launch_is_an_error_with_advice(monkeypatch):
    def fail(*_):
        raise RuntimeError("illegal address")

    monkeypatch.setattr(runtime.Gpu, "launch", fail)
    with pytest.raises(spinperc.SpinpercError, match=r"illegal address.*spinperc doctor"):
        spinperc.sample(2, 3.0, 2000, device="cuda")


@hardware
def test_the_self_test_passes():
    assert self_test.outcome() == gpu.PASSED


@hardware
@pytest.mark.parametrize("case", self_test.ENUMERATED, ids=str)
def test_control_the_self_test_sees_a_temperature_that_is_10_percent_off(case, monkeypatch):
    monkeypatch.setattr(self_test, "Ising", lambda t, field: Ising(0.9 * t, field))
    assert "standard errors from the exact result" in next(self_test.faults_of(case))


@hardware
def test_control_the_self_test_sees_one_wrong_bit(monkeypatch):
    download = runtime.Gpu.download

    def spoilt(self, array, out):
        download(self, array, out)
        out.reshape(-1)[0] ^= np.uint64(1)

    monkeypatch.setattr(runtime.Gpu, "download", spoilt)
    other_lattices, miscounted = self_test.faults_of(next(iter(self_test.REPEATED)))
    assert "other lattices" in other_lattices and "miscounted" in miscounted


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
    with start(5, 3, 5.0) as started:
        started.record(step, 100, 1)
        up = started.record(step, 4, 400).population().reshape(-1, 64)
    assert exact.strongest_correlation(abs(2 * up - 5**3)) < 5.5  # the most of 2016 pairs
