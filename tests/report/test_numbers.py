import numpy as np
import pytest

from glmfit.report import numbers
from glmfit.report.rounding import Rounding


def written(*ratio, digits=None):
    return Rounding.of([ratio], True, digits).with_limits(ratio)


@pytest.mark.parametrize(
    ("value", "text"),
    [(2577.8, "2578"), (18.71, "18.7"), (1.84, "1.84"), (0.2901, "0.29"), (-0.0348, "-0.035"), (6.53e-6, "6.53e-06")],
)
def test_estimates_are_written_as_in_a_journal(value, text):
    assert numbers.estimate(value) == text


@pytest.mark.parametrize("decimals", [None, 0, 2, 3])
def test_no_number_but_zero_is_written_as_zero(decimals):
    assert all(float(numbers.estimate(4.9 * 10.0**k, decimals)) != 0 for k in range(-12, 12))


def test_fixed_decimals_keep_trailing_zeros():
    assert written(2.0, 1.5, 30.0, digits=2) == ("2.00", "1.50 to 30.00")


def test_a_narrow_interval_gets_the_decimals_it_needs():
    assert written(1.00012, 1.00003, 1.00021) == ("1.00012", "1.00003 to 1.00021")


def test_missing_and_infinite_values():
    assert written(np.nan, np.nan, np.nan) == ("n/a", "")
    assert written(np.inf, 2.0, np.inf) == ("inf", "2.00 to inf")
    assert [numbers.p_value(p) for p in (np.nan, 0, 0.05)] == ["", "<0.001", "0.050"]
