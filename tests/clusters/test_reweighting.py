import grpc
import numpy as np
import pytest
from scipy.special import softmax

from spinperc_clusters import multihistogram
from spinperc_core.geometry import Geometry
from spinperc_core.rpc.messages import blocks_from_message
from tests.clusters.oracle import clusters_of
from tests.clusters.stored import put_lattices

STATES = (np.arange(512)[:, None] >> np.arange(9) & 1).reshape(512, 3, 3).astype(bool)
SPINS = 2 * STATES - 1
M = SPINS.mean(axis=(1, 2))
E = -sum(SPINS * np.roll(SPINS, 1, axis) for axis in (1, 2)).mean(axis=(1, 2))


def boltzmann(temperature, field=0.0):
    return softmax(-9 * (E - field * M) / temperature)


def fk(temperature):
    return 1 - np.exp(-2 / temperature)


def jackknife_error(blocks, name):
    rest = (blocks.sums[name].sum() - blocks.sums[name]) / (blocks.count - blocks.counts)
    return np.sqrt((len(rest) - 1) * rest.var())


def deviation(estimate, name, exact):
    blocks = blocks_from_message(estimate.observables)
    return abs(blocks.mean(name) - exact) / jackknife_error(blocks, name)


@pytest.fixture
def censuses(store, label):
    def take(temperatures, bonds=lambda t: None, field=0.0, count=20_000):
        rng, points = np.random.default_rng(1), []
        for t in temperatures:
            spins = STATES[rng.choice(512, count, p=boltzmann(t, field))]
            source = put_lattices(store, f"t{t}", spins, 8192, temperature=t, field=field)
            points.append((label(source, bond_probability=bonds(t)).census, t))
        return points

    return take


@pytest.mark.parametrize("field", [0.0, 0.3])
def test_geometric_clusters_match_enumeration(censuses, reweight, field):
    clusters = [clusters_of(up, Geometry.of(3, 2)) for up in STATES]
    exact = {
        "e": E - field * M,
        "m4": M**4,
        "s_max": [max(len(cluster.sites) for cluster in each) for each in clusters],
        "wrap_all": [np.any([cluster.wraps for cluster in each], 0).all() for each in clusters],
    }
    estimates = reweight(censuses([2.0, 3.0, 5.0], field=field), [2.4, 3.0, 4.0])
    assert [estimate.temperature for estimate in estimates] == [2.4, 3.0, 4.0]
    for estimate in estimates:
        right, wrong = (boltzmann(estimate.temperature * off, field) for off in (1, 1.05))
        for name, values in exact.items():
            assert deviation(estimate, name, right @ values) < 4
        assert deviation(estimate, "e", wrong @ exact["e"]) > 4


def test_fk_clusters_match_enumeration(censuses, reweight):
    points = censuses([0.02], fk, count=100) + censuses([2.0, 4.0], fk)
    estimates = reweight(points, [2.0, 2.8, 3.5])
    assert len(estimates) == 3
    for estimate in estimates:
        blocks = blocks_from_message(estimate.observables)
        t, weights = estimate.temperature, boltzmann(estimate.temperature)
        assert deviation(estimate, "m2", weights @ M**2) < 4
        assert deviation(estimate, "cluster_count", fk_cluster_count(t)) < 4
        assert deviation(estimate, "cluster_count", fk_cluster_count(1.05 * t)) > 4
        assert blocks.count == 40_000


def fk_cluster_count(temperature):
    """From all 2^18 sets of bonds, whose weight is (e^(2/T) − 1)^bonds 2^clusters."""
    site = np.arange(9).reshape(3, 3)
    ends = [pair for a in (0, 1) for pair in zip(site.flat, np.roll(site, 1, a).flat, strict=True)]
    roots, bonds = np.arange(9, dtype=np.int8)[None], np.zeros(1)
    for a, b in ends:
        joined = np.where(roots == roots[:, [a]], roots[:, [b]], roots)
        roots, bonds = np.concatenate([roots, joined]), np.concatenate([bonds, bonds + 1])
    count = (roots == np.arange(9)).sum(axis=1)
    return np.average(count, weights=np.expm1(2 / temperature) ** bonds * 2.0**count)


@pytest.mark.parametrize(("bonds", "field"), [(fk, 0.3), (lambda t: 1 / t, 0.0)])
def test_other_bonds_give_only_the_observables_of_the_spins(censuses, reweight, bonds, field):
    (estimate,) = reweight(censuses([2.5, 4.0], bonds, field, 4000), [3.0])
    assert set(estimate.observables.sums) == {"e", "e2", "e3", "e4", "m", "m_abs", "m2", "m4"}
    assert deviation(estimate, "m2", boltzmann(3.0, field) @ M**2) < 4


def test_frozen_lattices_cover_no_other_temperature(censuses, reweight):
    assert not reweight(censuses([0.3, 0.4], count=2000), [1.0, 2.0])


def test_bad_requests_are_refused(censuses, reweight):
    (point,) = censuses([2.0], count=100)
    for points, temperatures, message in (
        ([], [2.0], "takes 1 to"),
        ([point], [0.0], "must be positive"),
        ([(point[0], 2.5)], [2.0], "was sampled at temperature 2.0"),
        ([point, point], [2.0], "same samples"),
        ([("given/t2.0.json", 2.0)], [2.0], "not a census"),
    ):
        with pytest.raises(grpc.RpcError, match=message):
            reweight(points, temperatures)


def gaussian_estimates(rng, couplings, targets):
    """Under the weight exp(θx − x²/2), x is normal about θ. Each chain repeats its one draw."""
    runs = []
    for coupling in couplings:
        chain = np.repeat(np.arange(640), 2)
        x = rng.normal(coupling, size=640)[chain]
        batches = [(x, chain, [x])]
        runs.append(multihistogram.Run(coupling, (x.min(), x.max()), batches.copy))
    return multihistogram.reweight(runs, ["x"], np.array(targets))


def test_errors_are_the_scatter_of_the_estimates():
    """Half way between runs that overlap little, much of the error comes through the c_k."""
    rng, pulls = np.random.default_rng(2), []
    for _ in range(200):
        blocks = gaussian_estimates(rng, [0.0, 3.0], [1.5])[0]
        pulls.append((blocks.mean("x") - 1.5) / jackknife_error(blocks, "x"))
    assert abs(np.mean(pulls)) < 3 / np.sqrt(200)
    assert abs(np.std(pulls) - 1) < 3 / np.sqrt(400)


def test_gaps_and_far_couplings_are_left_out():
    targets = [-5.0, 0.5, 6.0, 20.0, 40.2, 1e6]
    found = gaussian_estimates(np.random.default_rng(3), [0.0, 1.0, 40.0], targets)
    assert list(found) == [1, 4]
    for index, blocks in found.items():
        assert abs(blocks.mean("x") - targets[index]) < 4 * jackknife_error(blocks, "x") < 0.3


def test_censuses_of_one_temperature_count_as_one(store, label, reweight):
    spins = STATES[np.random.default_rng(4).choice(512, 2048, p=boltzmann(3.0))]
    whole, *halves = (
        (label(put_lattices(store, name, part)).census, 3.0)
        for name, part in (("whole", spins), ("a", spins[:1024]), ("b", spins[1024:]))
    )
    (estimate,) = reweight([whole], [3.2])
    assert list(reweight(halves, [3.2])) == [estimate]
