"""What a fit to imputations takes as its design, its frames and its new rows, and what it says of them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import glmfit
from glmfit import DataError, DataWarning, Survey
from tests.support import near, simulated


def words(printed):
    return " ".join(str(printed).split())


@pytest.fixture(scope="module")
def rows():
    whole = simulated()[["y", "x", "z", "g", "h", "flag", "site", "w", "count"]]
    return whole.assign(x=whole.x.mask(np.arange(len(whole)) % 3 == 0))


@pytest.fixture(scope="module")
def imputed(rows):
    return glmfit.impute(rows, m=3)


AVERAGES = [
    lambda fit, **more: fit.predictions(at={"flag": [0, 1]}, **more),
    lambda fit, **more: fit.marginal_effects(**more),
    lambda fit, **more: fit.risk_ratios("flag", **more),
]


@pytest.mark.parametrize("average", AVERAGES)
def test_averages_take_imputations_as_new_rows(imputed, average):
    fit = glmfit.logit("y ~ x + flag", imputed)
    for new in (imputed, list(imputed)):
        pd.testing.assert_frame_equal(average(fit, new=new).to_frame(), average(fit).to_frame())
    with pytest.raises(DataError, match="pooled over 3 imputations, and new= has 2"):
        average(fit, new=imputed[:2])


def test_each_imputations_model_is_averaged_in_its_own_frames_groups(imputed):
    fit = glmfit.glm("z ~ x", imputed, "gaussian")
    each = [one.predict(frame).groupby(frame.g).mean() for one, frame in zip(fit.imputations, imputed)]
    table = fit.predictions(imputed, by="g")
    assert table.to_frame()["estimate"].tolist() == near(np.mean(each, axis=0))
    assert "g is not in the model" in words(table)
    with pytest.raises(glmfit.FormulaError, match="pass the imputations as new="):
        fit.predictions(by="g")


@pytest.mark.parametrize("average", AVERAGES)
def test_an_average_counts_the_new_rows_that_it_leaves_out(rows, imputed, average):
    fit, note = glmfit.logit("y ~ x + flag", rows), "Left out for missing values: 100 of 300 new rows."
    assert note in words(average(fit, new=rows))
    assert "new rows." not in words(average(fit, new=rows.dropna())).replace("over the new rows.", "")
    with pytest.warns(DataWarning, match="pass imputations"):
        assert note in words(average(glmfit.logit("y ~ x + flag", imputed), new=rows))


def test_a_penalised_average_counts_them_too(rows):
    assert "100 of 300 new rows" in words(glmfit.elastic_net("y ~ x + z", rows).marginal_effects(new=rows))


@pytest.mark.parametrize("has_new", [False, True])
def test_a_model_without_variables_has_no_groups(rows, has_new):
    with pytest.raises(glmfit.FormulaError, match=r"no variables.*'y ~ g', or call describe"):
        glmfit.logit("y ~ 1", rows).predictions(rows if has_new else None, by="g")


@pytest.mark.parametrize("kind", [lambda imputed: imputed, list])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("w", lambda d: glmfit.logit("y ~ z", d, survey=Survey("w"))),
        ("g", lambda d: glmfit.logit("y ~ z", d, survey=Survey("w", "g"))),
        ("site", lambda d: glmfit.logit("y ~ z", d, survey=Survey("w", psu="site"))),
        ("site", lambda d: glmfit.describe(d, ["z"], survey=Survey("w", psu="site"))),
        ("site", lambda d: glmfit.logit("y ~ z", d, cluster="h:site")),
        ("site", lambda d: glmfit.conditional_logit("y ~ z", d, "site")),
        ("site", lambda d: glmfit.glm("count ~ z | site", d, "poisson")),
        ("site", lambda d: glmfit.logit("y ~ z + (1 | site)", d)),
        ("w", lambda d: glmfit.logit("y ~ z", d, prob_weights="w")),
        ("w", lambda d: glmfit.logit("y ~ z", d, freq_weights="w")),
        ("w", lambda d: glmfit.crude_and_adjusted("y ~ z", d, var_weights="w")),
    ],
)
def test_an_imputed_design_is_refused(rows, name, call, kind):
    imputed = glmfit.impute(rows.assign(**{name: rows[name].mask(rows.index % 15 == 0)}), m=2, sweeps=1)
    with pytest.raises(DataError, match=f"'{name}' was imputed, so it cannot give"):
        call(kind(imputed))


@pytest.mark.parametrize("weigh", [lambda p, flag: np.where(flag, 1 / p, 1 / (1 - p)), lambda p, flag: p.mask(flag, 1)])
def test_weights_and_scores_may_be_found_in_each_frame(imputed, weigh):
    frames = [one.assign(p=glmfit.logit("flag ~ x + z", one).predict()) for one in imputed]
    frames = [one.assign(ipw=weigh(one.p, one.z > -0.5), s=(one.x - one.x.mean()) / one.x.std()) for one in frames]
    each = [glmfit.logit("y ~ p + s", one, prob_weights="ipw").params for one in frames]
    assert glmfit.logit("y ~ p + s", frames, prob_weights="ipw").params.tolist() == near(np.mean(each, axis=0))


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (lambda one: one.sample(frac=1, random_state=0).reset_index(drop=True), "rows: no column agrees"),
        (lambda one: one.sample(frac=1, replace=True, random_state=0).reset_index(drop=True), "rows: no column"),
        (lambda one: one.assign(z=one.z.to_numpy()[::-1]), "order of 'z'"),
        (lambda one: one.assign(z=one.z * 1.01), "scale of 'z'"),
        (lambda one: one.assign(x=one.x * 12), "scale of 'x'"),
        (lambda one: one.assign(x=one.x - 3), "scale of 'x'"),
        (lambda one: one.assign(flag=1 - one.flag), "scale of 'flag'"),
    ],
)
def test_frames_of_other_rows_or_units_are_refused(imputed, change, text):
    with pytest.raises(DataError, match=f"Frames 1 and 2 differ in their {text}"):
        glmfit.logit("y ~ x + z + flag", [imputed[0], change(imputed[1])])


def test_copies_of_one_frame_are_called_that(imputed):
    fit = glmfit.logit("y ~ x", [imputed[0]] * 5)
    assert all("5 frames are copies of one" in words(table) for table in (fit, fit.anova()))
    assert "copies" not in words(glmfit.logit("y ~ z", list(imputed)))


@pytest.mark.parametrize("labels", [np.arange(300)[::-1], np.zeros(300, int)])
def test_only_the_imputed_values_in_use_are_counted(rows, labels):
    imputed = glmfit.impute(rows.set_axis(labels), m=2)
    assert "(values imputed: x 40)" in words(glmfit.logit("y ~ x", imputed, subset=np.arange(300) < 120))
    assert "values imputed" not in words(glmfit.logit("y ~ x", imputed, subset=rows.x.notna().to_numpy()))


def test_every_table_says_what_the_imputations_did_not_know(imputed):
    fit = glmfit.logit("y ~ x * flag", imputed)
    for table in (fit, fit.anova(), fit.marginal_effects(), fit.predictions(by="flag"), fit.wald_test("x")):
        assert "did not allow for x × flag" in words(table)


def test_subgroups_need_imputations_that_allow_for_them():
    rng = np.random.default_rng(1)
    trial = pd.DataFrame({"x": rng.integers(2, size=2000) * 1.0, "g": rng.integers(2, size=2000)})
    trial["y"] = rng.binomial(1, expit(1.5 * trial.x * trial.g - 0.7))
    truth = glmfit.logit("y ~ x", trial).subgroups("x", "g").to_frame()["estimate"]
    trial["x"] = trial.x.mask(rng.random(2000) < 0.5)
    plain = glmfit.impute(trial, m=3)
    with pytest.raises(DataError, match="'x' was imputed as if the effect of x were the same"):
        glmfit.logit("y ~ x", plain).subgroups("x", "g")
    assert "pull it towards none" in words(glmfit.logit("y ~ x", list(plain)).subgroups("x", "g"))
    table = glmfit.logit("y ~ x", glmfit.impute(trial, model=glmfit.logit("y ~ x * g", trial))).subgroups("x", "g")
    assert table.to_frame()["estimate"].tolist() == pytest.approx(truth.tolist(), rel=0.25)
    assert "did not allow" not in words(table)


@pytest.mark.parametrize("unmeasured", ["a", "b", "c"])
@pytest.mark.parametrize("how", ["labels", "cluster", "number", "two values", "model"])
def test_a_study_that_never_measured_a_column_is_drawn_like_the_others(unmeasured, how):
    rng = np.random.default_rng(0)
    pooled = pd.DataFrame({"study": np.repeat(["a", "b", "c"], 500), "told": rng.normal(size=1500)})
    true, is_gap = pooled.told + rng.normal(size=1500) / 2, pooled.study == unmeasured
    true = (true > 0) * 1.0 if how == "two values" else true
    pooled = pooled.assign(measured=true.mask(is_gap), y=true + rng.normal(size=1500))
    pooled = pooled.assign(study=is_gap * (1 + rng.random(1500))) if how == "number" else pooled
    options = {"cluster": "study"} if how == "cluster" else {}
    if how == "model":
        options = {"model": glmfit.glm("y ~ measured", pooled, "gaussian")}
    text = f"measured is never observed at some values of {'the clusters' if how == 'cluster' else 'study'}"
    with pytest.warns(DataWarning, match=text):
        imputed = glmfit.impute(pooled, m=5, **options)
    assert [one.measured[is_gap].mean() for one in imputed] == pytest.approx([true[is_gap].mean()] * 5, abs=0.1)
    assert text in words(imputed) and text in words(glmfit.glm("y ~ measured", imputed, "gaussian"))


@pytest.mark.parametrize("name", ["w", "z"])
def test_numbers_stored_as_text_are_not_taken_for_complete_labels(rows, name):
    with pytest.raises(DataError, match=rf"'{name}' looks like numbers.*pd\.to_numeric"):
        glmfit.impute(rows.assign(**{name: rows[name].astype(str).mask(rows.z > 1, ".")}))


def test_the_number_of_imputations_is_an_option_of_impute(rows):
    with pytest.raises(TypeError, match=r"glmfit\.impute\(data, m="):
        glmfit.logit("y ~ x", rows, missing="impute", m=5)
