"""Extreme and bad input."""

import math

import numpy as np
import pytest

import spinperc
from spinperc_sampler import calibration
from tests.sampler.exact import LIMIT

ALGORITHMS = ["auto", "wolff", "swendsen-wang"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("size", [2, 5])
@pytest.mark.parametrize(
    ("temperature", "field", "magnetization"),
    [
        (1e-300, 1e-200, 1.0),
        (5e-324, -1e100, -1.0),
        (4.0, 1e100, 1.0),
        (1e100, -1e100, -math.tanh(1)),
        (1.7e308, 1.0, 0.0),
    ],
)
def test_extremes_in_a_field(algorithm, size, temperature, field, magnetization):
    drawn = spinperc.sample(size, temperature, 512, field=field, algorithm=algorithm)
    error = math.sqrt((1 - magnetization**2) / (512 * size**3))
    assert abs(drawn.magnetization.mean() - magnetization) <= LIMIT * error
    assert 0.2 < drawn.diagnostics.tau_energy < 1


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_frozen_lattices_take_both_signs(algorithm):
    drawn = spinperc.sample(5, 1e-300, 512, algorithm=algorithm)
    assert (drawn.energy == -3).all()
    assert abs(drawn.magnetization.mean()) < LIMIT / math.sqrt(512)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"temperature": 0}, "temperature must be above 0"),
        ({"temperature": math.nan}, "temperature must be above 0"),
        ({"temperature": "4"}, "temperature must be a number"),
        ({"temperature": None}, "either a temperature"),
        ({"probability": 0.5}, "either a temperature"),
        ({"temperature": None, "probability": 1.5}, "probability must be from 0 to 1"),
        ({"field": 1e308}, "field must be from"),
        ({"field": math.nan}, "field must be from"),
        ({"size": 1}, "size must be from 2"),
        ({"size": 513}, "size must be from 2"),
        ({"size": 4.5}, "size must be a whole number"),
        ({"dim": 4}, "dim must be 2 or 3"),
        ({"count": 0}, "count must be"),
        ({"size": 512, "count": 10**8}, "do not fit in memory"),
        ({"seed": -1}, "seed must be from 0"),
        ({"algorithm": "gibbs"}, "algorithm must be one of auto, wolff"),
        ({"device": "tpu"}, "device must be one of"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, message):
    with pytest.raises(spinperc.InputError, match=message):
        spinperc.sample(**{"size": 4, "temperature": 4.0, **arguments})


def test_chains_that_do_not_settle_are_an_error(monkeypatch):
    monkeypatch.setattr(calibration, "MOST_STEPS", 64)
    with pytest.raises(spinperc.InputError, match=r"did not reach equilibrium.*use algorithm"):
        spinperc.sample(16, 4.5115, algorithm="metropolis")


def test_the_type_of_a_number_does_not_matter():
    plain = spinperc.sample(5, 4.5, 40, 3)
    other = spinperc.sample(np.uint8(5), np.float32(4.5), np.int64(40), np.int8(3), field=-0.0)
    assert np.array_equal(plain.spins, other.spins)


def test_the_error_of_the_mean_is_the_spread_between_seeds():
    means = [spinperc.sample(4, 4.5, 256, seed).mean_energy for seed in range(100)]
    spread = np.std([mean.value for mean in means], ddof=1)
    error = math.sqrt(np.mean([mean.error**2 for mean in means]))
    assert abs(spread / error - 1) < LIMIT / math.sqrt(2 * len(means))
    assert spinperc.sample(4, 4.5, 1).mean_energy is None
