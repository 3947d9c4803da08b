import pickle

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import cell, near

INTERVAL = ["estimate", "conf_low", "conf_high"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def results(curve):
    return curve.tests.set_index("test")


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}, {"prob_weights": "u"}, {"firth": True}])
@pytest.mark.parametrize("term", ["rcs(x, 4)", "bs(x, df=4)", "x + I(x**2)", "x"])
def test_the_curve_has_the_ratios_between_two_values(data, term, options):
    fit = glmfit.logit(f"y ~ {term} + g", data, **options)
    frame = fit.ratio_curve("x", 0.5, values=[-1, 0.5], level=0.9).to_frame()
    expected = fit.odds_ratios("x", between=(0.5, -1), level=0.9).to_frame()
    assert frame.loc[0, INTERVAL].tolist() == near(expected.loc[0, INTERVAL].tolist(), 1e-5)
    assert frame.loc[1, INTERVAL].tolist() == [1, 1, 1]


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}, {"vcov": "HC3"}])
@pytest.mark.parametrize(
    ("term", "same"),
    [
        ("poly(u, 3)", "u + I(u**2) + I(u**3)"),
        ("bs(u, df=3)", "u + I(u**2) + I(u**3)"),
        ("ns(u, knots=[2, 3], lower_bound=1, upper_bound=3.5)", "rcs(u, [1, 2, 3, 3.5])"),
        ("rcs(u, 4)", "rcs(u, 4)"),
        ("I(u + 2000) + I((u + 2000)**2)", "u + I(u**2)"),
        ("u + I(u > 2)", "u + I(1.0 * (u > 2))"),
    ],
)
def test_non_linearity_is_that_of_all_columns_but_the_line(data, term, same, options):
    found = results(glmfit.logit(f"y ~ {term}", data, **options).ratio_curve("u", values=[1, 1.1]))
    plain = glmfit.logit(f"y ~ {same}", data, **options)
    for test, first in (("association", 1), ("non-linearity", 2)):
        expected = plain.wald_test(np.eye(len(plain.params))[first:])
        assert found.df[test] == len(plain.params) - first
        assert found.p_value[test] == near(cell(expected, "p_value"), 1e-5)


def test_the_knots_of_skewed_data_are_all_seen(data):
    fit = glmfit.logit("y ~ rcs(dose, 7)", data.assign(dose=np.exp(2.5 * data.z)))
    found = results(fit.ratio_curve("dose"))
    assert found.df.tolist() == [6, 5]
    assert found.statistic["non-linearity"] == near(cell(fit.wald_test(np.eye(7)[2:]), "statistic"), 1e-5)


def test_an_aliased_line_changes_no_test(data):
    with pytest.warns(glmfit.DataWarning):
        twice = glmfit.logit("y ~ x + bs(x, df=4)", data)
    once = glmfit.logit("y ~ bs(x, df=4)", data)
    pd.testing.assert_frame_equal(twice.ratio_curve("x").tests, once.ratio_curve("x").tests)


def test_a_curve_that_cannot_be_straight_has_no_such_test(data):
    for term in ("u", "log(u)", "sqrt(u) + I(u**2)"):
        curve = glmfit.logit(f"y ~ {term}", data).ratio_curve("u")
        assert curve.tests.test.tolist() == ["association"] and "not tested" in str(curve)
    fit = glmfit.logit("y ~ rcs(log(u), 4)", data)
    found = results(fit.ratio_curve("u")).p_value["non-linearity in the logarithm"]
    assert found == near(cell(fit.wald_test(np.eye(4)[2:]), "p_value"))


def test_whole_numbers_have_a_curve_between_them(birthwt):
    fit = glmfit.logit("low ~ age + I(age**2)", birthwt)
    expected = np.exp(fit.params.iloc[1] * 0.5 + fit.params.iloc[2] * (20.5**2 - 400))
    assert cell(fit.ratio_curve("age", 20, values=[20.5]), "estimate") == near(expected)


def test_each_stratum_has_the_curve_of_its_own_fit(data):
    fit = glmfit.glm("count ~ rcs(x, [-1, 0, 1]) * h", data, "poisson")
    curve = fit.ratio_curve("x", 0, "h", values=[1])
    own = glmfit.glm("count ~ rcs(x, [-1, 0, 1])", data[data.h == "lo"], "poisson").ratio_curve("x", 0, values=[1])
    assert cell(curve, "conf_low", h="lo") == near(cell(own, "conf_low"))
    assert curve.tests.query("h == 'lo'").p_value.tolist() == near(own.tests.p_value.tolist())
    assert results(curve).p_value["interaction"] == near(fit.anova(test="wald").to_frame().p_value.iloc[-1])
    assert len(fit.plot_ratio("x", by="h").get_legend().get_texts()) == 2
    with pytest.raises(ValueError, match="by='h'"):
        fit.ratio_curve("x")


@pytest.mark.parametrize(
    "model",
    [
        lambda data: glmfit.multinomial("g ~ ns(x, df=2)", data),
        lambda data: glmfit.one_vs_rest("g ~ ns(x, df=2)", data),
        lambda data: glmfit.ordinal("w ~ ns(x, df=2)", data),
        lambda data: glmfit.conditional_logit("y ~ ns(x, df=2)", data, "site"),
        lambda data: glmfit.logit("y ~ ns(x, df=2)", dd.from_pandas(data, 3)),
    ],
)
def test_every_model_with_ratios_has_curves(data, model):
    fit = model(data)
    curve = fit.ratio_curve("x", 0, values=[1])
    assert curve.to_frame()[INTERVAL].to_numpy() == near(
        fit.ratios("x", between=(0, 1)).to_frame()[INTERVAL].to_numpy()
    )
    assert set(curve.tests.df) == {1, 2} and "Wald tests" in str(curve)
    assert fit.plot_ratio("x").get_yscale() == "log"


@pytest.mark.parametrize("term", ["rcs(x, 4)", "x + I(x**2)"])
def test_a_saved_model_has_the_same_curve(data, term, tmp_path):
    fit = glmfit.logit(f"y ~ {term}", data, cluster="site")
    fit.save(tmp_path / "fit.json")
    curves = [one.ratio_curve("x", 0, values=[-1, 0, 1, 2]) for one in (fit, glmfit.load(tmp_path / "fit.json"))]
    assert str(curves[0]) == str(curves[1]) == str(pickle.loads(pickle.dumps(curves[0])))
    assert curves[1].plot().get_yscale() == "log"


def test_the_plot_has_the_curve_and_its_tests(birthwt):
    curve = glmfit.logit("low ~ rcs(lwt, 4)", birthwt).ratio_curve("lwt", labels={"lwt": "$ or $"})
    ax, frame = curve.plot(), curve.to_frame()
    assert ax.lines[0].get_xydata() == near(frame[["lwt", "estimate"]].to_numpy())
    assert cell(curve, "estimate", lwt=birthwt.lwt.median()) == 1
    assert f"non-linearity p = {curve.tests.p_value[1]:.3f}" in ax.get_title("left")
    assert ax.get_ylim()[0] < frame.conf_low.min() and ax.get_xlabel() == r"\$ or \$"


def test_a_reference_beyond_the_data_gets_a_warning(data):
    with pytest.warns(glmfit.DataWarning, match="extrapolated to 50"):
        glmfit.logit("y ~ poly(x, 2)", data).ratio_curve("x", 50).plot()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"variable": "g"}, "is a factor"),
        ({"variable": "flag"}, "only 0 or 1"),
        ({"variable": "u"}, "not a variable"),
        ({"reference": "50"}, "one finite number"),
        ({"reference": np.nan}, "one finite number"),
        ({"values": []}, "a list of finite"),
        ({"values": [0, 1]}, "4 or more"),
        ({"by": "g"}, "no interaction"),
        ({"by": "x"}, "both"),
        ({"level": 95}, "between 0 and 1"),
    ],
)
def test_bad_input_is_refused(data, options, words):
    with pytest.raises(ValueError, match=words):
        glmfit.logit("y ~ rcs(x, 3) + g + flag", data).plot_ratio(**{"variable": "x"} | options)


def test_a_model_without_ratios_is_refused(data):
    with pytest.raises(ValueError, match="not logarithms of ratios"):
        glmfit.glm("y ~ rcs(x, 3)", data, "binomial", "probit").ratio_curve("x")


@pytest.mark.parametrize("term", ["rcs(x, 4)", "rcs(x, 7)", "bs(x, df=6)", "ns(x, df=5)", "poly(x, 3)"])
def test_the_joint_test_of_all_the_ratios_is_that_of_association(data, term):
    curve = glmfit.logit(f"y ~ {term}", data).ratio_curve("x")
    assert cell(curve.wald_test(), "df") == curve.tests.df[0]
    assert cell(curve.wald_test(), "statistic") == near(curve.tests.statistic[0], 1e-5)
