"""The analysis of learning by confusion, on heads whose outputs are made up."""

from dataclasses import replace

import numpy as np
import pytest

from spinperc_flows.analysis.confusion import estimate_confusion
from spinperc_flows.estimators import analyse
from spinperc_flows.measurements import ConfusionFit
from tests.analysis.synthetic import blocks, make_study, measure

STUDY = make_study()


def fits_of(length, seed=0):
    """Outputs of unit variance, whose mean is `length(size, x)`."""
    rng = np.random.default_rng(seed)

    def point(size, x):
        y = length(size, x) + rng.standard_normal(2000)
        return blocks(2000, below=y, above=y, below_squared=y**2, above_squared=y**2)

    return [ConfusionFit(L, {x: point(L, x) for x in STUDY.controls}) for L in STUDY.sizes]


def transition(size, x, place=4.4):
    return 2 * np.tanh((x - place - 1 / size) * size / 4) + x


def two_transitions(size, x):
    return transition(size, x, 4.0) + transition(size, x, 5.0)


@pytest.mark.parametrize(("length", "places"), [(transition, [4.4]), (two_transitions, [4, 5])])
def test_every_peak_is_extrapolated_to_its_transition(length, places):
    found = estimate_confusion(STUDY, fits_of(length)).thresholds
    assert len(found) == len(places)
    for threshold, place in zip(found, places, strict=True):
        assert abs(threshold.value - place) < 3 * threshold.total < 0.25


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("length", [lambda L, x: 0, lambda L, x: 3 * x, lambda L, x: np.exp(x - 3)])
def test_noise_and_a_finer_grid_make_no_peak(length, seed):
    found = estimate_confusion(STUDY, fits_of(length, seed))
    assert not found.tracks
    assert "no significant peak" in found.reason


def test_a_peak_that_does_not_grow_is_a_crossover():
    found = estimate_confusion(STUDY, fits_of(lambda size, x: transition(16, x)))
    assert len(found.tracks) == 1
    assert not found.thresholds
    assert "crossover" in found.reason


def test_several_thresholds_are_listed_and_none_is_the_threshold():
    measured = replace(measure(), confusion=fits_of(two_transitions))
    finding = analyse(measured).findings["confusion"]
    assert finding.estimates["threshold"] is None
    assert len(finding.details["thresholds"]) == 2
    assert len(finding.charts[0].panels) == 3
