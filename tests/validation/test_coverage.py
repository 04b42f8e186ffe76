"""Whole studies through the real sampler, labeller and analysis. `make validate` has many more."""

from dataclasses import replace

import numpy as np
import pytest

from spinperc_flows.estimators import analyse
from spinperc_flows.study import Study
from spinperc_scaling.collapse import collapse
from tests.fss.synthetic import pull
from validation.coverage import run, shares, shortfalls
from validation.designs import design
from validation.measuring import measure
from validation.systems import DEVELOPMENT, HELD_OUT, ISING_2D, SYSTEMS


@pytest.fixture(scope="module")
def outcomes():
    systems = [system for system in SYSTEMS if system.half in (DEVELOPMENT, HELD_OUT)]
    return [run(system, design(system, n, 10**7)) for system in systems for n in (0, 1, 4)]


@pytest.mark.slow
def test_a_slice_of_the_validation(outcomes):
    def holds(outcomes):
        """With about 35 studies, 50% and 85% are three standard errors below 73% and 95%."""
        found = shares(outcomes, "threshold")
        return found["within one error"] > 0.5 and found["within two"] > 0.85

    assert holds(outcomes)
    assert sum(np.isfinite(outcome.pulls["threshold"]) for outcome in outcomes) > 0.8 * len(
        outcomes
    )
    assert not shares(outcomes, "threshold")["beyond four"] + shares(outcomes, "ν")["beyond four"]
    boastful = [replace(each, pulls={k: 3 * v for k, v in each.pulls.items()}) for each in outcomes]
    assert not holds(boastful) and shortfalls(boastful)  # the control


def analysed(start, stop, step, **fields):
    study = Study(scan={"start": start, "stop": stop, "step": step}, measure_only=True, **fields)
    return analyse(measure(study))


def failed(analysis):
    return [check.name for check in analysis.checks if not check.passed]


def test_a_slow_crossover_widens_the_error():
    found = analysed(2.0, 2.6, 0.03, dim=2, bond_probability=0.7, sizes=[8, 16, 32])
    threshold = found["wrapping"].threshold
    assert abs(pull(threshold, ISING_2D)) < 3
    assert abs(threshold.value - ISING_2D) > 5 * threshold.error  # the control
    assert "sizes beyond the correlation length" in failed(found)


def test_sizes_that_cannot_feel_a_weak_field_give_no_threshold():
    fields = {"dim": 2, "clusters": "fk", "sizes": [8, 16, 32], "samples": 1000}
    weak = analysed(2.1, 2.5, 0.04, field=0.001, **fields)["wrapping"]
    assert weak.threshold is None and "correlation length" in weak.reason
    assert analysed(2.3, 2.9, 0.05, field=0.5, **fields)["wrapping"].threshold


@pytest.mark.slow
def test_tiny_lattices_are_right_or_withheld():
    found = analysed(3.52, 5.52, 0.1, sizes=[3, 4, 5], samples=20_000)
    assert "sizes beyond the correlation length" in failed(found)
    assert found["wrapping"].threshold is None or abs(pull(found["wrapping"].threshold, 4.3032)) < 3
    assert found["wrapping"].nu is None or abs(pull(found["wrapping"].nu, 0.876)) < 3


def test_thin_data_gives_a_wide_interval_and_the_samples_that_would_do():
    found = analysed(1.8, 2.8, 0.05, dim=2, sizes=[8, 12, 16], samples=300)["wrapping"]
    assert abs(pull(found.threshold, ISING_2D)) < 3
    assert 0.01 < found.threshold.total < 0.3
    assert "samples = " in found.reason


def test_the_strength_of_small_lattices_is_right_or_withheld():
    strength = analysed(3.52, 5.52, 0.07, sizes=[8, 10, 12, 16], samples=1000).observables[
        "strength"
    ]
    rows = [
        (size, *row) for size, c in strength.items() for row in zip(c.x, c.y, c.error, strict=True)
    ]
    fit = collapse(*np.transpose(rows), scale_y=True)
    assert fit.reason or abs(pull(fit.threshold, 4.3032)) < 3
    assert fit.y_exponent is None or abs(pull(fit.y_exponent, 2.523 - 3)) < 3
