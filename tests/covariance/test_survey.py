"""Survey designs against R's survey package, and what follows from a fit against closed forms."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit

import glmfit
from glmfit import Survey
from tests.support import cell, dataset, near

VALUES, FACTORS, SAMPLE = dataset("survey_values"), dataset("survey_replicates"), dataset("survey")
DATA = SAMPLE.join(FACTORS.iloc[SAMPLE.unit - 1].set_axis(SAMPLE.index).mul(SAMPLE.w, axis=0)).copy()


def replicates(kind):
    return [name for name in FACTORS if name.startswith(f"{kind}.")]


WHOLE = Survey("w", "stratum", "psu")
DESIGNS = {
    "whole": WHOLE,
    "domain": WHOLE,
    "lone": WHOLE,
    "unstratified": Survey("w", psu="unit"),
    "fpc": Survey("w", "stratum", "psu", "population"),
    "rows": Survey("w", "stratum"),
    "jk1": Survey("w", replicates=replicates("jk1"), method="jackknife"),
    "jkn": Survey("w", "stratum", replicates=replicates("jkn"), method="jackknife"),
    "brr": Survey("w", replicates=replicates("brr"), method="brr"),
    "fay": Survey("w", replicates=replicates("fay"), method="brr", fay=0.3),
    "bootstrap": Survey("w", replicates=replicates("bootstrap"), method="bootstrap"),
    "sdr": Survey("w", replicates=replicates("sdr"), method="sdr"),
}
MODELS = {
    "logit": lambda d, **o: glmfit.logit("y ~ x + job", d, **o),
    "gaps": lambda d, **o: glmfit.logit("y ~ x + m", d, **o),
    "probit": lambda d, **o: glmfit.probit("y ~ x + job", d, **o),
    "gaussian": lambda d, **o: glmfit.glm("cost ~ x + job", d, "gaussian", **o),
    "poisson": lambda d, **o: glmfit.glm("count ~ x + job", d, "poisson", exposure="years", **o),
    "gamma": lambda d, **o: glmfit.glm("cost ~ x + job", d, "gamma", "log", **o),
    "ordinal": lambda d, **o: glmfit.ordinal("grade ~ x + job", d, **o),
    "multinomial": lambda d, **o: glmfit.multinomial("grade ~ x + job", d, **o),
}
IN_R = dict(list(VALUES.groupby(["design", "model"])))


@pytest.mark.parametrize(("design", "model"), [key for key in IN_R if key[1] in MODELS])
def test_estimates_and_errors_are_those_of_r(design, model):
    subset = (DATA.x > 0.8) & (DATA.unit != 20) if design == "domain" else None
    if design == "lone":
        with pytest.warns(glmfit.DataWarning, match="Stratum 1 has one sampling unit"):
            fit = MODELS[model](DATA[DATA.unit != 1], survey=WHOLE)
    else:
        fit = MODELS[model](DATA, survey=DESIGNS[design], subset=subset)
    # R fits several classes by a general optimiser, with a numerical curvature.
    rel = 1e-4 if model in ("ordinal", "multinomial") else 1e-6
    assert fit.params.tolist() == near(IN_R[design, model].estimate.tolist(), rel)
    assert fit.bse.tolist() == near(IN_R[design, model].error.tolist(), rel)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gaussian"])
def test_negative_replicate_weights_keep_their_sign(family):
    names, rng = replicates("sdr"), np.random.default_rng(0)
    rows = DATA.assign(**{name: DATA[name].mask(rng.random(len(DATA)) < 0.02, -DATA.w / 2) for name in names})
    x, mean = (
        np.column_stack([np.ones(len(rows)), rows.x]),
        {"binomial": expit, "poisson": np.exp}.get(family, np.array),
    )

    def solved(weights):
        return optimize.root(lambda b: x.T @ (weights * (rows.y - mean(x @ b))), [0, 0], tol=1e-12).x

    deviations = np.array([solved(rows[name]) for name in names]) - solved(rows.w)
    fit = glmfit.glm("y ~ x", rows, family, survey=DESIGNS["sdr"])
    assert fit.bse.tolist() == near(np.sqrt(4 * np.mean(deviations**2, axis=0)))


@pytest.mark.parametrize("model", MODELS)
def test_a_negative_replicate_weight_cancels_a_copy_of_its_row(model):
    names = replicates("sdr")
    first, copy = DATA[:20].copy(), DATA[:20].copy()
    first[names], copy[names] = 1.5 * first[names], -0.5 * copy[names]
    split = pd.concat([first.assign(w=first.w / 2), copy.assign(w=copy.w / 2), DATA[20:]], ignore_index=True)
    ours, whole = (MODELS[model](rows, survey=DESIGNS["sdr"]).bse.tolist() for rows in (split, DATA))
    assert ours == near(whole)


def test_fractions_scales_and_values_give_the_same_designs():
    def errors(design):
        return MODELS["logit"](DATA, survey=design).bse.tolist()

    sizes = DATA.groupby("stratum").psu.transform("nunique")
    shuffled = DATA.sample(frac=1, random_state=0)
    by_values = Survey(shuffled.w, DATA.stratum.astype(str).to_numpy(), shuffled.psu, sizes / DATA.population)
    assert errors(by_values) == near(errors(DESIGNS["fpc"]))
    scales = (1 - 1 / sizes).groupby(DATA.unit).first().tolist()
    assert errors(Survey("w", replicates=replicates("jkn"), method="jackknife", scale=scales)) == near(
        errors(DESIGNS["jkn"])
    )


def test_the_paired_jackknife_has_a_scale_of_one():
    names = {f"r{k}": DATA.w * np.where(DATA.pair == k, 2 * (DATA.unit % 2), 1) for k in range(1, 13)}
    design = Survey("w", "pair", replicates=list(names), method="jackknife")
    fit = glmfit.glm("cost ~ 1", DATA.assign(**names), "gaussian", survey=design)
    gaps = [np.average(DATA.cost, weights=w) - fit.params.item() for w in names.values()]
    assert fit.bse.item() == near(np.linalg.norm(gaps))
    assert "t on 12 degrees" in str(fit)


@pytest.mark.parametrize(
    ("design", "subset", "df"),
    [
        (WHOLE, None, 16),
        (WHOLE, DATA.psu == 1, 16),
        (WHOLE, DATA.stratum > 5, 9),
        (DESIGNS["jk1"], None, 23),
        (DESIGNS["jkn"], None, 16),
        (Survey("w", "stratum", "psu", df=5), None, 5),
    ],
)
def test_t_has_the_degrees_of_freedom_of_the_strata_in_use(design, subset, df):
    fit = glmfit.logit("y ~ x", DATA, survey=design, subset=subset)
    assert fit.pvalues.tolist() == near(2 * stats.t.sf(abs(fit.params / fit.bse), df))


def test_joint_tests_are_the_adjusted_wald_f():
    ((chi2, df),) = IN_R["whole", "chi2"][["estimate", "error"]].to_numpy()
    f, fit = chi2 * (df - 1) / (2 * df), MODELS["logit"](DATA, survey=WHOLE)
    for table in (fit.anova(), fit.wald_test("job[T.b] = 0, job[T.c] = 0"), fit.odds_ratios("job").wald_test()):
        row = table.to_frame().query("df == 2")
        assert row[["statistic", "p_value"]].to_numpy()[0].tolist() == near([f, stats.f.sf(f, 2, df - 1)])
        assert "Adjusted Wald" in str(table)


def test_a_test_of_more_values_than_degrees_of_freedom_is_refused():
    fit = glmfit.logit("y ~ x + C(years)", DATA, survey=WHOLE, subset=DATA.stratum < 3)
    for test in (lambda: fit.wald_test(np.eye(5)[2:]), lambda: fit.odds_ratios("years").wald_test()):
        with pytest.raises(ValueError, match="2 degrees of freedom, too few to test 3"):
            test()
    assert np.isnan(cell(fit.anova(), "p_value", term="C(years)"))
    assert "too few to test" in str(fit.anova())


def test_prevalences_and_a_first_table_are_those_of_r():
    means, options = IN_R["fpc", "means"], {"survey": DESIGNS["fpc"], "subset": DATA.m.notna()}
    found = glmfit.logit("y ~ arm + x", DATA, **options).predictions(by="arm").to_frame()
    assert found.estimate.tolist() == near(means.estimate[2:].tolist())
    assert found.std_error.tolist() == near(means.error[2:].tolist())
    alone = glmfit.logit("y ~ 1", DATA, survey=DESIGNS["fpc"], subset=DATA.m.notna() & (DATA.arm == 1))
    assert cell(alone.predictions(at={}), "std_error") == near(means.error.iloc[3])
    table = glmfit.describe(DATA, ["m", "y"], by="arm", **options).to_frame().iloc[[0, 2]]
    assert (table[["se_0", "se_1"]].to_numpy() / [[1], [100]]).ravel().tolist() == near(means.error.tolist())


def test_a_first_table_gives_the_published_error_and_the_design():
    nhanes = dataset("nhanes2")
    table = glmfit.describe(nhanes, survey=Survey("weight", "stratum", "psu"))
    # Stata's manual, "svy: mean zinc".
    assert [cell(table, name, variable="zinc") for name in ("mean", "se")] == near([87.18207, 0.4944827])
    assert cell(table, "missing_rows", variable="zinc") == nhanes.zinc.isna().sum()
    assert set(table.to_frame().variable) == {"region", "race", "zinc", "diabetes", "highbp", "highlead"}
    assert "62 sampling units (psu) in 31 strata (stratum)" in str(table)
    assert "87.18 (0.49)" in str(table)


def linearised_covariance(statistic):
    """Of any function of the weights, from its numerical derivative in the weight of each unit."""
    step, units = 1e-4, DATA.groupby("unit").stratum.first()
    moved = [[statistic(DATA.w * (1 + s * (DATA.unit == unit))) for s in (step, -step)] for unit in units.index]
    totals = pd.DataFrame([(up - down) / (2 * step) for up, down in moved], units.index).groupby(units)
    return sum(len(own) * own.cov().to_numpy() for _, own in totals)


AVERAGES = {
    "effects": (glmfit.logit, "y ~ x + job + arm", lambda fit: fit.marginal_effects()),
    "curved": (glmfit.logit, "y ~ x * arm + I(x**2) + m", lambda fit: fit.marginal_effects("x", by="arm")),
    "margins": (glmfit.logit, "y ~ x + m", lambda fit: fit.predictions(at={"x": np.linspace(-1, 1, 40)})),
    "ratios": (glmfit.logit, "y ~ x + job + arm", lambda fit: fit.risk_ratios("job", by="arm")),
    "classes": (glmfit.multinomial, "grade ~ x + arm", lambda fit: fit.marginal_effects()),
    "ordered": (glmfit.ordinal, "grade ~ x + arm", lambda fit: fit.predictions(at={"arm": [0, 1]})),
}


@pytest.mark.parametrize(("model", "formula", "ask"), AVERAGES.values(), ids=AVERAGES)
def test_averages_count_the_sampling_of_covariates(model, formula, ask):
    def statistic(weights):
        return ask(model(formula, DATA, prob_weights=weights)).to_frame().estimate.to_numpy()

    want, table = linearised_covariance(statistic), ask(model(formula, DATA, survey=WHOLE))
    assert table.cov().to_numpy() == pytest.approx(want, rel=1e-4, abs=1e-6 * want.max())
    assert "sampling of the covariates" in str(table)


def test_replicates_give_averages_nearly_the_errors_of_linearisation():
    fits = (glmfit.logit("y ~ x + arm", DATA, survey=DESIGNS[name]) for name in ("jkn", "whole"))
    replicated, linear = (fit.predictions(by="arm").to_frame().std_error.tolist() for fit in fits)
    assert replicated == near(linear, 0.02)


def test_effects_that_add_up_to_nothing_are_tested_once():
    fit = glmfit.multinomial("grade ~ x + arm", DATA, survey=WHOLE)
    assert cell(fit.marginal_effects("x").wald_test(), "df") == 2


def test_chosen_rows_are_not_taken_for_sampled_ones():
    fit = glmfit.logit("y ~ x", DATA, survey=WHOLE)
    design = np.column_stack([np.ones(len(DATA)), DATA.x])
    risk = expit(design @ fit.params.to_numpy())
    gradient = np.average(design.T * risk * (1 - risk), axis=1, weights=DATA.w)
    table = fit.predictions(DATA, at={})
    assert cell(table, "std_error") == near(np.sqrt(gradient @ fit.cov_params().to_numpy() @ gradient))
    assert "as fixed" in str(table)
    assert "as fixed" in str(fit.marginal_effects(at="mean"))


def test_an_unadjusted_treatment_effect_is_the_difference_of_domain_means():
    fit = glmfit.logit("y ~ arm", DATA, survey=DESIGNS["fpc"], subset=DATA.m.notna())
    found = fit.treatment_effect("arm")
    assert found.to_frame().query("term == 'risk'").std_error.tolist() == near(IN_R["fpc", "means"].error[2:].tolist())
    assert cell(found, "p_value", term="odds ratio") == near(fit.pvalues["arm"])


@pytest.mark.parametrize("design", ["whole", "brr"])
def test_tables_that_refit_keep_the_design(design):
    options = {"survey": DESIGNS[design], "subset": DATA.years > 1}

    def fit(formula):
        return glmfit.logit(formula, DATA, **options)

    crude = glmfit.crude_and_adjusted("y ~ x + job", DATA, **options)
    assert cell(crude, "p_value", term="x", model="crude") == near(fit("y ~ x").pvalues["x"])
    subgroups = fit("y ~ arm + x").subgroups("arm", ["job"]).to_frame()
    assert subgroups.p_interaction.dropna().iloc[0] == near(
        cell(fit("y ~ arm * job + x").anova(), "p_value", term="arm:job")
    )
    assert cell(fit("y ~ C(years)").trend_test("years"), "p_value") == near(fit("y ~ years").pvalues["years"])


@pytest.mark.parametrize("design", ["fpc", "fay"])
def test_a_saved_fit_has_the_same_tables_and_no_units(design, tmp_path):
    fit = MODELS["logit"](DATA, survey=DESIGNS[design], subset=DATA.years > 1)
    fit.save(tmp_path / "fit.json")
    loaded = glmfit.load(tmp_path / "fit.json")
    for ask in (str, lambda f: f.anova(), lambda f: f.odds_ratios(), lambda f: f.marginal_effects(new=DATA)):
        assert str(ask(loaded)) == str(ask(fit))
    assert "Survey design: " in str(loaded)
    assert loaded._model.covariance.root.shape == (4, 4)


def test_a_dot_leaves_out_the_design():
    rows = DATA[["y", "x", "w", "stratum", *replicates("jkn")]]
    assert list(glmfit.logit("y ~ .", rows, survey=DESIGNS["jkn"]).params.index) == ["Intercept", "x"]


def test_rows_without_weight_stay_in_the_design():
    is_in = DATA.unit != 1
    zeroed = glmfit.logit("y ~ x", DATA.assign(w=DATA.w * is_in), survey=WHOLE)
    assert zeroed.bse.tolist() == near(glmfit.logit("y ~ x", DATA, survey=WHOLE, subset=is_in).bse.tolist())
    assert f"Left out for weight 0: {(~is_in).sum()} rows" in str(zeroed)


def test_a_stratum_that_is_sampled_whole_adds_no_variance():
    fit = glmfit.logit("y ~ C(stratum != 4)", DATA, survey=DESIGNS["fpc"])
    assert fit.bse.iloc[0] == pytest.approx(0, abs=1e-9)


def rare(events):
    """A level in units 1 and 3, with events in the given ones alone."""
    is_rare = DATA.unit.isin([1, 3]) & (DATA.job == "a")
    return DATA.assign(rare=is_rare, y=DATA.y.mask(is_rare & ~DATA.unit.isin(events), 0))


@pytest.mark.parametrize("model", [glmfit.logit, glmfit.multinomial, glmfit.ordinal])
def test_a_separated_replicate_is_named_and_the_errors_are_linearised(model):
    with pytest.warns(glmfit.DataWarning, match=r"no finite maximum in 1 of 24 replicates \('jkn.1'\)"):
        fit = model("y ~ x + rare", rare([1]), survey=DESIGNS["jkn"])
    # A stratified jackknife of a total is its linearised variance.
    assert fit.bse.tolist() == near(model("y ~ x + rare", rare([1]), survey=WHOLE).bse.tolist())
    assert "replicates, linearised" in str(fit)


def test_a_replicate_may_lack_a_level_or_a_class():
    with pytest.warns(glmfit.DataWarning, match="lack a level"):
        fit = glmfit.glm("cost ~ rare", rare([1]), "gaussian", survey=DESIGNS["brr"])
    want = glmfit.glm("cost ~ rare", rare([1]), "gaussian", survey=Survey("w", "pair", "unit"))
    assert fit.bse.tolist() == near(want.bse.tolist())
    for model, label in ((glmfit.ordinal, 0.5), (glmfit.ordinal, 3), (glmfit.multinomial, 3)):
        rows = DATA.assign(grade=DATA.grade.astype(float).mask(rare([]).rare, label))
        with pytest.warns(glmfit.DataWarning, match="no finite maximum"):
            fit = model("grade ~ x", rows, survey=DESIGNS["brr"])
        assert fit.bse.tolist() == near(model("grade ~ x", rows, survey=Survey("w", "pair", "unit")).bse.tolist())


@pytest.mark.parametrize("design", ["whole", "jkn", "fay"])
def test_a_separated_sample_has_firths_estimates_and_wide_intervals(design):
    with pytest.warns(glmfit.SeparationWarning):
        fit, weighted = (
            glmfit.logit("y ~ x + rare", rare([]), **o) for o in ({"survey": DESIGNS[design]}, {"prob_weights": "w"})
        )
    assert fit.params.tolist() == near(weighted.params.tolist())
    assert fit.bse.iloc[-1] > 1
    assert np.isfinite(fit.marginal_effects().to_frame().std_error).all()
    with pytest.warns(glmfit.SeparationWarning):
        limit = glmfit.logit("y ~ x + rare", rare([]), survey=DESIGNS[design], firth=False)
    rest = glmfit.logit("y ~ x", DATA, survey=DESIGNS[design], subset=~rare([]).rare)
    assert limit.bse["x"] == near(rest.bse["x"], 1e-6 if design == "whole" else 0.05)
    assert np.isfinite(cell(limit.marginal_effects("x"), "std_error"))


@pytest.mark.parametrize("design", ["whole", "jkn", "fay"])
def test_a_level_within_one_unit_is_not_given_an_error_of_zero(design):
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = glmfit.logit("y ~ C(unit == 5)", DATA, survey=DESIGNS[design])
    assert any("single sampling unit determines" in str(warning.message) for warning in caught)
    assert fit.bse.iloc[1] > 0.3


def test_a_level_within_one_unit_is_found_among_more_terms_than_degrees_of_freedom():
    with pytest.warns(glmfit.DataWarning, match="single sampling unit determines"):
        fit = glmfit.logit("y ~ C(unit == 2) + x + job + arm", DATA, survey=WHOLE, subset=DATA.stratum < 4)
    assert fit.bse.iloc[1] > 0.3


def test_replicates_that_outnumber_a_domains_units_give_the_variance_of_their_fits():
    rows, formula = DATA[DATA.pair < 4], "y ~ x + job + arm"
    fit = glmfit.logit(formula, DATA, survey=DESIGNS["fay"], subset=DATA.pair < 4)
    gaps = [glmfit.logit(formula, rows, prob_weights=name).params - fit.params for name in replicates("fay")]
    assert fit.bse.tolist() == near(np.sqrt(np.mean(np.square(gaps), axis=0)) / 0.7)


@pytest.mark.parametrize(
    "model",
    [
        lambda **o: glmfit.logit("y ~ x", DATA, firth=True, **o),
        lambda **o: glmfit.glm("count ~ x", DATA, "negative_binomial", **o),
        lambda **o: glmfit.glm("y ~ arm", DATA, "binomial", "log", **o),
        lambda **o: glmfit.logit("y ~ x", DATA, trials="years", **o),
        lambda **o: glmfit.logit("y ~ I(x + 2000) + I((x + 2000) ** 2)", DATA, **o),
        lambda **o: glmfit.one_vs_rest("grade ~ x", DATA, **o),
    ],
    ids=["firth", "theta", "bounded", "trials", "conditioning", "one_vs_rest"],
)
def test_each_replicate_is_fitted_as_the_sample_is(model):
    fit = model(survey=DESIGNS["brr"])
    gaps = [model(prob_weights=name).params - fit.params for name in replicates("brr")]
    # Firth's penalty has its share of the full sample in a replicate, where a fit to that alone has it whole.
    assert fit.bse.tolist() == near(np.sqrt(np.mean(np.square(gaps), axis=0)), 0.03 if fit.method == "firth" else 1e-5)


def test_new_rows_are_judged_under_their_own_design():
    fit = glmfit.logit("y ~ x", DATA, survey=WHOLE)
    with pytest.raises(ValueError, match="design of the new rows"):
        fit.roc(DATA)
    judged = glmfit.assess("y", "risk", DATA.assign(risk=fit.predict(DATA)), survey=WHOLE)

    def area(weights):
        events, others = weights * DATA.y, weights * (1 - DATA.y)
        wins = (np.sign(np.subtract.outer(DATA.x.to_numpy(), DATA.x.to_numpy())) + 1) / 2
        return np.array([events @ wins @ others / events.sum() / others.sum()])

    want = np.sqrt(linearised_covariance(area).item())
    assert [cell(table, "std_error") for table in (fit.roc(), judged.roc())] == near([want, want], 1e-5)


def with_first(**values):
    return DATA.assign(**{name: DATA[name].mask(DATA.index == 0, value) for name, value in values.items()})


JK1 = {"replicates": replicates("jk1"), "method": "jackknife"}
BAD_DATA = [
    (with_first(w=np.nan), WHOLE, "'w' is missing in 1 row.*weight 0"),
    (with_first(w=-1), WHOLE, "0 or more, but 'w' holds -1"),
    (with_first(w=np.inf), WHOLE, "finite"),
    (DATA.assign(w="heavy"), WHOLE, "must be numbers"),
    (DATA.assign(w=0), DESIGNS["jk1"], "weight 0"),
    (with_first(stratum=np.nan), WHOLE, "'stratum' is missing"),
    (with_first(psu=np.nan), WHOLE, "'psu' is missing"),
    (with_first(population=99), DESIGNS["fpc"], "varies within 1"),
    (DATA.assign(population=3), DESIGNS["fpc"], "population of 3, fewer than its 4"),
    (DATA.assign(population=1), DESIGNS["fpc"], "whole population"),
    (DATA, Survey("w", "unit", "psu"), "no degrees of freedom"),
    (DATA.assign(x=DATA.x.where(DATA.unit == 5)), WHOLE, "one sampling unit"),
    (DATA.assign(x=DATA.x.where(DATA.unit == 5)), DESIGNS["fay"], "one sampling unit"),
    (with_first(**{"jk1.3": np.nan}), DESIGNS["jk1"], "'jk1.3' is missing"),
    (with_first(**{"jk1.3": -np.inf}), DESIGNS["jk1"], "must be finite"),
    (with_first(w=0), DESIGNS["jk1"], "rows whose own weight is 0"),
    (DATA.assign(w=100 * DATA.w), DESIGNS["jk1"], "If they are factors"),
    (DATA, Survey("w", replicates=replicates("jkn"), method="jackknife"), "within strata"),
    (DATA, Survey("w", replicates=replicates("fay"), method="brr"), "0.49 times the right variance"),
    (DATA, Survey("w", replicates=replicates("sdr"), method="bootstrap"), "Check method="),
    (DATA, Survey("w", "job", **JK1), "one stratum at a time"),
]


@pytest.mark.parametrize(("rows", "design", "message"), BAD_DATA, ids=[case[2] for case in BAD_DATA])
def test_a_faulty_design_is_refused(rows, design, message):
    with pytest.raises(glmfit.DataError, match=message):
        glmfit.logit("y ~ x", rows, survey=design)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"method": "brr"}, "replicates="),
        ({"replicates": ["a", "b"]}, "method"),
        ({"replicates": "rep", "method": "brr"}, "two or more columns"),
        ({"psu": ["school", "class"]}, "give the first"),
        ({"df": 0}, "df="),
        (JK1 | {"psu": "psu"}, "leave out psu="),
        (JK1 | {"fay": 0.5}, "fay="),
        (JK1 | {"scale": [1, 2]}, "each of the 24"),
        (JK1 | {"method": "brr", "fay": 1}, "below 1"),
    ],
)
def test_parts_that_make_no_design_are_refused(parts, message):
    with pytest.raises(ValueError, match=message):
        Survey("w", **parts)


@pytest.mark.parametrize(
    "option",
    [{"cluster": "unit"}, {"prob_weights": "w"}, {"freq_weights": "years"}, {"vcov": "HC1"}, {"correlation": "ar1"}],
)
def test_options_that_conflict_with_a_design_are_named(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))}= does not go with survey="):
        glmfit.logit("y ~ x", DATA, survey=WHOLE, **option)


def test_what_a_design_cannot_serve_is_refused():
    fit, small = (glmfit.logit(formula, DATA, survey=WHOLE) for formula in ("y ~ x + job", "y ~ x"))
    assert np.isnan(fit.aic)
    for call in (lambda: glmfit.lr_test(small, fit), lambda: fit.conf_int(ci="profile"), lambda: fit.anova("lr")):
        with pytest.raises(ValueError, match="sampling weights"):
            call()
    for call in (fit.validate, lambda: glmfit.logit("y ~ x | job", DATA, survey=WHOLE)):
        with pytest.raises(ValueError, match="survey"):
            call()
    with pytest.raises(TypeError, match="takes a design"):
        glmfit.logit("y ~ x", DATA, survey="w")
    with pytest.raises(NotImplementedError, match="survey="):
        glmfit.logit("y ~ x", pytest.importorskip("dask.dataframe").from_pandas(SAMPLE, 2), survey=WHOLE)
