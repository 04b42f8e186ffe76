import json

import numpy as np
import pytest

from spinperc_core.errors import InputError
from spinperc_scaling.collapse import collapse
from tests.fss.synthetic import NU, THRESHOLD, pull, table

MANY_SIZES = (8, 12, 16, 24, 32, 48, 64)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def order_parameter(u, size):
    return size**-0.125 * np.logaddexp(0, -u) ** 0.125


def peak(u, size):
    return (size / 32) ** 1.75 / (1 + (u - 1) ** 2 / 4)


def corrected(u, size):
    return np.tanh(u / 2) + 0.5 / size / np.cosh(u / 2) ** 2


def agrees(fit):
    """Within three total errors."""
    return abs(pull(fit.threshold, THRESHOLD)) < 3 and abs(pull(fit.nu, NU)) < 3


def test_the_68_percent_interval_covers_68_percent(rng):
    """58% to 78% of 200 is three standard errors. Errors twice or half as large fall outside."""
    fits = [collapse(*table(rng)) for _ in range(200)]
    for name, truth in (("threshold", THRESHOLD), ("nu", NU)):
        found = [getattr(fit, name) for fit in fits]
        misses = np.array([abs(each.value - truth) / each.error for each in found])
        assert 0.58 <= np.mean(misses < 1) <= 0.78
        assert 0.58 <= np.mean([abs(pull(each, truth)) < 1 for each in found]) <= 0.78
        assert np.mean(misses < 0.5) < 0.58
        assert np.mean(misses < 2) > 0.78


def test_a_wide_range_with_saturated_tails(rng):
    fit = collapse(*table(rng, sizes=(8, 16, 32, 64), span=(0.5, 4.5), points=161))
    assert agrees(fit)
    assert fit.threshold.total < 0.001
    assert fit.window < 0.5


@pytest.mark.parametrize(("shape", "exponent"), [(order_parameter, -0.125), (peak, 1.75)])
def test_a_y_exponent_is_fitted_or_asked_for(rng, shape, exponent):
    columns = table(rng, shape, (8, 16, 32, 64), (2.0, 2.6), 41, error=0.002)
    fit = collapse(*columns, scale_y=True)
    assert agrees(fit)
    assert abs(pull(fit.y_exponent, exponent)) < 3
    assert "scale_y" in collapse(*columns).reason


def test_a_correction_to_scaling_is_covered_or_fitted(rng):
    columns = table(rng, corrected, MANY_SIZES, points=31, error=0.003)
    plain, fitted = collapse(*columns), collapse(*columns, correction=True)
    assert plain.min_size > fitted.min_size
    assert agrees(plain)
    assert agrees(fitted)
    assert abs(plain.threshold.value - THRESHOLD) > 3 * plain.threshold.error  # the control


def test_errors_that_are_too_small_are_widened(rng):
    size, x, y, error = table(rng, points=41)
    honest, boastful = collapse(size, x, y, error), collapse(size, x, y, error / 3)
    assert boastful.chi2_per_dof > 4
    assert boastful.threshold.error > 0.7 * honest.threshold.error
    assert "χ²/dof" in collapse(size, x, y, error / 30).reason


def test_given_choices_are_kept(rng):
    fit = collapse(*table(rng, sizes=MANY_SIZES, points=31), min_size=16, window=0.03)
    (chosen,) = (row for row in fit.stability if row.role == "chosen")
    assert (fit.min_size, fit.window) == (chosen.min_size, chosen.window) == (16, 0.03)
    neighbours = [row for row in fit.stability if row.role == "neighbour"]
    assert {(row.min_size, row.omega) for row in neighbours} == {(24, None), (16, None), (16, 1)}


def test_order_repeats_and_units_change_nothing(rng):
    columns = size, x, y, error = table(rng)
    fit, order = collapse(*columns), np.tile(rng.permutation(len(x)), 2)
    assert collapse(*(list(column[order]) for column in columns)) == fit
    moved = collapse(size, 1e-6 * (x - 100), -1e9 * y, 1e9 * error)
    assert moved.threshold.value * 1e6 + 100 == pytest.approx(fit.threshold.value, abs=1e-5)
    assert moved.nu.value == pytest.approx(fit.nu.value, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"shape": lambda u, size: 0 * u + 0.5}, "flat"),
        ({"error": 0.0}, "error of zero"),
        ({"span": (2.3, 2.6)}, "do not cross"),
        ({"shape": lambda u, size: np.tanh(8 * u / size ** (1 / NU))}, "do not cross"),
        ({"sizes": (8, 16)}, "at least 3 sizes"),
        ({"points": 1}, "one value of x"),
    ],
)
def test_data_that_cannot_give_an_estimate_get_a_reason(rng, options, reason):
    found = json.loads(json.dumps(collapse(*table(rng, **options)).to_dict(), allow_nan=False))
    assert found["threshold"] is found["nu"] is None
    assert reason in found["reason"]


def test_a_window_with_too_few_points(rng):
    assert "too few points" in collapse(*table(rng), window=0.005).reason


def test_ranges_that_do_not_overlap(rng):
    size, x, y, error = table(rng)
    assert "overlap" in collapse(size, x + size, y, error).reason


def test_a_threshold_beyond_the_range_is_not_made_up(rng):
    columns = table(rng, order_parameter, (8, 16, 32, 64), (2.0, 2.23), 21, error=0.002)
    assert collapse(*columns, scale_y=True).threshold is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": [1, 2]}, "equally long"),
        ({"y": [1, np.nan, 2]}, "y must be finite, but point 2"),
        ({"error": [1, 1, -1]}, "error must be 0 or more"),
        ({"size": [0, 8, 8]}, "size must be above 0"),
        ({"x": ["a", "b", "c"]}, "x must be a column of numbers"),
        ({"y": [[1, 2, 3]]}, "shape"),
        ({"size": []}, "shape"),
        ({"window": (1, 2)}, "window must be one number"),
        ({"min_size": -1}, "min_size"),
    ],
)
def test_malformed_input_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        collapse(**dict.fromkeys(("size", "x", "y", "error"), (1, 2, 3)) | changes)
