"""Imported series, made up with a known drift and autocorrelation time."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import ndtr

from spinperc_core.blocks import Blocks
from spinperc_core.diagnostics import Diagnostics
from spinperc_flows.analysis.equilibrium import check_samples
from spinperc_flows.estimators import analyse
from spinperc_flows.measurements import Measurements, Point
from spinperc_flows.study import Study
from tests.analysis.synthetic import make_study

IMPORTED = Study(imported=["mine"], dim=2, wrapping={"axes": "any"})


def point(rng, size, x, count, tau, relaxation):
    decay = (2 * tau - 1) / (2 * tau + 1)
    noise = lfilter([np.sqrt(1 - decay**2)], [1, -decay], rng.standard_normal(count + 2000))[2000:]
    if relaxation:
        noise += relaxation * np.exp(-np.arange(count) / (count / 10 * relaxation))
    m = 0.5 + 0.4 * noise / size
    wraps = ndtr(noise) < ndtr((x - 2.3) * size / 2)
    columns = {"m_abs": m, "m2": m**2, "m4": m**4, "largest": m * size**2, "wrap_any": wraps}
    blocks = Blocks.of(np.arange(count) * 64 // count, columns)
    return Point(size, x, blocks, Blocks(blocks.counts, {}), None)


def series(seed, count=1280, tau=0.5, relaxation=0.0):
    rng, controls = np.random.default_rng(seed), np.linspace(2.1, 2.5, 11)
    points = [point(rng, size, x, count, tau, relaxation) for size in (8, 16, 32) for x in controls]
    return Measurements(IMPORTED, points)


@pytest.mark.parametrize("tau", [0.5, 3])
def test_series_in_equilibrium_pass_and_get_their_tau(tau):
    for seed in range(10):
        _, (equilibration, independence), objection = check_samples(series(seed, tau=tau))
        assert equilibration.passed and not objection
        # The longest of 33, each known to 18%, or to 25% after binning.
        assert tau < independence.value < 2.2 * tau


@pytest.mark.parametrize("relaxation", [20, 5, 0.7], ids=["to the end", "plain", "under the noise"])
def test_a_drift_is_named_and_no_estimate_is_given(relaxation):
    found = analyse(series(0, relaxation=relaxation))
    assert found["wrapping"].threshold is found["pca"].threshold is found["dann"].threshold is None
    assert "not in equilibrium" in found["wrapping"].reason
    assert analyse(series(0))["wrapping"].threshold


def test_correlated_blocks_are_joined_until_the_errors_hold():
    measured = series(1, tau=12)
    binned, (_, independence), objection = check_samples(measured)
    assert not independence.passed and not objection

    def mean_variance(measurements):
        curves = analyse(measurements).observables["magnetization"]
        return np.mean([(curve.error * size) ** 2 for size, curve in curves.items()])

    true = 0.4**2 * 2 * 12 / 1280
    assert mean_variance(binned) == pytest.approx(true, rel=0.3)  # 4 standard errors
    unbinned = Measurements(make_study(), measured.points)
    assert mean_variance(unbinned) < 0.7 * true  # the control


def test_a_series_of_a_few_tau_gives_no_estimate():
    assert check_samples(series(2, tau=200))[2]


def test_chains_that_stay_apart_were_not_warmed_up():
    def objection(apart):
        chain = np.arange(2048) % 64
        m = np.random.default_rng(0).normal(0.5 + apart * (chain % 2), 0.05)
        blocks = Blocks.of(chain, {"m_abs": m, "m2": m**2})
        stuck = Point(
            8, 4.0, blocks, blocks, Diagnostics("cpu", "metropolis", 64, 4, 1.0, None, None)
        )
        return check_samples(Measurements(make_study(), [stuck]))[2]

    assert "warm-up" in objection(apart=0.3)
    assert objection(apart=0) is None
