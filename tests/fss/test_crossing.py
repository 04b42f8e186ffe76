import numpy as np
import pytest

from spinperc_scaling.crossing import size_crossing, zero_crossing
from spinperc_scaling.curves import Curves
from spinperc_scaling.estimate import Estimate, NoEstimateError
from spinperc_scaling.extrapolation import extrapolate
from tests.fss.synthetic import THRESHOLD, table


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((4.47512, 0.004), "4.475(4)"),
        ((4.47512, 0.003, 0.004), "4.475(5)"),
        ((4.47512, 0.00123), "4.4751(12)"),
        ((0.31160771, 9.96e-6), "0.311608(10)"),
        ((12.34, 1.2), "12.3(1.2)"),
        ((12345.6, 420), "12300(400)"),
        ((-0.0001, 0.04), "0.00(4)"),
        ((0.25, 0), "0.25"),
    ],
)
def test_an_estimate_prints_the_digits_its_error_justifies(numbers, text):
    assert str(Estimate(*numbers)) == text


@pytest.mark.parametrize("sign", [1, -1])
def test_each_row_has_its_own_crossing_on_an_uneven_grid(sign):
    x, roots = np.array([0, 0.3, 0.4, 0.45, 0.5, 0.6, 0.7, 1]), np.array([0.47, 0.43, 0.55])
    assert zero_crossing(x, sign * np.tanh(4 * (x - roots[:, None]))) == pytest.approx(roots, 2e-3)


def test_noise_neither_hides_nor_moves_a_crossing():
    y = np.array([[3, -0.1, 3, 3, 3, 3, 3, 2, -1, 1, -2, -3, -3, -3, -3, -3]])
    assert zero_crossing(np.arange(16.0), y, smooth=False) == pytest.approx([8.5])


def test_no_crossing_is_no_number():
    with pytest.raises(NoEstimateError):
        zero_crossing(np.arange(3.0), np.array([[1.0, 2, 3]]))


def test_two_sizes_cross_at_the_threshold():
    columns = table(np.random.default_rng(2), sizes=(8, 32), span=(1.5, 3), points=61)
    crossing = size_crossing(*Curves.of(*columns).by_size())
    assert abs(crossing.value - THRESHOLD) < 3 * crossing.error < 0.005


def test_extrapolation_has_the_error_of_least_squares():
    sizes = np.array([12.0, 16, 20, 24, 28])
    noise = np.random.default_rng(3).normal(0, 0.01, (4000, 5))
    noise[0] = 0
    values = 4.5 - 2 / sizes + noise
    line = extrapolate(sizes, values, 1, 1)
    covariance = np.polyfit(1 / sizes, values[0], 1, w=np.full(5, 100), cov="unscaled")[1]
    assert (line.intercept, line.slope) == pytest.approx((4.5, -2))
    assert line.error == pytest.approx(covariance[1, 1] ** 0.5, rel=0.045)  # 4 standard errors
    values[0, 2] += 0.1
    assert extrapolate(sizes, values, 1, 1).error > 4 * line.error
