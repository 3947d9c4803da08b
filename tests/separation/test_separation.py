import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glmfit
from tests.support import cell, near, simulated
from tests.validation import designs, sizes


def separated(model, *args, **options):
    with pytest.warns(glmfit.SeparationWarning) as caught:
        fit = model(*args, **options)
    assert [warning.filename for warning in caught] == [__file__]
    return fit


def test_random_designs_agree_with_a_linear_program():
    # The listed seeds have ties among nearly collinear columns.
    kinds, _, faults = designs.run([*range(250), 447, 807, 1699, 2077, 2602, 3101, 3688, 5039, 7320, 9793])
    assert not faults
    assert min(kinds["none"], kinds["complete"], kinds["quasi-complete"]) > 30


def test_designs_with_outliers_and_heavy_tails_agree_with_it_too():
    kinds, _, faults = designs.run(range(90), designs.check_in_turn)
    assert not faults and len(kinds) >= 3


def test_a_likelihood_that_outliers_flatten_is_not_blamed_on_too_few_iterations():
    case = designs.draw(214, "outliers")
    with pytest.warns(glmfit.ConvergenceWarning, match="flat to within rounding.*firth=True"):
        assert glmfit.logit(case.formula, case.frame).bse.isna().all()
    assert glmfit.logit(case.formula, case.frame, firth=True).bse.notna().all()


def test_a_last_step_along_a_flat_direction_does_not_lose_the_maximum():
    # That step once took the log-likelihood from −10 to −2,670.
    assert designs.check(1_000_869)[2] == []


@pytest.mark.parametrize("seed", [1_006_018, 2_007_976])
def test_outliers_do_not_hide_a_reference_level_that_has_only_events(seed):
    kind, _, faults = designs.check_in_turn(seed)
    assert (kind, faults) == ("quasi-complete", [])


@pytest.mark.parametrize("seed", [2_004_550, 2_005_618, 3_001_366, 3_002_026, 3_006_310, 3_006_991])
def test_rows_that_an_outlier_makes_look_opposite_do_not_cancel(seed):
    assert designs.check_in_turn(seed)[2] == []


def test_the_exact_linear_program_agrees_with_highs():
    for case in map(designs.draw, range(12)):
        x = np.column_stack(list(case.tame.values()))
        sides = np.random.default_rng(0).choice([-1.0, 0, 1], len(x), p=[0.85, 0.05, 0.1])
        assert list(designs.exactly_separated_rows(x, sides)) == list(designs.separated_rows(x, sides))


def test_both_sides_of_each_change_of_strategy_reach_the_maximum():
    kinds, _, faults = designs.run(range(16, 32), sizes.check)
    assert not faults and len(kinds) == 2


@pytest.mark.parametrize(
    ("outcome", "formula", "words"),
    [
        (lambda d: d.y | d.flag, "y ~ x + flag", "rows with flag = 1 have y = 1"),
        (lambda d: d.y * (d.g != "a"), "y ~ x + g", "rows with g = a have y = 0"),
        (lambda d: d.y * ((d.g != "c") | (d.h != "lo")), "y ~ g * h", "rows with g = c and h = lo have y = 0"),
        (lambda d: (d.site > 11) * 1, "y ~ z + site", "rows with site ≥ 12 have y = 1"),
        (lambda d: (d.x > d.z) * 1, "y ~ x + z", "a combination of x, z predicts y perfectly in 300"),
    ],
)
def test_the_cause_in_plain_words(data, outcome, formula, words):
    assert words in str(separated(glmfit.logit, formula, data.assign(y=outcome(data))).separation)


@pytest.mark.parametrize(("family", "link"), [("binomial", "logit"), ("binomial", "cauchit"), ("quasipoisson", "log")])
def test_without_firth_the_other_estimates_are_their_limits(data, family, link):
    frame = data.assign(y=data.y * (1 - data.flag))
    fit = separated(glmfit.glm, "y ~ x + flag", frame, family, link, firth=False)
    rest = glmfit.glm("y ~ x", frame[frame.flag == 0], family, link)
    assert list(fit.params) == near([*rest.params, -np.inf])
    assert np.isnan([fit.bse["flag"], fit.pvalues["flag"], *fit.conf_int(ci="wald").loc["flag"]]).all()
    low, high = fit.conf_int().loc["flag"]
    held = glmfit.glm("y ~ x", frame, family, link, offset=high * frame.flag)
    critical = stats.t.isf(0.025, fit.df_resid) if family == "quasipoisson" else stats.norm.isf(0.025)
    assert (low, held.deviance - fit.deviance) == (-np.inf, near(critical**2 * fit.dispersion, 1e-4))
    assert fit.deviance == near(rest.deviance)
    assert list(fit.predict(frame)) == near(list(rest.predict(frame) * (1 - frame.flag)))
    assert fit.marginal_effects("flag").to_frame().estimate[0] == near(-rest.predict(frame).mean())


def test_a_sign_that_the_data_leave_open_is_nan():
    frame = pd.DataFrame({"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]})
    assert list(separated(glmfit.logit, "y ~ x", frame, firth=False).params) == near([np.nan, np.inf])
    assert list(separated(glmfit.logit, "y ~ x", frame.assign(x=frame.x + 9), firth=False).params) == [-np.inf, np.inf]


def test_limits_predict_the_separated_rows_perfectly(data):
    frame = data.assign(y=(data.site > 11) * 1)
    assert list(separated(glmfit.logit, "y ~ site + g", frame, firth=False).predict(frame)) == list(frame.y)


def test_firth_adds_a_half_to_each_cell_of_a_table():
    fit = separated(glmfit.logit, "y ~ x", {"x": [0, 0, 1], "y": [0, 1, 1]}, freq_weights=[12, 7, 5])
    assert fit.params["x"] == near(np.log(5.5 / 0.5 * 12.5 / 7.5), 1e-8)


@pytest.mark.parametrize("options", [{"vcov": "HC0"}, {"cluster": "site"}, {"prob_weights": "u"}])
def test_a_sandwich_error_is_never_below_the_models_for_a_separated_term(data, options):
    frame = data.assign(rare=(data.index < 9) & (data.y == 1))
    fit = separated(glmfit.logit, "y ~ x + rare", frame, **options)
    weights = {"var_weights": frame.u / frame.u.mean()} if "prob_weights" in options else {}
    assert (
        fit.bse["rare[T.True]"] >= separated(glmfit.logit, "y ~ x + rare", frame, **weights).bse["rare[T.True]"] - 1e-9
    )


@pytest.mark.parametrize("gap", [1e-3, 1e-9])
def test_one_narrow_overlap_is_no_separation(gap):
    x = np.array([-3, -2, -1, gap, 0, 1, 2, 3])
    assert glmfit.logit("y ~ x", {"x": x, "y": np.arange(8) > 3}).separation.kind == "none"
    assert separated(glmfit.logit, "y ~ x", {"x": x, "y": x > 0}).separation.kind == "complete"


def test_large_data():
    frame = simulated(100_000)
    level = frame.index % 300
    fit = separated(glmfit.logit, "y ~ x + C(level)", frame.assign(level=level, y=frame.y * (level != 7)))
    assert (fit.separation.terms, list(fit.separation.rows)) == (("C(level)[T.7]",), list(frame.index[level == 7]))
    assert "for the separated terms" in " ".join(str(fit).split())
    tilted = frame.assign(y=frame.x + frame.z > 0.3)
    assert separated(glmfit.logit, "y ~ x + z + g", tilted, firth=False).separation.kind == "complete"


def test_multinomial(data):
    frame = data.assign(flag=data.flag * (data.g != "c"))
    fit = separated(glmfit.multinomial, "g ~ flag", frame)
    counts = pd.crosstab(frame.flag, frame.g) + 0.5
    assert fit.separation.terms == (("c", "flag"),) and "flag rules out a class of g" in str(fit.separation)
    assert fit.params["c", "flag"] == near(np.log(counts.c / counts.a).diff()[1])
    limit = separated(glmfit.multinomial, "g ~ flag", frame, firth=False)
    assert limit.params["c", "flag"] == -np.inf
    assert limit.predict().groupby(frame.flag).first().to_numpy() == pytest.approx(
        pd.crosstab(frame.flag, frame.g, normalize="index").to_numpy()
    )


def test_one_vs_rest_penalises_only_the_separated_class(data):
    frame = data.assign(flag=data.flag * (data.g != "c"))
    fit = separated(glmfit.one_vs_rest, "g ~ x + flag", frame)
    assert list(fit.params["a"]) == near(list(glmfit.logit("I(g == 'a') ~ x + flag", frame).params))
    assert list(fit.params["c"]) == near(list(separated(glmfit.logit, "I(g == 'c') ~ x + flag", frame).params))


def test_ordinal(data):
    frame = data.assign(flag=data.flag * (data.w == 3))
    fit = separated(glmfit.ordinal, "w ~ x + flag", frame)
    rest = glmfit.ordinal("w ~ x", frame[frame.flag == 0])
    assert fit.params["flag"] == np.inf and list(fit.separation.rows) == list(frame.index[frame.flag == 1])
    assert cell(fit.coefficients(), "std_error", term="x") == near(rest.bse["x"])


def test_conditional(data):
    frame = data.assign(flag=(data.index < 30) * data.y)
    fit = separated(glmfit.conditional_logit, "y ~ x + flag", frame, "site", firth=False)
    rest = glmfit.conditional_logit("y ~ x", frame[frame.flag == 0], "site")
    assert (*fit.params, fit.bse["x"]) == near((rest.params["x"], np.inf, rest.bse["x"]))


def test_firth_finds_the_higher_maximum_along_the_separating_direction():
    # logistf, started near it, gives 0.413; from zero it stops at 0.135.
    fit = separated(glmfit.logit, "y ~ x", {"x": [4, 22, 25, 28, 31, 33], "y": [0, 0, 0, 1, 1, 1]})
    assert fit.params["x"] == pytest.approx(0.413, abs=5e-4)


def test_a_fit_with_no_overlapping_row_prints():
    assert "Complete" in str(separated(glmfit.glm, "y ~ x", {"x": range(8), "y": [0] * 4 + [1] * 4}, "quasibinomial"))
