"""Thresholds from known wrapping values: on made-up curves, and on real small systems."""

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from spinperc_flows.analysis.wrapping import CLASS, COLLAPSE, KNOWN
from spinperc_flows.estimators import analyse
from spinperc_flows.report import render
from spinperc_flows.study import Study
from spinperc_flows.universality import anchor_of
from spinperc_scaling.estimate import Estimate
from spinperc_scaling.roots import find_root, fit_roots
from validation.measuring import measure

LEVEL, OMEGAS = 0.4, (1.0, 1.4, 2.0, 3.0)
SQUARE = {"dim": 2, "sizes": [8, 12, 16, 24], "samples": 2048, "measure_only": True}


def made_up_roots(random, level=LEVEL):
    """The threshold is 0. The correction's exponent is none of those that the fit has."""
    roots, amplitude = [], random.normal(0, 0.5)
    for size in (6, 8, 12, 16, 24):
        u = np.linspace(-1.3, 1.3, 7) + random.uniform(-0.2, 0.2)
        chance = ndtr(ndtri(LEVEL) + u + 0.05 * u**2 + amplitude * (size / 4) ** -1.7)
        measured = random.binomial(10**5, chance) / 10**5
        chances = np.vstack([measured, random.binomial(10**5, measured, (256, 7)) / 10**5])
        roots.append(find_root(size, "R", u / size, chances, np.full(7, 1e5), Estimate(level, 0)))
    return roots


def test_errors_cover_the_threshold_despite_corrections_of_another_exponent():
    random = np.random.default_rng(0)
    fits = [fit_roots(made_up_roots(random), OMEGAS) for _ in range(100)]
    pulls = np.array([fit.threshold.value / fit.threshold.total for fit in fits])
    assert 0.5 < pulls.std() < 1 + 3 / np.sqrt(200)
    largest = [fit.roots[-1].place for fit in fits]  # the control: the largest size's root alone
    assert np.std([place[0] / place[1:].std() for place in largest]) > 5


def test_the_forecast_prefers_the_sizes_that_lower_the_error():
    fit = fit_roots(made_up_roots(np.random.default_rng(1)), OMEGAS)
    assert fit.error_with({}) == pytest.approx(fit.threshold.total)
    assert fit.error_with({24: 1e7}) < fit.error_with({6: 1e7}) <= fit.threshold.total


@pytest.mark.parametrize(
    ("fields", "q"),
    [
        ({"model": "site"}, 1),
        ({"model": "potts", "q": 3, "clusters": "fk"}, 3),
        ({"clusters": "fk", "field": 0.1, "universality": "percolation"}, 1),
        ({"clusters": "fk", "field": 0.1}, None),
        ({"model": "potts", "q": 8, "clusters": "fk"}, None),
        ({"universality": "percolation"}, None),
        ({"model": "site", "boundary": "open"}, None),
        ({"model": "bond", "neighbours": 8}, None),
    ],
)
def test_the_polynomial_is_used_only_where_it_holds(fields, q):
    anchor = anchor_of(Study(**SQUARE | fields, scan={"start": 0.5, "stop": 0.9, "step": 0.1}))
    assert (anchor and anchor.q) == q


def test_steering_at_the_roots_gives_five_digits_of_the_square_lattice():
    scan = {"start": 0.45, "stop": 0.75, "step": 0.03}
    measured = measure(Study(**SQUARE, model="site", scan=scan, target_error=4e-5))
    analysis = analyse(measured)
    found = analysis["wrapping"]
    assert abs(found.threshold.value - 0.59274605) < 3 * found.threshold.total < 1.2e-4
    assert found.thresholds[COLLAPSE].total > 5 * found.threshold.total
    assert measured.at_roots and [c.passed for c in analysis.checks if c.name == KNOWN] == [True]
    assert b"from the critical polynomial" in render(analysis)["report.html"]


@pytest.mark.parametrize(("assumed", "holds"), [("percolation", True), ("ising", False)])
@pytest.mark.slow
def test_a_class_is_tested_before_it_is_used(assumed, holds):
    scan = {"start": 0.27, "stop": 0.35, "step": 0.008}
    fields = {"sizes": [6, 8, 12, 16], "samples": 10_000, "measure_only": True}
    analysis = analyse(measure(Study(**fields, model="site", scan=scan, universality=assumed)))
    found = analysis["wrapping"]
    assert [check.passed for check in analysis.checks if check.name == CLASS] == [holds]
    assert (found.method != COLLAPSE) == holds
    assert abs(found.threshold.value - 0.31160768) < 3 * found.threshold.total
