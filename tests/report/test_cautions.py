import pytest

import glmfit


def test_overdispersion_is_in_every_table_of_a_fit_and_of_its_file(data, tmp_path):
    wild = data.assign(count=data["count"] ** 3)
    fit = glmfit.glm("count ~ x + g", wild, "poisson")
    fit.save(tmp_path / "fit.json")
    tables = [glmfit.crude_and_adjusted("count ~ x + g", wild, "poisson"), fit.marginal_effects(), fit.anova()]
    for one in (fit, glmfit.load(tmp_path / "fit.json")):
        tables += [one.summary(), one.ratios(), one.coefficients(), one.predictions(wild), glmfit.compare([one])]
    assert all("Overdispersion: " in table.to_latex() for table in tables)
    assert "Overdispersion" not in str(glmfit.glm("count ~ x + g", wild, "poisson", vcov="HC1").ratios())


def test_a_crude_model_has_its_own_cautions(data):
    steep = data.assign(count=data["count"] + 30 * data.flag)
    text = glmfit.crude_and_adjusted("count ~ flag + z", steep, "poisson").to_markdown()
    assert "Crude, for z: Overdispersion" in text and "Pearson" not in text


def test_averages_over_down_sampled_rows_say_so(data):
    fit = glmfit.logit("y ~ x + g", data).correct_intercept(prevalence=0.02)
    for new in (None, data):
        tables = [fit.marginal_effects(new=new), fit.predictions(new, by="g"), fit.risk_ratios(new=new), fit.roc(new)]
        assert ["not a sample" in table.to_markdown() for table in tables] == [new is None] * 4


def test_a_fit_that_stopped_early_says_so_and_claims_no_intervals(data):
    with pytest.warns(glmfit.ConvergenceWarning):
        fit = glmfit.logit("y ~ x + g", data, max_iter=1)
    for call in (fit.summary, fit.odds_ratios, fit.marginal_effects, fit.predictions, fit.roc, fit.calibration):
        text = call().to_markdown()
        assert "did not converge" in text and "Delta" not in text and "Wald" not in text
