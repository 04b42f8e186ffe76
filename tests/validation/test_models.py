"""Whole studies of the other models, lattices and scans. Tolerances are three total errors."""

import math

import numpy as np
import pytest

from spinperc_flows.estimators import analyse
from spinperc_flows.phase_diagram import follow_line
from spinperc_flows.report import render
from spinperc_flows.study import Study
from tests.fss.synthetic import pull
from validation.measuring import measure
from validation.systems import ISING_2D


def study_of(start, stop, step, parameter=None, **fields):
    scan = {"start": start, "stop": stop, "step": step, "parameter": parameter}
    return Study(scan=scan, measure_only=True, **fields)


def analysed(*scan, reweight=False, **fields):
    return analyse(measure(study_of(*scan, **fields), reweight))


@pytest.mark.slow
def test_potts_with_three_states_has_its_thermal_and_its_cluster_exponents():
    found = analysed(
        0.94, 1.05, 0.01, model="potts", q=3, dim=2, clusters="fk", sizes=[8, 12, 16, 24]
    )
    assert (found.answer.estimator, found.answer.order) == ("wrapping", "continuous")
    exact = {"threshold": 0.994973, "nu": 5 / 6, "beta_over_nu": 2 / 15, "gamma_over_nu": 26 / 15}
    for estimator in ("wrapping", "thermal"):
        for name, value in exact.items():
            assert abs(pull(found.findings[estimator].estimates[name], value)) < 3
    assert abs(pull(found.answer.threshold, 1.01)) > 3  # the control


@pytest.mark.slow
def test_a_first_order_transition_has_a_latent_heat_and_no_nu():
    fields = {"model": "potts", "q": 10, "dim": 2, "clusters": "fk", "samples": 1000}
    found = analysed(0.68, 0.75, 0.01, sizes=[8, 10, 12, 14], **fields)
    assert found.answer.order == "first"
    assert abs(pull(found.findings["thermal"].estimates["threshold"], 0.701232)) < 3
    assert (
        abs(pull(found.answer.threshold, 0.701232)) < 3 < abs(pull(found.answer.threshold, 0.715))
    )
    heat = found.findings["thermal"].estimates["latent_heat"]
    assert abs(pull(heat, 0.696049)) < 3 and heat.total < 0.2
    assert all(finding.estimates.get("nu") is None for finding in found.findings.values())
    assert "both phases visited" in [check.name for check in found.checks]
    assert b"a first-order transition at T" in render(found)["report.html"]


@pytest.mark.parametrize(
    ("scan", "fields", "column", "exact"),
    [
        ((0.42, 0.58, 0.02), {"model": "bond"}, "wrap_any", 0.5),
        ((0.52, 0.66, 0.02), {"model": "site", "boundary": "open"}, "strength", 0.592746),
        # Site–bond percolation with every site occupied
        (
            (0.42, 0.58, 0.02, "bond_probability"),
            {"model": "site", "probability": 1},
            "strength",
            0.5,
        ),
        ((0.5, 0.68, 0.02, "bond_probability"), {"temperature": ISING_2D}, "strength", 0.585786),
        (
            (-0.1, 0.5, 0.05, "field"),
            {"temperature": 5.0, "wrapping": {"axes": "any"}},
            "strength",
            None,
        ),
        ((0, 0.6, 0.05, "field"), {"model": "potts", "q": 3, "temperature": 2}, "strength", None),
    ],
)
def test_each_parameter_is_scanned_and_reweighted_where_it_can_be(scan, fields, column, exact):
    found = analysed(*scan, dim=2, sizes=[8, 16, 32], reweight=True, **fields)
    if exact:
        assert (
            abs(pull(found.answer.threshold, exact))
            < 3
            < abs(pull(found.answer.threshold, 1.06 * exact))
        )
    if "bond_probability" in scan:
        assert not found.reweighted
        return
    sampled, smooth = (table[column][8] for table in (found.observables, found.reweighted))
    assert len(smooth.x) > 3 * len(sampled.x)
    misses = (np.interp(sampled.x, smooth.x, smooth.y) - sampled.y) / sampled.error
    assert np.abs(misses).max() < 4 < np.abs(np.diff(sampled.y) / sampled.error[1:]).max()


@pytest.mark.slow
def test_each_scan_of_a_phase_diagram_starts_from_its_neighbours_answer():
    """Site–bond percolation. The last threshold lies outside the study's own scan."""
    across = {"parameter": "bond_probability", "values": [1, 0.9, 0.8, 0.7, 0.6]}
    study = study_of(
        0.5, 0.7, 0.02, model="site", dim=2, sizes=[8, 16, 32], samples=1000, across=across
    )
    line = follow_line(study, lambda scan: analyse(measure(scan)))
    thresholds = [analysis.answer.threshold for analysis in line.values()]
    assert abs(pull(thresholds[0], 0.592746)) < 3
    # A line in the logarithms, through the two pure thresholds, is good to about 0.01.
    interpolated = math.exp(math.log(0.592746) * (1 - math.log(0.6) / math.log(0.5)))
    assert thresholds[-1].value == pytest.approx(interpolated, abs=0.02)
    assert thresholds[-1].value > study.scan.stop
