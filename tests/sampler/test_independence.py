"""Warm-up, autocorrelation, and what the samples may and may not depend on."""

import os
import subprocess
import sys
from zlib import crc32

import numpy as np
import pytest

import spinperc
from spinperc_core.geometry import Geometry
from spinperc_core.limits import GROUP
from spinperc_core.models.built_in import Ising, SitePercolation
from spinperc_sampler import calibration
from spinperc_sampler.autocorrelation import autocorrelation_time
from spinperc_sampler.sampling import draw_group
from spinperc_sampler.source import Source
from tests.sampler import exact
from tests.sampler.exact import LIMIT

PAIRS_LIMIT = 5.0  # standard errors, for the largest of a few hundred correlations


@pytest.mark.parametrize("decay", [0.0, 0.5, 0.9])
def test_tau_of_autoregressive_series(decay):
    series = np.random.default_rng(1).normal(size=(4000, 32))
    series[0] /= np.sqrt(1 - decay**2)
    for t in range(1, len(series)):
        series[t] += decay * series[t - 1]
    tau = (1 + decay) / (2 * (1 - decay))
    error = tau * np.sqrt(2 * (10 * tau + 1) / series.size)  # Madras and Sokal
    assert abs(autocorrelation_time(series) - tau) < LIMIT * error


def test_drift_and_stuck_chains_show_as_a_long_tau():
    noise = np.random.default_rng(1).normal(size=(100, 16))
    assert autocorrelation_time(noise) < 0.7
    assert autocorrelation_time(noise + np.linspace(0, 3, 100)[:, None]) > 5
    assert autocorrelation_time(noise + 4 * (np.arange(16) == 0)) > 5
    assert autocorrelation_time(np.ones((100, 16))) == 0.5


@pytest.mark.parametrize(
    ("algorithm", "size", "temperature"),
    [
        ("auto", 12, 3.52),
        ("auto", 12, 4.5115),
        ("auto", 20, 4.5115),
        ("wolff", 8, 4.5115),
        ("wolff", 8, 7.9),
        ("swendsen-wang", 8, 4.5115),
    ],
)
def test_stored_samples_are_nearly_independent(algorithm, size, temperature):
    found = spinperc.sample(size, temperature, 4096, algorithm=algorithm).diagnostics
    # The aim is 0.55, which 4096 samples measure to 0.035.
    assert 0.36 < found.tau_energy < 0.7
    assert 0.36 < found.tau_magnetization < 0.7


def test_the_stored_tau_shows_too_short_a_spacing(monkeypatch):
    monkeypatch.setattr(calibration, "CORRELATION", 0.6)
    assert spinperc.sample(12, 4.5115, 4096).diagnostics.tau_magnetization > 1.2


@pytest.mark.parametrize("algorithm", ["metropolis", "wolff", "swendsen-wang"])
def test_replicas_and_groups_are_uncorrelated(algorithm):
    drawn = spinperc.sample(5, 4.5, 8 * GROUP, algorithm=algorithm)
    for values in (drawn.energy, drawn.magnetization):
        by_chain = values.reshape(-1, 16)
        assert exact.strongest_correlation(by_chain) < PAIRS_LIMIT
        assert exact.strongest_correlation(values.reshape(8, -1).T) < PAIRS_LIMIT
        assert exact.strongest_correlation(by_chain + 0.8 * by_chain[:, :1]) > PAIRS_LIMIT


def test_wolff_chains_share_no_parity_at_infinite_temperature():
    odd = spinperc.sample(4, 1e300, GROUP, algorithm="wolff").lattices.population() % 2
    assert exact.strongest_correlation(odd.reshape(-1, 16)) < PAIRS_LIMIT


@pytest.mark.parametrize(
    ("algorithm", "size", "dim", "temperature"),
    [("auto", 24, 3, 4.6), ("wolff", 12, 3, 7.9), ("wolff", 12, 3, 5.5), ("auto", 48, 2, 2.269185)],
)
def test_the_first_samples_are_already_in_equilibrium(algorithm, size, dim, temperature):
    def draw(count, seed):
        drawn = spinperc.sample(size, temperature, count, seed, dim=dim, algorithm=algorithm)
        return np.array([drawn.energy, abs(drawn.magnetization)])

    first, late = np.hstack([draw(16, seed) for seed in range(8)]), draw(GROUP, 8)[:, 256:]
    error = late.std(axis=1) * np.sqrt(1 / first.shape[1] + 1 / late.shape[1])
    assert (abs(first.mean(axis=1) - late.mean(axis=1)) < LIMIT * error).all()


def test_wolff_tries_every_site_when_the_field_refuses_its_clusters():
    """Only lone spins move here, so rarely that the pilot run may see none and find no τ."""
    found = next(
        draw_group(Source(Ising(1.0, 0.02), Geometry.of(6), algorithm="wolff"), 0, 1, 1)
    ).calibration
    assert found.step.wolff * found.spacing >= 6**3


@pytest.mark.parametrize("model", [Ising(4.4), Ising(4.4, 0.1), SitePercolation(0.3)], ids=str)
def test_samples_depend_on_neither_count_nor_batches(model):
    def words(count, at_once):
        batches = draw_group(Source(model, Geometry.of(5)), 0, count, at_once)
        return np.concatenate([batch.lattices.words for batch in batches])

    whole = words(300, 1024)
    for count, at_once in ((1, 1024), (37, 1), (299, 8), (300, 64)):
        assert np.array_equal(words(count, at_once), whole[:count])


def test_samples_depend_on_the_seed_but_not_on_threads():
    script = (
        "import spinperc, zlib; print(zlib.crc32(spinperc.sample(6, 4.4, 5000).lattices.words))"
    )
    threads = {"SPINPERC_THREADS": str(len(os.sched_getaffinity(0)) + 3)}
    elsewhere = subprocess.check_output([sys.executable, "-c", script], env=os.environ | threads)
    assert int(elsewhere) == crc32(spinperc.sample(6, 4.4, 5000).lattices.words)
    assert int(elsewhere) != crc32(spinperc.sample(6, 4.4, 5000, seed=2).lattices.words)
