"""Unpenalised terms, the other families, and folds that lack something. Values are from tests/data/glmnet_values.R."""

import json

import numpy as np
import pytest

import glmfit
from tests.models.test_elastic_net import CLAIMS, GLMNET, rows_of
from tests.support import near

BIRTH, FREE = "race + smoke + age + lwt + ht + ui + ftv", {"unpenalised": ["race", "smoke"]}
RATES = {"exposure": "Holders", "var_weights": "District"}


@pytest.mark.parametrize(
    ("case", "name", "formula", "family", "l1_ratio", "alpha", "options"),
    [
        ("unpenalised", "birthwt", f"low ~ {BIRTH}", "binomial", 0.6, 0.05, FREE),
        ("unpenalised gaussian", "birthwt", f"bwt ~ {BIRTH}", "gaussian", 0.5, 150, FREE | {"var_weights": "w"}),
        ("own units", "birthwt", f"low ~ {BIRTH}", "binomial", 0.5, 0.02, {"standardise": False}),
        ("gamma", "birthwt", f"bwt ~ {BIRTH}", "gamma", 0.7, 0.02, {"link": "log", "prob_weights": "w"}),
        ("weighted rates", "insurance", CLAIMS, "poisson", 0.8, 0.5, RATES),
        ("tweedie", "insurance", CLAIMS, glmfit.Tweedie(1.5), 0.8, 0.05, RATES),
    ],
)
def test_coefficients_are_glmnets(case, name, formula, family, l1_ratio, alpha, options):
    fit = glmfit.elastic_net(formula, rows_of(name), family, l1_ratio, alpha, **options)
    assert list(fit.params) == near(GLMNET[case, "params"])


def test_an_unpenalised_term_of_several_classes_sums_to_zero():
    formula = "partic ~ children + hincome + region"
    fit = glmfit.elastic_net(formula, rows_of("womenlf"), "multinomial", alpha=0.02, unpenalised="children")
    want = np.reshape(GLMNET["unpenalised classes", "params"], (3, -1))
    want[:, :2] -= want[:, :2].mean(axis=0)
    assert list(fit.params) == near(want.ravel())


@pytest.mark.parametrize(
    ("case", "outcome", "share", "options"),
    [
        ("unpenalised path", "low", 5 / 8, FREE),
        ("gamma path", "bwt", 1, {"family": "gamma", "link": "log", "var_weights": "w"}),
    ],
)
def test_path_and_cross_validation_are_glmnets(case, outcome, share, options):
    formula, data, alphas = f"{outcome} ~ {BIRTH}", rows_of("birthwt"), np.array(GLMNET[case, "alpha"]) / share
    assert list(glmfit.elastic_net(formula, data, folds=2, **options).path.index[:40]) == near(alphas)
    fit = glmfit.elastic_net(formula, data, alpha=alphas, folds="fold", **options)
    assert list(fit.cross_validation().to_frame().cv_deviance) == near(GLMNET[case, "cv_deviance"])
    assert [fit.alpha_min * share, fit.alpha_1se * share] == near(GLMNET[case, "choices"])
    assert list(fit.params) == near(GLMNET[case, "params"])


@pytest.mark.parametrize(
    ("right", "names", "free"),
    [
        ("x + I(x ** 2) + z + x:z", "x", "x + I(x ** 2)"),
        ("x + I(x ** 2) + z + x:z", ["I(x**2)", "z : x"], "I(x ** 2) + x:z"),
        ("C(flag) + g + x", ("flag", "g", "Intercept"), "C(flag) + g"),
        ("0 + g + x", ["g"], "0 + g"),
    ],
)
def test_the_path_starts_at_the_fit_of_the_unpenalised_terms(data, right, names, free):
    path, want = (
        glmfit.elastic_net(f"y ~ {right}", data, unpenalised=names, folds=2).path,
        glmfit.logit(f"y ~ {free}", data),
    )
    assert path.iloc[0][path.iloc[0] != 0].to_dict() == near(want.params.to_dict())
    assert np.count_nonzero(path.iloc[1]) > len(want.params)


def test_a_strong_unpenalised_term_does_not_end_the_path(data):
    data["size"] += 1000 * data.u
    fit = glmfit.elastic_net("size ~ u + x + z", data, "gaussian", unpenalised="u", folds=3)
    rest = glmfit.elastic_net("I(size - 1000 * u) ~ u + x + z", data, "gaussian", unpenalised="u", folds=3)
    assert list(fit.path.index) == near(list(rest.path.index))


def test_they_are_shown_and_saved(data, tmp_path):
    fit = glmfit.elastic_net("y ~ g + x + z", data, alpha=10, unpenalised="g", standardise=False)
    fit.save(file := tmp_path / "model.json")
    for shown in (str(fit), str(glmfit.load(file))):
        assert "Unpenalised: g" in shown
        assert "own units" in shown
        assert "Selected: 0 of 2 penalised columns" in shown
    assert fit.odds_ratios("g").to_frame().estimate.tolist() == near(
        glmfit.logit("y ~ g", data).odds_ratios().to_frame().estimate.tolist()
    )
    assert '"unpenalised": [1, 2]' in json.dumps(json.loads(file.read_text()))


@pytest.mark.parametrize(
    ("formula", "names", "error", "message"),
    [
        ("y ~ size + z", ["sise"], glmfit.FormulaError, "no term or variable.*Did you mean 'size'"),
        ("y ~ x + z", ["u"], glmfit.FormulaError, "no term or variable"),
        ("y ~ x + x:z", ["z"], glmfit.FormulaError, "only together.*'x:z'"),
        ("y ~ x + z", [1], ValueError, "names of terms"),
        ("y ~ x + z", ["x", "z"], glmfit.DataError, "nothing to penalise"),
        ("y ~ x + I(2 * x) + z", ["x"], glmfit.DataError, r"I\(2 \* x\) is constant or determined"),
        ("y ~ u + leak + z", ["u", "leak"], glmfit.DataError, "separate 3 rows.*estimate of leak at"),
    ],
)
def test_refusals(data, formula, names, error, message):
    data["leak"] = data.y * (data.y.cumsum() <= 3)
    with pytest.raises(error, match=message):
        glmfit.elastic_net(formula, data, alpha=0.01, unpenalised=names)


def test_separation_by_a_penalised_term_is_no_obstacle(data):
    assert glmfit.elastic_net("y ~ x + leak", data.assign(leak=data.y), alpha=0.01, unpenalised="x").converged


def held_out_deviance(formula, data, scored, alpha, **options):
    """By fits of each fold's own, whose classes and levels are those that it has."""
    losses = []
    for fold, test in data[scored].groupby("fold"):
        fit = glmfit.elastic_net(formula, data[data.fold != fold], alpha=alpha, **options)
        chances = fit.predict(test)
        if chances.ndim == 2:
            losses += [chances.at[row, name] for row, name in test[formula.split()[0]].items()]
        else:
            losses += np.where(test.y, chances, 1 - chances).tolist()
    return -2 * np.log(losses).mean()


@pytest.mark.parametrize("name", ["_first", "bb", "last"])
@pytest.mark.parametrize("options", [{}, {"unpenalised": "z", "l1_ratio": 0.5}])
def test_a_class_that_the_other_folds_lack(data, name, options):
    data = data.assign(g=data.g.astype(str).mask(data.index.isin([0, 3, 6]), name), fold=data.index % 3)
    with pytest.warns(glmfit.DataWarning, match="leaves out 3 rows"):
        fit = glmfit.elastic_net("g ~ x + z", data, "multinomial", alpha=[0.1, 0.01], folds="fold", **options)
    want = [
        held_out_deviance("g ~ x + z", data, data.g != name, a, family="multinomial", **options) for a in (0.1, 0.01)
    ]
    assert list(fit.cross_validation().to_frame().cv_deviance) == near(want)


@pytest.mark.parametrize("name", ["_first", "last"])
@pytest.mark.parametrize("folds", [[0, 0], [0, 1]], ids=["absent", "separated"])
def test_an_unpenalised_level_that_the_other_folds_cannot_estimate(data, name, folds):
    data = data.assign(g=data.g.astype(str), fold=data.index % 3)
    data.loc[:1, ["g", "y", "fold"]] = [[name, 0, folds[0]], [name, 1, folds[1]]]
    with pytest.warns(glmfit.DataWarning, match="leaves out 2 rows"):
        fit = glmfit.elastic_net("y ~ g + x + z", data, alpha=[10, 1e-10], folds="fold", unpenalised="g")
    for found, right in zip(fit.cross_validation().to_frame().cv_deviance, ["g", "g + x + z"]):
        chances = []
        for fold, test in data[2:].groupby("fold"):
            # A separated row is fitted exactly in the limit, and tells nothing of the other coefficients.
            train = data[(data.fold != fold) & ((data.g != name) | (fold not in folds))]
            risks = glmfit.logit(f"y ~ {right}", train).predict(test)
            chances += np.where(test.y, risks, 1 - risks).tolist()
        assert found == near(-2 * np.log(chances).mean())
    assert fit.converged


def test_folds_that_are_an_unpenalised_factor(data):
    with pytest.raises(glmfit.DataError, match="without a finite estimate"):
        glmfit.elastic_net("y ~ g + x", data, unpenalised="g", folds="g")


def test_a_held_out_mean_below_zero_rules_its_penalty_out(data):
    data = data.assign(size=data["size"] + 20 * data.u, fold=data.index % 3)
    data.loc[0, ["u", "size"]] = -5, 0.5
    fit = glmfit.elastic_net("size ~ u + x", data, "inverse_gaussian", alpha=[10, 1e-6], link="identity", folds="fold")
    assert np.isinf(fit.cross_validation().to_frame().cv_deviance).tolist() == [False, True]
    assert fit.alpha == 10
    assert "inf" in str(fit.cross_validation()).replace("∞", "inf")
