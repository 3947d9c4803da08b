import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse
from scipy.special import expit

import glmfit
from glmfit import DataError, DataWarning, FormulaError, SeparationWarning

TERMS = ["x", "z", "g[T.b]", "g[T.c]"]


def same(found, wanted, rtol=1e-6):
    np.testing.assert_allclose(np.asarray(found, float), np.asarray(wanted, float), rtol=rtol, atol=1e-9)


def panel(seed=0, rows=900, firms=15):
    r = np.random.default_rng(seed)
    d = pd.DataFrame({name: r.integers(0, size, rows) for name, size in (("firm", firms), ("year", 5), ("shop", 3))})
    level = r.normal(0, 0.4, firms)[d.firm] + 0.1 * d.year
    d = d.assign(x=r.normal(size=rows) + level, z=r.random(rows), g=r.choice(list("abc"), rows))
    eta = 0.4 * d.x - 0.3 * d.z + level
    return d.assign(
        y=(r.random(rows) < expit(eta)) * 1,
        count=r.poisson(np.exp(eta)),
        wild=r.poisson(np.exp(eta) * r.gamma(2, 0.5, rows)),
        amount=r.gamma(20, (3 + expit(eta)) / 20),
        events=r.binomial(4, expit(eta)),
        n=4,
        w=r.integers(1, 4, rows),
        site=r.integers(0, 40, rows),
    )


def both(outcome, d, family, link=None, after="firm + year", dummies="C(firm) + C(year)", **options):
    return (
        glmfit.glm(f"{outcome} ~ x + z + g | {after}", d, family, link, bias_correction=False, **options),
        glmfit.glm(f"{outcome} ~ x + z + g + {dummies}", d, family, link, **options),
    )


@pytest.mark.parametrize(
    ("outcome", "family", "link", "options"),
    [
        *(("y", "binomial", link, {}) for link in ("logit", "probit", "cloglog", "cauchit")),
        ("events", "binomial", None, {"trials": "n"}),
        ("y", "binomial", "probit", {"vcov": "HC1", "freq_weights": "w"}),
        ("count", "poisson", None, {"exposure": "w", "vcov": "HC0"}),
        ("count", "poisson", "sqrt", {}),
        ("count", "poisson", None, {"prob_weights": "w"}),
        ("count", "poisson", None, {"cluster": "site", "vcov": "CR1"}),
        ("count", "quasipoisson", None, {"offset": "z"}),
        ("wild", "negative_binomial", None, {}),
        ("wild", glmfit.Tweedie(1.5), None, {}),
        ("amount", "gaussian", None, {"var_weights": "w"}),
        ("amount", "gaussian", "log", {}),
        *(("amount", "gamma", link, {}) for link in ("inverse", "log", "identity")),
        ("amount", "inverse_gaussian", None, {}),
    ],
)
def test_it_equals_the_model_with_dummies(outcome, family, link, options):
    d = panel()
    d.loc[3, "x"] = d.loc[7, "firm"] = np.nan
    absorbed, dummies = both(outcome, d, family, link, **options)
    same(absorbed.params[TERMS], dummies.params[TERMS])
    same(absorbed.bse[TERMS], dummies.bse[TERMS])
    same(absorbed.predict(d), dummies.predict(d))
    assert (absorbed.residuals() - dummies.residuals()).abs().max() < 1e-6
    for name in ("nobs", "df_resid", "llf", "llnull", "aic", "deviance", "null_deviance", "dispersion", "pseudo_r2"):
        same(getattr(absorbed, name), getattr(dummies, name))
    for ask in (
        lambda fit: fit.marginal_effects(["x", "g"]),
        lambda fit: fit.marginal_effects("x", at={"z": [0, 1]}, by="g"),
        lambda fit: fit.predictions(at={"x": [0, 1]}),
        lambda fit: fit.predictions(d.head(9)),
        lambda fit: fit.predictions(),
        lambda fit: fit.risk_ratios("g"),
    ):
        same(*(ask(fit).to_frame()[["estimate", "std_error"]] for fit in (absorbed, dummies)), 1e-5)
    same(*(fit.anova().to_frame().set_index("term").statistic[["x", "g"]] for fit in (absorbed, dummies)), 1e-4)
    assert "Absorbed: firm (15 levels), year (5 levels)" in str(absorbed)


@pytest.mark.filterwarnings("ignore::glmfit.DataWarning")
@pytest.mark.parametrize(
    ("after", "dummies"),
    [
        ("firm", "C(firm)"),
        ("firm + year + shop", "C(firm) + C(year) + C(shop)"),
        ("C(firm) + year:shop", "C(firm) + C(year):C(shop)"),
        ("firm:shop + year:shop + firm:year", "C(firm):C(shop) + C(year):C(shop) + C(firm):C(year)"),
        ("sector + firm + year", "C(firm) + C(year)"),
        ("firm + apart", "C(firm) + C(apart)"),
        ("lone + year", "C(lone) + C(year)"),
    ],
)
def test_any_arrangement_of_levels(after, dummies):
    d = panel().assign(sector=lambda d: d.firm // 4, apart=lambda d: d.year + 5 * (d.firm > 7))
    d["lone"] = d.firm.mask(d.index < 5, 100 + d.index.to_series())
    absorbed, dummies = both("amount", d, "gamma", "log", after, dummies, vcov="HC1")
    same(absorbed.df_resid, dummies.df_resid)
    same(absorbed.bse[TERMS], dummies.bse[TERMS])
    same(absorbed.predict(d), dummies.predict(d))


def test_a_huge_mean_costs_no_accuracy():
    d = panel(firms=200)
    near, far = (glmfit.glm(f"I(amount + {shift}) ~ x | firm + site", d, "gaussian") for shift in (0, 1e7))
    same([*far.params, *far.bse], [*near.params, *near.bse])


def test_a_chain_of_levels_is_solved_exactly():
    r, worker = np.random.default_rng(0), np.arange(3000).repeat(4)
    d = pd.DataFrame({"worker": worker, "firm": worker + np.tile([0, 0, 1, 1], 3000)})
    d["x"] = r.normal(size=len(d)) + d.firm / 50
    d["y"] = 2 * d.x + np.sqrt(d.firm) + r.normal(size=len(d))
    # In a chain the effects fit each pair's mean, which leaves the differences within pairs.
    x, y = (np.diff(d[name].to_numpy().reshape(-1, 2))[:, 0] for name in "xy")
    fit = glmfit.glm("y ~ x | worker + firm", d, "gaussian")
    same(fit.params, x @ y / (x @ x), 1e-9)
    same(fit.bse, np.sqrt(((y - fit.params["x"] * x) ** 2).sum() / 5999 / (x @ x)), 1e-8)


def test_what_the_effects_absorb_is_named():
    d = panel().assign(size=lambda d: np.sqrt(d.firm) + 1e3, age=lambda d: d.z + d.year - d.firm)
    with pytest.warns(DataWarning, match="size is absorbed by.*age is absorbed, together with z,"):
        fit = glmfit.glm("count ~ size + x + z + age | firm + year", d, "poisson")
    plain = glmfit.glm("count ~ x + z | firm + year", d, "poisson")
    same(fit.params, [np.nan, *plain.params, np.nan])
    same(fit.predict(d), plain.predict(d))
    same(
        fit.marginal_effects(["size", "x"]).to_frame().estimate,
        [np.nan, *plain.marginal_effects("x").to_frame().estimate],
    )
    with pytest.warns(DataWarning, match="NaN"):
        assert fit.predict(d.head(2).assign(size=3)).isna().all()
    with pytest.raises(DataError, match="Every term"):
        glmfit.glm("count ~ size | firm", d, "poisson")


def test_infinite_groups_are_set_aside_in_turn():
    d = panel()
    d.loc[d.year == 0, "y"] = 0
    d.loc[d.firm == 0, "y"] = 1
    fit = glmfit.logit("y ~ x | firm + year", d, bias_correction=False)
    rest = glmfit.logit("y ~ x + C(firm) + C(year)", d.query("year > 0 and firm > 0"))
    same([fit.nobs, fit.params["x"], fit.bse["x"]], [rest.nobs, rest.params["x"], rest.bse["x"]])
    assert "1 group of firm and 1 group of year" in str(fit) and "weight 0" not in str(fit)
    same(fit.predict(d)[(d.firm == 0) | (d.year == 0)], d.y[(d.firm == 0) | (d.year == 0)])
    same(
        fit.marginal_effects().to_frame().estimate, rest.marginal_effects("x").to_frame().estimate * rest.nobs / len(d)
    )


def test_separation_by_columns_and_effects_together():
    d = panel()
    is_marked = (d["count"] == 0) & (d.index < 60)
    d["odd"] = d.z + np.sqrt(d.firm) + is_marked
    with pytest.warns(SeparationWarning, match="z, odd"):
        fit = glmfit.glm("count ~ x + z + odd | firm + year", d, "poisson")
    rest = glmfit.glm("count ~ x + z | firm + year", d[~is_marked], "poisson")
    same(fit.params, [rest.params["x"], np.nan, np.nan])
    assert fit.separation.rows.equals(d.index[is_marked])
    same(fit.ratios().to_frame().estimate, np.exp(fit.params))
    assert np.isnan(fit.marginal_effects("z").to_frame().estimate).all()


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("far", [1e3, 1e7])
def test_a_group_that_an_outlier_fits_perfectly_changes_nothing(link, far):
    d = panel()
    pair = pd.DataFrame({"firm": 99, "year": [0, 1], "x": [0, far], "y": [0, 1]})
    fits = [
        glmfit.glm("y ~ x | firm + year", e, "binomial", link, bias_correction=False) for e in (d, pd.concat([d, pair]))
    ]
    same(*([*fit.params, *fit.bse] for fit in fits))


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_strong_effects_in_three_ways(link):
    r, (i, j, t) = np.random.default_rng(0), np.indices((14, 14, 6)).reshape(3, -1)
    d = pd.DataFrame({"i": i, "j": j, "t": t, "x": r.normal(size=len(i))})
    level = sum(r.normal(0, 1.5, (14, 14))[a, b] for a, b in ((i, t), (j, t), (i, j)))
    d["y"] = (r.random(len(d)) < expit(d.x / 2 + level)) * 1
    fit = glmfit.glm("y ~ x | i:t + j:t + i:j", d, "binomial", link, bias_correction=False)
    eta = fit.predict(scale="link")
    used = d.loc[eta.index].assign(score=lambda d: fit.family.kernel(eta.to_numpy(), d.y.to_numpy())[1])
    sums = [used.groupby(list(way)).score.sum().abs().max() for way in ("it", "jt", "ij")]
    assert max(*sums, abs(used.score @ used.x)) < 1e-6


def separable(d, sides):
    """By a linear programme in the model with dummies."""
    x, free = pd.get_dummies(d[["x", "z", "a", "b"]], columns=["a", "b"]).to_numpy(float), sides != 0
    count, width = free.sum(), x.shape[1]
    found = optimize.linprog(
        np.r_[np.zeros(width), -np.ones(count)],
        sparse.hstack([-x[free] * sides[free, None], sparse.eye(count)]),
        np.zeros(count),
        np.hstack([x[~free], np.zeros((len(d) - count, count))]),
        np.zeros(len(d) - count),
        [(None, None)] * width + [(0, 1)] * count,
    )
    return round(-found.fun)


@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning", "ignore::glmfit.DataWarning")
@pytest.mark.parametrize("link", ["log", "logit", "probit", "cloglog", "cauchit"])
def test_the_rows_set_aside_are_those_that_can_be_separated(link):
    for seed in range(40):
        r = np.random.default_rng(seed)
        d = pd.DataFrame({"a": r.integers(0, 12, 60), "b": r.integers(0, 8, 60), "x": r.normal(size=60)})
        d["z"] = (r.random(60) < 0.1) * 1.0
        d["y"] = r.poisson(np.exp(d.x / 2 - 1)) if link == "log" else (r.random(60) < expit(d.x)) * 1
        left = 60 - separable(d, -1 * (d.y == 0).to_numpy() if link == "log" else 2 * d.y.to_numpy() - 1)
        options = {"family": "poisson" if link == "log" else "binomial", "link": link, "bias_correction": False}
        if left:
            assert glmfit.glm("y ~ x + z | a + b", d, **options).nobs == left, seed
        else:
            with pytest.raises(DataError, match="complete separation"):
                glmfit.glm("y ~ x + z | a + b", d, **options)


def test_levels_nested_in_clusters_are_not_counted():
    d = panel()
    plain, small = (glmfit.glm("count ~ x | firm + year", d, "poisson", cluster="firm", vcov=v) for v in ("CR0", "CR1"))
    same(small.bse**2 / plain.bse**2, 15 / 14 * 899 / (900 - 1 - 5))


@pytest.mark.parametrize(("after", "dummies"), [("firm", "C(firm)"), ("firm + year", "C(firm) + C(year)")])
def test_cr2_is_that_of_the_model_with_dummies(after, dummies):
    with pytest.warns(DataWarning, match="single cluster"):
        absorbed, dummies = both("count", panel(), "poisson", None, after, dummies, cluster="firm")
    same(*(f.coefficients().to_frame().set_index("term").loc[TERMS, ["std_error", "df"]] for f in (absorbed, dummies)))
    assert np.isfinite(absorbed.marginal_effects().to_frame()[["std_error", "df"]]).all().all()


def test_cr2_allows_for_effects_that_cross_the_clusters(tmp_path):
    fits = both("count", panel(), "poisson", cluster="site")
    same(*(fit.marginal_effects("x").to_frame()[["std_error", "df"]] for fit in fits))
    fits[0].save(tmp_path / "model.json")
    assert str(glmfit.load(tmp_path / "model.json")) == str(fits[0])


def test_one_treated_cluster_is_named():
    d = panel().assign(treated=lambda d: ((d.firm == 0) & (d.year > 2)) * 1)
    with pytest.warns(DataWarning, match="single cluster determines part of treated"):
        glmfit.glm("count ~ treated | firm + year", d, "poisson", cluster="firm")


def test_ppml_needs_robust_errors_and_ignores_units():
    d = panel().assign(value=lambda d: d["count"] * 1234567.891)
    scaled, counts = (glmfit.glm(f"{y} ~ x | firm + year", d, "poisson", cluster="firm") for y in ("value", "count"))
    same([*scaled.params, *scaled.bse], [*counts.params, *counts.bse])
    same(*(fit.marginal_effects().to_frame().p_value for fit in (scaled, counts)))
    with pytest.raises(DataError, match="cluster="):
        glmfit.glm("value ~ x | firm", d, "poisson")


def test_subgroups_keep_the_effects():
    fits = both("count", panel().assign(z=lambda d: (d.z > 0.5) * 1), "poisson")
    same(*(fit.subgroups("z", "g").to_frame()[["estimate", "p_interaction"]] for fit in fits))


def test_overdispersion_is_noticed():
    assert "Overdispersion" in str(glmfit.glm("wild ~ x | firm + year", panel(), "poisson"))
    assert "Overdispersion" not in str(glmfit.glm("count ~ x | firm + year", panel(rows=3000, firms=500), "poisson"))


def test_the_correction_comes_near_the_conditional_logit():
    d = panel(rows=24_000, firms=3000)
    wanted = glmfit.conditional_logit("y ~ x", d, strata="firm").params["x"]
    same(glmfit.logit("y ~ x | firm", d).params, wanted, 0.015)
    assert glmfit.logit("y ~ x | firm", d, bias_correction=False).params["x"] > 1.1 * wanted
    with pytest.raises(DataError, match="conditional_logit"):
        glmfit.logit("y ~ x | pair", d.assign(pair=d.index // 2))


def test_the_correction_passes_over_a_group_that_is_fitted_perfectly():
    d, pair = panel(), pd.DataFrame({"firm": 99, "x": [0, 200], "y": [0, 1]})
    same(*(glmfit.logit("y ~ x | firm", rows).params for rows in (d, pd.concat([d, pair]))))


def test_the_correction_counts_repeated_rows():
    d = panel(firms=100)
    repeated = glmfit.logit("y ~ x | firm + year", d.loc[d.index.repeat(d.w)])
    same(glmfit.logit("y ~ x | firm + year", d, freq_weights="w").params, repeated.params)


def test_effects_add_up_and_reach_only_rows_that_they_determine():
    d = panel().assign(apart=lambda d: d.year + 5 * (d.firm > 7))
    fit = glmfit.glm("count ~ x | firm + apart", d, "poisson")
    effects = fit.fixed_effects().to_frame().set_index(["group", "level"]).estimate
    same(fit.params["x"] * d.x + d.firm.map(effects["firm"]) + d.apart.map(effects["apart"]), fit.predict(scale="link"))
    same(effects["apart"][[0, 5]], 0)
    assert "firm" in str(fit.fixed_effects())
    new = pd.DataFrame({"x": 0, "firm": [0, 99, 0], "apart": [1, 1, 6]})
    with pytest.warns(DataWarning, match="2 rows"):
        assert fit.predict(new).isna().tolist() == [False, True, True]
    with pytest.raises(DataError, match="2 new rows"):
        fit.marginal_effects(new=new)


def test_a_file_names_no_group_unless_asked(tmp_path):
    d, path = panel().assign(firm=lambda d: "secret" + d.firm.astype(str)), tmp_path / "model.json"
    d.loc[d.firm == "secret3", "y"] = 1
    fit = glmfit.logit("y ~ x + g | firm + year:shop", d, cluster="firm")
    fit.save(path)
    assert "secret" not in path.read_text()
    assert str(glmfit.load(path)) == str(fit)
    with pytest.raises(DataError, match="groups=True"):
        glmfit.load(path).predict(d)
    fit.save(path, groups=True)
    for copy in (glmfit.load(path), pickle.loads(pickle.dumps(fit))):
        same(copy.predict(d), fit.predict(d))
        assert copy.fixed_effects().to_frame().equals(fit.fixed_effects().to_frame())
    assert "x" in str(glmfit.compare([fit, glmfit.logit("y ~ x", d)]))


def test_what_would_ignore_the_effects_is_refused():
    d, formula = panel(), "y ~ x + x:year | firm + year"
    fit = glmfit.logit(formula, d)
    for call in (
        *(fit.check, fit.vif, fit.linearity, fit.influence, fit.validate, fit.correct_intercept, fit.plot_boundary),
        lambda: fit.marginal_effects(at="mean"),
        lambda: fit.marginal_effects("year"),
        lambda: fit.risk_ratios("year"),
        lambda: fit.predictions(at={"year": 1}),
        lambda: fit.anova("lr"),
        lambda: fit.trend_test("x"),
        lambda: fit.treatment_effect("x"),
        lambda: glmfit.lr_test(fit, fit),
        lambda: glmfit.logit(formula, d, firth=True),
        lambda: glmfit.logit(formula, d, cluster="firm", correlation="exchangeable"),
        lambda: glmfit.logit(formula, d, vcov="HC3"),
        lambda: glmfit.logit(formula, d, prob_weights="w"),
        lambda: glmfit.glm(formula, d, "binomial", "log"),
    ):
        with pytest.raises(ValueError, match=r"absorbed|not available|not defined|bias-corrected"):
            call()
    for model in (glmfit.multinomial, glmfit.ordinal, glmfit.elastic_net, glmfit.crude_and_adjusted):
        with pytest.raises(FormulaError, match="only logit"):
            model(formula, d)
    for wrong in ("y ~ x | firm | year", "y ~ x | firm^year", "y ~ x | log(firm)", "y ~ x |", "y ~ (1 | firm) | year"):
        with pytest.raises(FormulaError):
            glmfit.logit(wrong, d)
