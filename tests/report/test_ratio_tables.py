import json
import re

import pytest

import glmfit
from tests.support import dataset

FORMULA = "low ~ age + lwt + race + smoke + ht + ui"


def line(table, start):
    """The cells of the first printed line that starts so."""
    found = next(text for text in str(table).splitlines() if text.strip().startswith(start + " "))
    return re.split(r"\s{2,}", found.strip())


def test_levels_have_counts_and_a_reference(birthwt):
    table = glmfit.logit(FORMULA, birthwt).odds_ratios()
    assert line(table, "black") == ["black", "11/26", "1", "reference"]
    assert line(table, "white")[:2] == ["white", "23/96"]
    assert line(table, "1")[:2] == ["1", "7/12"]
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
    assert line(table, "Black")[1] == "11/26"
    assert re.fullmatch(r"\d\.\d{3} to \d+\.\d{3}", line(table, "present")[3])
    assert "race[T.white]" in set(table.to_frame()["term"])


def test_counts_honour_frequencies_and_trials():
    titanic = dataset("titanic")
    assert line(glmfit.logit("Survived ~ Sex", titanic, freq_weights="Freq").odds_ratios(), "Female")[1] == "344/470"
    wide = titanic.pivot_table("Freq", ["Sex", "Class"], "Survived", "sum").reset_index()
    assert line(glmfit.logit("cbind(Yes, No) ~ Sex", wide).odds_ratios(), "Female")[1] == "344/470"


def test_the_table_says_where_a_ratio_holds(birthwt):
    text = str(glmfit.logit("low ~ smoke * age", birthwt).odds_ratios())
    assert "smoke holds at age = 0" in text and "age holds at smoke = no" in text


def test_the_default_table_needs_only_the_memo(birthwt):
    fit = glmfit.logit("low ~ bs(age, df=4) + race + ht", birthwt, firth=True)
    text = str(fit.odds_ratios())
    model = fit._model.without_rows()
    model.memo.update(json.loads(json.dumps(model.memo)))
    assert str(glmfit.Fit(model).odds_ratios()) == text


def test_without_rows_or_memo_the_counts_are_left_out(birthwt):
    text = str(glmfit.Fit(glmfit.logit(FORMULA, birthwt)._model.without_rows()).odds_ratios())
    assert "reference" in text and "events/N" not in text


@pytest.mark.parametrize(("options", "message"), [({"labels": {"rase": "R"}}, "race"), ({"digits": -1}, "decimals")])
def test_bad_options(birthwt, options, message):
    with pytest.raises(ValueError, match=message):
        glmfit.logit(FORMULA, birthwt).odds_ratios(**options)
