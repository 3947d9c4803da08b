import re

import numpy as np
import pytest

import glmfit
from tests.support import cell, dataset, near

FORMULA = "low ~ age + lwt + race + smoke + ht + ui"


def line(table, start):
    """The cells of the first printed line that starts so."""
    found = next(text for text in str(table).splitlines() if text.strip().startswith(start + " "))
    return re.split(r"\s{2,}", found.strip())


def test_levels_have_counts_and_a_reference(birthwt):
    table = glmfit.logit(FORMULA, birthwt).odds_ratios()
    assert line(table, "black") == ["black", "11/26 (42.3)", "1.000", "reference"]
    assert line(table, "white")[:2] == ["white", "23/96 (24.0)"]
    assert line(table, "1")[:2] == ["1", "7/12 (58.3)"]
    assert list(table.to_frame()) == ["term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    assert len(table.to_frame()) == 7


def test_a_factor_is_tested_as_its_intervals_are_made(birthwt):
    fit = glmfit.logit(FORMULA, birthwt)
    # car::Anova gives 0.02444 by Wald's test, and 0.01994 by the likelihood ratio.
    assert line(fit.odds_ratios(), "race") == ["race", "0.024"]
    assert line(fit.odds_ratios(ci="profile"), "race") == ["race", "0.020"]


def test_each_class_against_the_rest_has_its_own_test():
    data = dataset("womenlf")
    tests = glmfit.one_vs_rest("partic ~ region", data).anova("wald").to_frame()["p_value"]
    text = glmfit.one_vs_rest("partic ~ region", data).odds_ratios().to_markdown()
    assert re.findall(r"0\.\d+", next(row for row in text.splitlines() if "**region" in row)) == [
        f"{p:.3f}" for p in tests
    ]


def test_labels_and_digits(birthwt):
    labels = {"race": "Race", ("race", "black"): "Black", ("ht", 1): "present", "elsewhere": "Unused"}
    table = glmfit.logit(FORMULA, birthwt).odds_ratios(labels=labels, digits=3)
    assert line(table, "Race") == ["Race", "0.024"]
    assert line(table, "Black")[1] == "11/26 (42.3)"
    assert re.fullmatch(r"\d\.\d{3} to \d+\.\d{3}", line(table, "present")[3])
    assert "race[T.white]" in set(table.to_frame()["term"])


def test_counts_honour_frequencies_and_trials():
    titanic = dataset("titanic")
    assert (
        line(glmfit.logit("Survived ~ Sex", titanic, freq_weights="Freq").odds_ratios(), "Female")[1]
        == "344/470 (73.2)"
    )
    wide = titanic.pivot_table("Freq", ["Sex", "Class"], "Survived", "sum").reset_index()
    assert line(glmfit.logit("cbind(Yes, No) ~ Sex", wide).odds_ratios(), "Female")[1] == "344/470 (73.2)"


def test_the_table_says_where_a_ratio_holds(birthwt):
    text = str(glmfit.logit("low ~ smoke * age", birthwt).odds_ratios())
    assert "smoke holds at age = 0" in text and "age holds at smoke = no" in text


def test_the_default_table_needs_no_rows_once_it_is_computed(birthwt):
    fit = glmfit.logit("low ~ bs(age, df=4) + race + ht", birthwt, firth=True)
    text = str(fit.odds_ratios())
    model = fit._model.without_rows()
    assert str(glmfit.Fit(model).odds_ratios()) == text


def test_without_rows_the_counts_are_left_out(birthwt):
    text = str(glmfit.Fit(glmfit.logit(FORMULA, birthwt)._model.without_rows()).odds_ratios())
    assert "reference" in text and "events/N" not in text


@pytest.mark.parametrize(("options", "message"), [({"labels": {"rase": "R"}}, "race"), ({"digits": -1}, "decimals")])
def test_bad_options(birthwt, options, message):
    with pytest.raises(ValueError, match=message):
        glmfit.logit(FORMULA, birthwt).odds_ratios(**options)


def words(table):
    return " ".join(str(table).split())


@pytest.mark.parametrize(("ci", "test"), [("wald", "wald"), ("profile", "lr")])
@pytest.mark.parametrize(
    ("name", "coded"), [("x", "g / x"), ("x", "x * C(g, Sum)"), ("h", "g / h"), ("h", "g:h"), ("h", "0 + g:h")]
)
def test_the_interaction_test_does_not_depend_on_the_coding(data, name, coded, ci, test):
    want = cell(glmfit.logit(f"y ~ g * {name}", data).anova(test), "p_value", term=f"g:{name}")
    table = glmfit.logit(f"y ~ {coded}", data).odds_ratios(name, by="g", ci=ci)
    assert line(table, "x" if name == "x" else "h: lo vs hi")[-1] == f"{want:.3f}"


@pytest.mark.parametrize("model", [glmfit.multinomial, glmfit.one_vs_rest])
def test_the_interaction_test_of_several_classes(data, model):
    want = model("g ~ h * x", data).anova("wald").to_frame().query("term == 'h:x'")["p_value"]
    text = model("g ~ h / x", data).odds_ratios("x", by="h").to_markdown()
    assert re.findall(r"0\.\d+", next(row for row in text.splitlines() if "**x" in row)) == [f"{p:.3f}" for p in want]


def test_the_interaction_test_is_of_the_strata_that_have_a_ratio(data):
    want = cell(glmfit.logit("y ~ h * g", data[data.g != "a"]).anova("wald"), "p_value", term="h:g")
    with pytest.warns(glmfit.DataWarning):
        gappy = glmfit.logit("y ~ h * g", data[(data.g != "a") | (data.h == "hi")])
    chosen = glmfit.logit("y ~ h * g", data).odds_ratios("h", by={"g": ["b", "c"]})
    assert line(gappy.odds_ratios("h", by="g"), "h: lo vs hi")[-1] == line(chosen, "h: lo vs hi")[-1] == f"{want:.3f}"


def test_without_an_intercept_levels_are_odds(data):
    fit, risk = glmfit.logit("y ~ g - 1", data), data.y[data.g == "b"].mean()
    assert cell(fit.odds_ratios(), "estimate", term="g[b]") == near(risk / (1 - risk))
    for table in (fit.odds_ratios(), fit.summary(), glmfit.compare([fit, glmfit.logit("y ~ g", data)])):
        assert "own odds, not a ratio" in words(table) and re.search(r"^g.* \(odds\)", str(table), re.MULTILINE)
    rates = str(glmfit.glm("count ~ 0 + C(g, Sum) + h + x", data, "poisson"))
    assert re.findall(r"^(\S+ \S+) \(rate\)", rates, re.MULTILINE) == ["g [mean]"]


@pytest.mark.parametrize(
    "terms", ["bs(x, df=4) * h", "poly(x, 2) * h", "h / poly(x, 2)", "poly(x, 2) * h * g", "poly(x, 2) * h * flag"]
)
def test_a_crossed_curve_is_held_at_its_median(data, terms):
    fit, middle = glmfit.logit(f"y ~ {terms}", data), round(data.x.median(), 2)
    logits = fit.predict({"x": [middle] * 2, "h": ["hi", "lo"], "g": ["a"] * 2, "flag": [0, 0]}, scale="link")
    assert cell(fit.odds_ratios(), "estimate", term="h[T.lo]") == near(np.exp(logits[1] - logits[0]))
    assert f"x = {middle} (its median)" in words(fit.odds_ratios())
    assert "odds_ratios('h', by='x')" in words(fit) and ") = 0" not in words(fit)


def test_crossed_curves_hold_each_other_at_their_medians(data):
    fit, middle = glmfit.logit("y ~ poly(x, 2) * poly(z, 2)", data), round(data.z.median(), 2)
    logits = fit.predict({"x": [0, 1], "z": [middle] * 2}, scale="link")
    assert cell(fit.odds_ratios("x", between=(0, 1)), "estimate", term="x") == near(np.exp(logits[1] - logits[0]))


def test_an_interaction_without_main_effects_says_what_it_compares(data):
    fit, risks = glmfit.logit("y ~ h:g", data), data.groupby(["h", "g"]).y.mean()
    odds, table = risks / (1 - risks), fit.odds_ratios(digits=4)
    assert line(table, "g: c vs a, at h = hi")[1] == f"{odds['hi', 'c'] / odds['hi', 'a']:.4f}"
    assert line(table, "h: lo vs hi, at g = b")[1] == f"{odds['lo', 'b'] / odds['hi', 'b']:.4f}"
    assert "h: lo vs hi, at g = b" in str(fit)


def test_coefficients_take_labels(birthwt):
    fit = glmfit.logit(FORMULA, birthwt)
    table = fit.coefficients(labels={"race": "Race", ("race", "black"): "Black"}, digits=3)
    assert line(table, "Race: white vs Black")[1] == f"{fit.params['race[T.white]']:.3f}"


def test_a_variable_with_two_levels_can_take_one_row(birthwt):
    full = glmfit.logit(FORMULA, birthwt).odds_ratios()
    table = full.with_single_rows()
    assert line(table, "smoke: yes vs no") == [
        "smoke: yes vs no",
        "30/74 (40.5) vs 29/115 (25.2)",
        *line(full, "yes")[2:],
    ]
    assert line(table, "ht")[2:] == line(full, "1")[2:] and line(table, "black") == line(full, "black")
    assert table.to_frame().equals(full.to_frame())
    with pytest.raises(ValueError, match="no reference rows"):
        glmfit.logit(FORMULA, birthwt).coefficients().with_single_rows()


def test_levels_keep_their_rows_where_models_differ_in_the_reference(birthwt):
    fits = [glmfit.logit(f"low ~ C(smoke, Treatment('{base}'))", birthwt) for base in ("no", "yes")]
    assert str(glmfit.compare(fits).with_single_rows()) == str(glmfit.compare(fits))


def test_a_poisson_model_of_an_event_has_risks(birthwt):
    fit = glmfit.glm("low ~ smoke + lwt", birthwt, "poisson")
    assert str(fit.ratios()).startswith("Risk ratios") and str(fit.risk_ratios()).startswith("Risk ratios")
    assert str(fit.predictions()).startswith("Probability of low = 1")
    assert str(glmfit.glm("ftv ~ smoke", birthwt, "poisson").risk_ratios()).startswith("Mean ratios")


@pytest.mark.parametrize("family", ["binomial", "poisson", "quasipoisson"])
def test_risk_ratios_of_few_trials_use_t(birthwt, family):
    fit = glmfit.glm("low ~ smoke", birthwt.iloc[::3], family)
    df = 63 - 2 if family == "quasipoisson" else (63 - 2) // 3
    assert f"from t on {df} degrees" in " ".join(str(fit.risk_ratios()).split())


def test_a_curve_has_the_same_decimals_in_every_row(birthwt):
    curve = glmfit.logit("low ~ lwt", birthwt).ratio_curve("lwt", reference=120, values=[80, 120, 240])
    cells = " ".join(line(curve, "80")[1:] + line(curve, "240")[1:])
    assert [len(decimals) for decimals in re.findall(r"\.(\d+)", cells)] == [2] * 6
