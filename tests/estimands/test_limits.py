"""Predictions and effects where some estimates are infinite."""

import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.optimize import linprog

import glmfit
from glmfit.models.ordinal.predictor import CumulativePredictor
from glmfit.models.predictor import without_limit
from tests.support import cell, near


def separated(call, *args, **options):
    with pytest.warns(glmfit.SeparationWarning):
        return call(*args, **options, firth=False)


def quietly(call, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", glmfit.DataWarning)
        return call(*args, **options)


def reloaded(fit, folder):
    fit.save(folder / "model.json")
    return glmfit.load(folder / "model.json")


@pytest.fixture
def trial(data):
    """Three centres have no events, the reference among them."""
    return data.assign(y=data.y * ~data.site.isin([0, 5, 6]), count=data["count"] * ~data.site.isin([0, 5, 6]))


@pytest.mark.parametrize(
    ("outcome", "family", "link"),
    [
        ("y", "binomial", "logit"),
        ("y", "binomial", "probit"),
        ("y", "binomial", "cloglog"),
        ("count", "poisson", "log"),
    ],
)
def test_centres_without_events_add_zeros_to_an_average(trial, outcome, family, link, tmp_path):
    formula, live = f"{outcome} ~ flag + x + I(z**2) + C(site)", ~trial.site.isin([0, 5, 6])
    fit, rest = separated(glmfit.glm, formula, trial, family, link), glmfit.glm(formula, trial[live], family, link)
    numbers = ["estimate", "std_error"]
    for model, new in ((fit, None), (reloaded(fit, tmp_path), trial)):
        for call, scale in [
            (lambda f, new: f.marginal_effects(["flag", "x", "z"], new=new), live.mean()),
            (lambda f, new: f.predictions(new, at={"flag": [0, 1]}), live.mean()),
            (lambda f, new: f.risk_ratios("flag", new=new), 1),
        ]:
            want = scale * call(rest, None).to_frame()[numbers].to_numpy()
            assert call(model, new).to_frame()[numbers].to_numpy() == near(want, 1e-5)
    ours, theirs = (f.plot_effect("flag", ax=Figure().subplots()).lines[0].get_ydata() for f in (fit, rest))
    assert list(ours) == near(list(theirs * live.mean()), 1e-5)


def test_a_limit_has_no_interval_of_zero_width():
    frame = pd.DataFrame({"g": list("aabbcccc"), "y": [0, 0, 1, 1, 0, 1, 1, 1]})
    fit = separated(glmfit.logit, "y ~ g", frame)
    effects, risks = fit.marginal_effects().to_frame(), fit.predictions(by="g").to_frame()
    assert list(effects.estimate) == near([1, 0.75]) and list(effects.std_error) == near([np.nan, (3 / 64) ** 0.5])
    assert effects.loc[0, ["p_value", "conf_low", "conf_high"]].isna().all()
    assert list(risks.estimate) == near([0, 1, 0.75]) and list(risks.conf_high.isna()) == [True, True, False]
    assert list(fit.risk_ratios().to_frame().estimate) == [np.inf, np.inf]


@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_the_gap_of_a_complete_separation_has_no_limit(origin, tmp_path):
    fit = separated(glmfit.logit, "y ~ x", {"x": origin + np.array([1.0, 2, 3, 7, 8, 9]), "y": [0, 0, 0, 1, 1, 1]})
    new, want = {"x": origin + np.array([-5, 2.5, 3, 3.5, 5, 6.5, 7, 20])}, [0, 0, 0, np.nan, np.nan, np.nan, 1, 1]
    for model in (fit, reloaded(fit, tmp_path)):
        for call in (model.predict, lambda at, model=model: model.predictions(at=at).to_frame().estimate):
            with pytest.warns(glmfit.DataWarning, match="NaN"):
                assert list(call(new)) == near(want)


def test_a_slope_on_the_threshold_is_infinite():
    fit = separated(glmfit.logit, "y ~ x", {"x": [1.0, 2, 3, 3, 4, 5], "y": [0, 0, 0, 1, 1, 1]})
    assert cell(fit.marginal_effects(), "estimate") == np.inf


def test_limits_are_those_on_which_all_directions_agree(tmp_path):
    rng = np.random.default_rng(0)
    frame, new = (pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc")) for n in (40, 150))
    fit = separated(glmfit.logit, "y ~ a + b + c", frame.assign(y=frame.a + frame.b > 0))
    faces = np.c_[np.ones(40), frame] * np.sign(frame.a + frame.b).to_numpy()[:, None]

    def always_rises(row):
        return linprog(row, -faces, np.zeros(40), bounds=(-1, 1)).fun > -1e-9

    want = [1 if always_rises(row) else 0 if always_rises(-row) else np.nan for row in np.c_[np.ones(150), new]]
    assert list(quietly(fit.predict, new)) == near(want) and 0 < np.isnan(want).sum() < 75
    assert list(fit.predict(frame)) == list(fit.predict())
    saved = quietly(reloaded(fit, tmp_path).predict, new)
    assert (saved.isna() | (saved == want)).all()
    # The saved faces are the signs of single coefficients, and hold nothing of any row.
    assert (np.count_nonzero(reloaded(fit, tmp_path)._model.separation.faces, axis=1) == 1).all()


@pytest.mark.parametrize("model", [glmfit.multinomial, glmfit.one_vs_rest, glmfit.ordinal])
@pytest.mark.parametrize("only", [0, 2])
def test_a_level_with_one_class(data, model, only):
    frame = data.assign(k=np.where(data.g == "c", only, data["count"].clip(0, 2)))
    fit, live = separated(model, "k ~ x + flag + g", frame), frame.g != "c"
    rest = model("k ~ x + flag + g", frame[live])
    found, want = (f.marginal_effects(["x", "flag"]).to_frame()[["estimate", "std_error"]] for f in (fit, rest))
    assert found.to_numpy() == near(want.to_numpy() * live.mean(), 1e-5)
    assert list(fit.predictions(at={"g": "c"}).to_frame().estimate) == list(np.eye(3)[only])
    assert fit.predictions(frame).to_frame().estimate.to_numpy() == near(fit.predict().to_numpy().ravel())


@pytest.mark.parametrize("model", [glmfit.multinomial, glmfit.ordinal])
def test_a_class_that_is_ruled_out_in_a_gap(model):
    fit = separated(model, "k ~ x", {"x": [1.0, 2, 5, 6, 9, 10], "k": [0, 0, 1, 1, 2, 2]})
    want = [[1, 0, 0], [np.nan, np.nan, 0], [0, 1, 0], [0, np.nan, np.nan]]
    assert quietly(fit.predict, {"x": [0, 3, 5.5, 8]}).to_numpy() == near(np.array(want))


def test_two_infinite_terms_that_pull_both_ways(data):
    frame = data.assign(flag=data.flag * (data.g != "c"))
    fit = separated(glmfit.logit, "y ~ flag + g", frame.assign(y=(frame.y | frame.flag) * (frame.g != "c")))
    with pytest.warns(glmfit.DataWarning, match="no limit"):
        assert list(fit.marginal_effects().to_frame().estimate.isna()) == [True, False, True]


def test_cuts_that_their_order_settles_have_the_limits_found_one_by_one(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(340, 3)), columns=["a", "b", "c"])
    frame["k"] = np.digitize(frame.a + frame.b - frame.c, [-1.5, -0.5, 0.5, 1.5])
    fit = separated(glmfit.ordinal, "k ~ a + b + c", frame[:40])
    found = quietly(fit.predict, frame[40:]).to_numpy()

    def one_by_one(self, eta, direction, signs):
        cuts = np.pad(without_limit(len(eta), signs), ((1, 1), (0, 0)))
        return cuts[:-1] | cuts[1:]

    monkeypatch.setattr(CumulativePredictor, "unsettled", one_by_one)
    assert 0 < np.isnan(found).mean() < 0.5
    np.testing.assert_array_equal(found, quietly(fit.predict, frame[40:]))
