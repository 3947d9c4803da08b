import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import glmfit
from tests.support import near

MODELS = {
    "logit": lambda data, **options: glmfit.logit("y ~ x + g", data, **options),
    "firth": lambda data, **options: glmfit.logit("y ~ x + g", data, firth=True, **options),
    "gamma": lambda data, **options: glmfit.glm("size ~ x + g", data, "gamma", "log", **options),
    "negative binomial": lambda data, **options: glmfit.glm(
        "I(count ** 2) ~ x + g", data, "negative_binomial", **options
    ),
    "multinomial": lambda data, **options: glmfit.multinomial("g ~ x + h", data, **options),
    "ordinal": lambda data, **options: glmfit.ordinal("I(count.clip(0, 3)) ~ x + g", data, **options),
    "conditional": lambda data, **options: glmfit.conditional_logit("y ~ x + g", data, "site", **options),
}


def everything(fit):
    tables = [fit.coefficients(), fit.anova()] + ([] if "Conditional" in str(fit) else [fit.marginal_effects()])
    numbers = [table.to_frame().select_dtypes("number").to_numpy().ravel() for table in tables]
    return np.concatenate([*numbers, [fit.nobs, fit.df_resid, fit.llf, fit.deviance, fit.null_deviance, fit.bic]])


@pytest.mark.parametrize("options", [{}, {"vcov": "HC1"}, {"cluster": "site"}])
@pytest.mark.parametrize("name", MODELS)
def test_frequency_weights_equal_repeated_rows(data, name, options):
    counts = data.w - 1
    want = everything(MODELS[name](data.loc[data.index.repeat(counts)], **options))
    assert everything(MODELS[name](data, freq_weights=counts, **options)) == near(want, 1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_the_scale_of_sampling_weights_changes_nothing(data, name):
    first, second = (everything(MODELS[name](data, prob_weights=(1 + data.site) * scale)) for scale in (1e-6, 1e6))
    assert first == near(second)


def test_hc3_with_frequency_weights(data):
    want = MODELS["logit"](data.loc[data.index.repeat(data.w)], vcov="HC3").bse
    pd.testing.assert_series_equal(MODELS["logit"](data, freq_weights="w", vcov="HC3").bse, want)


def test_two_way_clusters_add_up(data):
    data = data.assign(day=np.arange(len(data)) % 30).eval("both = 100 * site + day")
    site, day, both, two = (
        glmfit.logit("y ~ x", data, cluster=c, vcov="CR1") for c in ("site", "day", "both", ["site", "day"])
    )
    assert two.cov_params().to_numpy() == near((site.cov_params() + day.cov_params() - both.cov_params()).to_numpy())
    assert list(two.anova().to_frame().df_resid) == [19]
    pd.testing.assert_series_equal(glmfit.logit("y ~ x", data, cluster=data[["site", "day"]].astype(str)).bse, two.bse)


def test_observed_information(data):
    fit = glmfit.glm("size ~ x", data, "gamma", "log", vcov="observed")
    x = fit.design_matrix().to_numpy()
    hessian = approx_fprime(fit.params.to_numpy(), lambda b: x.T @ (1 - data["size"] / np.exp(x @ b)))
    assert fit.cov_params().to_numpy() == near(fit.dispersion * np.linalg.inv(hessian), 1e-5)


@pytest.mark.parametrize("firth", [False, True])
def test_dummies_for_the_clusters_do_not_look_significant(data, firth):
    with pytest.warns(glmfit.DataWarning, match="single cluster"):
        fit = glmfit.glm("count ~ x + C(site)", data, "poisson", cluster="site", vcov="CR1", firth=firth)
    plain = glmfit.glm("count ~ x + C(site)", data, "poisson", firth=firth)
    assert (fit.bse[2:] > 0.95 * plain.bse[2:]).all()
    # The slope keeps its clustered error.
    x = plain.design_matrix()[plain.params.index]
    sums = x.mul(data["count"] - plain.predict(), axis=0).groupby(data.site).sum() @ plain.cov_params()["x"]
    assert fit.bse["x"] == near(np.sqrt(sums @ sums * 20 / 19 * 299 / 279))


def test_fewer_clusters_than_coefficients_is_no_such_case(data):
    fit = glmfit.logit("y ~ x + z + u + h", data, cluster="g", vcov="CR1")
    assert np.linalg.matrix_rank(fit.cov_params(), 1e-12) == 2
