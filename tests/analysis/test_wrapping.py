import numpy as np
import pytest

from spinperc_flows.estimators import analyse
from spinperc_flows.measurements import Measurements
from tests.analysis.synthetic import FRACTAL_DIMENSION, NU, THRESHOLD, make_study, wrapping_point
from tests.fss.synthetic import pull


def estimate_wrapping(study, points):
    return analyse(Measurements(study, points))["wrapping"]


def scan(rng, sizes, controls, count=2000, **options):
    return [wrapping_point(rng, size, x, count, **options) for size in sizes for x in controls]


def steered(rng, count=100_000, **options):
    """A wide scan of the small sizes, and narrow points with many samples of all."""
    points = scan(rng, [12, 16, 24], np.arange(4.0, 4.6, 0.05), **options)
    for size in (12, 16, 24, 32, 48, 64, 96):
        offsets = np.array([-1.2, -0.7, -0.2, 0.3, 0.8, 1.3]) * size ** (-1 / NU)
        points += scan(rng, [size], THRESHOLD + offsets, count, **options)
    return points


@pytest.mark.parametrize("falling", [False, True])
def test_known_answers_are_found_under_corrections_to_scaling(falling):
    points = steered(np.random.default_rng(1), correction=1.0, falling=falling)
    finding = analyse(Measurements(make_study(), points)).findings["wrapping"]
    found, exponents = finding.result, finding.estimates
    assert finding.checks[-1].name == "hyperscaling" and finding.checks[-1].passed
    for estimate, truth, needed in (
        (found.threshold, THRESHOLD, 0.0005),
        (found.nu, NU, 0.015),
        (exponents["fractal_dimension"], FRACTAL_DIMENSION, 0.03),
        (exponents["gamma_over_nu"], 2 * FRACTAL_DIMENSION - 3, 0.03),
        (exponents["tau"], 1 + 3 / FRACTAL_DIMENSION, 0.03),
    ):
        assert abs(pull(estimate, truth)) < 3
        assert estimate.total < needed
    assert abs(found.crossings[12, 16].value - THRESHOLD) > 3 * found.threshold.total  # control


def test_exponents_that_break_hyperscaling_are_widened():
    points = steered(np.random.default_rng(1))
    for point in points:
        point.observables.sums["mean_size"] *= point.size**0.2
    finding = analyse(Measurements(make_study(), points)).findings["wrapping"]
    assert not finding.checks[-1].passed
    assert finding.estimates["gamma_over_nu"].total > 0.08


@pytest.mark.slow
def test_few_blocks_bias_neither_chi2_nor_the_error():
    """With 8 blocks, weights from each point's own error would make χ²/dof 7/5."""
    rng = np.random.default_rng(2)
    controls = np.linspace(4.26, 4.34, 17)
    fits = [
        estimate_wrapping(make_study(), scan(rng, [12, 16, 24], controls, chains=8))
        for _ in range(24)
    ]
    chi2 = [fit.collapse.chi2_per_dof for fit in fits]
    assert abs(np.mean(chi2) - 1) < 4 * np.std(chi2) / np.sqrt(24) < 0.25
    pulls = [(fit.threshold.value - THRESHOLD) / fit.threshold.error for fit in fits]
    assert abs(np.std(pulls) - 1) < 3 / np.sqrt(2 * 24)


def test_a_grid_too_coarse_to_collapse_still_bounds_the_threshold():
    points = scan(np.random.default_rng(3), [12, 24, 48, 96], np.arange(0.03, 8, 0.1))
    found = estimate_wrapping(make_study(), points)
    assert abs(found.threshold.value - THRESHOLD) < 3 * found.threshold.total < 0.2
    assert found.nu is None
    assert "crossings alone" in found.reason


@pytest.mark.parametrize(
    ("sizes", "start", "chains", "reason"),
    [
        ([12, 16, 24], 1.0, 32, "flat"),
        ([12, 16, 24], 4.32, 32, "do not cross"),
        ([12, 24], 4.2, 32, "at least 3 sizes"),
        ([12, 16, 24], 4.2, 1, "too few lattices"),
    ],
)
def test_no_threshold_has_a_reason(sizes, start, chains, reason):
    points = scan(np.random.default_rng(4), sizes, start + np.arange(20) / 100, chains=chains)
    found = estimate_wrapping(make_study(), points)
    assert found.threshold is found.nu is None
    assert reason in found.reason
