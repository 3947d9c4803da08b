import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glmfit
from tests.support import dataset, near, simulated


@pytest.mark.parametrize(
    ("name", "formula", "options", "want"),
    [
        ("insurance", "Claims ~ Group + Age", {"family": "poisson", "exposure": "Holders"},
         [-1.696796086, -1.7998295806, 0.11314133161, 0.059166206189]),
        ("menarche", "Menarche ~ Age", {"family": "binomial", "link": "probit", "trials": "Total"},
         [-1.1242464343, -1.584561937, 0.054167478656, 0.038265128632]),
        ("trees", "Volume ~ Girth + Height", {"family": "gamma", "link": "log", "var_weights": "Height"},
         [-0.75868749865, -0.7843051831, 0.1604709417, 0.059812665386]),
    ],
)  # fmt: skip
def test_the_third_row_as_in_r(name, formula, options, want):
    fit = glmfit.glm(formula, dataset(name), **options)
    got = [fit.residuals("pearson")[2], fit.residuals("deviance")[2], *fit.influence().iloc[2, :2]]
    assert got == near(want, 1e-5)


def test_frequency_weights_equal_repeated_rows(data):
    weighted = glmfit.logit("y ~ x + g", data, freq_weights="w")
    repeated = glmfit.logit("y ~ x + g", data.loc[data.index.repeat(data.w)])
    for get in (glmfit.Fit.influence, glmfit.Fit.residuals):
        assert get(weighted).to_numpy() == near(get(repeated).groupby(level=0).first().to_numpy())


def test_dfbetas_are_exact_for_least_squares(data):
    frame = data.assign(x=data.x + 1e6)
    fit, without = (glmfit.glm("size ~ x + g", rows, "gaussian") for rows in (frame, frame.drop(5)))
    assert fit.influence().iloc[5, 2:].to_numpy() == near(((fit.params - without.params) / fit.bse).to_numpy(), 1e-5)


def test_aliased_columns_and_dropped_rows(data):
    frame = data.assign(twin=2 * data.x, z=data.z.mask(data.index == 3))
    with pytest.warns(glmfit.DataWarning):
        found = glmfit.logit("y ~ x + twin + z", frame).influence()
    assert found.leverage.sum() == near(3) and found.dfbetas_twin.isna().all() and 3 not in found.index


def test_a_row_that_alone_fixes_a_coefficient_has_no_distance(data):
    found = glmfit.glm("size ~ x + g", data.assign(g=data.g.mask(data.index == 0, "z")), "gaussian").influence()
    assert found.leverage[0] == near(1) and list(found.index[found.cooks_distance.isna()]) == [0]


def test_separated_rows_have_no_residual(endometrial):
    with pytest.warns(glmfit.SeparationWarning):
        fit = glmfit.logit("HG ~ NV + EH", endometrial, firth=False)
    assert not fit.residuals("pearson")[fit.separation.rows].any()
    assert (fit.residuals() ** 2).sum() == near(fit.deviance)
    with pytest.raises(ValueError, match="infinite"):
        fit.influence()


@pytest.mark.parametrize(
    ("family", "draw", "options"),
    [
        ("binomial", lambda rng, mu: rng.binomial(1, mu / (1 + mu)), {}),
        ("binomial", lambda rng, mu: rng.binomial(4, mu / (1 + mu)), {"trials": "four"}),
        ("poisson", lambda rng, mu: rng.poisson(mu), {"prob_weights": "w"}),
        ("negative_binomial", lambda rng, mu: rng.negative_binomial(2, 2 / (2 + mu)), {}),
        ("gaussian", lambda rng, mu: rng.normal(np.log(mu), 3), {}),
        ("gamma", lambda rng, mu: rng.gamma(3, mu / 3), {"link": "log"}),
        ("inverse_gaussian", lambda rng, mu: rng.wald(mu, 8), {"link": "log"}),
    ],
)
def test_quantile_residuals_of_a_true_model_are_normal(family, draw, options):
    frame = simulated(4000).assign(four=4)
    frame["y"] = draw(np.random.default_rng(1), np.exp(0.4 * frame.x))
    fit = glmfit.glm("y ~ x", frame, family, **options)
    assert stats.kstest(fit.residuals("quantile", seed=2), "norm").pvalue > 0.01
    assert fit.residuals("quantile").equals(fit.residuals("quantile"))


def test_a_far_outlier_has_a_finite_quantile_residual(data):
    fit = glmfit.glm("count ~ 1", data.assign(count=data["count"].mask(data.index == 0, 60)), "poisson")
    assert 15 < fit.residuals("quantile")[0] < 20


def test_classes(data):
    fit = glmfit.ordinal("w ~ x", simulated(3000))
    assert fit.residuals().sum(axis=1).abs().max() < 1e-12
    assert stats.kstest(fit.residuals("quantile", seed=3), "norm").pvalue > 0.01
    with pytest.raises(ValueError, match="response"):
        fit.residuals("pearson")


def test_a_quasi_likelihood_has_no_quantile_residuals(data):
    with pytest.raises(ValueError, match="deviance"):
        glmfit.glm("count ~ x", data, "quasipoisson").residuals("quantile")


@pytest.mark.parametrize("term", ["C(x)", "x"])
def test_a_saturated_or_exact_linear_model_can_be_checked(term):
    fit = glmfit.glm(f"y ~ {term}", pd.DataFrame({"y": [1.0, 2, 3, 4], "x": [0, 1, 2, 3]}), "gaussian")
    assert fit.check().to_frame().set_index("check").status["influence"] == "not checked"
