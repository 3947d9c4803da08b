import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import glmfit
from tests.support import cell, dataset, near


def test_ways_to_give_binomial_counts(data):
    cells = data.groupby(["g", "w"]).y.agg(k="sum", n="size").reset_index()
    cells = pd.concat([cells, pd.DataFrame({"g": ["empty"], "w": 1, "k": 0, "n": 0})]).eval("rest = n - k")
    want = glmfit.logit("y ~ g + w", data)
    for fit in (
        glmfit.logit("k ~ g + w", cells, trials="n"),
        glmfit.logit("cbind(k, n - k) ~ g + w", cells),
        glmfit.logit("k + rest ~ g + w", cells),
    ):
        assert [*fit.params, *fit.bse] == near([*want.params, *want.bse])
        pd.testing.assert_frame_equal(fit.marginal_effects().to_frame(), want.marginal_effects().to_frame())
    assert glmfit.logit("I(k / n) ~ g + w", cells[:-1], var_weights="n").llf == near(fit.llf)


def test_ways_to_give_an_exposure(data):
    want = glmfit.glm("count ~ x + offset(log(u))", data, "poisson")
    for options in ({"exposure": "u"}, {"offset": np.log(data.u).sample(frac=1)}, {"offset": list(np.log(data.u))}):
        fit = glmfit.glm("count ~ x", data, "poisson", **options)
        assert [*fit.params, fit.null_deviance] == near([*want.params, want.null_deviance])


@pytest.mark.parametrize(
    ("left", "family", "shown"),
    [
        ("I(count - 1)", "poisson", "-1.0"),
        ("I(count / 2)", "poisson", "0.5"),
        ("count", "gamma", "0.0"),
        ("w", "quasibinomial", "2.0"),
    ],
)
def test_an_outcome_out_of_range_is_refused_by_value(data, left, family, shown):
    with pytest.raises(glmfit.DataError, match=f"has {shown}"):
        glmfit.glm(f"{left} ~ x", data, family)


def test_fractional_outcomes(data):
    frame = data.assign(share=special.expit(data.x + data.z))
    fit = glmfit.glm("share ~ x", frame, "quasibinomial")
    assert (frame.share - fit.predict()) @ fit.design_matrix().to_numpy() == pytest.approx([0, 0], abs=1e-10)
    assert np.isnan(fit.aic)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_a_maximum_on_the_boundary(data, link):
    frame = data.assign(y=data.y | (data.x > 0.8))
    with pytest.warns(glmfit.ConvergenceWarning, match="boundary"):
        fit = glmfit.glm("y ~ x + z", frame, "binomial", link)
    x, mu = fit.design_matrix().to_numpy(), fit.predict().to_numpy()
    score = x.T @ (np.where(frame.y, 1 / mu, -1 / (1 - mu)) * (mu if link == "log" else 1))
    # At a constrained maximum, the score is a positive combination of the outward normals of the rows at the edge.
    normals = np.vstack([x[mu > 1 - 1e-7], -x[mu < 1e-7]])
    assert optimize.nnls(normals.T, score)[1] < 1e-6
    assert fit.converged and fit.bse.isna().all() and fit.predict().max() <= 1


def test_a_maximum_just_inside_the_boundary_has_its_errors():
    fit = glmfit.glm(
        "y ~ x", {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1]}, "binomial", "log", freq_weights=[50, 50, 1, 99_999]
    )
    assert (fit.params["x"], fit.bse["x"]) == near((np.log(0.99999 / 0.5), np.sqrt(1 / 100 + 1 / 99_999 - 1e-5)))


def test_negative_binomial_theta():
    quine = dataset("quine")
    free = glmfit.glm("Days ~ Eth + Age", quine, "negative_binomial")
    given = [
        glmfit.glm("Days ~ Eth + Age", quine, "negative_binomial", theta=free.theta * k) for k in (0.999, 1, 1.001)
    ]
    assert given[0].llf < given[1].llf > given[2].llf and given[1].aic == near(free.aic - 2)


def test_counts_without_overdispersion_give_the_poisson_fit(data):
    with pytest.warns(glmfit.ConvergenceWarning, match="poisson"):
        fit = glmfit.glm("w ~ x", data, "negative_binomial")
    poisson = glmfit.glm("w ~ x", data, "poisson")
    assert [*fit.bse, fit.llf] == near([*poisson.bse, poisson.llf])


def test_overdispersion_is_pointed_out(data):
    assert "Overdispersion" in str(glmfit.glm("Days ~ Eth", dataset("quine"), "poisson"))
    assert "Overdispersion" not in str(glmfit.glm("count ~ x + z + g", data, "poisson"))


class LogLog(glmfit.Link):
    name, limits = "loglog", (0.0, 1.0)

    def apply(self, mu):
        return -np.log(-np.log(mu))

    def inverse(self, eta):
        return np.exp(-np.exp(-eta))

    def slope(self, eta):
        return np.exp(-eta - np.exp(-eta))


class OwnGamma(glmfit.Family):
    def variance(self, mu):
        return mu**2

    def unit_deviance(self, y, mu):
        return 2 * (y / mu - 1 - np.log(y / mu))


def test_a_link_and_a_family_of_ones_own(data):
    own, mirrored = (
        glmfit.glm("y ~ x", data, "binomial", LogLog()),
        glmfit.glm("y ~ x", data, "binomial", "cloglog", event=0),
    )
    assert [*own.params, *own.bse] == near([*-mirrored.params, *mirrored.bse])
    assert cell(own.marginal_effects(), "std_error") == near(cell(mirrored.marginal_effects(), "std_error"))
    assert list(glmfit.glm("size ~ x", data, OwnGamma()).bse) == near(
        list(glmfit.glm("size ~ x", data, "gamma", "log").bse)
    )


def test_ratios_are_named_for_what_they_are(data):
    fit = glmfit.glm("count ~ x", data, "poisson")
    assert "rate ratio" in str(fit.ratios()).lower() and cell(fit.ratios(), "estimate") == near(np.exp(fit.params["x"]))
    with pytest.raises(ValueError, match=r"ratios\(\)"):
        fit.odds_ratios()
    with pytest.raises(ValueError, match="marginal_effects"):
        glmfit.glm("y ~ x", data, "binomial", "probit").odds_ratios()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "w"}, "freq_weights"),
        ({"clusters": "site"}, "Did you mean 'cluster'"),
        ({"vcov": "hc1"}, "Did you mean 'HC1'"),
        ({"firth": "yes"}, "firth="),
        ({"max_iter": 0}, "max_iter"),
        ({"exposure": "u"}, "offset="),
        ({"cluster": ["g", "h", "w"]}, "one column or two"),
        ({"start": [0]}, "2 finite numbers"),
    ],
)
def test_bad_options(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        glmfit.logit("y ~ x", data, **options)


def test_a_fit_is_immutable(data):
    fit = glmfit.logit("y ~ x", data)
    params, want = fit.params, fit.params["x"]
    params["x"] = 0
    with pytest.raises(AttributeError):
        fit.params = params
    assert fit.params["x"] == want


def test_pseudo_r2(birthwt):
    fit = glmfit.logit("low ~ age + smoke", birthwt)
    p, gain = fit.predict().groupby(birthwt.low).mean(), fit.null_deviance - fit.deviance
    nagelkerke = np.expm1(-gain / 189) / np.expm1(-fit.null_deviance / 189)
    assert list(fit.pseudo_r2) == near([gain / fit.null_deviance, nagelkerke, p[1] - p[0]])


def test_poisson_regression_of_an_event_gives_risk_ratios_with_robust_errors(data):
    fit, cells = glmfit.glm("y ~ flag", data, "poisson"), data.groupby("flag").y.agg(["sum", "size"])
    assert fit.bse["flag"] == near(np.sqrt((1 / cells["sum"] - 1 / cells["size"]).sum()))
    assert "Risk ratios" in str(fit.ratios()) and f"{cells['sum'][1]}/{cells['size'][1]}" in str(fit.ratios())
    assert glmfit.glm("y ~ flag", data, "poisson", vcov="fisher").bse["flag"] == near(np.sqrt((1 / cells["sum"]).sum()))
    assert "Rate ratios" in str(glmfit.glm("y ~ flag", data, "poisson", exposure="u").ratios())


def test_probit_is_the_glm_with_that_link(data):
    fit, want = glmfit.probit("y ~ x", data, vcov="HC1"), glmfit.glm("y ~ x", data, "binomial", "probit", vcov="HC1")
    assert list(fit.tvalues) == list(want.params / want.bse)


def test_r_squared_is_the_squared_correlation(data):
    fit = glmfit.glm("size ~ x", data, "gaussian")
    assert fit.rsquared == near(data["size"].corr(data.x) ** 2)
    assert fit.rsquared_adj == near(1 - (1 - fit.rsquared) * 299 / 298)
