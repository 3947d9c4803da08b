"""Firth's fit and its profiles where the coefficients are many, and shortcuts are taken."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import chi2

import glmfit
from glmfit.design.cholesky import ILL_CONDITIONED
from glmfit.hypotheses import profile
from glmfit.objectives.firth import Firth
from glmfit.solvers.contour import Reach
from tests.support import near

pytestmark = pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning")


def table(rows, levels):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "g": pd.Categorical(np.arange(rows) % levels)})
    frame = frame.assign(h=rng.choice(list("ab"), rows), w=rng.integers(1, 4, rows), u=rng.random(rows))
    frame["y"] = (frame.x + rng.logistic(size=rows) > 1) * (frame.g != 1) * 1
    return frame.assign(k=(rng.choice(4, rows) + frame.y) % 4 * (frame.g != 1))


FITS = {
    "classes": lambda: glmfit.multinomial("k ~ x + g", table(80, 10), freq_weights="w"),
    "levels": lambda: glmfit.logit("y ~ x + g + h", table(800, 140), freq_weights="w"),
    "levels alone": lambda: glmfit.glm("y ~ 0 + g", table(800, 140), family="binomial", link="probit"),
    "counts": lambda: glmfit.glm("k ~ x + g", table(800, 140), family="poisson", exposure="u"),
}


def without_shortcut(maximum, coef, strength):
    return Firth(maximum.likelihood, np.array(strength))(coef, True)


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("strength", [1.0, 0.1])
def test_a_shortcut_gives_firths_value_and_score(name, strength):
    maximum = FITS[name]()._model.maximum
    coef = maximum.solution.coef + np.random.default_rng(0).normal(0, 0.3, len(maximum.solution.coef))
    quick, full = maximum.objective.shortcut(coef, False, strength), without_shortcut(maximum, coef, strength)
    assert quick.value == near(full.value, 1e-12)
    np.testing.assert_allclose(quick.score, full.score, atol=1e-10)
    assert maximum.solution.point.information is not None


@pytest.mark.parametrize("reference_behind", [0, 20])
def test_the_classes_shortcut_gives_the_curvature_too_even_where_the_reference_vanishes(reference_behind):
    maximum = FITS["classes"]()._model.maximum
    coef = maximum.solution.coef + reference_behind * np.tile(np.eye(11)[0], 3)
    quick, full = maximum.objective.shortcut(coef, True, 1.0), without_shortcut(maximum, coef, 1.0)
    assert (quick.information.least_pivot < ILL_CONDITIONED) == bool(reference_behind)
    assert quick.value == near(full.value, 1e-12)
    np.testing.assert_allclose(quick.score, full.score, atol=1e-10)
    np.testing.assert_allclose(quick.curvature, full.curvature, atol=1e-10)


def test_limits_and_tests_are_those_of_the_penalised_likelihood():
    frame = table(80, 10)
    fit = glmfit.multinomial("k ~ x + g", frame, firth=True)
    x = fit.design_matrix()[fit.params.loc[1].index].to_numpy()

    def deviance(beta):
        logs = log_softmax(np.c_[np.zeros(80), x @ beta.reshape(3, -1).T], axis=1)
        p = np.exp(logs[:, 1:])
        weights = p[:, :, None] * (np.eye(3) - p[:, None])
        information = (weights.reshape(80, -1).T @ np.einsum("ia,ib->iab", x, x).reshape(80, -1)).reshape(3, 3, 11, 11)
        return (
            -2 * logs[np.arange(80), frame.k].sum() - np.linalg.slogdet(information.swapaxes(1, 2).reshape(33, 33))[1]
        )

    found = fit.coefficients().to_frame()
    best, j = found.estimate.to_numpy(), list(found.term).index("g[T.1]")
    row = found.iloc[j]
    rises = [
        minimize(lambda rest, held=held: deviance(np.insert(rest, j, held)), np.delete(best, j)).fun - deviance(best)
        for held in (row.conf_low, row.conf_high, 0)
    ]
    assert rises == near([chi2.isf(0.05, 1), chi2.isf(0.05, 1), chi2.isf(row.p_value, 1)], 1e-5)


@pytest.mark.parametrize("name", ["classes", "levels"])
def test_refits_find_the_same_limits_where_the_search_on_the_contour_fails(name, monkeypatch):
    direct = FITS[name]().conf_int()
    monkeypatch.setattr(profile, "contour_reach", lambda *_: Reach(np.nan, False))
    np.testing.assert_allclose(FITS[name]().conf_int(), direct, atol=1e-4)


def test_a_pickle_leaves_out_the_shortcut_and_still_profiles():
    fit = FITS["classes"]()
    pickled = pickle.dumps(fit)
    assert b"PackedFirth" not in pickled
    pd.testing.assert_frame_equal(pickle.loads(pickled).conf_int(), fit.conf_int())
