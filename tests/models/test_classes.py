import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import cell, near


def test_two_classes_are_a_logit(data):
    want = glmfit.logit("y ~ x + g", data, vcov="HC1")
    softmax, cumulative = (
        glmfit.multinomial("y ~ x + g", data, vcov="HC1"),
        glmfit.ordinal("y ~ x + g", data, vcov="HC1"),
    )
    assert [*softmax.params[1], *softmax.bse[1]] == near([*want.params, *want.bse])
    assert [*cumulative.params, *cumulative.bse[:3]] == near([*want.params[1:], -want.params.iloc[0], *want.bse[1:]])


def test_the_reference_class_changes_no_prediction(data):
    first, other = glmfit.multinomial("g ~ x", data), glmfit.multinomial("g ~ x", data, reference="c")
    assert other.params["a", "x"] == near(-first.params["c", "x"])
    pd.testing.assert_frame_equal(other.predict(data)[["a", "b", "c"]], first.predict(data))
    assert cell(first.wald_test("b:x = c:x"), "p_value") == near(other.pvalues["b", "x"])


def test_one_vs_rest_is_a_logit_for_each_class(data):
    fit = glmfit.one_vs_rest("g ~ x + h", data)
    alone = {name: glmfit.logit("y ~ x + h", data.assign(y=data.g == name)) for name in "abc"}
    risks = pd.DataFrame({name: one.predict() for name, one in alone.items()})
    pd.testing.assert_frame_equal(fit.predict(), risks.div(risks.sum(axis=1), axis=0))
    robust = glmfit.one_vs_rest("g ~ h", data, vcov="HC0")
    assert list(robust.bse["b"]) == near(list(glmfit.logit("I(g == 'b') ~ h", data, vcov="HC0").bse))
    assert list(fit.bse["b"]) == near(list(alone["b"].bse))
    assert cell(fit.anova(), "statistic", outcome="b", term="x") == near(
        cell(alone["b"].anova(), "statistic", term="x")
    )


@pytest.mark.parametrize("model", [glmfit.multinomial, glmfit.ordinal])
def test_badly_scaled_and_aliased_columns(data, model):
    want = model("w ~ x + z", data)
    with pytest.warns(glmfit.DataWarning, match="again"):
        fit = model("w ~ t + again + z", data.assign(t=1e9 + 1e3 * data.x, again=data.x))
    assert fit.llf == near(want.llf, 1e-9) and fit.params.isna().sum() == (1 if model is glmfit.ordinal else 2)
    assert list(fit.marginal_effects("z").to_frame().std_error) == near(
        list(want.marginal_effects("z").to_frame().std_error)
    )


def test_the_order_of_classes(data):
    named = data.assign(w=data.w.map({1: "low", 2: "mid", 3: "high"}))
    order, want = ["low", "mid", "high"], glmfit.ordinal("w ~ x", data)
    typed = named.astype({"w": pd.CategoricalDtype(order, ordered=True)})
    for fit in (glmfit.ordinal("w ~ x", named, order), glmfit.ordinal("w ~ x", typed)):
        assert fit.params.to_dict() == near(dict(zip(["x", "low|mid", "mid|high"], want.params)))
    for frame, given in ((named.astype({"w": "category"}), None), (named, order[:2])):
        with pytest.raises(glmfit.DataError, match="order="):
            glmfit.ordinal("w ~ x", frame, given)


def test_proportional_odds(data):
    # A factor with its own cuts saturates the table, so the score test is Pearson's test of fit.
    fit = glmfit.ordinal("w ~ g", data)
    expected = fit.predict().groupby(data.g).sum()
    pearson = ((pd.crosstab(data.g, data.w) - expected) ** 2 / expected).to_numpy().sum()
    assert cell(fit.proportional_odds_test(), "statistic", term="All terms") == near(pearson)
    spread = data.assign(w=np.digitize(data.x * np.where(data.flag, 3, 1), [-1, 1]))
    table = glmfit.ordinal("w ~ flag + z", spread).proportional_odds_test()
    assert cell(table, "p_value", term="flag") < 1e-6 and cell(table, "p_value", term="z") > 0.01
