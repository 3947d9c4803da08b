import re

import numpy as np
import pytest

import glmfit
from glmfit.report.code_words import code_words
from glmfit.report.for_paper import typeset, without_advice
from glmfit.report.rounding import Rounding
from tests.support import dataset


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("I(exper ** 2)", "Experience²"),
        ("np.log(exper + 1)", "log(Experience + 1)"),
        ("I(`a * b` >= 1e3)", "a * b ≥ 1e3"),
        ("I(g == 'exper')", "g = exper"),
        ("I(a ** 0.5 * b)", "a ^ 0.5 × b"),
        ("C(np.minimum(a, 2), Treatment(1))", "minimum(a, 2)"),
        ("I(a + b) * I(c)", "(a + b) × (c)"),
    ],
)
def test_code_is_written_as_a_reader_would(code, words):
    assert code_words(code, {"exper": "Experience"}) == words


@pytest.mark.filterwarnings("ignore::glmfit.DataWarning", "ignore::glmfit.SeparationWarning")
def test_exports_hold_no_python(birthwt):
    formula = "low ~ age + I(age**2) + bs(lwt, df=4) + C(ptl) * smoke"
    fit = glmfit.logit(formula, birthwt.assign(w=birthwt.age / 20), prob_weights="w")
    counts = glmfit.glm("Days ~ C(Eth)", dataset("quine"), "poisson")
    tables = [fit.summary(), fit.odds_ratios(), fit.coefficients(), fit.anova(), counts.ratios(), counts.anova()]
    tables += [glmfit.compare([fit], style="economics"), counts.marginal_effects()]
    for table in tables:
        text = table.to_markdown().replace("\\", "")
        assert not re.search(r"\w=|\[T\.|\*\* ?2|\w\(|_weights|~", text), text
    assert "between=" in str(fit.odds_ratios()) and "family='quasipoisson'" in str(counts)


def test_only_advice_is_left_out():
    assert without_advice("It varies 2.5 times. Use vcov='HC1'. Use of oxygen is 1.") == (
        "It varies 2.5 times. Use of oxygen is 1."
    )
    assert without_advice("They are no sample: pass rows as new= to average.") == "They are no sample."
    assert without_advice("It is flat. Add 'a * b' to the formula.") == "It is flat."


def test_signs_are_typeset():
    assert typeset("-inf to -6.53e-06") == "−∞ to −6.53×10⁻⁶"


@pytest.mark.parametrize(
    ("points", "is_ratio", "digits", "intervals"),
    [
        ([(-0.0024, -0.0047, -8.24e-5), (0.1, 0, 0.3)], False, None, ["-0.0047 to -0.0001", "0.0000 to 0.3000"]),
        ([(0.988, 0.975, 0.99999), (2, 1.1, 12)], True, None, ["0.975 to 1.000", "1.100 to 12.000"]),
        ([(0.3, 0.001, np.inf)], True, None, ["<0.01 to inf"]),
        ([(2e-8, 1e-8, 3e-8), (1.5, 1, 2)], False, None, ["1.00e-08 to 3.00e-08", "1.00 to 2.00"]),
        ([(-0.02, -0.04, -1e-5)], False, 2, ["-0.04 to >-0.01"]),
    ],
)
def test_a_column_is_rounded_in_one_way(points, is_ratio, digits, intervals):
    rounding = Rounding.of(points, is_ratio, digits)
    assert [rounding.with_limits(point)[1] for point in points] == intervals


def test_a_splines_columns_are_numbered_as_in_params_and_have_no_ratio(birthwt):
    fit = glmfit.logit("low ~ bs(age, df=4)", birthwt)
    row = next(line for line in str(fit.summary(digits=3)).splitlines() if line.startswith("age, spline [0]"))
    name = "bs(age, df=4)[0]"
    assert row.split()[3:] == [f"{values[name]:.3f}" for values in (fit.params, fit.bse, fit.pvalues)]


def test_the_reference_comes_first(birthwt):
    text = str(glmfit.logit("low ~ C(race, Treatment('white'))", birthwt).odds_ratios())
    assert re.findall(r"^  (\w+)", text, re.MULTILINE) == ["white", "black", "other"]


def test_the_outcome_takes_a_label(birthwt):
    fit, labels = glmfit.logit("low ~ age", birthwt), {"low": "Low weight"}
    for table in (fit.summary(labels=labels), fit.odds_ratios(labels=labels), glmfit.compare([fit], labels=labels)):
        assert "Event: Low weight in 59 of 189 rows" in str(table)
    assert "probability of Low weight\n" in str(fit.marginal_effects(labels=labels))


def test_rates_show_their_events_and_exposure_even_when_saved(tmp_path):
    claims = dataset("insurance")
    fit = glmfit.glm("Claims ~ C(District)", claims, "poisson", exposure="Holders")
    fit.save(tmp_path / "fit.json")
    events, holders = claims.loc[claims.District == 2, ["Claims", "Holders"]].sum()
    for one in (fit, glmfit.load(tmp_path / "fit.json")):
        assert "events/exposure" in str(one.ratios()) and f" {events:,}/{holders:,} " in str(one.ratios())


def test_a_notebook_keeps_the_advice():
    fit = glmfit.glm("Days ~ Eth", dataset("quine"), "poisson")
    assert "Use family=" in fit._repr_html_() and "Use family=" not in fit.summary().to_html()
