import numpy as np
import pytest

import glmfit
from tests.support import cell, near

LIMITS = ["estimate", "conf_low", "conf_high"]
NUMBERS = [*LIMITS, "p_value"]


def numbers(table, columns=NUMBERS):
    return table.to_frame()[columns].to_numpy()


def test_per_sd_and_iqr_leave_flags_alone(data):
    fit = glmfit.logit("y ~ x + log(u) + flag", data)
    spread = np.array([data.x.std(), np.log(data.u).std(), 1])
    assert fit.odds_ratios(per="sd").to_frame().estimate.to_numpy() == near(np.exp(fit.params[1:].to_numpy() * spread))
    iqr = data.x.quantile(0.75) - data.x.quantile(0.25)
    assert cell(fit.odds_ratios(per={"x": "iqr"}), "estimate", term="x") == near(np.exp(fit.params["x"] * iqr))


def test_negative_units_swap_the_limits(data):
    fit = glmfit.logit("y ~ x", data)
    assert numbers(fit.odds_ratios("x", -1), LIMITS)[0] == near(1 / numbers(fit.odds_ratios(), LIMITS)[0, [0, 2, 1]])


def test_between_two_values_of_a_spline_as_in_r(birthwt):
    table = glmfit.logit("low ~ bs(age, df=4) + smoke", birthwt).odds_ratios("age", between=(20, 30))
    assert numbers(table, LIMITS)[0] == near([0.68275882025, 0.26959087889, 1.7291371598])
    assert cell(table, "contrast") == "30 vs 20"


def test_a_spline_is_compared_at_its_quartiles(birthwt):
    fit = glmfit.logit("low ~ poly(age, 2) + smoke", birthwt)
    powers = glmfit.logit("low ~ age + I(age**2) + smoke", birthwt)
    assert numbers(fit.odds_ratios()) == near(numbers(powers.odds_ratios(between={"age": (19, 26)})))
    assert "between=" in str(powers.odds_ratios())


def test_a_spline_of_mostly_zeros_is_compared_at_its_extremes(data):
    table = glmfit.logit("y ~ poly(dose, 2)", data.assign(dose=data.w * (data.x > 1))).odds_ratios()
    assert cell(table, "contrast") == "3 vs 0" and "extremes" in str(table)


@pytest.mark.parametrize("options", [{}, {"firth": True}, {"cluster": "site"}])
@pytest.mark.parametrize("formula", ["y ~ h * g + x", "y ~ h * C(g, Sum) + x", "y ~ g / h + x"])
def test_strata_equal_the_coefficients_of_a_nested_model(data, formula, options):
    got = glmfit.logit(formula, data, **options).odds_ratios("h", by="g")
    want = glmfit.logit("y ~ g + g:h + x", data, **options).odds_ratios("h")
    assert list(got.to_frame()["g"]) == list("abc")
    assert numbers(got) == near(numbers(want), 1e-4)


def test_strata_of_a_number_and_other_factors_at_their_reference(data):
    fit = glmfit.logit("y ~ bs(x, df=4) * z + bs(x, df=4) * h", data)
    table = fit.odds_ratios("x", by={"z": [-1, 1]}, between=(0, 1))
    logits = fit.predict({"x": [0, 1], "z": [1, 1], "h": ["hi", "hi"]}, scale="link")
    assert cell(table, "estimate", z=1) == near(np.exp(logits[1] - logits[0]))
    assert "holds at h = hi" in str(table)


def test_strata_for_each_class(data):
    got = glmfit.multinomial("g ~ x * h", data).odds_ratios("x", by="h", per=2).to_frame()
    want = glmfit.multinomial("g ~ x", data[data.h == "lo"]).odds_ratios(per={"x": 2})
    assert got[got.h == "lo"][NUMBERS].to_numpy() == near(numbers(want))


def test_an_empty_stratum_has_no_ratio(data):
    with pytest.warns(glmfit.DataWarning):
        fit = glmfit.logit("y ~ h * g", data[(data.g != "c") | (data.h == "hi")])
    assert list(fit.odds_ratios("h", by="g").to_frame().estimate.isna()) == [False, False, True]


def test_a_separated_stratum_is_infinite_without_a_test(data):
    with pytest.warns(glmfit.SeparationWarning):
        fit = glmfit.logit("y ~ h * g", data.assign(y=data.y.mask((data.g == "c") & (data.h == "lo"), 1)), firth=False)
    frame = fit.odds_ratios("h", by="g").to_frame()
    assert frame.estimate[2] == np.inf and list(frame.p_value.isna()) == [False, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variable": "x", "by": "g"}, "no interaction of x with g"),
        ({"by": "g"}, "any variable"),
        ({"variable": "x", "by": "x"}, "both"),
        ({"per": {"g": 2}}, "factor"),
        ({"per": {"u": 2}}, "between="),
        ({"per": "range"}, "'sd', 'iqr'"),
        ({"per": {"x": 0}}, "other than 0"),
        ({"per": {"x": 2}, "between": {"x": (0, 1)}}, "both"),
        ({"between": {"g": (0, 1)}}, "factor"),
        ({"between": {"x": (1, 1)}}, "two different"),
    ],
)
def test_bad_requests(data, options, message):
    with pytest.raises(ValueError, match=message):
        glmfit.logit("y ~ x + g + u + I(u**2)", data).odds_ratios(**options)


def test_risk_ratio_of_a_number_as_in_marginaleffects(birthwt):
    table = glmfit.logit("low ~ age + lwt + race + smoke + ht + ui", birthwt).risk_ratios("lwt", between=(100, 150))
    assert numbers(table, LIMITS)[0] == near([0.62091522852, 0.42108576421, 0.91557529078], 1e-5)


def test_risk_ratios_by_group_and_class_are_those_of_the_counts(data):
    table = glmfit.multinomial("g ~ flag * h", data).risk_ratios("flag", by="h")
    risks = (data.g == "b").groupby([data.h, data.flag]).mean()
    assert cell(table, "estimate", outcome="b", h="lo") == near(risks["lo", 1] / risks["lo", 0])
