import numpy as np
import pytest
from scipy import stats

import glmfit
from tests.support import cell, near


def test_ways_to_write_a_hypothesis(data):
    fit = glmfit.logit("y ~ x + I(x**2) + g + g:x", data)
    z = (fit.params["I(x ** 2)"] - 1) / fit.bse["I(x ** 2)"]
    for hypothesis in (
        "I(x**2) = 1",
        "2 * I(x ** 2) - 2",
        {"I(x ** 2)": 1},
        (np.eye(7)[2], 1),
        "I(x**2) = 1, I(x**2) = 1",
    ):
        assert cell(fit.wald_test(hypothesis), "statistic") == near(z**2)
    assert cell(fit.wald_test("g[T.b]:x = 0"), "p_value") == near(fit.pvalues["g[T.b]:x"])
    with pytest.raises(ValueError, match="contradict"):
        fit.wald_test("x = 0, x = 1")
    with pytest.raises(glmfit.FormulaError, match=r"Did you mean 'g\[T.b\]'"):
        fit.wald_test("g[b] = 0")


@pytest.mark.parametrize(
    "model", [glmfit.logit, glmfit.ordinal, glmfit.multinomial, lambda f, d: glmfit.conditional_logit(f, d, "site")]
)
def test_anova_and_lr_test_equal_refits(data, model):
    left = "y" if model is glmfit.logit or model.__name__ == "<lambda>" else "w"
    full, main, small = (model(f"{left} ~ {right}", data) for right in ("x * g", "x + g", "x"))
    assert cell(full.anova(), "statistic", term="g") == near(2 * (main.llf - small.llf))
    assert cell(glmfit.lr_test(main, full), "statistic") == near(2 * (full.llf - main.llf))
    assert cell(full.anova("score"), "statistic", term="g") == near(cell(glmfit.score_test(small, main), "statistic"))


def test_the_score_test_of_a_factor_is_pearsons(data):
    want = stats.chi2_contingency(data.groupby(["g", "y"]).size().unstack()).statistic
    assert cell(glmfit.logit("y ~ g", data).anova("score"), "statistic") == near(want)


def test_estimated_dispersion_gives_f_tests(data):
    want = stats.f_oneway(*(rows for _, rows in data["size"].groupby(data.g)))
    fit = glmfit.glm("size ~ g", data, "gaussian")
    for test in ("lr", "wald", "score"):
        assert (cell(fit.anova(test), "statistic"), cell(fit.anova(test), "p_value")) == near(tuple(want))
    assert fit.conf_int(ci="profile").to_numpy() == near(fit.conf_int().to_numpy())


def test_nesting_is_decided_by_span_not_by_name(data):
    line, curve = glmfit.logit("y ~ x", data.sort_values("z")), glmfit.logit("y ~ bs(x, df=4)", data)
    assert (cell(glmfit.lr_test(line, curve), "statistic"), cell(glmfit.lr_test(line, curve), "df")) == near(
        (2 * (curve.llf - line.llf), 3)
    )
    for other in (
        glmfit.logit("y ~ z", data),
        glmfit.logit("y ~ x", data.assign(x=data.u)),
        glmfit.glm("y ~ x", data, "binomial", "probit"),
    ):
        with pytest.raises(ValueError, match="not nested"):
            glmfit.lr_test(other, curve)
    for other in (
        glmfit.logit("y ~ x", data[1:]),
        glmfit.logit("flag ~ x", data),
        glmfit.logit("y ~ x", data, freq_weights="w"),
    ):
        with pytest.raises(ValueError, match="rows"):
            glmfit.lr_test(other, curve)


def test_a_term_that_an_aliased_one_could_replace_is_not_tested(data):
    with pytest.warns(glmfit.DataWarning):
        table = glmfit.logit("y ~ I(g == 'a') + g + x", data).anova().to_frame()
    assert list(table.df) == [0, 1, 1] and np.isnan(table.p_value[0])


@pytest.mark.parametrize("options", [{"cluster": "site"}, {"prob_weights": "u"}])
def test_likelihood_methods_are_refused_where_invalid(data, options):
    small, fit = glmfit.logit("y ~ x", data, **options), glmfit.logit("y ~ x + z", data, **options)
    for call in (lambda: fit.anova("lr"), lambda: fit.conf_int(ci="profile"), lambda: glmfit.score_test(small, fit)):
        with pytest.raises(ValueError, match="wald"):
            call()
    assert cell(fit.anova(), "p_value", term="z") == near(fit.pvalues["z"])


@pytest.mark.parametrize(
    ("family", "link", "left"), [("binomial", "cloglog", "y"), ("binomial", "log", "y"), ("poisson", "log", "count")]
)
def test_a_profile_limit_has_the_critical_deviance(data, family, link, left):
    data = data.assign(t=data.site + 1e6)
    fit = glmfit.glm(f"{left} ~ t + flag", data, family, link)
    for name, other in (("t", "flag"), ("flag", "t")):
        for limit in fit.conf_int(level=0.9, ci="profile").loc[name]:
            held = glmfit.glm(f"{left} ~ {other}", data, family, link, offset=limit * (data[name] - data[name].mean()))
            assert held.deviance - fit.deviance == near(stats.chi2.ppf(0.9, 1), 1e-5)


def test_the_poisson_likelihood_is_not_used_for_risks(data):
    small, big = (glmfit.glm(formula, data, "poisson") for formula in ("y ~ x", "y ~ x + z"))
    for call in (lambda: glmfit.lr_test(small, big), lambda: big.anova("score"), lambda: big.conf_int(ci="profile")):
        with pytest.raises(ValueError, match="Poisson variance"):
            call()


@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning", "ignore::glmfit.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "outcome", "options"),
    [
        (glmfit.ordinal, "grade", {}),
        (glmfit.multinomial, "grade", {}),
        (glmfit.logit, "y", {}),
        (glmfit.conditional_logit, "y", {"strata": "site"}),
        (glmfit.glm, "count", {"family": "poisson"}),
        (glmfit.glm, "count", {"family": "negative_binomial"}),
    ],
)
def test_separated_terms_have_likelihood_ratio_tests(data, model, outcome, options):
    rows = data.assign(grade=data["count"].clip(0, 2), count=data["count"] ** 2)
    rows[outcome] = rows[outcome].mask(rows.g == "c", 0)
    whole, additive, only_x, only_g = (
        model(f"{outcome} ~ {terms}", rows, firth=False, **options) for terms in ("g * x", "g + x", "x", "g")
    )
    ratios = [2 * (additive.llf - only_x.llf), 2 * (additive.llf - only_g.llf), 2 * (whole.llf - additive.llf)]
    assert whole.separation.kind == "quasi-complete"
    assert list(whole.anova().to_frame().statistic) == near(ratios)
    assert cell(glmfit.lr_test(only_x, additive), "statistic") == near(ratios[0])
    with pytest.raises(ValueError, match="infinite"):
        whole.anova("score")


def test_the_likelihood_ratio_of_a_separated_table_is_its_g_statistic(data):
    rows = data.assign(y=data.y.mask(data.g == "c", 0))
    with pytest.warns(glmfit.SeparationWarning):
        found = glmfit.logit("y ~ g", rows, firth=False).anova()
    want = stats.chi2_contingency(stats.contingency.crosstab(rows.g, rows.y).count, lambda_="log-likelihood")
    assert [cell(found, "statistic"), cell(found, "p_value")] == near([want.statistic, want.pvalue])


def test_shares_that_sum_to_100_have_their_tests(data):
    rows = data.assign(rest=100 - data.u - data["size"])
    assert (glmfit.glm("rest ~ u + size", rows, "gaussian").anova().to_frame().p_value < 1e-100).all()


@pytest.mark.parametrize("hypothesis", [{"lwt": np.nan}, [[np.inf, 1]], "lwt = 1e999"])
@pytest.mark.parametrize("call", ["wald_test", "contrast"])
def test_a_hypothesis_needs_finite_numbers(birthwt, call, hypothesis):
    with pytest.raises(ValueError, match="missing or infinite number"):
        getattr(glmfit.logit("low ~ lwt", birthwt), call)(hypothesis)
