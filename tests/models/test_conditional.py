import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import dataset, near


def test_matched_pairs_give_the_ratio_of_discordant_pairs():
    exposed = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [12, 5, 7, 9], axis=0).ravel()
    fit = glmfit.conditional_logit("y ~ x", {"y": [1, 0] * 33, "x": exposed}, np.arange(66) // 2)
    assert (fit.params["x"], fit.bse["x"]) == near((np.log(12 / 5), np.sqrt(1 / 12 + 1 / 5)))


def test_uninformative_strata_and_matched_variables_are_named():
    infert = dataset("infert")
    extra = infert[:3].assign(stratum=[900, 900, 901])
    with pytest.warns(glmfit.DataWarning, match="age is constant within every stratum"):
        fit = glmfit.conditional_logit("case ~ age + induced", pd.concat([infert, extra]), "stratum")
    assert fit.params["induced"] == near(
        glmfit.conditional_logit("case ~ induced", infert, "stratum").params["induced"]
    )
    assert "2 uninformative" in " ".join(str(fit).split())


def test_predictions_are_within_strata(data):
    fit = glmfit.conditional_logit("y ~ x + g", data, "site")
    assert list(fit.predict().groupby(data.site).sum()) == near(list(data.y.groupby(data.site).sum()))
    odds = np.exp(fit.predict(data, scale="link"))
    assert list(fit.predict(data.drop(columns="y"))) == near(list(odds / odds.groupby(data.site).transform("sum")))
    with pytest.raises(ValueError, match="baseline"):
        fit.marginal_effects()


@pytest.mark.parametrize(
    ("strata", "options", "message"),
    [
        ("y", {}, "both a case and a control"),
        ("site", {"cluster": "g"}, "differs within"),
        ("site", {"prob_weights": "u"}, "differs within"),
    ],
)
def test_refusals(data, strata, options, message):
    with pytest.raises(glmfit.DataError, match=message):
        glmfit.conditional_logit("y ~ x", data, strata, **options)


def test_a_huge_stratum_is_refused():
    row = np.arange(20_000)
    with pytest.raises(glmfit.DataError, match=r"C\(stratum\)"):
        glmfit.conditional_logit("y ~ x", {"y": row % 2, "x": row % 7}, row * 0)


def test_a_frequency_that_is_whole_within_rounding_is_predicted_as_whole(data):
    exact, rounded = (
        glmfit.conditional_logit("y ~ x", data[:60], "g", freq_weights=data.w[:60] - error) for error in (0, 1e-12)
    )
    assert list(rounded.predict()) == near(list(exact.predict()))


def test_the_stratum_that_is_too_large_is_the_one_counted():
    # The stratum of cases alone is larger still, but it is uninformative, so the recursion never meets it.
    rows = pd.DataFrame({"y": [1, 0, 1], "x": [0.0, 1, 2], "set": [1, 1, 2], "w": [3000, 2000, 9000]})
    with pytest.raises(glmfit.DataError, match="A stratum has 5,000 rows"):
        glmfit.conditional_logit("y ~ x", rows, strata="set", freq_weights="w")
