import re

import pytest

import glmfit
from tests.support import cell, near


def rows(table):
    """The cells of each row of the Markdown, unescaped."""
    lines = [line for line in table.to_markdown().replace("\\", "").replace("−", "-").splitlines() if line[:1] == "|"]
    return [[text.strip() for text in line.split("|")[1:-1]] for line in lines]


def pair(table, label):
    """A row's estimates, and the errors beneath them."""
    found = rows(table)
    at = [row[0] for row in found].index(label)
    return found[at][1:], found[at + 1][1:]


@pytest.fixture
def fits(birthwt):
    formula = "low ~ age + lwt + smoke + race"
    return {"Linear": glmfit.glm(formula, birthwt, "gaussian"), "Logit": glmfit.logit(formula, birthwt)}


def test_each_coefficient_has_its_stars_and_its_error_beneath(fits):
    table, logit = glmfit.compare(fits, style="economics", digits=4), fits["Logit"]
    # R's p-values are 0.511, 0.050 (0.04982), 0.006 and 0.017.
    stars = {"age": "", "lwt": "**", "smoke[T.yes]": "***", "race[T.white]": "**"}
    for (name, marks), label in zip(stars.items(), ["age", "lwt", "smoke: yes vs no", "race: white vs black"]):
        values, errors = pair(table, label)
        assert (values[1], errors[1]) == (f"{logit.params[name]:.4f}{marks}", f"({logit.bse[name]:.4f})")
    assert cell(table, "estimate", model="Logit", term="Intercept") == near(logit.params["Intercept"])


def test_each_model_has_the_statistics_of_its_kind(fits):
    table, linear = glmfit.compare(fits, style="economics"), fits["Linear"]
    footer, share = {row[0]: row[1:] for row in rows(table)}, f"{1 - linear.deviance / linear.null_deviance:.3f}"
    assert footer["N"] == ["189", "189"] and footer["R²"] == [share, ""]
    assert footer["Log-likelihood"] == ["", f"{fits['Logit'].llf:.1f}"] and "Different" not in str(table)
    assert f"R² {share}" in str(linear) and share in str(glmfit.compare([linear]))


def test_effects_line_up_with_a_linear_models_coefficients(fits):
    effects = fits["Logit"].marginal_effects()
    table = glmfit.compare([fits["Linear"], effects], style="economics", digits=3, labels={"smoke": "Smoking"})
    want = fits["Linear"].params["smoke[T.yes]"], cell(effects, "estimate", term="smoke")
    assert [text.rstrip("*") for text in pair(table, "Smoking: yes vs no")[0]] == [f"{value:.3f}" for value in want]
    assert ["N", "189", "189"] in rows(table)


def test_effects_at_several_values_keep_a_row_each(fits):
    effects = fits["Logit"].marginal_effects("lwt", at={"age": [20, 30]}, labels={"lwt": "Weight"})
    labels = [row[0] for row in rows(glmfit.compare([effects], style="economics"))]
    assert [label for label in labels if "Weight" in label] == ["Weight, age = 20", "Weight, age = 30"]


def test_dropped_terms_are_said_to_be_in_or_out(fits, birthwt):
    models = [glmfit.logit("low ~ age", birthwt), fits["Logit"]]
    table = glmfit.compare(models, style="economics", drop=["race", "Intercept"])
    assert ["race", "No", "Yes"] in rows(table) and not re.search("white|Intercept", str(table))
    assert set(table.to_frame()["term"]) == {"age", "lwt", "smoke[T.yes]"}


def test_each_class_has_a_column(data):
    fit = glmfit.multinomial("g ~ x", data)
    values, _ = pair(glmfit.compare([fit], style="economics", digits=4), "x")
    assert [text.rstrip("*") for text in values] == [f"{fit.params[name, 'x']:.4f}" for name in "bc"]


def test_cautions_follow_a_table_of_effects(data):
    effects = glmfit.glm("count ~ x", data.assign(count=data["count"] ** 3), "poisson").marginal_effects()
    assert "Overdispersion" in glmfit.compare([effects], style="economics").to_latex()


def test_what_the_style_cannot_honour_is_refused(fits):
    logit = fits["Logit"]
    for given, options, message in [
        (fits, {"style": "economics", "drop": "rase"}, "Did you mean 'race'"),
        (fits, {"style": "economics", "per": "sd"}, "Rescale"),
        (fits, {"drop": "race"}, "style='economics'"),
        (fits, {"style": "stata"}, "economics"),
        ([logit.marginal_effects()], {"style": "economics", "level": 0.9}, "already"),
        ([logit.odds_ratios()], {"style": "economics"}, "the fit itself"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            glmfit.compare(given, **options)


def test_a_factor_is_in_the_model_whether_absorbed_or_not_asked_for(data):
    plain, coded, absorbed = (glmfit.glm(f"z ~ {right}", data, "gaussian") for right in ("x", "x + g", "x | g"))
    given = [plain, coded, absorbed, coded.marginal_effects("x"), absorbed.marginal_effects()]
    assert ["g", "No", "Yes", "Yes", "Yes", "Yes"] in rows(glmfit.compare(given, style="economics", drop="g"))
    assert ["g", "No", "Yes"] in rows(glmfit.compare([plain, absorbed], style="economics"))


def test_the_footer_tells_a_line_from_effects_and_shows_a_hidden_interaction(data):
    def lines(formulas, **options):
        fits = [glmfit.glm(formula, data, "gaussian") for formula in formulas]
        return [line.split() for line in str(glmfit.compare(fits, style="economics", **options)).splitlines()]

    assert ["w", "Yes", "No"] in lines(["size ~ x | w", "size ~ x + w"])
    assert ["z", "Yes", "Interacted"] in lines(["size ~ x + z", "size ~ x * z"], drop="z")


def test_columns_say_what_sets_them_apart(data):
    fits = [glmfit.logit("y ~ x | site", data, bias_correction=choice) for choice in (True, False)]
    assert "incidental-parameter" in glmfit.compare(fits, style="economics").to_markdown()
    effects = glmfit.logit("y ~ x", data, prob_weights="u").marginal_effects()
    assert "sampling weights" in glmfit.compare([effects], style="economics").to_markdown()
    assert "Absorbed: site" in fits[0].odds_ratios().to_markdown()
