import json
import re
from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import ndtr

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


def failed(fit):
    return [check.name for check in fit.checks if not check.passed]


def test_the_statistical_error_covers_68_percent(rng):
    """54% to 82% of 100 is three standard errors. Errors twice or half as large fall outside."""
    fits = [collapse(*table(rng), correction=False) for _ in range(100)]
    for name, truth in (("threshold", THRESHOLD), ("nu", NU)):
        found = [getattr(fit, name) for fit in fits]
        misses = np.array([abs(each.value - truth) / each.error for each in found])
        assert 0.54 <= np.mean(misses < 1) <= 0.82
        assert np.mean(misses < 0.5) < 0.54
        assert np.mean(misses < 2) > 0.82


def test_the_error_changes_smoothly_with_the_data(rng):
    """Over seeds, and along a path from one table to another."""
    tables = [table(rng, corrected, (8, 12, 16, 24, 32)) for _ in range(12)]
    totals = [collapse(*each).threshold.total for each in tables]
    assert max(totals) < 2.5 * min(totals)
    size, x, y, error = tables[0]
    other = y + rng.normal(0, error)
    path = [collapse(size, x, y + (other - y) * step / 40, error).threshold for step in range(12)]
    for before, after in pairwise(path):
        assert abs(after.total / before.total - 1) < 0.1
        assert abs(after.value - before.value) < 0.2 * before.total


def test_a_correction_that_the_sizes_cannot_exclude_widens_the_error(rng):
    close, spread = (collapse(*table(rng, sizes=each)) for each in ((24, 28, 32), (8, 16, 32)))
    assert close.threshold.systematic > 2 * spread.threshold.systematic > 0


@pytest.mark.parametrize(("name", "value"), [("threshold", THRESHOLD), ("nu", NU), ("omega", 1.0)])
def test_a_parameter_can_be_held_fixed(rng, name, value):
    columns = table(rng, corrected, MANY_SIZES)
    fit = collapse(*columns, **{name: value})
    assert {round(getattr(row, name), 9) for row in fit.stability} == {value}
    assert len({getattr(row, name) for row in collapse(*columns).stability}) > 1
    for estimate, truth in ((fit.threshold, THRESHOLD), (fit.nu, NU)):
        assert abs(estimate.value - truth) <= 3 * estimate.total + 1e-9


def test_two_transitions_are_named_and_neither_is_given(rng):
    size, x = (grid.ravel() for grid in np.meshgrid([16, 32, 48], np.linspace(0.3, 0.7, 21)))
    y = ndtr((0.407 - x) * size**0.75 * 2) + ndtr((x - 0.593) * size**0.75 * 2)
    fit = collapse(size, x, y + rng.normal(0, 0.01, len(x)), np.full(len(x), 0.01))
    assert fit.threshold is None and failed(fit) == ["single transition"]
    places = [float(number) for number in re.findall(r"0\.\d+", fit.reason)]
    assert places == pytest.approx([0.407, 0.593], abs=0.02)


def test_crossings_that_keep_moving_widen_the_error(rng):
    def moving(u, size):
        return np.tanh(u / 2 + 1.5 * (size / 8) ** 0.3)

    fit = collapse(*table(rng, moving, (8, 16, 32, 64), (2.1, 2.4), 41, error=0.002))
    (drift,) = (check for check in fit.checks if check.name == "steady crossings")
    assert not drift.passed and "larger sizes" in drift.advice
    assert fit.threshold.systematic > drift.value / 4
    assert not failed(collapse(*table(rng, sizes=(8, 16, 32, 64), points=41, error=0.002)))


def test_thin_data_bounds_the_threshold_and_says_what_would_do(rng):
    fit = collapse(*table(rng, sizes=(8, 12, 16), span=(2.0, 2.5), error=0.15))
    assert abs(pull(fit.threshold, THRESHOLD)) < 3
    assert fit.nu is None and failed(fit) == ["enough samples"]
    assert re.search(r"about \d+ times the samples", fit.reason)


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


def test_a_correction_to_scaling_is_taken_out(rng):
    columns = table(rng, corrected, MANY_SIZES, points=31, error=0.003)
    assert agrees(collapse(*columns))
    bare = collapse(*columns, correction=False, min_size=8)
    assert abs(bare.threshold.value - THRESHOLD) > 3 * bare.threshold.error  # the control


def test_errors_that_are_too_small_are_widened(rng):
    size, x, y, error = table(rng, points=41)
    honest, boastful = collapse(size, x, y, error), collapse(size, x, y, error / 3)
    assert boastful.chi2_per_dof > 4
    assert boastful.threshold.error > 0.7 * honest.threshold.error
    assert "χ²/dof" in collapse(size, x, y, error / 30).reason


def test_correlated_points_widen_the_errors_and_excuse_no_misfit(rng):
    size, x, y, error = table(rng, corrected, MANY_SIZES, points=41, error=0.0)
    error += 0.002
    smooth = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(0, error))
    fit, plain = (collapse(size, x, y + noise, error) for noise in (smooth, rng.normal(0, error)))
    assert agrees(fit) and fit.chi2_per_dof < 1.5
    assert fit.threshold.error > 1.5 * plain.threshold.error


def test_given_choices_are_kept(rng):
    fit = collapse(*table(rng, sizes=MANY_SIZES, points=31), min_size=16, window=0.03)
    assert (fit.min_size, fit.window) == (16, 0.03)
    assert {(row.min_size, round(row.window, 9)) for row in fit.stability} == {(16, 0.03)}
    assert sum(row.weight for row in fit.stability) == pytest.approx(1)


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
        ({"span": (2.3, 2.6)}, "do not cross"),
        ({"shape": lambda u, size: np.tanh(8 * u / size ** (1 / NU))}, "do not steepen"),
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
        ({"threshold": np.nan}, "threshold must be one finite"),
        ({"omega": 1, "correction": False}, "switched off"),
    ],
)
def test_malformed_input_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        collapse(**dict.fromkeys(("size", "x", "y", "error"), (1, 2, 3)) | changes)
