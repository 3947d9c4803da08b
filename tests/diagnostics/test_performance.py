import numpy as np
import pandas as pd
import pytest
from scipy.stats import logistic, norm

import glmfit
from tests.support import cell, dataset, near, simulated

LIMITS = ["conf_low", "estimate", "conf_high"]


@pytest.fixture
def halves(birthwt):
    return glmfit.logit("low ~ age + lwt + smoke", birthwt[::2]), birthwt[1::2]


def numbers(table):
    return table.to_frame().select_dtypes("number").to_numpy()


def test_auc_on_new_data_as_in_proc(halves):
    fit, new = halves
    assert list(fit.roc(new).auc.to_frame().loc[0, LIMITS]) == near([0.41555833052, 0.53713527851, 0.65871222651])


def test_auc_with_ties_as_in_proc(birthwt):
    roc = glmfit.logit("low ~ race + smoke", birthwt).roc()
    assert list(roc.auc.to_frame().loc[0, LIMITS]) == near([0.57183231107, 0.64973924381, 0.72764617655])
    heights = roc.curve.sensitivity.rolling(2).mean()
    assert len(roc.curve) == 7 and -(heights * roc.curve.specificity.diff()).sum() == near(0.64973924381)


def test_calibration_on_new_data_as_in_r(halves):
    found = halves[0].calibration(halves[1])
    assert [found.intercept, found.slope] == near([0.070744866161, 0.14314387798], 1e-5)
    assert list(found.to_frame().std_error[:2]) == near([0.236532976176, 0.28896584171], 1e-5)
    assert [found.brier, found.log_loss] == near([0.23405025483, 0.66090934067])
    assert list(found.hosmer_lemeshow[:2]) == near([24.32609815, 10])
    assert halves[0].calibration().hosmer_lemeshow["df"] == 8


def test_constant_risks_have_no_slope(data):
    fit = glmfit.logit("y ~ 1", data)
    assert np.isnan(fit.calibration().slope) and cell(fit.roc(), "estimate") == 0.5


@pytest.mark.parametrize("check", ["roc", "calibration", "classification"])
def test_frequency_weights_equal_repeated_rows(data, check):
    repeated = data.loc[data.index.repeat(data.w)]
    weighted, plain = (
        glmfit.logit("y ~ x + g", data[:150], freq_weights="w"),
        glmfit.logit("y ~ x + g", repeated.loc[:149]),
    )
    assert numbers(getattr(weighted, check)(data[150:])) == near(numbers(getattr(plain, check)(repeated.loc[150:])))


@pytest.mark.parametrize("check", ["roc", "classification"])
def test_trials_equal_single_rows(check):
    wide = dataset("menarche")
    long = pd.DataFrame({"Age": np.tile(wide.Age, 2), "y": np.repeat([1, 0], len(wide))})
    long = long.loc[long.index.repeat([*wide.Menarche, *(wide.Total - wide.Menarche)])]
    grouped, single = glmfit.logit("Menarche ~ Age", wide, trials="Total"), glmfit.logit("y ~ Age", long)
    assert numbers(getattr(grouped, check)()) == near(numbers(getattr(single, check)()))


def test_copies_within_a_cluster_add_no_precision(data):
    once = glmfit.logit("y ~ x", data)
    copied = glmfit.logit("y ~ x", pd.concat([data.assign(person=data.index)] * 4), cluster="person")
    assert cell(copied.roc(), "std_error") == near(cell(once.roc(), "std_error"), 0.01)
    assert np.isnan(copied.calibration().hosmer_lemeshow["p_value"])


def test_the_scale_of_sampling_weights_changes_nothing(data):
    first, second = (glmfit.logit("y ~ x", data[:150], prob_weights="u") for _ in range(2))
    for check in ("roc", "calibration"):
        scaled = getattr(second, check)(data[150:].assign(u=data.u * 1000))
        assert numbers(getattr(first, check)(data[150:])) == near(numbers(scaled))


def test_classification_counts_the_predicted_classes():
    pima = dataset("pima")
    fit, costs = glmfit.logit("diabetes ~ glu + bmi", pima), {"false_positive": 1, "false_negative": 3}
    found, predicted = fit.classification(costs=costs), fit.predict_class(threshold=0.25)
    assert found.threshold == 0.25 and predicted.equals(fit.predict_class(costs=costs))
    assert found.confusion.to_numpy().tolist() == pd.crosstab(pima.diabetes, predicted).to_numpy().tolist()
    assert found.sensitivity == near((predicted[pima.diabetes == "Yes"] == "Yes").mean())
    assert found.npv == near((pima.diabetes[predicted == "No"] == "No").mean())


def test_rows_with_gaps_are_counted_or_left_missing(data):
    fit, gaps = glmfit.logit("y ~ x", data), data.assign(x=data.x.mask(data.index < 3))
    assert list(fit.predict_class(gaps).isna()) == list(gaps.x.isna())
    assert "3 more dropped" in str(fit.classification(gaps))


@pytest.mark.parametrize("model", [glmfit.multinomial, glmfit.one_vs_rest, glmfit.ordinal])
def test_several_classes(data, model):
    fit = model("k ~ x + z", frame := data.assign(k=data.y + data.flag))
    assert fit.predict_class().tolist() == fit.predict().idxmax(axis=1).tolist()
    assert fit.classification().accuracy == near((fit.predict_class() == frame.k).mean())
    risk = fit.predict()[2].to_numpy()
    assert cell(fit.roc(), "estimate", outcome=2) == near((risk[frame.k == 2][:, None] > risk[frame.k != 2]).mean())
    assert fit.calibration().brier[2] == near(((risk - (frame.k == 2)) ** 2).mean())
    assert cell(fit.validate(repeats=10), "optimism", term="log_loss") < 0


def test_validation_removes_the_flattery_of_noise():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(300, 15))).add_prefix("x").assign(y=rng.integers(0, 2, 300))
    fit = glmfit.logit("y ~ .", noise)
    for table in (fit.validate(repeats=40), fit.validate("cv", repeats=2)):
        assert cell(table, "apparent", term="auc") == near(cell(fit.roc(), "estimate"))
        assert cell(table, "optimism", term="auc") > 0.05 and cell(table, "estimate", term="slope") < 0.7
    assert fit.validate(repeats=3, seed=1).to_frame().equals(fit.validate(repeats=3, seed=1).to_frame())
    assert not fit.validate(repeats=3, seed=1).to_frame().equals(fit.validate(repeats=3, seed=2).to_frame())


def test_leaving_one_out_equals_refitting():
    frame = simulated(40)
    refits = [
        glmfit.glm("count ~ x", frame.drop(i), "poisson", exposure="u").predict(frame[i : i + 1]) for i in frame.index
    ]
    table = glmfit.glm("count ~ x", frame, "poisson", exposure="u").validate("cv", folds=40)
    assert cell(table, "estimate", term="rmse") == near(np.sqrt(((frame["count"] - pd.concat(refits)) ** 2).mean()))


def test_a_cluster_is_never_on_both_sides_of_a_split():
    frame = simulated(40).assign(person=range(40))
    once = glmfit.logit("y ~ x", frame).validate("cv", folds=40)
    copied = glmfit.logit("y ~ x", pd.concat([frame] * 3), cluster="person").validate("cv", folds=40)
    assert list(copied.to_frame().estimate) == near(list(once.to_frame().estimate), 1e-4)


def test_repeats_of_a_row_are_resampled_one_by_one():
    fit = glmfit.logit("Survived ~ Sex + Class", dataset("titanic"), freq_weights="Freq")
    for table in (fit.validate(repeats=20), fit.validate("cv")):
        assert cell(table, "estimate", term="slope") == near(1, 0.05)


def test_separated_resamples_are_counted(data):
    rare = data.assign(rare=data.index.isin([data.y.idxmax(), data.y.idxmin()]))
    table = glmfit.logit("y ~ x + rare", rare).validate(repeats=20)
    assert "refits were separated" in str(table) and np.isfinite(numbers(table)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, d: fit.roc(d[d.y == 1]), "with and without"),
        (lambda fit, d: fit.roc(d.drop(columns="y")), "'y'"),
        (lambda fit, d: fit.classification(threshold=50), "probability"),
        (lambda fit, d: fit.classification(costs=(1, 4)), "false_positive"),
        (lambda fit, d: fit.calibration(groups=1), "groups"),
        (lambda fit, d: fit.validate(folds=5), "method='cv'"),
        (lambda fit, d: glmfit.glm("count ~ x", d, "poisson").roc(), "probabilities"),
        (lambda fit, d: glmfit.multinomial("g ~ x", d).predict_class(threshold=0.3), "most probable"),
    ],
)
def test_bad_requests(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(glmfit.logit("y ~ x", data), data)


def test_reversed_risks_get_a_hint(data):
    risks = glmfit.logit("y ~ x + z", data).predict()
    right, reverse = (glmfit.assess("y", "risk", data.assign(risk=risk)) for risk in (risks, 1 - risks))
    assert "below 0.5" in str(reverse) and "below 0.5" in str(reverse.roc()) and "below 0.5" not in str(right)


def test_data_in_place_of_a_method_are_not_printed(data):
    fit = glmfit.logit("y ~ x", data)
    with pytest.raises(ValueError, match=r"not a DataFrame. To judge other rows, use roc\(new\)"):
        fit.validate(data)
    with pytest.raises(ValueError, match=r"^method= takes one of 'bootstrap', 'heuristic', and not data.$"):
        fit.shrink(data)
    assert "On the 300 rows given" in str(fit.roc(data))


@pytest.mark.parametrize("options", [{}, {"cluster": "site", "prob_weights": "u"}])
def test_areas_are_paired_by_a_unique_index(data, options):
    shuffled = data.sample(frac=1, random_state=0)
    first, second, moved = (
        glmfit.logit(formula, rows, **options)
        for formula, rows in [("y ~ x", data), ("y ~ z", data), ("y ~ z", shuffled)]
    )
    pd.testing.assert_frame_equal(*(glmfit.compare_auc(first, one).to_frame() for one in (second, moved)))
    with pytest.raises(glmfit.DataError, match="outcomes"):
        glmfit.compare_auc(first, glmfit.logit("y ~ z", shuffled.reset_index(), **options))


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_a_risk_that_rounds_to_one_keeps_its_log_odds(data, link):
    fit = glmfit.glm("y ~ x", data, "binomial", link)
    new = data.assign(x=data.x.mask(data.index == data.y.idxmin(), 80))
    signed = fit.predict(new, scale="link") * (2 * new.y - 1)
    found = fit.calibration(new)
    assert fit.predict(new).max() == 1
    assert cell(found, "estimate", term="log_loss") == near(
        -{"logit": logistic, "probit": norm}[link].logcdf(signed).mean()
    )
    if link == "logit":
        slope = glmfit.logit("y ~ eta", new.assign(eta=fit.predict(new, scale="link"))).params["eta"]
        assert cell(found, "estimate", term="slope") == near(slope)


def test_a_class_whose_risk_rounds_to_one_keeps_its_log_odds(data):
    fit = glmfit.multinomial("k ~ x", data.assign(k=data.y + (data["count"] > 3)))
    new = data.assign(k=data.y + (data["count"] > 3))
    new.loc[new.k.idxmin(), "x"] = 100
    risks = fit.predict(new)
    assert risks[2].max() == 1
    want = -np.log(np.where(new.k == 2, risks[2], risks[0] + risks[1])).mean()
    assert cell(fit.calibration(new, outcome=2), "estimate", term="log_loss") == near(want)


@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning")
def test_separated_resamples_leave_the_validated_slope_as_the_mean_slope_on_all_the_rows():
    rows, formula = dataset("murderrates").eval("y = executions > 0"), "y ~ time + income + noncauc + lfp"
    fit, rng, slopes = glmfit.logit(formula, rows), np.random.default_rng(0), []
    for _ in range(20):
        again = glmfit.logit(formula, rows.iloc[rng.integers(len(rows), size=len(rows))])
        slopes.append(glmfit.logit("y ~ eta", rows.assign(eta=again.predict(rows, scale="link"))).params["eta"])
    found = fit.validate(repeats=20)
    assert "were separated" in str(found)
    assert cell(found, "estimate", term="slope") == near(np.mean(slopes), 1e-5) == fit.shrink(repeats=20).shrinkage
    assert np.isfinite(numbers(found)).all()
    assert f"{cell(found, 'apparent', term='log_loss'):.3f}" in str(found)


def test_an_auc_without_an_interval_says_why():
    rows = pd.DataFrame({"y": [0, 1, 0, 0], "risk": [0.1, 0.3, 0.2, 0.4]})
    assert "occurs only once" in " ".join(str(glmfit.assess("y", "risk", rows).roc()).split())
