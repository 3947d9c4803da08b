import numpy as np
import pytest

import glmfit
from tests.support import cell, dataset, near, simulated


def test_vif_of_least_squares_has_its_closed_form(data):
    frame = data.assign(z=data.z + 2 * data.x)
    want = 1 / (1 - frame.x.corr(frame.z) ** 2)
    for fit in (glmfit.glm("size ~ x + z", frame, "gaussian", cluster="site"), glmfit.multinomial("g ~ x + z", frame)):
        assert list(fit.vif().to_frame().gvif) == near([want, want])


def test_an_aliased_term_has_an_infinite_vif(data):
    with pytest.warns(glmfit.DataWarning):
        fit = glmfit.logit("y ~ x + z + twin", data.assign(twin=data.x))
    assert cell(fit.vif(), "gvif", term="twin") == np.inf
    assert fit.check().attention == ["collinearity"]


def test_linearity_is_raos_test_against_a_natural_spline(birthwt):
    table = glmfit.logit("low ~ age + lwt + race + smoke + ht + ui", birthwt).linearity()
    assert list(table.to_frame().term) == ["age", "lwt"]
    assert cell(table, "statistic", term="age") == near(4.7543259446, 1e-5)


@pytest.mark.parametrize(
    "fit",
    [
        lambda formula, d: glmfit.logit(formula, d, cluster="site"),
        lambda formula, d: glmfit.logit(formula, d, firth=True),
        lambda formula, d: glmfit.logit(formula, d, prob_weights="w"),
        lambda formula, d: glmfit.glm(formula, d, "quasipoisson"),
        lambda formula, d: glmfit.multinomial(formula, d.assign(y=d.y + d.flag)),
        lambda formula, d: glmfit.one_vs_rest(formula, d.assign(y=d.y + d.flag)),
        lambda formula, d: glmfit.ordinal(formula, d.assign(y=d.y + d.flag)),
        lambda formula, d: glmfit.conditional_logit(formula, d, d.index // 5),
    ],
)
def test_linearity_finds_the_bent_variable_only(fit):
    frame = simulated(1500)
    frame["y"] = np.random.default_rng(1).binomial(1, 1 / (1 + np.exp(1 - frame.x**2)))
    bent, straight = fit("y ~ x + z + g", frame).linearity().to_frame().p_value
    assert bent < 1e-4 and straight > 0.01


def test_linearity_with_few_values_and_with_curves(data):
    table = glmfit.logit("y ~ w + bs(x, df=4) + flag", data).linearity()
    as_factor = glmfit.score_test(*(glmfit.logit(f"y ~ {w} + bs(x, df=4) + flag", data) for w in ("w", "C(w)")))
    assert (cell(table, "df"), cell(table, "statistic")) == (1, near(cell(as_factor, "statistic")))
    assert "Not tested" in str(table)


def test_sound_models_seldom_need_attention():
    alarms = [glmfit.logit("y ~ x + z + g", simulated(seed=seed)).check().attention for seed in range(100)]
    # Only the test of linearity should ring, and that 5 times in 100.
    assert sum(map(bool, alarms)) <= 10 and {name for names in alarms for name in names} <= {"linearity"}


@pytest.mark.parametrize(
    ("formula", "change", "check", "words"),
    [
        ("y ~ x + C(site)", lambda d: d, "sample size", "20 coefficients"),
        ("y ~ x + z", lambda d: d.assign(z=d.x + 0.1 * d.z), "collinearity", "inflated for"),
        ("y ~ x", lambda d: d.assign(y=abs(d.x) + d.z > 1), "linearity", "bs(x"),
        ("y ~ x", lambda d: d.assign(x=d.x.mask(d.index == 7, 12 - 24 * d.y[7])), "influence", "Row 7"),
    ],
)
def test_each_problem_is_named(data, formula, change, check, words):
    found = glmfit.logit(formula, change(data)).check()
    assert check in found.attention and words in cell(found, "detail", check=check)


def test_powers_are_not_called_collinear(data):
    assert "collinearity" not in glmfit.logit("y ~ u + I(u**2) + x", data).check().attention


def test_overdispersion():
    assert "dispersion" in glmfit.glm("Days ~ Eth + Sex", dataset("quine"), "poisson").check().attention


def test_infinite_estimates_are_not_checked_further(endometrial):
    with pytest.warns(glmfit.SeparationWarning):
        found = glmfit.logit("HG ~ NV + EH", endometrial, firth=False).check()
    assert found.attention == ["separation"] and cell(found, "status", check="influence") == "not checked"


def test_an_ordinal_fit_is_checked_for_proportional_odds(data):
    fit = glmfit.ordinal("w ~ x + z", data)
    want = cell(fit.proportional_odds_test(), "p_value", term="All terms")
    assert f"p = {want:.3f}" in cell(fit.check(), "detail", check="proportional odds")
    bent = glmfit.ordinal("w ~ x + z", data.assign(z=data.z + 2 * (data.w == 2))).check()
    assert "proportional odds" in bent.attention and "for z" in cell(bent, "detail", check="proportional odds")
    clustered = glmfit.ordinal("w ~ x", data, cluster="site").check()
    assert cell(clustered, "status", check="proportional odds") == "not checked"


def test_complete_separation_has_no_maximum_and_no_calibration_line(data):
    with pytest.warns(glmfit.SeparationWarning):
        fit = glmfit.logit("y ~ x + z", data.assign(y=data.x > 0), firth=False)
    assert "for 2 coefficients" in cell(fit.check(), "detail", check="sample size")
    assert "no maximum" in cell(fit.check(), "detail", check="convergence")
    assert fit.calibration().to_frame()[["estimate", "conf_high"]][:2].isna().all(axis=None)


def test_a_large_pearson_ratio_that_proves_nothing_is_explained(data):
    frame = data.assign(u=np.where(data.index == data["count"].eq(1).idxmax(), 1e-4, 1))
    text = " ".join(str(glmfit.glm("count ~ x + z + g + flag", frame, "poisson", exposure="u").check()).split())
    assert "No clear overdispersion (score test" in text and "means near 0" in text


def test_an_exact_fit_has_the_vif_of_its_design():
    frame = {"a": [1.0, 1, -1, -1] * 4, "b": [1.0, -1, 1, -1] * 4}
    fit = glmfit.glm("I(a - b) ~ a + b", frame, "gaussian")
    assert not fit.bse.any()
    assert list(fit.vif().to_frame().gvif) == near([1, 1])
    assert "collinearity" not in fit.check().attention
