import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glmfit
from tests.support import cell, dataset, near


@pytest.fixture(scope="module")
def births():
    return glmfit.logit("low ~ race + smoke + lwt", dataset("birthwt"))


def column(table, name):
    return table.to_frame()[name].tolist()


def test_pairs_of_odds_ratios_agree_with_r(births):
    pairs = births.odds_ratios("race").contrast("pairwise")
    assert column(pairs, "conf_high") == near([2.0351696199, 0.74916381389, 0.84997430768], 1e-5)
    holm = births.odds_ratios("race").contrast("pairwise", adjust="holm")
    assert column(holm, "p_value") == near([0.5431694791, 0.034683441827, 0.037117663288], 1e-4)
    assert cell(pairs.wald_test(), "p_value") == near(cell(births.anova("wald"), "p_value", term="race"))


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}, {"vcov": "HC3"}])
def test_a_pair_is_the_ratio_under_another_reference(data, options):
    pairs = glmfit.logit("y ~ x + g", data, **options).odds_ratios().contrast("pairwise")
    other = glmfit.logit("y ~ x + C(g, Treatment('b'))", data, **options).odds_ratios("g")
    assert cell(pairs, "conf_low", contrast="c / b") == near(column(other, "conf_low")[-1])
    assert column(other.contrast("sequential"), "contrast") == ["a / b", "c / a"]


def test_differences_of_effects_agree_with_marginaleffects():
    fit = glmfit.logit("low ~ smoke * race + age", dataset("birthwt"))
    found = fit.marginal_effects("smoke", by="race").contrast("reference")
    assert column(found, "estimate") == near([-0.262161452, -0.05599100307], 2e-4)
    assert column(found, "std_error") == near([0.24755909362, 0.21107027018], 2e-3)
    assert cell(found.wald_test(), "statistic") == near(1.6196871834, 4e-3)


@pytest.mark.parametrize("model", [glmfit.logit, glmfit.multinomial, glmfit.ordinal])
def test_differences_of_predictions_are_effects(data, model):
    fit = model(f"{'y' if model is glmfit.logit else 'w'} ~ x * g", data)
    found, want = fit.predictions(at={"g": list("abc")}).contrast("reference"), fit.marginal_effects("g")
    assert sorted(column(found, "conf_low")) == near(sorted(column(want, "conf_low")))


def test_ratios_in_strata_compare_as_the_interaction(data):
    fit = glmfit.logit("y ~ g * h", data)
    found = fit.odds_ratios("g", by="h").contrast("reference")
    assert column(found, "p_value") == near(list(fit.pvalues[-2:]))


def test_risk_ratios_count_their_reference(data):
    ratios = glmfit.logit("y ~ g", data).risk_ratios().contrast("pairwise")
    a, b, c = data.groupby("g").y.mean()
    assert column(ratios, "estimate") == near([b / a, c / a, c / b])


def test_the_single_step_method_is_tukeys(data):
    frame = data.assign(group=data.index % 4)[:40]
    found = glmfit.glm("x ~ C(group)", frame, "gaussian").predictions(by="group").contrast("pairwise", "single-step")
    tukey = stats.tukey_hsd(*(rows.x for _, rows in frame.groupby("group")))
    pairs = np.triu_indices(4, 1)
    assert column(found, "p_value") == pytest.approx(list(tukey.pvalue[pairs]), abs=1e-3)
    assert column(found, "conf_high") == pytest.approx(list(tukey.confidence_interval().high.T[pairs]), abs=2e-3)


def test_a_matrix_a_dict_and_text_agree(births):
    want = column(births.contrast("race[T.white] - race[T.other]"), "conf_low")
    assert column(births.coefficients().contrast([0, -1, 1, 0, 0]), "conf_low") == near(want)
    assert cell(births.coefficients().contrast({"gap": [0, -1, 1, 0, 0]}), "conf_low", contrast="gap") == near(*want)
    assert cell(births.contrast([0, -1, 1, 0, 0], exponentiate=True), "conf_low") == near(np.exp(*want))


def test_the_covariance_has_the_errors(births):
    for table in (births.odds_ratios(), births.marginal_effects(), births.predictions(by="race")):
        assert list(np.sqrt(np.diag(table.cov()))) == near(column(table, "std_error"))


def test_an_aliased_row_spoils_only_its_own_comparisons(data):
    with pytest.warns(glmfit.DataWarning):
        fit = glmfit.logit("y ~ g + x + I(2 * x)", data)
    assert np.isfinite(column(fit.odds_ratios().contrast("pairwise", "single-step"), "p_value")).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.odds_ratios("lwt").contrast("pairwise"), "nothing to compare"),
        (lambda fit: fit.odds_ratios().contrast("tukey"), "pairwise"),
        (lambda fit: fit.odds_ratios().contrast("pairwise", "fdr"), "holm"),
        (lambda fit: fit.odds_ratios().contrast([1, -1]), "each of the 4 rows"),
        (lambda fit: fit.anova().contrast("pairwise"), "estimates of one kind"),
        (lambda fit: pickle.loads(pickle.dumps(fit.odds_ratios())).cov(), "pickled"),
        (lambda fit: fit.predictions(by="race").wald_test(), "no null"),
        (lambda fit: fit.predictions().contrast("pairwise"), "pairs"),
        (lambda fit: fit.contrast("lwt = 1"), "wald_test"),
        (lambda fit: fit.trend_test("lwt"), "one factor"),
        (lambda fit: fit.trend_test("race", [1, 2]), "each level"),
    ],
)
def test_refusals(births, call, message):
    with pytest.raises(ValueError, match=message):
        call(births)


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}, {"prob_weights": "u"}, {"vcov": "HC1"}])
@pytest.mark.parametrize("model", [glmfit.logit, glmfit.multinomial, glmfit.ordinal])
def test_a_trend_is_the_test_of_the_scores(data, model, options):
    outcome, scores = "y" if model is glmfit.logit else "w", {"c": 5, "a": 0, "b": 1}
    want = model(f"{outcome} ~ x + g + z", data.assign(g=data.g.map(scores).astype(float)), **options).anova("wald")
    found = model(f"{outcome} ~ x + g + z", data, **options).trend_test("g", pd.Series(scores))
    assert cell(found, "p_value") == near(cell(want, "p_value", term="g"))


def test_a_table_of_ratios_prints_the_trend(births):
    table, p_value = births.odds_ratios(trend=["race"]), cell(births.trend_test("race"), "p_value")
    (line,) = (line for line in table.to_markdown().splitlines() if "p for trend: race" in line)
    assert f"{p_value:.3f}" in line and table.to_frame().equals(births.odds_ratios().to_frame())
    assert table.plot().has_data()
