import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import glmfit
from glmfit.sklearn import GLMClassifier, GLMRegressor
from tests.support import near

NUMBERS = ["x", "z", "u"]
FAMILIES = ["gaussian", "poisson", "quasipoisson", "negative_binomial", "gamma", "inverse_gaussian"]
HEAVY_TAILS = {"check_class_weight_classifiers": "The weighted maximum gives 86% of rows to the class, and not 87%."}


def unpenalised():
    # scikit-learn 1.10 replaces C with alpha.
    penalty = {"alpha": 0} if "alpha" in LogisticRegression().get_params() else {"C": 1e30}
    return LogisticRegression(solver="newton-cg", tol=1e-12, **penalty)


# The checks' toy data are often separated, have more columns than rows, or vary less than Poisson counts.
@pytest.mark.filterwarnings("ignore:The counts vary no more than Poisson")
@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning", "ignore::glmfit.DataWarning")
@parametrize_with_checks(
    [
        *(GLMClassifier(link=link) for link in (None, "probit", "cloglog", "cauchit")),
        *(GLMRegressor(family=family) for family in [*FAMILIES, glmfit.Tweedie(1.5)]),
        GLMRegressor(family="gamma", link="log"),
        GLMRegressor(family="poisson", link="identity"),
        GLMClassifier(alpha=0.01),
        GLMClassifier(link="probit", alpha=0.01),
        *(GLMRegressor(family=family, alpha=0.01) for family in ("gaussian", "poisson", "gamma")),
    ],
    expected_failed_checks=lambda estimator: HEAVY_TAILS if estimator.link == "cauchit" else {},
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("outcome", ["y", "h", "g"])
@pytest.mark.parametrize("weights", [None, "w", "u"])
def test_the_classifier_agrees_with_scikit_learn(data, outcome, weights):
    x, y, weights = data[NUMBERS], data[outcome], weights and data[weights]
    want = unpenalised().fit(x, y, weights)
    got = GLMClassifier().fit(x, y, weights)
    assert got.predict_proba(x) == near(want.predict_proba(x))
    assert got.predict(x).tolist() == want.predict(x).tolist()
    scores = want.predict_log_proba(x) if outcome == "g" else want.decision_function(x)
    assert got.decision_function(x) == pytest.approx(scores, abs=1e-7)
    assert got.coef_ == near(want.coef_ - want.coef_[0] * (outcome == "g"), 1e-5)


def test_the_regressor_agrees_with_scikit_learn(data):
    x = data[NUMBERS].to_numpy()
    want = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(x, data["count"])
    got = GLMRegressor(family="poisson").fit(x, data["count"])
    assert [got.intercept_, *got.coef_] == near([want.intercept_, *want.coef_])
    assert got.predict(x) == near(want.predict(x))


@pytest.mark.parametrize("formula", ["center(x) + g", "~ center(x) + g", "y ~ center(x) + g"])
@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_a_formula_takes_labels_and_leaves_other_columns(data, formula, convert):
    data = data.sample(frac=1, random_state=0).assign(z=np.nan)
    want, x = glmfit.glm("y ~ center(x) + g", data, "binomial", "probit", vcov="HC1"), convert(data.drop(columns="y"))
    got = GLMClassifier(formula, link="probit", options={"vcov": "HC1"}).fit(x, data.y.reset_index(drop=True))
    assert got.result_.bse.to_dict() == near(want.bse.to_dict(), 1e-12)
    assert pickle.loads(pickle.dumps(got)).predict_proba(x)[:, 1].tolist() == near(want.predict().tolist(), 1e-12)


def test_a_column_named_y_stays_a_predictor(data):
    assert GLMRegressor().fit(data[["x", "y"]], data.z).result_.params.index.tolist() == ["Intercept", "x", "y"]


def test_pipelines_and_searches(data):
    x = data[NUMBERS].mask(data[NUMBERS] > 3.9)
    ours, theirs = (
        cross_val_score(make_pipeline(SimpleImputer(), StandardScaler(), model), x, data.y, scoring="neg_log_loss")
        for model in (GLMClassifier(), unpenalised())
    )
    assert ours == near(theirs)
    grid = {"formula": ["u", "x + z + g"], "alpha": [0, 10]}
    search = GridSearchCV(GLMRegressor(family="poisson"), grid, cv=3).fit(data.drop(columns="count"), data["count"])
    assert search.best_params_ == {"formula": "x + z + g", "alpha": 0}


def test_a_penalty_is_the_elastic_net_s(data):
    got = GLMClassifier("x + z", alpha=0.01, l1_ratio=0.5).fit(data, data.g)
    want = glmfit.elastic_net("g ~ x + z", data, "multinomial", 0.5, 0.01)
    assert got.predict_proba(data) == near(want.predict(data).to_numpy(), 1e-12)


def test_an_indicator_that_a_fold_lacks_has_no_effect(data):
    with pytest.warns(glmfit.DataWarning, match="Aliased"):
        model = GLMClassifier().fit(data[["x"]].assign(rare=0), data.y)
    assert model.coef_[0, 1] == 0
    assert model.predict_proba(data[["x"]].assign(rare=1))[:, 1] == near(glmfit.logit("y ~ x", data).predict().values)


def test_a_class_without_weight_has_probability_zero(data):
    chances = GLMClassifier().fit(data[NUMBERS], data.g, data.g != "b").predict_proba(data[NUMBERS])
    want = glmfit.logit("g ~ x + z + u", data[data.g != "b"], event="c").predict(data)
    assert not chances[:, 1].any()
    assert chances[:, 2] == near(want.to_numpy())


def test_bad_input(data):
    model, gaps = GLMClassifier("x + g").fit(data, data.y), data.assign(x=data.x.mask(data.index == 4))
    with pytest.raises(glmfit.DataError, match="no prediction for 1 row of X, at 4"):
        model.predict(gaps)
    with pytest.raises(glmfit.DataError, match="Values are missing"):
        clone(model).fit(gaps, data.y)
    with pytest.raises(ValueError, match="cannot set 'event'"):
        GLMClassifier("x", options={"event": 0}).fit(data, data.y)
    with pytest.raises(glmfit.DataError, match="give formula="):
        GLMClassifier().fit(data[["x", "g"]], data.y)
    with pytest.raises(glmfit.FormulaError, match="can only name it"):
        GLMRegressor("log(u) ~ x").fit(data, data.u)
    with pytest.raises(ValueError, match="link='probit' is only for"):
        GLMClassifier("x", link="probit").fit(data, data.g)


@pytest.mark.parametrize("family", FAMILIES)
def test_sample_weight_is_var_weights(data, family):
    y = "count" if "poisson" in family or family == "negative_binomial" else "size"
    data = data.assign(count=data["count"] * data.w)
    want = glmfit.glm(f"{y} ~ x + z", data, family, "log", var_weights="w")
    scales = [1, 1e-12] if want.family.estimates_dispersion else [1]
    for weights in (data.w + 1e-6, *(data.w * scale for scale in scales)):
        got = GLMRegressor("x + z", family=family, link="log").fit(data, data[y], weights).result_
        assert [*got.params, *got.bse] == near([*want.params, *want.bse], 1e-5)


@pytest.mark.parametrize(("outcome", "model"), [("y", glmfit.logit), ("g", glmfit.multinomial)])
def test_a_classifier_takes_fractional_weights(data, outcome, model):
    want = model(f"{outcome} ~ x + z", data, freq_weights="w")
    for weights, scale in ((data.w, 1), (data.w + 1e-7, 1), (data.w / 9, 3)):
        got = GLMClassifier("x + z").fit(data, data[outcome], weights).result_
        assert got.bse.tolist() == near((want.bse * scale).tolist())


def test_rates_and_proportions_under_any_weights(data):
    want = glmfit.glm("count ~ x", data, "poisson", exposure="u")
    got = GLMRegressor("x", family="poisson").fit(data, data["count"] / data.u, data.u).result_
    assert [*got.params, *got.bse] == near([*want.params, *want.bse])
    want = glmfit.logit("y ~ x", data, trials="w")
    got = GLMRegressor("x", family="binomial").fit(data, data.y / data.w, data.w / 9).result_
    assert [*got.params, *got.bse] == near([*want.params, *want.bse * 3])


@pytest.mark.parametrize(
    ("estimator", "outcome"),
    [(GLMClassifier(alpha=0.01), "g"), (GLMRegressor(alpha=0.01), "size"), (GLMRegressor(alpha=None), "size")],
)
def test_a_penalty_takes_no_notice_of_the_scale_of_the_weights(data, estimator, outcome):
    first, *others = (
        clone(estimator).fit(data[NUMBERS], data[outcome], weights).coef_
        for weights in (data.w, data.w + 1e-6, data.w * 1e-12)
    )
    assert all(other == near(first, 1e-4) for other in others)


def test_a_gamma_ridge_agrees_with_scikit_learn(data):
    x = StandardScaler().fit_transform(data[NUMBERS])
    want = GammaRegressor(alpha=0.3, solver="newton-cholesky", tol=1e-12).fit(x, data["size"])
    got = GLMRegressor(family="gamma", link="log", alpha=0.3, l1_ratio=0).fit(x, data["size"])
    assert [got.intercept_, *got.coef_] == near([want.intercept_, *want.coef_], 1e-5)
    with pytest.raises(ValueError, match="mean ratios, not odds ratios"):
        got.result_.odds_ratios()


@pytest.mark.parametrize(
    ("family", "link", "outcome"),
    [
        ("binomial", "probit", "y"),
        ("negative_binomial", None, "spread"),
        ("poisson", "identity", "spread"),
        ("gamma", None, "size"),
    ],
)
def test_a_vanishing_penalty_gives_the_maximum(data, family, link, outcome, tmp_path):
    data = data.assign(spread=data["count"] * data.w + 1)
    want = glmfit.glm(f"{outcome} ~ z + u", data, family, link)
    got = GLMRegressor("z + u", family=family, link=link, alpha=1e-10).fit(data, data[outcome])
    assert [got.intercept_, *got.coef_] == near(want.params.tolist(), 1e-4)
    got.result_.save(tmp_path / "model.json")
    loaded = glmfit.load(tmp_path / "model.json")
    assert loaded.predict(data).to_numpy() == near(got.predict(data))
    assert want.family.name.lower() in str(loaded).lower()


def test_a_mean_out_of_range_is_put_at_its_edge():
    model = GLMRegressor(family="poisson", link="identity").fit([[0], [0], [1], [1]], [1, 3, 3, 5])
    with pytest.warns(glmfit.DataWarning, match="gives 1 row of X a mean"):
        assert model.predict([[-5], [2]]).tolist() == near([0, 6])


def test_classes_keep_their_columns_however_they_are_spelled(data):
    x, decomposed = data[["x", "z"]], data.g.replace({"a": "a\u0308"})
    expected = GLMClassifier().fit(x, data.g).predict_proba(x)
    assert GLMClassifier().fit(x, decomposed).predict_proba(x) == near(expected)
    with pytest.raises(glmfit.DataError, match="differ only in"):
        GLMClassifier().fit(x, data.g.replace({"c": "a "}))


def test_negative_weights_are_not_blamed_on_the_classes(data):
    with pytest.raises(glmfit.DataError, match="0 or more"):
        GLMClassifier().fit(data[["x"]], data.y, sample_weight=-data.w)
