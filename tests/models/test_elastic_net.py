"""The elastic net against glmnet (tests/data/glmnet_values.R), and against its own optimality conditions."""

import tracemalloc

import numpy as np
import pandas as pd
import patsy
import pytest

import glmfit
from tests.support import DATA, dataset, near, simulated

GLMNET = pd.read_csv(DATA / "glmnet_values.csv").groupby(["case", "what"])["value"].agg(list)
BIRTH = "age + lwt + race + smoke + ht + ui + ftv"
CLAIMS = "Claims ~ C(District) + log(Holders)"
WORK = "partic ~ hincome + children + region"
FAMILIES = ["binomial", "poisson", "gaussian", "multinomial"]
OUTCOMES = dict(zip(FAMILIES, ["y", "count", "size", "g"]))


def rows_of(name):
    data = dataset(name)
    data["fold"] = np.arange(len(data)) % 5
    return data.assign(w=data.ftv + 0.5) if name == "birthwt" else data


@pytest.mark.parametrize(
    ("case", "name", "formula", "family", "l1_ratio", "alpha", "options"),
    [
        ("lasso", "birthwt", f"low ~ {BIRTH}", "binomial", 1, 0.03, {}),
        ("ridge", "birthwt", f"low ~ {BIRTH}", "binomial", 0, 0.1, {}),
        (
            "weights and offset",
            "birthwt",
            f"low ~ {BIRTH}",
            "binomial",
            0.3,
            0.05,
            {"prob_weights": "w", "offset": "ptl"},
        ),
        ("gaussian", "birthwt", f"bwt ~ {BIRTH}", "gaussian", 0.5, 100, {}),
        ("gaussian offset", "birthwt", f"bwt ~ {BIRTH} + offset(10 * lwt)", "gaussian", 0.2, 200, {"var_weights": "w"}),
        ("no intercept", "birthwt", "bwt ~ 0 + age + lwt + ht", "gaussian", 0.5, 100, {}),
        ("poisson", "insurance", CLAIMS, "poisson", 0.8, 0.5, {"exposure": "Holders"}),
        ("trials", "menarche", "Menarche ~ Age + I(Age ** 2)", "binomial", 0.5, 0.01, {"trials": "Total"}),
        ("multinomial", "womenlf", WORK, "multinomial", 1, 0.02, {}),
        ("multinomial mix", "womenlf", WORK, "multinomial", 0.4, 0.02, {}),
        ("four classes", "housing", "Type ~ Sat + Infl + Cont", "multinomial", 1, 0.005, {"freq_weights": "Freq"}),
    ],
)
def test_coefficients_are_glmnets(case, name, formula, family, l1_ratio, alpha, options):
    fit = glmfit.elastic_net(formula, rows_of(name), family, l1_ratio, alpha, **options)
    assert list(fit.params) == near(GLMNET[case, "params"])
    assert fit.alpha == alpha


@pytest.mark.parametrize(
    ("case", "name", "formula", "family", "options"),
    [
        ("binomial path", "birthwt", f"low ~ {BIRTH}", "binomial", {}),
        ("gaussian path", "birthwt", f"bwt ~ {BIRTH}", "gaussian", {"var_weights": "w", "l1_ratio": 0.5}),
        ("poisson path", "insurance", CLAIMS, "poisson", {"exposure": "Holders"}),
        ("multinomial path", "womenlf", WORK, "multinomial", {}),
    ],
)
def test_path_and_cross_validation_are_glmnets(case, name, formula, family, options):
    alphas = GLMNET[case, "alpha"]
    default = glmfit.elastic_net(formula, rows_of(name), family, folds=2, **options)
    assert list(default.path.index[:40]) == near(alphas)
    assert np.count_nonzero(default.path.iloc[0]) == (3 if family == "multinomial" else 1)
    fit = glmfit.elastic_net(formula, rows_of(name), family, alpha=alphas, folds="fold", **options)
    curve = fit.cross_validation().to_frame()
    assert list(curve.cv_deviance) == near(GLMNET[case, "cv_deviance"])
    assert list(curve.std_error) == near(GLMNET[case, "std_error"], 1e-5)
    assert [fit.alpha_min, fit.alpha_1se] == near(GLMNET[case, "choices"])
    assert list(fit.params) == near(GLMNET[case, "params"])


def assert_optimal(fit, x, y, family):
    """The Karush–Kuhn–Tucker conditions on the standardised columns of x, which has no intercept."""
    x, means = np.asarray(x, dtype=float), fit.predict()
    observed = pd.get_dummies(y).to_numpy() if family == "multinomial" else np.asarray(y)[:, None]
    residuals = observed - means.to_numpy().reshape(len(x), -1)
    b = fit.params.to_numpy().reshape(residuals.shape[1], -1)[:, 1:] * x.std(axis=0)
    ridge = fit.alpha * (1 - fit.l1_ratio) / (np.std(y) if family == "gaussian" else 1)
    score = residuals.T @ ((x - x.mean(axis=0)) / x.std(axis=0)) / len(x) - ridge * b
    bound = fit.alpha * fit.l1_ratio
    assert np.abs(residuals.mean(axis=0)).max() < 1e-7
    assert np.where(b == 0, np.abs(score) - bound, np.abs(score - bound * np.sign(b))).max() < 1e-7


def correlated(rows, columns, family):
    rng = np.random.default_rng(1)
    x = pd.DataFrame(rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))).add_prefix("x")
    eta = x.x0 - x.x1 + 0.5 * x.x2 + rng.normal(size=rows)
    outcomes = [(eta > 0) * 1, rng.poisson(np.exp(eta / 2)), eta, pd.qcut(eta, 4, labels=False)]
    return x, outcomes[FAMILIES.index(family)]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.02, 0])
def test_far_more_columns_than_rows(family, l1_ratio):
    x, y = correlated(40, 600, family)
    fit = glmfit.elastic_net("y ~ .", x.assign(y=y), family, l1_ratio, 0.004)
    assert_optimal(fit, x, y, family)
    assert len(fit.selected) == 600 if l1_ratio == 0 else 0 < len(fit.selected) < 600


@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_a_wide_fit_forms_no_square_matrix(l1_ratio):
    x, y = correlated(20, 3000, "binomial")
    data = x.assign(y=y)
    tracemalloc.start()
    glmfit.elastic_net("y ~ .", data, l1_ratio=l1_ratio, alpha=0.05)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2 * 8 / 3


def test_every_point_of_a_screened_path_is_optimal():
    x, y = correlated(80, 120, "binomial")
    fit = glmfit.elastic_net("y ~ .", x.assign(y=y), folds=3)
    assert fit.path.index[-1] == near(fit.path.index[0] / 100)
    for alpha in fit.path.index:
        assert_optimal(fit.at(alpha), x, y, "binomial")


@pytest.mark.parametrize("family", FAMILIES)
def test_factors_held_as_codes_in_several_blocks(family):
    data = simulated(40_000).assign(site=lambda d: d.site + 20 * d.flag)
    right = "x + h + C(site) + z + h:z"
    fit = glmfit.elastic_net(f"{OUTCOMES[family]} ~ {right}", data, family, 0.9, 0.004)
    names = fit.params.index.get_level_values(-1).unique()[1:]
    x = patsy.dmatrix(right, data, return_type="dataframe")[names]
    assert_optimal(fit, x, data[OUTCOMES[family]], family)


def test_classes_fitted_almost_perfectly():
    x, y = correlated(8, 60, "multinomial")
    assert_optimal(glmfit.elastic_net("y ~ .", x.assign(y=y), "multinomial", 0, 1e-7), x, y, "multinomial")


def test_without_an_intercept_a_large_penalty_leaves_nothing(data):
    fit = glmfit.elastic_net("g ~ 0 + x + z", data, "multinomial", alpha=5)
    assert fit.selected == []
    assert fit.predict().to_numpy() == near(1 / 3)


def test_separated_data_have_a_finite_optimum(data):
    data["y"] = (data.x > 0) * 1
    assert_optimal(glmfit.elastic_net("y ~ x + z", data, alpha=1e-6), data[["x", "z"]], data.y, "binomial")


@pytest.mark.parametrize("family", FAMILIES[:3])
def test_a_vanishing_penalty_gives_maximum_likelihood(data, family):
    formula = f"{OUTCOMES[family]} ~ x + g * z"
    fit, plain = glmfit.elastic_net(formula, data, family, alpha=1e-12), glmfit.glm(formula, data, family)
    assert list(fit.params) == near(list(plain.params))
    assert [fit.deviance, fit.null_deviance] == near([plain.deviance, plain.null_deviance])


def test_units_and_origins_change_no_prediction(data):
    moved = data.assign(x=data.x * 1e3 + 1.7e9, z=data.z * 1e-9, size=data["size"] + 1e6)
    for family in ("binomial", "gaussian"):
        fits = [glmfit.elastic_net(f"{OUTCOMES[family]} ~ x + z + g", d, family, 0.5, 0.02) for d in (data, moved)]
        assert list(fits[1].predict() - 1e6 * (family == "gaussian")) == near(list(fits[0].predict()))


def test_duplicate_columns_share_their_coefficient(data):
    single = glmfit.elastic_net("y ~ x + z", data, alpha=0.01).params
    double = glmfit.elastic_net("y ~ x + z + twin", data.assign(twin=-2 * data.x), alpha=0.01).params
    assert double.x - 2 * double.twin == near(single.x)
    assert double.x == near(single.x / 2, 1e-3)


def test_a_constant_column_is_named_and_held_at_zero(data):
    with pytest.warns(glmfit.DataWarning, match="Constant, so held at 0: c"):
        fit = glmfit.elastic_net("y ~ x + c + z", data.assign(c=0.1), alpha=0.01)
    assert fit.params["c"] == 0
    assert list(fit.params.drop("c")) == near(list(glmfit.elastic_net("y ~ x + z", data, alpha=0.01).params))


def test_a_level_that_one_fold_holds_alone(data):
    data.loc[0, "g"] = "rare"
    fit = glmfit.elastic_net("y ~ x + g", data, folds=3)
    assert np.isfinite(fit.cross_validation().to_frame().cv_deviance).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_frequency_weights_equal_repeated_rows_even_in_the_folds(data, family):
    formula = f"{OUTCOMES[family]} ~ x + z + h"
    weighted = glmfit.elastic_net(formula, data, family, 0.5, folds=3, freq_weights="w")
    repeated = glmfit.elastic_net(formula, data.loc[data.index.repeat(data.w)], family, 0.5, folds=3)
    assert list(weighted.params) == near(list(repeated.params))
    curves = [fit.cross_validation().to_frame().drop(columns="rule").to_numpy()[1:] for fit in (weighted, repeated)]
    assert curves[0] == near(curves[1])


def test_huge_frequency_weights_are_dealt_without_repeating_rows(data):
    fit = glmfit.elastic_net("y ~ x + z", data, freq_weights=data.w * 10**8, folds=3)
    plain = glmfit.logit("y ~ x + z", data, freq_weights="w")
    assert fit.cross_validation().to_frame().cv_deviance.min() == near(plain.deviance / plain.nobs, 1e-5)


def test_the_seed_decides_the_folds(data):
    curves = [
        glmfit.elastic_net("y ~ x + z", data, alpha=[0.1, 0.01], seed=seed).cross_validation().to_frame()
        for seed in (None, 0, 1)
    ]
    assert curves[0].equals(curves[1])
    assert not curves[0].equals(curves[2])


def test_folds_spread_rare_events(data):
    data["y"] = (data.index < 2) * 1
    assert all(glmfit.elastic_net("y ~ x", data, alpha=[0.01], folds=2, seed=seed).converged for seed in range(8))


def test_events_and_missing_values(data):
    data["answer"] = np.where(data.y == 1, "case", "control")
    data.loc[:4, "x"] = np.nan
    fit = glmfit.elastic_net("answer ~ x + z", data, alpha=0.01, event="case")
    assert (fit.nobs, fit.n_dropped) == (295, 5)
    assert list(fit.params) == near(list(glmfit.elastic_net("y ~ x + z", data[5:], alpha=0.01).params))
    with pytest.raises(glmfit.DataError, match="missing"):
        glmfit.elastic_net("y ~ x", data, missing="raise")


def test_a_fit_that_falls_short_says_so(data):
    with pytest.warns(glmfit.ConvergenceWarning, match="max_iter"):
        fit = glmfit.elastic_net("y ~ x + z", data, alpha=0.01, max_iter=1)
    assert not fit.converged
    assert "did not converge" in repr(fit)


def test_a_long_run_shows_its_progress(data, monkeypatch, capsys):
    monkeypatch.setattr("glmfit.progress.DELAY", 0)
    monkeypatch.setattr("glmfit.progress._REDRAW_AFTER", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    glmfit.elastic_net("y ~ x + z", data, folds=3)
    shown = capsys.readouterr().err
    assert "Fitting the path: [" in shown
    assert "Cross-validating: [" in shown


def test_a_choice_at_the_end_of_the_path_is_flagged(data):
    fit = glmfit.elastic_net("y ~ x + z", data, alpha=[1, 0.2, 0.1])
    assert "still falling" in repr(fit)
    assert "still falling" not in repr(fit.at(1))


@pytest.mark.parametrize(
    ("formula", "options", "error", "message"),
    [
        ("y ~ x", {"family": "gama"}, ValueError, "'poisson'"),
        ("y ~ x", {"l1_ratio": 1.5}, ValueError, "between 0"),
        ("y ~ x", {"alpha": 0}, ValueError, "glmfit.logit"),
        ("y ~ x", {"alpha": [0.1, np.nan]}, ValueError, "above 0"),
        ("y ~ x", {"alpha": "min"}, ValueError, "above 0"),
        ("y ~ x", {"alpha": 0.1, "rule": "1se"}, ValueError, "fixes it"),
        ("y ~ x", {"rule": "best"}, ValueError, "'1se'"),
        ("y ~ x", {"folds": 1}, ValueError, "2 or more"),
        ("y ~ x", {"folds": 301}, glmfit.DataError, "as many rows"),
        ("y ~ x", {"folds": np.ones(300)}, glmfit.DataError, "one fold"),
        ("y ~ x", {"folds": "y"}, glmfit.DataError, "only one value"),
        ("g ~ x", {"family": "multinomial", "folds": "g"}, glmfit.DataError, "no row with 'a'"),
        ("y ~ x", {"seed": -1}, ValueError, "seed"),
        ("y ~ x", {"vcov": "HC1"}, TypeError, "no option 'vcov'"),
        ("y ~ x", {"weights": "w"}, TypeError, "freq_weights"),
        ("g ~ x", {"family": "multinomial", "event": "a"}, TypeError, "no option 'event'"),
        ("g ~ x + offset(z)", {"family": "multinomial"}, glmfit.FormulaError, "cancels"),
        ("y ~ 1", {}, glmfit.DataError, "nothing to penalise"),
        ("size ~ x", {"family": "poisson"}, glmfit.DataError, "whole numbers"),
        ("size ~ x + offset(size)", {"family": "gaussian"}, glmfit.DataError, "nothing to model"),
    ],
)
def test_refusals(data, formula, options, error, message):
    with pytest.raises(error, match=message):
        glmfit.elastic_net(formula, data, **options)
