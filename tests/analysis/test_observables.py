import numpy as np
import pytest

from spinperc_core.blocks import Blocks
from spinperc_flows.analysis.observables import size_distributions, tabulate
from spinperc_flows.measurements import Point
from tests.analysis.synthetic import blocks, make_study


def observe(sums, **changes):
    table = tabulate(make_study(**changes), {4: {2.0: sums}})
    return {name: (curves[4].y[0], curves[4].error[0]) for name, curves in table.items()}


def test_gaussian_samples_give_their_known_moments():
    e, m = np.random.default_rng(1).normal([[-1], [0]], 0.1, (2, 64_000))
    sums = blocks(len(e), 64, e=e, e2=e**2, m=m, m_abs=abs(m), m2=m**2, m4=m**4)
    expected = {
        "energy": -1,
        "magnetization": 0.1 * np.sqrt(2 / np.pi),
        "susceptibility": 64 * 0.01 * (1 - 2 / np.pi) / 2,
        "specific_heat": 64 * 0.01 / 4,
        "binder": 0,
    }
    found = observe(sums)
    assert found.keys() == expected.keys()
    for name, (value, error) in found.items():
        assert abs(value - expected[name]) < 4 * error < 0.04
    value, error = observe(sums, field=0.1)["susceptibility"]
    assert abs(value - 64 * 0.01 / 2) < 4 * error


def test_errors_are_unbiased_with_few_blocks_of_correlated_samples():
    """Four chains that repeat one value: the variance of the mean is 1/4, not 1/400."""
    rng, chain = np.random.default_rng(2), np.arange(400) % 4
    curve = {1.0 + i: Blocks.of(chain, {"e": rng.normal(size=4)[chain]}) for i in range(600)}
    variances = tabulate(make_study(), {4: curve})["energy"][4].error ** 2
    assert abs(variances.mean() - 1 / 4) < 3 * variances.std() / np.sqrt(600) < 1 / 4 - 3 / 16


def test_a_certain_event_still_has_an_error():
    assert observe(blocks(99, wrap_any=np.ones(99)))["wrap_any"] == pytest.approx(
        (1, 0.01), rel=0.01
    )


def test_site_percolation_has_no_thermal_observables():
    site = {"model": "site", "scan": {"start": 0.2, "stop": 0.4, "step": 0.05}, "refine": []}
    found = observe(blocks(64, m_abs=np.ones(64), largest=np.full(64, 16)), **site)
    assert found == {"strength": (0.25, 0)}


def test_the_size_distribution_is_for_each_site_and_size():
    counts = blocks(64, size_0=np.full(64, 8), size_1=np.zeros(64), size_2=np.full(64, 2))
    found = size_distributions(make_study(), [Point(4, 2.0, counts, counts, None)])[4, 2.0]
    assert list(found.x) == [1, 4]
    assert found.y == pytest.approx([8 / 64, 2 / 64 / 4])
