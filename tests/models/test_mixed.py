"""Random effects: against R, against dense formulas, and on the designs that stop other programs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import glmfit
from glmfit.formula.bars import Bar, split_random
from glmfit.models.mixed import elimination, groups
from tests.support import DATA, cell, dataset, near
from tests.validation.mixed_designs import design

TOENAIL = "outcome ~ treatment * time + (1 | patientID)"
HERDS = "cbind(incidence, size - incidence) ~ C(period) + (1 | herd)"
LAPLACE = {"quadrature": 1}
CASES = {
    "toenail, 100 points": ("toenail", TOENAIL, "binomial", {}),
    "toenail, 5 points": ("toenail", TOENAIL, "binomial", {"quadrature": 5}),
    "trials": ("cbpp", HERDS, "binomial", LAPLACE),
    "cloglog": ("cbpp", HERDS, "binomial", LAPLACE | {"link": "cloglog"}),
    "slopes": ("contraception", "use ~ age + urban + (1 + urban | district)", "binomial", LAPLACE | {"link": "probit"}),
    "independent": ("epil", "y ~ lbase + period + (1 + period || subject)", "poisson", LAPLACE),
    "negative binomial": ("epil", "y ~ trt + offset(lbase) + (1 | subject)", "negative_binomial", LAPLACE),
    "nested": ("grouseticks", "TICKS ~ cHEIGHT + (1 | LOCATION/BROOD/INDEX)", "poisson", {}),
    "crossed": ("grouseticks", "TICKS ~ cHEIGHT + (1 | LOCATION) + (1 | YEAR)", "poisson", {}),
    "ordinal": ("wine", "rating ~ temp + contact + (1 | judge)", None, {}),
}


def fitted(formula, rows, family, **options):
    if family is None:
        return glmfit.ordinal(formula, rows, **options)
    return glmfit.glm(formula, rows, family, **options)


def clustered(count=25, size=12, sd=1.0, seed=0):
    """Groups a, which lie within top and are crossed with item; and outcomes y, count and grade."""
    rng = np.random.default_rng(seed)
    a = rng.permutation(np.repeat(np.arange(count), size))
    rows = pd.DataFrame(rng.normal(size=(len(a), 2)), columns=["x", "t"])
    rows = rows.assign(a=a, top=a % 5, item=rng.integers(0, 7, len(a)), w=rng.integers(1, 4, len(a)))
    eta = 0.7 * rows.x + sd * rng.normal(size=count)[a] + 0.5 * rng.normal(size=count)[a] * rows.t
    eta += 0.6 * rng.normal(size=7)[rows["item"]] + 0.7 * rng.normal(size=5)[rows.top]
    return rows.assign(
        y=rng.binomial(1, expit(eta)),
        count=rng.poisson(np.exp(eta.clip(-9, 9) / 2) * rng.gamma(3, 1 / 3, len(a))),
        grade=np.digitize(eta + rng.logistic(size=len(a)), [-1, 0, 1.5]),
    )


def sds(fit):
    return fit.variance_components(ci="wald").to_frame().query("term.str.startswith('sd')")["estimate"].to_numpy()


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_r(case):
    name, formula, family, options = CASES[case]
    fit = fitted(formula, dataset(name), family, **options)
    want = pd.read_csv(DATA / "mixed_values.csv").query("case == @case").groupby("quantity")["value"].apply(np.array)
    assert fit.llf == pytest.approx(want["llf"][0], abs=1e-4)
    assert np.abs((fit.params - want["params"]) / fit.bse).max() < 1e-3
    assert fit.bse.to_numpy() == near(want["bse"], 1e-3)
    # R stops just short of a variance of 0.
    assert sds(fit) == near(np.where(want["sd"] < 1e-3, 0, want["sd"]), 1e-3)


@pytest.mark.parametrize(
    ("outcome", "family", "link"),
    [
        ("y", "binomial", "logit"),
        ("y", "binomial", "cloglog"),
        ("y", "binomial", "cauchit"),
        ("count", "poisson", "log"),
        ("count", "negative_binomial", "log"),
        ("grade", None, "probit"),
    ],
)
@pytest.mark.parametrize(
    ("terms", "points"),
    [
        ("(1 | a)", 3),
        ("(1 + t | a)", 1),
        ("(1 + t | a)", 15),
        ("(1 | top/a)", 1),
        ("(1 + t | a) + (1 + x | item) + (1 | top)", 1),
    ],
)
def test_the_gradient_and_curvature_are_those_of_the_value(outcome, family, link, terms, points):
    fit = fitted(f"{outcome} ~ x + {terms}", clustered(), family, link=link, quadrature=points, freq_weights="w")
    likelihood, solution = fit._model.maximum.likelihood, fit._model.maximum.solution
    rng = np.random.default_rng(0)
    coef, along = solution.coef + 0.01 * rng.normal(size=len(solution.coef)), rng.normal(size=len(solution.coef))
    below, above, at = (likelihood(coef + step * along, True) for step in (-1e-5, 1e-5, 0))
    assert at.score @ along == pytest.approx((above.value - below.value) / 2e-5, abs=1e-4)
    want = (below.score - above.score) / 2e-5
    assert np.abs(likelihood.latest.curvature @ along - want).max() < 1e-3 * np.abs(want).max()


def dense_laplace(fit, rows, columns):
    """The log-likelihood, modes and their covariance, from the whole matrix Z of a logit's random effects."""
    root, blocks, start = fit._model.details.loadings, [], 0
    for group, z in columns:
        own, start = root[start : start + z.shape[1], start : start + z.shape[1]], start + z.shape[1]
        blocks.append((pd.get_dummies(rows[group]).to_numpy()[:, :, None] * (z @ own)[:, None]).reshape(len(z), -1))
    loaded, fixed = np.hstack(blocks), fit.design_matrix()[fit.params.index].to_numpy() @ fit.params.to_numpy()
    u, y = np.zeros(loaded.shape[1]), rows.y.to_numpy()
    for _ in range(30):
        eta = fixed + loaded @ u
        precision = loaded.T * (expit(eta) * expit(-eta)) @ loaded + np.eye(len(u))
        u += np.linalg.solve(precision, loaded.T @ (y - expit(eta)) - u)
    value = y @ eta - np.logaddexp(0, eta).sum() - u @ u / 2 - np.linalg.slogdet(precision)[1] / 2
    return value, eta, loaded, precision


@pytest.mark.parametrize("dense_share", [0, 2])
def test_elimination_equals_the_dense_matrix(dense_share, monkeypatch):
    monkeypatch.setattr(elimination, "_DENSE_SHARE", dense_share)
    monkeypatch.setattr(elimination, "_BATCH_VALUES", 100)
    monkeypatch.setattr(groups, "_PIECE_ROWS", 70)
    rows = clustered()
    fit, ones = glmfit.logit("y ~ x + (1 | top) + (1 + t | a) + (1 | item)", rows), np.ones((len(rows), 1))
    columns = [("top", ones), ("a", np.c_[ones, rows.t]), ("item", ones)]
    value, eta, loaded, precision = dense_laplace(fit, rows, columns)
    assert fit.llf == near(value, 1e-9)
    assert fit.predict(scale="link").to_numpy() == pytest.approx(eta, abs=1e-6)
    spreads = sds(fit)[0] * np.sqrt(np.linalg.inv(precision).diagonal()[:5])
    assert fit.random_effects("top").to_frame()["std_error"].to_numpy() == near(spreads, 1e-5)
    # With the estimates' own errors set to 0, a known row's error is that of its modes.
    model = fit._model
    solution = replace(model.maximum.solution, point=replace(model.maximum.solution.point, information=None))
    vars(solution.factor)["root"] = 0 * solution.factor.root
    sure = replace(
        model,
        covariance=replace(model.covariance, root=0 * model.covariance.root),
        details=replace(model.details, root=0 * model.details.root),
        maximum=replace(model.maximum, solution=solution),
    )
    errors = glmfit.Fit(sure).predictions(rows).to_frame()["std_error"] / (expit(eta) * expit(-eta))
    assert errors.to_numpy() == near(np.sqrt((loaded * np.linalg.solve(precision, loaded.T).T).sum(axis=1)), 1e-5)


@pytest.mark.parametrize("sd", [1, 5, 25])
def test_the_default_is_the_exact_integral(sd):
    rows = clustered(150, 6, sd)
    fit, u = glmfit.logit("y ~ x + (1 | a)", rows), np.linspace(-8, 8, 8001)
    eta = (fit.params["Intercept"] + fit.params["x"] * rows.x).to_numpy()[:, None] + sds(fit) * u
    by_group = pd.DataFrame(-np.logaddexp(0, (1 - 2 * rows.y.to_numpy()[:, None]) * eta)).groupby(rows.a).sum()
    weights = np.exp(-u * u / 2) / np.exp(-u * u / 2).sum()
    assert fit.llf == pytest.approx(np.log(np.exp(by_group) @ weights).sum(), abs=2e-3)
    finest = glmfit.logit("y ~ x + (1 | a)", rows, quadrature=271)
    assert np.abs((fit.params - finest.params) / fit.bse).max() < 0.01


@pytest.mark.parametrize("terms", ["(1 + t | a)", "(1 | top/a) + (1 | item)"])
@pytest.mark.parametrize(("outcome", "family"), [("y", "binomial"), ("count", "negative_binomial"), ("grade", None)])
def test_order_units_and_frequencies_change_nothing(terms, outcome, family):
    rows, formula = clustered(), f"{outcome} ~ x + {terms}"
    repeated = rows.loc[rows.index.repeat(rows.w)].sample(frac=1, random_state=0)
    repeated = repeated.assign(t=1e4 * repeated.t + 1e7, x=repeated.x / 1e6, a="group " + repeated.a.astype(str))
    fit, other = fitted(formula, rows, family, freq_weights="w"), fitted(formula, repeated, family)
    assert other.llf == near(fit.llf, 1e-7)
    assert [other.params["x"] / 1e6, other.bse["x"] / 1e6] == near([fit.params["x"], fit.bse["x"]], 1e-4)


def test_a_variance_of_zero_is_the_plain_fit_and_is_said():
    rows = pd.concat([clustered().head(50).assign(a=k) for k in range(6)])
    fit, plain = glmfit.logit("y ~ t + (1 + t | a)", rows), glmfit.logit("y ~ t", rows)
    assert [fit.llf, *fit.params, *fit.bse] == near([plain.llf, *plain.params, *plain.bse], 1e-5)
    assert "no more than by chance" in " ".join(str(fit).split())
    frame = fit.variance_components().to_frame()
    assert frame["estimate"].tolist() == near([0, 0, np.nan])
    assert frame["conf_low"].tolist() == [0, 0, -1] and (frame["conf_high"] > 0).all()
    assert cell(glmfit.lr_test(plain, fit), "p_value") == 1


def test_a_perfect_correlation_is_a_result():
    fit = glmfit.glm(*design(45)[1::-1], "poisson")
    row = fit.variance_components().to_frame().set_index("term").loc["cor(Intercept, t)"]
    assert (row["estimate"], row["conf_high"], fit.converged) == (1, 1, True)
    assert "perfectly correlated" in str(fit)


def test_laplace_finds_its_second_peak():
    """The value is lme4's, whose estimate of the variance is 116."""
    rows, formula, family, link = design(176)
    assert glmfit.glm(formula, rows, family, link, quadrature=1).llf > -45.98


def test_one_effect_does_not_stand_in_for_another():
    """The value is that at lme4's estimates. From the usual start, the fit ends at −61.53 without a slope variance."""
    rows, formula, family, link = design(919)
    assert glmfit.glm(formula, rows, family, link, quadrature=1).llf > -60.89


def test_a_test_lets_a_variance_leave_zero():
    rows = clustered(sd=0)
    rows["level"] = np.random.default_rng(0).normal(size=25)[rows.a]
    rows["y"] = np.random.default_rng(1).binomial(1, expit(1.5 * rows.level))
    big, small = (glmfit.logit(f"y ~ {terms} + (1 | a)", rows) for terms in ("level", "1"))
    assert sds(big) == 0 < sds(small)
    assert cell(big.anova(), "statistic") == near(2 * (big.llf - small.llf), 1e-3)


def test_separation_gets_the_fixed_part_s_penalty():
    rows = clustered().assign(rare=lambda rows: (rows.y == 1) & (rows.index < 20))
    with pytest.warns(glmfit.SeparationWarning, match="rare"):
        fit = glmfit.logit("y ~ x + rare + (1 | a)", rows)
    x, likelihood = fit.design_matrix()[fit.params.index].to_numpy(), fit._model.maximum.likelihood

    def penalised(coef):
        weights = expit(x @ coef[:3]) * expit(-x @ coef[:3])
        return likelihood.log_likelihood(coef) + np.linalg.slogdet(x.T * weights @ x)[1] / 2

    best = np.append(fit.params, sds(fit))
    assert all(penalised(best + step) < penalised(best) for step in 0.01 * np.vstack([np.eye(4), -np.eye(4)]))
    with pytest.warns(glmfit.SeparationWarning):
        limit = glmfit.logit("y ~ x + rare + (1 | a)", rows, firth=False)
    others = glmfit.logit("y ~ x + (1 | a)", rows[~rows.rare])
    assert [*limit.params, *sds(limit)] == near([*others.params, np.inf, *sds(others)], 1e-4)


@pytest.mark.parametrize(("model", "remedy"), [(glmfit.logit, "firth=False"), (glmfit.ordinal, "Merge levels")])
def test_complete_separation_leaves_no_variance_to_estimate(model, remedy):
    rows = clustered(20, 5).assign(y=lambda rows: 1 * (rows.x > 0))
    with pytest.raises(glmfit.DataError, match=f"Complete separation.*No row is left.*{remedy}"):
        model("y ~ x + (1 | a)", rows, firth=False)


def test_a_poisson_penalty_does_not_raise_the_intercept_and_the_variance():
    # With more coefficients than twice the groups, the plain Jeffreys penalty has no maximum.
    rng, site = np.random.default_rng(0), np.repeat(np.arange(5), 80)
    rows = pd.DataFrame({"site": site, "g": np.tile(np.arange(16), 25), "y": rng.poisson(np.exp(1 + site / 2))})
    plain, penalised = (glmfit.glm("y ~ C(g) + (1 | site)", rows, "poisson", firth=firth) for firth in (False, True))
    assert [penalised.params["Intercept"], *sds(penalised)] == near([plain.params["Intercept"], *sds(plain)], 0.005)


def test_perfect_prediction_within_groups_is_a_warning():
    rows = clustered(50, 5).assign(y=lambda rows: rows.x > rows.a / 25 - 1)
    with pytest.warns(glmfit.ConvergenceWarning, match="any amount larger"):
        glmfit.logit("y ~ x + (1 | a)", rows)
    rows, formula, family, link = design(870)
    with pytest.warns(glmfit.ConvergenceWarning, match="any amount larger"):
        assert "any amount" in " ".join(str(glmfit.glm(formula, rows, family, link)).split())


@pytest.mark.parametrize(
    ("formula", "want"),
    [
        ("y ~ (1|a)", ("y ~ 1", (Bar("1", ("a",), True),))),
        ("y ~ (1|a) - 1 + x", ("y ~ 1 - 1 + x", (Bar("1", ("a",), True),))),
        ("y ~ I(a | b) + (0 + t || `a b`) - 1", ("y ~ I(a | b) - 1", (Bar("0 + t", ("a b",), False),))),
        ("y ~ x + (1 | a/C(b))", ("y ~ x", (Bar("1", ("a",), True), Bar("1", ("a", "b"), True)))),
        ("y ~ (x):(a | b)", ("y ~ (x):(a | b)", ())),
    ],
)
def test_random_terms_are_taken_out_of_a_formula(formula, want):
    assert split_random(formula) == want


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + (1 | one)", {}, "one level"),
        ("y ~ x + (1 | row)", {}, "one row"),
        ("odd ~ x + (1 | a)", {}, "never varies within"),
        ("y ~ x + (1 + odd | a)", {}, "cannot be told apart"),
        ("y ~ x + (1 | a) + (1 | a:top)", {}, "same groups"),
        ("y ~ x + (1 + one | a)", {}, "constant or a combination"),
        ("y ~ x + (1 | a + top)", {}, "Cannot group"),
        ("y ~ C(top) + (1 | top)", {}, "already give"),
        ("y ~ x + (C(a) | top)", {}, "before the bar"),
        ("y ~ x + (1 | a) + (t | a)", {}, "begins with 0"),
        ("y ~ x + 1 | a", {}, "ambiguous"),
        ("y ~ x + (0 | a)", {}, "Cannot use"),
        ("y ~ x * (1 | a)", {}, "stands alone"),
        ("y ~ x + (1 | a) | top", {}, "without absorbed"),
        ("y ~ x + (1 | a)", {"family": "gaussian"}, "Gaussian family"),
        ("y ~ x + (1 | a)", {"family": "poisson"}, "is 0 or 1"),
        ("y ~ x + (1 | a)", {"link": "log"}, "out of its range"),
        ("y ~ x + (1 | a)", {"prob_weights": "w"}, "prob_weights="),
        ("y ~ x + (1 | a)", {"survey": glmfit.Survey(weights="w")}, "survey="),
        ("y ~ x + (1 | a)", {"cluster": "top"}, "cluster="),
        ("y ~ x + (1 | a)", {"vcov": "HC1"}, "vcov="),
        ("y ~ x + (1 | a)", {"solver": "lbfgs"}, "solver="),
        ("y ~ x + (1 | a)", {"quadrature": 0}, "whole number"),
        ("y ~ x + (1 + t | a)", {"quadrature": 100}, "at most 70"),
        ("y ~ x + (1 | top/a)", {"quadrature": 5}, "one grouping factor"),
        ("y ~ x", {"quadrature": 5}, "belongs to random effects"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(formula, options, message):
    rows = clustered().assign(one=1, row=range(300), odd=lambda rows: rows.a % 2)
    with pytest.raises(ValueError, match=message):
        glmfit.glm(formula, rows, **{"family": "binomial"} | options)


def test_other_models_and_dask_are_refused():
    for call in (glmfit.multinomial, glmfit.elastic_net):
        with pytest.raises(glmfit.FormulaError, match="random effect"):
            call("y ~ x + (1 | a)", clustered())
    with pytest.raises(NotImplementedError, match="Dask"):
        glmfit.logit("y ~ x + (1 | a)", pytest.importorskip("dask.dataframe").from_pandas(clustered(), 2))


def test_too_many_crossed_levels_are_refused():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, [2, 12_000, 11_000], (60_000, 3)), columns=["y", "a", "b"])
    with pytest.raises(glmfit.DataError, match="limit is 10,000"):
        glmfit.logit("y ~ (1 | a) + (1 | b)", rows)
