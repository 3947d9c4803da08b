"""Every table keeps the Jacobian of its estimates."""

import numpy as np
import pytest

import glmfit
from tests.support import cell, near

TABLES = {
    "coefficients": lambda fit, data: fit.coefficients(),
    "ratios": lambda fit, data: fit.ratios(),
    "effects": lambda fit, data: fit.marginal_effects(by="h"),
    "risk ratios": lambda fit, data: fit.risk_ratios("g"),
    "averages": lambda fit, data: fit.predictions(at={"x": [0, 1]}),
    "rows": lambda fit, data: fit.predictions(data[:4]),
}


@pytest.mark.parametrize("model", [glmfit.logit, glmfit.multinomial, glmfit.ordinal])
@pytest.mark.parametrize("name", TABLES)
def test_the_jacobian_gives_the_errors(data, model, name):
    fit = model(f"{'y' if model is glmfit.logit else 'w'} ~ x + g + h", data, cluster="site", vcov="CR1")
    estimates = TABLES[name](fit, data)._estimates
    assert list(np.sqrt(estimates.cov().diagonal())) == near(list(estimates.errors))
    assert list(estimates.df) == [19] * len(estimates.values)


def test_the_difference_of_two_averages_is_the_effect(data):
    fit = glmfit.logit("y ~ x * flag", data)
    averages = fit.predictions(at={"flag": [0, 1]})._estimates
    gradient = averages.scale.slope(averages.values) * [-1, 1]
    assert np.sqrt(gradient @ averages.cov() @ gradient) == near(cell(fit.marginal_effects("flag"), "std_error"))
