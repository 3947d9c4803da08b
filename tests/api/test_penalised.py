import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import glmfit
from tests.support import cell, dataset, near, simulated


@pytest.fixture(scope="module")
def fit():
    return glmfit.elastic_net("low ~ age + lwt + race + smoke + ht + ftv", dataset("birthwt"), folds=5)


@pytest.fixture(scope="module")
def classes():
    return glmfit.elastic_net("partic ~ hincome + children", dataset("womenlf"), "multinomial", alpha=0.02)


def test_both_rules_come_from_one_fit(fit, birthwt):
    sparse = glmfit.elastic_net(fit.formula, birthwt, folds=5, rule="1se")
    assert fit.alpha == fit.alpha_min < fit.alpha_1se == sparse.alpha
    assert fit.at("1se").params.equals(sparse.params)
    assert list(fit.path.loc[sparse.alpha]) == list(sparse.params)
    refitted = glmfit.elastic_net(fit.formula, birthwt, alpha=sparse.alpha)
    assert list(refitted.params) == near(list(sparse.params))
    assert sparse.deviance == near(refitted.deviance)
    assert cell(fit.cross_validation(), "alpha", rule="1se") == sparse.alpha


def test_selected_names_variables_and_not_columns(birthwt):
    fit = glmfit.elastic_net("low ~ ftv + race + log(lwt)", birthwt, alpha=0.04)
    assert fit.selected == ["race", "lwt"]
    assert fit.params["ftv"] == 0


def test_what_is_not_on_the_path_is_refused(fit, classes):
    with pytest.raises(ValueError, match="not on the path"):
        fit.at(0.0123)
    for call in (lambda: classes.alpha_1se, classes.cross_validation, classes.plot_cv):
        with pytest.raises(ValueError, match="needs cross-validation"):
            call()


def test_predictions_and_classes(data):
    data["answer"] = np.where(data.y == 1, "yes", "no")
    fit = glmfit.elastic_net("answer ~ x + z", data, alpha=0.01)
    new = pd.DataFrame({"x": [3, -3, np.nan], "z": 1.0}, index=list("abc"))
    eta = fit.params.Intercept + fit.params.x * new.x + fit.params.z
    assert list(fit.predict(new, "link")) == near(list(eta))
    assert list(fit.predict(new)) == near(list(1 / (1 + np.exp(-eta))))
    assert fit.predict_class(new).fillna("?").to_dict() == {"a": "yes", "b": "no", "c": "?"}
    with pytest.raises(ValueError, match="needs predicted probabilities"):
        glmfit.elastic_net("count ~ x", data, "poisson", alpha=0.1).predict_class()


def test_several_classes_keep_their_labels(classes):
    chances = classes.predict()
    assert list(chances) == ["fulltime", "not.work", "parttime"]
    assert list(classes.predict_class()) == list(chances.idxmax(axis=1))
    gap = classes.params["not.work", "hincome"] - classes.params["fulltime", "hincome"]
    assert cell(classes.odds_ratios(), "estimate", outcome="not.work", term="hincome") == near(np.exp(gap))
    assert "not.work vs fulltime" in repr(classes.odds_ratios())


def test_ratios_and_effects_have_estimates_only(fit):
    ratios, effects, p = fit.odds_ratios(per={"lwt": 10}), fit.marginal_effects(), fit.predict()
    assert cell(ratios, "estimate", term="lwt") == near(np.exp(10 * fit.params.lwt))
    assert cell(effects, "estimate", term="lwt") == near(fit.params.lwt * (p * (1 - p)).mean())
    for table in (ratios, effects, fit.coefficients(), fit.summary()):
        assert table.to_frame()[["std_error", "statistic", "p_value", "conf_low", "conf_high"]].isna().all(axis=None)
        assert all("CI" not in text for text in (repr(table), table.to_html(), table.to_latex()))
        assert "CI" not in table.plot(Figure().subplots()).get_xlabel()


def test_rate_ratios_are_not_called_odds_ratios(data):
    fit = glmfit.elastic_net("count ~ x", data, "poisson", alpha=0.1, exposure="u")
    assert cell(fit.ratios(), "estimate", term="x") == near(np.exp(fit.params.x))
    assert list(fit.predict(data, exposure=2 * data.u)) == near(list(2 * fit.predict()))
    with pytest.raises(ValueError, match="rate ratios"):
        fit.odds_ratios()


@pytest.mark.parametrize("name", ["bse", "pvalues", "conf_int", "cov_params", "wald_test", "anova", "predictions"])
def test_wald_calls_give_the_reason(fit, name):
    with pytest.raises(ValueError, match="shrinks and selects"):
        getattr(fit, name)
    assert not hasattr(fit, name)


def test_the_summary_says_how_the_penalty_was_chosen(fit):
    for text in (" ".join(repr(fit).split()), fit._repr_html_()):
        assert "Lasso logistic regression" in text
        assert "5 folds, seed 0" in text
        assert f"Selected: {np.count_nonzero(fit.params) - 1} of 7 columns" in text


def test_a_wide_summary_is_short():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 200))).add_prefix("noise")
    data = simulated()[["y"]].join(noise).assign(x=simulated().x)
    lasso, ridge = (glmfit.elastic_net("y ~ .", data, l1_ratio=share, alpha=0.07) for share in (1, 0))
    assert f"{(lasso.params == 0).sum()} that are 0" in repr(lasso)
    assert "141 with the smallest effects" in repr(ridge)
    assert "\nx " in repr(ridge)
    for table in (lasso.odds_ratios(), lasso.marginal_effects()):
        assert list(table.to_frame().term) == lasso.selected
    assert len(ridge.summary().to_frame()) == 202


def test_the_plots_draw_the_path_and_the_curve(fit, birthwt):
    left, middle, right = Figure().subplots(1, 3)
    assert fit.plot_path(left) is left
    assert fit.plot_cv(right) is right
    fit.plot_path(middle, standardised=False)
    for ax, unit in ((left, birthwt.lwt.std(ddof=0)), (middle, 1)):
        lines = [line.get_ydata() for line in ax.lines if len(line.get_ydata()) == len(fit.path)]
        assert any(np.allclose(line, fit.path.lwt * unit, atol=0) for line in lines)
    assert [line.get_xdata()[0] for line in right.lines[:2]] == [fit.alpha_min, fit.alpha_1se]
    assert list(right.lines[2].get_ydata()) == list(fit.cross_validation().to_frame().cv_deviance)


def test_it_cannot_be_changed(fit):
    before, params = list(fit.params), fit.params
    params.iloc[:] = 7
    fit.at("1se")
    with pytest.raises(AttributeError, match="cannot be changed"):
        fit.alpha = 1
    assert list(fit.params) == before


def test_it_survives_pickling(fit, birthwt):
    twin = pickle.loads(pickle.dumps(fit))
    assert twin.at("1se").predict(birthwt).equals(fit.at("1se").predict(birthwt))
