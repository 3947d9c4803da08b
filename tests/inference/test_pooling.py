"""Pooled fits: against mice, and against Rubin's rules applied by hand to each imputation's own results."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import glmfit
from glmfit.covariance.rubin import d1_df
from tests.support import DATA, dataset, near, simulated

MICE = pd.read_csv(DATA / "mice_values.csv").groupby(["model", "what"])["value"].agg(list)
RIGHT = "~ x + g * flag + z"
MODELS = {
    "logit": lambda data, **more: glmfit.logit("y" + RIGHT, data, **more),
    "probit": lambda data, **more: glmfit.probit("y" + RIGHT, data, vcov="HC1", **more),
    "clustered": lambda data, **more: glmfit.logit("y" + RIGHT, data, cluster="site", **more),
    "gee": lambda data, **more: glmfit.logit("y" + RIGHT, data, cluster="site", correlation="exchangeable", **more),
    "absorbed": lambda data, **more: glmfit.glm("count" + RIGHT + " | site", data, "poisson", **more),
    "negative binomial": lambda data, **more: glmfit.glm("spread" + RIGHT, data, "negative_binomial", **more),
    "survey": lambda data, **more: glmfit.logit("y" + RIGHT, data, survey=glmfit.Survey("w", psu="site"), **more),
    "mixed": lambda data, **more: glmfit.glm("spread" + RIGHT + " + (1 | site)", data, "poisson", **more),
    "multinomial": lambda data, **more: glmfit.multinomial("w" + RIGHT, data, **more),
    "ordinal": lambda data, **more: glmfit.ordinal("w" + RIGHT, data, **more),
    "conditional": lambda data, **more: glmfit.conditional_logit("y" + RIGHT, data, "site", **more),
}
WITH_MEANS = [name for name in MODELS if name != "conditional"]


@pytest.fixture(scope="module")
def by_mice():
    rows, gaps, frames = dataset("pima_missing"), dataset("mice_imputations"), []
    for number in "12345":
        frames.append(rows.fillna(gaps.pivot(index="row", columns="column", values=number)))
    return frames


@pytest.fixture(scope="module")
def incomplete():
    rows, rng = simulated(), np.random.default_rng(5)
    rows["spread"] = rng.negative_binomial(2, 2 / (2 + np.exp(1 + 0.3 * rows.x)))
    return rows.assign(**{name: rows[name].mask(rng.random(len(rows)) < 0.15) for name in ("x", "g", "flag")})


@pytest.fixture(scope="module")
def frames(incomplete):
    return list(glmfit.impute(incomplete, m=4))


def rubin(tables, to=lambda values: values, slope=lambda values: 1):
    """The pooled estimates and errors on the scale that `to` gives, and the share of variance between imputations."""
    found = [table.to_frame() for table in tables]
    values = np.array([to(one["estimate"]) for one in found])
    within = np.mean([(one["std_error"] * slope(one["estimate"])) ** 2 for one in found], axis=0)
    between = (1 + 1 / len(found)) * values.var(axis=0, ddof=1)
    return values.mean(axis=0), np.sqrt(within + between), between / (within + between)


@pytest.mark.parametrize(
    ("family", "formula"), [("binomial", "diabetes ~ glu"), ("gaussian", "glu ~ age"), ("quasipoisson", "npreg ~ age")]
)
def test_coefficients_and_d1_are_those_of_mice(by_mice, family, formula):
    fit = glmfit.glm(formula + " + bmi + bp + skin", by_mice, family)
    found = fit.coefficients().to_frame()
    for column in ("estimate", "std_error", "df", "fmi", "p_value", "conf_low"):
        assert found[column].tolist() == near(MICE[family, column], 1e-5), column
    assert fit.pvalues.tolist() == near(MICE[family, "p_value"], 1e-5)
    test = fit.wald_test("bp = 0, skin = 0").to_frame().iloc[0]
    assert test[["statistic", "df", "df_resid", "p_value"]].tolist() == near(MICE[family, "D1"], 1e-5)
    assert fit.anova().to_frame()["p_value"].tolist() == near(MICE[family, "p_value"][1:], 1e-5)


def test_r_squared_is_that_of_mice(by_mice):
    fit = glmfit.glm("glu ~ age + bmi + bp + skin", by_mice, "gaussian")
    assert [fit.rsquared, fit.rsquared_adj] == near(MICE["gaussian", "r_squared"])


@pytest.mark.parametrize(("m", "complete"), [(2, 1e12), (3, 1e12), (20, 1e12)])
def test_d1_has_the_large_sample_degrees_of_freedom_in_the_limit(m, complete):
    t, r = 2 * (m - 1), 0.4
    expected = 4 + (t - 4) * (1 + (1 - 2 / t) / r) ** 2 if t > 4 else t * 1.5 * (1 + 1 / r) ** 2 / 2
    assert d1_df(m, 2, r, complete) == near(expected)
    assert all(0 < d1_df(m, 2, r, few) < few for few in range(1, 30))


@pytest.mark.parametrize("name", MODELS)
def test_every_model_pools_its_coefficients(frames, name):
    fit, each = MODELS[name](frames), list(map(MODELS[name], frames))
    values, errors, _ = rubin([one.coefficients() for one in each])
    assert (fit.params.tolist(), fit.bse.tolist(), fit.nobs) == (near(values), near(errors), each[0].nobs)
    assert [one.params.tolist() for one in fit.imputations] == [near(one.params.tolist()) for one in each]
    assert "Pooled over 4 imputations" in str(fit) and "FMI" in str(fit)


@pytest.mark.parametrize("name", WITH_MEANS)
def test_averages_are_found_in_each_imputation_and_pooled_on_their_own_scale(frames, name):
    fit, each = MODELS[name](frames), list(map(MODELS[name], frames))
    values, errors, _ = rubin([one.marginal_effects() for one in each])
    found = fit.marginal_effects()
    assert found.to_frame()["estimate"].tolist() == near(values)
    assert found.to_frame()["std_error"].tolist() == near(errors)
    assert np.sqrt(np.diag(found.cov())) == near(errors)
    values, errors, _ = rubin([one.risk_ratios("g") for one in each], np.log, np.reciprocal)
    found = fit.risk_ratios("g").to_frame()
    assert found["estimate"].tolist() == near(np.exp(values))
    assert (found["std_error"] / found["estimate"]).tolist() == near(errors)


def test_each_estimate_keeps_its_clusters_degrees_of_freedom(frames):
    tables = [MODELS["clustered"](one).marginal_effects() for one in frames]
    share, complete = rubin(tables)[2], np.mean([table.to_frame()["df"] for table in tables], axis=0)
    observed = (1 - share) * complete * (complete + 1) / (complete + 3)
    found = MODELS["clustered"](frames).marginal_effects().to_frame()
    assert found["df"].tolist() == near(1 / (share**2 / 3 + 1 / observed))


@pytest.mark.parametrize("name", ["clustered", "survey"])
def test_a_joint_test_keeps_its_allowance_for_few_clusters(frames, name):
    one, copies = MODELS[name](frames[0]), MODELS[name]([frames[0]] * 5)
    own, pooled = (fit.wald_test("x = 0, z = 0, flag = 0").to_frame().iloc[0] for fit in (one, copies))
    assert pooled["statistic"] == near(own["statistic"])
    assert pooled["df_resid"] == near(own["df_resid"] * (own["df_resid"] + 1) / (own["df_resid"] + 3))


def test_contrasts_of_effects_are_pooled_contrasts_and_their_test_is_d1(frames):
    tables = [MODELS["logit"](one).marginal_effects("flag", by="g").contrast("reference") for one in frames]
    effects = MODELS["logit"](frames).marginal_effects("flag", by="g")
    values, errors, _ = rubin(tables)
    assert effects.contrast("reference").to_frame()["std_error"].tolist() == near(errors)
    inverse = np.linalg.inv(np.mean([table.cov() for table in tables], axis=0))
    increase = 1.25 * np.trace(np.cov([table.to_frame()["estimate"] for table in tables], rowvar=False) @ inverse) / 2
    for how in ("reference", "pairwise"):
        test = effects.contrast(how).wald_test().to_frame().iloc[0]
        assert (test["statistic"], test["df"]) == (near(values @ inverse @ values / 2 / (1 + increase)), 2)


@pytest.mark.parametrize("name", ["logit", "clustered"])
def test_predictions_are_pooled_on_the_link_scale(frames, name):
    fit, each = MODELS[name](frames), list(map(MODELS[name], frames))
    for asked in ({}, {"new": frames[0][:5]}, {"by": "g"}):
        values, errors, _ = rubin([one.predictions(**asked) for one in each], logit, lambda p: 1 / (p * (1 - p)))
        found = fit.predictions(**asked).to_frame()
        assert found["conf_low"].tolist() == near(expit(values - stats.t.ppf(0.975, found["df"]) * errors))
        if "by" not in asked:
            assert fit.predict(**asked).tolist() == near(expit(values))


@pytest.mark.parametrize(("name", "groups"), [("absorbed", "| site"), ("mixed", "+ (1 | site)")])
def test_new_rows_get_their_groups_effects_of_every_imputation(frames, name, groups):
    new = frames[0][:5]
    logs = [np.log(MODELS[name](one).predict(new)) for one in frames]
    assert MODELS[name](frames).predict(new).tolist() == near(np.exp(np.mean(logs, axis=0)))
    with pytest.raises(glmfit.DataError, match="pooled over imputations"):
        glmfit.logit(f"y ~ x {groups}", frames).roc(frames[0])


@pytest.mark.parametrize(
    ("question", "term"),
    [(lambda fit: fit.treatment_effect("flag"), "risk difference"), (lambda fit: fit.interaction("g", "flag"), "RERI")],
)
def test_the_questions_of_a_trial_are_pooled(frames, question, term):
    values, errors, _ = rubin([question(MODELS["logit"](one)) for one in frames])
    found = question(MODELS["logit"](frames)).to_frame()
    chosen = found["term"] == term
    assert found["estimate"][chosen].tolist() == near(values[chosen])
    assert found["std_error"][chosen].tolist() == near(errors[chosen])


def test_refits_are_made_in_each_imputation(frames):
    fit = glmfit.logit("y ~ flag + g + x", frames)
    scored = glmfit.logit("y ~ flag + g + x", [one.assign(g=one.g.map({"a": 1, "b": 2, "c": 3})) for one in frames])
    assert fit.trend_test("g").to_frame()["p_value"].item() == near(scored.pvalues["g"])
    crossed = glmfit.logit("y ~ flag * h + g + x", frames)
    found = fit.subgroups("flag", "h").to_frame()
    assert found["conf_low"].tolist() == near(crossed.odds_ratios("flag", by="h").to_frame()["conf_low"].tolist())
    assert found["p_interaction"][0] == near(crossed.pvalues["flag:h[T.lo]"])
    table = glmfit.crude_and_adjusted("y ~ flag + g + x", frames).to_frame().query("term == 'x'")
    alone = glmfit.logit("y ~ x", frames)
    for column in ("conf_low", "fmi"):
        assert table[column].tolist() == near([one.odds_ratios("x").to_frame()[column].item() for one in (alone, fit)])


def test_all_imputations_share_their_knots_and_quartiles(frames):
    fit = glmfit.logit("y ~ rcs(x, 4) + poly(z, 2) + I(x > x.mean())", frames)
    designs = [one.design_matrix() for one in fit.imputations]
    is_observed = frames[0].x.eq(frames[1].x) & frames[0].x.eq(frames[2].x)
    assert is_observed.sum() < len(is_observed)
    assert designs[0][is_observed].equals(designs[2][is_observed])
    # A complete column learns just what it would alone.
    alone = glmfit.logit("y ~ poly(z, 2)", frames[0]).design_matrix()
    assert designs[1][alone.columns].equals(alone)
    assert len({one.risk_ratios("z").to_frame()["contrast"].item() for one in fit.imputations}) == 1


def test_extremes_and_levels_of_one_imputation_are_learned(frames):
    odd = frames[1].copy()
    odd.loc[0, "x"], odd.loc[2, "g"] = 9.0, "d"
    glmfit.glm("size ~ bs(x, df=4)", [frames[0], odd], "gaussian")
    with pytest.warns(glmfit.DataWarning, match="In 1 of the 2 imputations: Aliased") as caught:
        fit = glmfit.glm("size ~ g", [frames[0], odd], "gaussian")
    assert (len(caught), fit.params.isna().tolist()) == (1, [False, False, False, True])
    odd.loc[2, "g"] = "A first level"
    with pytest.raises(glmfit.DataError, match="aliased in some imputations"):
        glmfit.glm("size ~ g", [frames[0], odd], "gaussian")


@pytest.fixture
def partly_separated(endometrial):
    other = endometrial.copy()
    other.loc[other.query("HG == 0").index[0], "NV"] = 1
    return [other, endometrial, other]


def test_mixed_models_are_fitted_alike_too(partly_separated):
    with pytest.warns(glmfit.SeparationWarning, match="1 of the 3 imputations") as caught:
        fit = glmfit.logit("HG ~ NV + EH + (1 | g)", [one.assign(g=one.index % 8) for one in partly_separated])
    assert (len(caught), {one.method for one in fit.imputations}) == (1, {"firth"})


def test_if_one_imputation_is_separated_all_are_fitted_alike(partly_separated):
    with pytest.warns(glmfit.SeparationWarning, match="1 of the 3 imputations") as caught:
        fit = glmfit.logit("HG ~ NV + PI + EH", partly_separated)
    assert (len(caught), [one.method for one in (fit, *fit.imputations)]) == (1, ["firth"] * 4)
    first = glmfit.logit("HG ~ NV + PI + EH", partly_separated[0], firth=True).correct_intercept()
    assert fit.imputations[0].params.tolist() == near(first.params.tolist())
    assert "all are fitted by Firth" in " ".join(str(fit.odds_ratios()).split())
    assert glmfit.logit("HG ~ NV", partly_separated[0]).method == "ml"


def test_infinite_estimates_are_not_pooled(partly_separated):
    with pytest.raises(glmfit.DataError, match=r"Imputation 2 has infinite estimates of NV.*Leave out firth=False"):
        glmfit.logit("HG ~ NV + PI + EH", partly_separated, firth=False)


def test_cautions_are_given_once(frames):
    with pytest.warns(glmfit.ConvergenceWarning) as caught:
        fit = MODELS["logit"](frames, max_iter=1)
    assert (len(caught), fit.converged, fit.bse.isna().all()) == (1, False, True)
    assert "Overdispersion" in str(glmfit.glm("spread ~ x", frames, "poisson"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda one: one[1:], r"rows \(300 and 299\)"),
        (lambda one: one[::-1], "rows' labels"),
        (lambda one: one.drop(columns="u"), r"columns \('u'\)"),
        (lambda one: one.assign(x=one.x.mask(one.z > 1)), "missing values of 'x'"),
        (lambda one: one.assign(flag=one.flag.map({0: "no", 1: "yes"})), "type of 'flag'"),
    ],
)
def test_frames_that_differ_are_refused(frames, change, words):
    with pytest.raises(glmfit.DataError, match=f"Frames 1 and 3 differ in their {words}"):
        MODELS["logit"]([*frames[:2], change(frames[2])])


def test_an_imputed_value_may_decide_the_subset(frames):
    marked = [one.assign(inside=one.x > 0) for one in frames]
    fit = glmfit.logit("y ~ z", marked, subset="inside")
    assert fit.params.tolist() == near(
        np.mean([glmfit.logit("y ~ z", one[one.inside]).params for one in marked], axis=0)
    )
    assert fit.nobs == round(np.mean([one.inside.sum() for one in marked]))
    with pytest.raises(glmfit.DataError, match="different rows of results"):
        fit.predict()


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.roc(),
        lambda fit: fit.check(),
        lambda fit: fit.residuals(),
        lambda fit: fit.validate(),
        lambda fit: fit.history,
        lambda fit: fit.design_matrix(),
        lambda fit: fit.correct_intercept(prevalence=0.1),
        lambda fit: fit.coefficients(ci="profile"),
        lambda fit: fit.anova("lr"),
        lambda fit: glmfit.lr_test(fit, fit),
    ],
)
def test_what_cannot_be_pooled_is_refused(frames, call):
    with pytest.raises(ValueError, match=r"pooled over imputations\. .*(fit\.imputations|wald_test)"):
        call(MODELS["logit"](frames))


def test_calls_that_take_one_frame_say_so(frames, incomplete):
    for data, more in ((frames, {}), (incomplete, {"missing": "impute"})):
        with pytest.raises(glmfit.DataError, match=r"elastic_net\(\) cannot pool"):
            glmfit.elastic_net("y ~ x + z", data, **more)
    with pytest.raises(glmfit.DataError, match="one frame"):
        MODELS["logit"](frames).predict(frames)
    with pytest.raises(glmfit.DataError, match="two or more"):
        MODELS["logit"](frames[:1])
    with pytest.raises(glmfit.DataError, match="imputed already"):
        MODELS["logit"](frames, missing="impute")


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_or_pickled_fit_answers_as_it_did(frames, name, tmp_path):
    fit, path = MODELS[name](frames), tmp_path / "model.json"
    fit.save(path, groups=name in ("absorbed", "mixed"))
    for other in (glmfit.load(path), pickle.loads(pickle.dumps(fit))):
        assert str(other) == str(fit)
        assert other.anova().to_frame()["p_value"].tolist() == near(fit.anova().to_frame()["p_value"].tolist())
        assert np.array(other.predict(frames[0][:50])) == near(np.array(fit.predict(frames[0][:50])))
        if name != "probit":
            assert str(other.ratios()) == str(fit.ratios())
    if name not in ("conditional", "absorbed"):
        ours, theirs = (one.marginal_effects(new=frames[0]).to_frame() for one in (fit, glmfit.load(path)))
        assert theirs["conf_low"].tolist() == near(ours["conf_low"].tolist())


def test_a_saved_pooled_fit_holds_no_group_labels(frames, tmp_path):
    named = [one.assign(site="clinic " + one.site.astype(str)) for one in frames]
    MODELS["absorbed"](named).save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert "clinic" not in text and len(json.loads(text)["model"]["imputations"]) == 4


def test_a_table_of_fits_says_which_is_pooled(frames, incomplete):
    fits = {"Complete": MODELS["logit"](incomplete), "Imputed": MODELS["logit"](frames)}
    for style in ("ratios", "economics"):
        assert "pooled over 4 imputations" in " ".join(str(glmfit.compare(fits, style=style)).split())


def test_describe_averages_its_table(frames):
    asked = {"variables": ["x", "g"], "by": "flag", "survey": glmfit.Survey("w", psu="site")}
    each, table = [glmfit.describe(one, **asked).to_frame() for one in frames], glmfit.describe(frames, **asked)
    found, means = table.to_frame(), np.array([one["mean"].fillna(one["percent"]) for one in each])
    assert found["mean"].fillna(found["percent"]).tolist() == near(means.mean(axis=0))
    within = np.mean([one["se"] ** 2 for one in each], axis=0)
    assert found["se"].tolist() == near(np.sqrt(within + 1.25 * means.var(axis=0, ddof=1)))
    assert "Averaged over 4 imputations" in str(table)


def test_a_summary_points_to_imputation_if_over_a_tenth_is_dropped(data):
    def summary(name, count):
        return str(glmfit.logit("y ~ x", data.assign(**{name: data[name].mask(data.index < count)})))

    assert ["missing='impute'" in summary(*case) for case in (("x", 30), ("x", 31), ("y", 99))] == [False, True, False]


def test_saving_a_separated_pooled_fit_profiles_no_imputation(tmp_path):
    women = glmfit.datasets.load("endometrial")
    with pytest.warns(glmfit.SeparationWarning):
        fit = glmfit.logit("HG ~ NV + PI", [women.assign(PI=women.PI.mask(women.index < 5, k)) for k in (5, 15, 25)])
    fit.save(tmp_path / "model.json")
    loaded = glmfit.load(tmp_path / "model.json")
    assert str(loaded) == str(fit) and str(loaded.odds_ratios()) == str(fit.odds_ratios())
    ours, theirs = loaded.imputations[0], fit.imputations[0]
    assert ours.conf_int(ci="wald").equals(theirs.conf_int(ci="wald"))
    with pytest.raises(glmfit.DataError, match="ci='wald'"):
        ours.conf_int()
