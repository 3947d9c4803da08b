"""Every likelihood's analytic derivatives, against differences."""

import itertools

import numpy as np
import pytest

import glmfit
from glmfit.models.conditional_logit.recursion import case_probabilities
from glmfit.objectives.firth import Firth
from tests.support import near, simulated

DATA = simulated(120)
FITS = {
    "logit": lambda: glmfit.logit("y ~ x + g", DATA, freq_weights="w"),
    "poisson": lambda: glmfit.glm("count ~ x + g", DATA, "poisson", exposure="u"),
    "probit": lambda: glmfit.glm("y ~ x + g", DATA, "binomial", "probit"),
    "negative binomial": lambda: glmfit.glm("count ~ x + g", DATA, "negative_binomial", theta=2),
    "multinomial": lambda: glmfit.multinomial("g ~ x + h", DATA, freq_weights="w"),
    "one_vs_rest": lambda: glmfit.one_vs_rest("g ~ x + h", DATA, freq_weights="w"),
    "ordinal": lambda: glmfit.ordinal("w ~ x + g + offset(z)", DATA, prob_weights="u"),
    "ordinal cloglog": lambda: glmfit.ordinal("w ~ x + g", DATA, link="cloglog"),
    "conditional": lambda: glmfit.conditional_logit("y ~ x + g + offset(z)", DATA, "site"),
}


def differences(function, coef):
    return np.array([(function(coef + step) - function(coef - step)) / 2e-6 for step in 1e-6 * np.eye(len(coef))])


@pytest.mark.parametrize("name", FITS)
def test_derivatives(name):
    maximum = FITS[name]()._model.maximum
    likelihood, coef = maximum.likelihood, maximum.solution.coef + 0.1
    point = likelihood(coef, True)
    assert point.score == pytest.approx(differences(lambda t: likelihood(t, False).value, coef), abs=1e-6)
    second = differences(lambda t: likelihood(t, False).score, coef)
    assert likelihood.observed_information(coef) == pytest.approx(-second, abs=1e-5)

    def summed(block):
        design, scores = likelihood.row_scores(coef, block)
        constraints = likelihood.constraints(coef, block)
        assert (constraints.residuals * constraints.sides >= 0).all()
        return design.tdot(scores), constraints.design.tdot(constraints.residuals)

    for score in likelihood.blocks.sum(summed):
        assert score == pytest.approx(point.score, abs=1e-10)
    terms = likelihood.blocks.collect(lambda block: list(likelihood.information_terms(coef, block)))
    information = sum(design.gram(weights).matrix() for part in terms for design, weights in part)
    assert information == pytest.approx(point.curvature, abs=1e-10)
    if "ordinal" not in name and name != "conditional":
        firth = Firth(likelihood)
        assert firth(coef, True).score == pytest.approx(differences(lambda t: firth(t, False).value, coef), abs=1e-6)


def test_recursion_equals_enumeration():
    eta = np.random.default_rng(0).normal(0, 40, (7, 3))
    normalisers, chances, _ = case_probabilities(eta, np.array([1.0, 3, 6]))
    for stratum, cases in enumerate([1, 3, 6]):
        sets = np.array([np.isin(range(7), chosen) for chosen in itertools.combinations(range(7), cases)])
        logs = sets @ eta[:, stratum]
        assert normalisers[stratum] == near(np.logaddexp.reduce(logs), 1e-12)
        assert chances[:, stratum] == pytest.approx(np.exp(logs - normalisers[stratum]) @ sets, abs=1e-12)
