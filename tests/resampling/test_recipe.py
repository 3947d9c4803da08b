"""Validation repeats the whole recipe. Each value is rms's, or comes from ordinary fits to the resampled frames."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit

import glmfit
from tests.support import cell, dataset, near, simulated


def optimisms(table, terms=("auc", "slope", "brier")):
    return [cell(table, "optimism", term=term) for term in terms]


def first_draw(frame, seed):
    return frame.iloc[np.random.default_rng(seed).integers(len(frame), size=len(frame))].reset_index(drop=True)


def quietly(call, *args, **options):
    with warnings.catch_warnings(action="ignore", category=glmfit.DataWarning):
        return call(*args, **options)


def brier(fit, rows):
    return ((rows.y - quietly(fit.predict, rows)) ** 2).mean()


def test_optimism_as_in_rms():
    """rms::validate(lrm(...), B=40), with its sample() giving these resamples. It reports Dxy = 2 AUC − 1."""
    fit = glmfit.logit("diabetes ~ glu + bmi + ped + age + bp + skin", dataset("pima"))
    assert optimisms(fit.validate(repeats=40)) == near([0.0199863461157 / 2, 0.0732846768525, -0.0089113331946])


def test_knots_are_placed_again_as_by_lrm_on_each_resample():
    fit = glmfit.logit("diabetes ~ rcs(glu, 4) + rcs(age, 3) + bmi", dataset("pima"))
    table = fit.validate(repeats=40)
    assert optimisms(table) == near([0.0095980692731, 0.0706865853525, -0.0081394118439])
    assert "Learned again in each: knots" in str(table)


@pytest.mark.parametrize(
    "terms",
    [
        "bs(x, df=5) * h",
        "ns(center(x), df=3) + cr(z, df=3, constraints='center')",
        "I(x > x.median()) + m.fillna(m.mean())",
        "x + C(site, min_count=15)",
        "C(site, Sum, min_count=15) + C(m > 0, missing='unknown')",
    ],
)
def test_one_resample_by_hand(data, terms):
    data = data.assign(m=data.z.mask(data.index < 60))
    fit, drawn = glmfit.logit(f"y ~ {terms}", data), first_draw(data, 3)
    again = glmfit.logit(f"y ~ {terms}", drawn)
    assert optimisms(fit.validate(repeats=1, seed=3), ["brier"]) == near([brier(again, drawn) - brier(again, data)])
    assert fit.predict(data).tolist() == near(fit.predict().tolist())


def test_knots_of_a_resample_count_frequency_weights(data):
    formula = "y ~ rcs(x, 4) + I(z > z.median())"
    drawn = data.assign(w=np.random.default_rng(3).multinomial(data.w.sum(), data.w / data.w.sum()))
    again = glmfit.logit(formula, drawn, freq_weights="w")
    on_draw, on_all = (quietly(again.calibration, rows).brier for rows in (drawn, data))
    table = glmfit.logit(formula, data, freq_weights="w").validate(repeats=1, seed=3)
    assert optimisms(table, ["brier"]) == near([on_draw - on_all])


def test_theta_is_estimated_again():
    frame = dataset("quine")[::4].reset_index(drop=True)
    losses = []
    for i in frame.index:
        again = glmfit.glm("Days ~ Eth", frame.drop(i), "negative_binomial")
        mean = again.predict(frame[i : i + 1]).item()
        losses.append(-stats.nbinom.logpmf(frame.Days[i], again.theta, again.theta / (again.theta + mean)))
    fit = glmfit.glm("Days ~ Eth", frame, "negative_binomial")
    table = fit.validate("cv", folds=len(frame))
    assert cell(table, "estimate", term="log_loss") == near(np.mean(losses), 1e-5)
    assert cell(table, "apparent", term="log_loss") == near(-fit.llf / len(frame))


@pytest.mark.parametrize("choice", ["min", "1se", 0.03])
def test_the_penalty_is_chosen_again(data, choice):
    formula, options = "y ~ ns(x, df=3) + z + u + g", {"alpha": [0.1, 0.06, 0.03, 0.01, 0.003], "folds": "fold"}
    data = data.assign(fold=data.index % 4)
    drawn = first_draw(data, 5)
    again = glmfit.elastic_net(formula, drawn, **options).at(choice)
    fit = pickle.loads(pickle.dumps(glmfit.elastic_net(formula, data, **options).at(choice)))
    table = fit.validate(repeats=1, seed=5)
    assert optimisms(table, ["brier"]) == near([brier(again, drawn) - brier(again, data)], 1e-5)
    assert ("The penalty is held" in " ".join(str(table).split())) == (choice == 0.03)


def test_copies_of_a_row_do_not_talk_a_lasso_into_noise():
    rng = np.random.default_rng(1)
    noise = pd.DataFrame(rng.normal(size=(80, 40))).add_prefix("x").assign(y=np.arange(80) % 2)
    table = glmfit.elastic_net("y ~ .", noise, alpha=[0.3, 0.1, 0.03, 0.01], folds=4).validate(repeats=8)
    # With copies in different folds, the resamples pick small penalties, and this is −0.22.
    assert cell(table, "optimism", term="log_loss") > -0.1


@pytest.mark.parametrize("term", ["g", "C(g, Treatment('lone'))", "C(g, Sum)", "C(g, Treatment('c'))"])
def test_a_level_that_a_fold_lacks_has_the_average_effect(term):
    frame = simulated(30)
    frame.loc[0, "g"] = "lone"
    predicted = [frame["size"][1:].mean()]
    predicted += [frame["size"].drop(i)[frame.g == frame.g[i]].mean() for i in frame.index[1:]]
    table = glmfit.glm(f"size ~ {term}", frame, "gaussian").validate("cv", folds=30)
    assert cell(table, "estimate", term="rmse") == near(np.sqrt(np.mean((frame["size"] - predicted) ** 2)))
    assert "1 of the refits lacked a level" in str(table)


@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning")
@pytest.mark.parametrize("model", [glmfit.multinomial, glmfit.ordinal, glmfit.one_vs_rest])
def test_a_class_that_a_fold_lacks_counts_half_an_observation(model):
    k = np.repeat([0, 1, 2], [12, 1, 7])
    counts = np.bincount(k)
    own = np.where(k == 1, 0.5 / (19 + 1.5), (counts[k] - 1) / 19)
    table = model("k ~ 1", {"k": k}).validate("cv", folds=20)
    assert cell(table, "estimate", term="log_loss") == near(-np.log(own).mean(), 1e-5)


def test_a_lone_event_leaves_no_nan():
    y = np.arange(20) == 0
    table = glmfit.logit("y ~ 1", {"y": y}).validate("cv", folds=20)
    assert cell(table, "estimate", term="log_loss") == near(-np.log(np.where(y, 0.5 / 20, 18 / 19)).mean())
    counts = glmfit.glm("y ~ 1", {"y": 3 * y}, "poisson").validate("cv", folds=20)
    assert np.isfinite(counts.to_frame().estimate).all()


@pytest.mark.parametrize(
    "fitted",
    [
        lambda d: glmfit.ordinal("w ~ x + rare", d),
        lambda d: glmfit.logit("y ~ x + rare", d, firth=False),
        lambda d: glmfit.glm("y ~ rare", d, "binomial", "log"),
        lambda d: glmfit.elastic_net("k ~ x + rare", d, "multinomial", alpha=[0.1, 0.01], folds=3),
    ],
)
def test_separated_resamples_have_moderate_losses(data, fitted):
    rows = [data.index[(data.w == w) & (data.y == y)][0] for w, y in ((1, 0), (3, 1), (3, 0))]
    fit = fitted(data.assign(rare=data.index.isin(rows), k=data.y.mask(data.index < 3, 2)))
    assert -0.08 < cell(fit.validate(repeats=25), "optimism", term="log_loss") < 0.01


def test_knots_that_a_resample_cannot_place_are_kept(data):
    few = data.assign(x=np.where(data.index < 297, data.w, data.index - 290))
    table = quietly(glmfit.glm, "size ~ rcs(x, 4)", few, "gaussian").validate(repeats=20)
    assert "kept the fit's" in " ".join(str(table).split()) and np.isfinite(table.to_frame().estimate).all()


def test_the_corrected_calibration_curve_by_hand(data):
    formula = "y ~ x + z + g + u"
    fit, drawn = glmfit.logit(formula, data), first_draw(data, 2)
    found, again = fit.calibration(bootstrap=1, seed=2), glmfit.logit(formula, drawn)
    knots = np.quantile(logit(found.curve.predicted), [0, 1 / 3, 2 / 3, 1]).tolist()

    def curve(model, rows):
        spline = glmfit.logit(f"y ~ rcs(lp, {knots})", rows.assign(lp=model.predict(rows, "link")))
        return quietly(spline.predict, {"lp": logit(found.smooth.predicted)}).to_numpy()

    expected = curve(fit, data) - (curve(again, drawn) - curve(again, data))
    assert found.smooth.corrected.to_numpy() == near(expected.clip(0, 1), 1e-5)
    validated = fit.validate(repeats=1, seed=2)
    assert cell(found, "corrected", term="slope") == near(cell(validated, "estimate", term="slope"))
    with pytest.raises(ValueError, match="own rows"):
        fit.calibration(data, bootstrap=5)


def test_each_class_has_a_corrected_curve(data):
    fit = glmfit.multinomial("w ~ x + z + g", data)
    found = fit.calibration(bootstrap=3)
    assert found.smooth.groupby("outcome").corrected.count().tolist() == [100] * 3
    alone = fit.calibration(outcome=2, bootstrap=3)
    assert found.smooth.query("outcome == 2").corrected.tolist() == near(alone.smooth.corrected.tolist())


@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning")
@pytest.mark.parametrize("seed", range(4))
def test_a_separated_resample_has_the_fit_of_its_rows(seed):
    data, formula = glmfit.datasets.load("endometrial"), "HG ~ NV + PI + EH"
    drawn = first_draw(data, seed)
    again, table = glmfit.logit(formula, drawn), glmfit.logit(formula, data).validate(repeats=1, seed=seed)
    assert "1 of the refits were separated" in " ".join(str(table).split())
    gap = again.calibration().log_loss - again.calibration(data).log_loss
    assert cell(table, "optimism", term="log_loss") == near(gap, 1e-5)
