"""Huge values, and columns that a factor determines."""

import pandas as pd
import pytest

import glmfit
from tests.support import near, simulated


def test_an_outlier_outside_the_pilot_sample_keeps_the_errors_right():
    frame = simulated(90_000)
    frame.loc[4321, ["x", "z"]] = 1e11
    fit, same = (glmfit.glm(formula, frame, "gaussian") for formula in ("size ~ x + z", "size ~ x + I(z - x)"))
    assert (fit.params.iloc[2], fit.bse.iloc[2]) == near((same.params.iloc[2], same.bse.iloc[2]), 1e-4)


@pytest.mark.parametrize("code", [1e12, 1e20, 9.97e36])
@pytest.mark.parametrize(
    ("outcome", "family", "link", "sign"),
    [("y", "binomial", "logit", 1), ("y", "binomial", "probit", 1), ("count", "poisson", "log", -1)],
)
def test_a_huge_value_that_is_fitted_perfectly_changes_nothing(data, code, outcome, family, link, sign):
    want = glmfit.glm(f"{outcome} ~ x + z", data[1:], family, link)
    data.loc[0, ["x", outcome]] = sign * code, max(sign, 0)
    fit = glmfit.glm(f"{outcome} ~ x + z", data, family, link)
    assert [*fit.params, *fit.bse] == near([*want.params, *want.bse], 1e-5)


def test_a_huge_value_in_two_columns_is_named_and_not_taken_for_aliasing(data):
    data.loc[0, ["x", "z"]] = 1e20
    with pytest.raises(glmfit.DataError, match=r"x reaches 1e\+20.*missing"):
        glmfit.logit("y ~ x + z", data)


def test_a_huge_value_in_a_matched_set_is_named(data):
    data.loc[0, "x"] = 99_999_999
    with pytest.raises(glmfit.DataError, match="x reaches"):
        glmfit.conditional_logit("y ~ x + z", data, "site")


def test_rounding_does_not_end_a_profile(data):
    fit = glmfit.glm("far ~ x", data.assign(far=1e12 + data["size"]), "gaussian")
    assert list(fit.conf_int(ci="profile").loc["x"]) == pytest.approx(
        list(fit.conf_int().loc["x"]), abs=0.02 * fit.bse["x"]
    )


@pytest.mark.parametrize(
    "terms", ["big + x + C(site)", "C(site) + x + big", "region + x + C(site)", "big * x + C(site)"]
)
@pytest.mark.parametrize("model", [glmfit.logit, glmfit.multinomial, glmfit.ordinal])
def test_what_a_factor_determines_gets_no_estimate(data, model, terms):
    frame = data.assign(big=(data.site % 3 == 1) * 1, region=pd.cut(data.site, 3, labels=list("nes")))
    with pytest.warns(glmfit.DataWarning, match="(big|region.*) is determined by site"):
        fit = model(f"y ~ {terms}", frame)
    missing = fit.params.index.get_level_values(-1)[fit.params.isna()]
    assert list(missing) == (["big"] if "big" in terms else ["region[T.e]", "region[T.s]"])
    assert fit.llf == near(model("y ~ x + C(site)" + " + x:big" * ("*" in terms), frame).llf)


def test_what_two_factors_determine_gets_no_estimate(data):
    with pytest.warns(glmfit.DataWarning, match="age is determined by"):
        fit = glmfit.logit("y ~ age + C(site) + C(w)", data.assign(age=data.site**2 + data.w))
    assert list(fit.params.index[fit.params.isna()]) == ["age"]
