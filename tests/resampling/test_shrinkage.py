import pickle

import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import cell, dataset, near

FORMULA = "y ~ rcs(x, 3) + z + g"


def test_the_heuristic_by_its_definition(data):
    fit = glmfit.logit(FORMULA, data)
    factor, shrunk = 1 - 5 / (2 * (fit.llf - fit.llnull)), fit.shrink("heuristic")
    assert shrunk.shrinkage == near(factor) and fit.shrinkage == 1
    assert shrunk.params[1:].tolist() == near((factor * fit.params[1:]).tolist())
    assert shrunk.predict().mean() == near(data.y.mean())
    assert shrunk.calibration().slope == near(1 / factor)
    assert shrunk.deviance == near(2 * len(data) * shrunk.calibration().log_loss)


def test_the_bootstrap_factor_is_the_validated_slope_of_rms():
    fit = glmfit.logit("diabetes ~ glu + bmi + ped + age + bp + skin", dataset("pima"))
    assert fit.shrink(repeats=40).shrinkage == near(0.92671532315)


@pytest.mark.parametrize(
    ("outcome", "family", "link"),
    [
        ("y", "binomial", "cloglog"),
        ("count", "poisson", "log"),
        ("size", "gamma", "log"),
        ("I(size * 1e9)", "gaussian", None),
    ],
)
def test_other_families_keep_their_link_and_offset(data, outcome, family, link):
    def fitted(terms, rows):
        return glmfit.glm(f"{outcome} ~ {terms} + offset(flag / 4)", rows, family, link)

    def slopes(fit):
        return fit.predict(data, "link") - data.flag / 4 - fit.params["Intercept"]

    drawn = data.iloc[np.random.default_rng(1).integers(300, size=300)]
    factor = fitted("lp", data.assign(lp=slopes(fitted("x + z + g", drawn)))).params["lp"]
    fit = fitted("x + z + g", data)
    shrunk = fit.shrink(repeats=1, seed=1)
    assert shrunk.shrinkage == near(factor, 1e-5)
    assert shrunk.params["Intercept"] == near(
        fitted("offset(lp)", data.assign(lp=factor * slopes(fit))).params.item(), 1e-5
    )


def test_weights_and_trials_equal_single_rows(data):
    single = glmfit.logit("y ~ x + g", data.loc[data.index.repeat(data.w)]).shrink("heuristic").params.tolist()
    for fit in (
        glmfit.logit("y ~ x + g", data, freq_weights="w"),
        glmfit.logit("events ~ x + g", data.assign(events=data.y * data.w), trials="w"),
    ):
        assert fit.shrink("heuristic").params.tolist() == near(single)


@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning", "ignore:Aliased:glmfit.DataWarning")
@pytest.mark.parametrize(
    "fitted",
    [
        lambda d: glmfit.logit(FORMULA, d),
        lambda d: glmfit.logit(FORMULA, d, cluster="site", prob_weights="u"),
        lambda d: glmfit.logit(f"{FORMULA} + I(2 * z)", d),
        lambda d: glmfit.logit(f"{FORMULA} + rare", d.assign(rare=(d.y == 1) & (d.index < 9))),
        lambda d: glmfit.elastic_net(f"{FORMULA} + h", d, alpha=0.03),
    ],
)
def test_a_shrunk_fit_works_and_is_saved(data, fitted, tmp_path):
    shrunk, new = fitted(data).shrink(repeats=5), data.assign(rare=False)
    shrunk.save(tmp_path / "fit.json")
    for one in (glmfit.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(shrunk))):
        assert one.shrinkage == shrunk.shrinkage and one.predict(new).equals(shrunk.predict(new))
        for call in (str, lambda fit: str(fit.odds_ratios()), lambda fit: str(fit.calibration(new))):
            assert call(one) == call(shrunk)
    assert f"Slopes multiplied by {shrunk.shrinkage:.3f} (the bootstrap" in str(shrunk)
    for table in (shrunk.coefficients(), shrunk.odds_ratios(), shrunk.marginal_effects("x"), shrunk.predictions(new)):
        assert table.to_frame()[["std_error", "p_value", "conf_low", "conf_high"]].isna().all(axis=None)


@pytest.mark.parametrize("call", ["bse", "pvalues", "conf_int", "cov_params", "anova", "validate", "shrink", "check"])
def test_errors_that_no_longer_hold_are_refused(data, call):
    with pytest.raises(ValueError, match=r"before shrink\(\)"):
        getattr(glmfit.logit(FORMULA, data).shrink("heuristic"), call)()


def test_the_intercept_of_a_shrunk_fit_can_be_corrected(data):
    shrunk = glmfit.logit(FORMULA, data).shrink("heuristic")
    moved = shrunk.correct_intercept(negatives_kept=0.1)
    assert (moved.params - shrunk.params).tolist() == pytest.approx([np.log(0.1), 0, 0, 0, 0, 0])
    assert cell(moved.roc(data), "estimate") == near(cell(shrunk.roc(), "estimate"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda d: glmfit.logit("y ~ C(site)", d.assign(y=pd.Series(d.index // 20 % 2), site=d.index % 20)).shrink(
                "heuristic"
            ),
            "no better than chance",
        ),
        (lambda d: glmfit.logit("y ~ x", d, cluster="site").shrink("heuristic"), "shrink\\('bootstrap'\\)"),
        (lambda d: glmfit.elastic_net("y ~ x", d, alpha=0.01).shrink("heuristic"), "shrink\\('bootstrap'\\)"),
        (lambda d: glmfit.logit("y ~ x", d).shrink("heuristic", repeats=5), "belong to"),
        (lambda d: glmfit.logit("y ~ 0 + x", d).shrink(), "intercept"),
        (lambda d: glmfit.multinomial("g ~ x", d).shrink(), "single mean"),
        (lambda d: glmfit.logit("y ~ x", d).correct_intercept(prevalence=0.1).shrink(), "before correct_intercept"),
    ],
)
def test_bad_requests(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(data)
