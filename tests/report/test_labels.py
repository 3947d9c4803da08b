import re

import pytest

import glmfit

LABELS = {"x": "Dose", "y": "Death", "g": "Group", ("g", "b"): "Bee", "w": "Grade"}
CALLS = {
    "summary": (lambda d: glmfit.logit("y ~ x + g", d).summary, {}, "Group: Bee vs a"),
    "penalised": (lambda d: glmfit.elastic_net("y ~ x", d, alpha=0.01).summary, {}, "Dose"),
    "effects": (lambda d: glmfit.logit("y ~ x + g", d).marginal_effects, {}, "Bee - a"),
    "predictions": (lambda d: glmfit.logit("y ~ x + g", d).predictions, {"by": "g"}, "Bee"),
    "classes": (lambda d: glmfit.multinomial("g ~ x", d).predictions, {"at": "mean"}, "Bee"),
    "net classes": (
        lambda d: glmfit.elastic_net("g ~ x", d, "multinomial", alpha=0.01).coefficients,
        {},
        "Bee  ",
    ),
    "curve": (lambda d: glmfit.logit("y ~ x", d).ratio_curve, {"variable": "x"}, "Event: Death in"),
    "anova": (lambda d: glmfit.logit("y ~ x * g", d).anova, {}, "Dose × Group"),
    "vif": (lambda d: glmfit.logit("y ~ x + I(x**2)", d).vif, {}, "Dose²"),
    "linearity": (lambda d: glmfit.logit("y ~ x", d).linearity, {}, "Dose"),
    "odds": (lambda d: glmfit.ordinal("w ~ x + z", d).proportional_odds_test, {}, "Dose"),
    "contrast": (lambda d: glmfit.logit("y ~ x + g", d).contrast, {"hypothesis": "x - g[T.b]"}, "Dose - Group: Bee"),
    "pairs": (lambda d: glmfit.logit("y ~ g", d).odds_ratios().contrast, {"how": "pairwise"}, "c / Bee"),
    "trend": (lambda d: glmfit.logit("y ~ g", d).trend_test, {"variable": "g"}, "Bee = 2"),
    "absorbed": (lambda d: glmfit.glm("z ~ x | g", d, "gaussian").fixed_effects, {}, "Bee"),
    "roc": (lambda d: glmfit.multinomial("g ~ x", d).roc, {}, "Bee vs the rest"),
    "calibration": (lambda d: glmfit.multinomial("g ~ x", d).calibration, {}, "Bee vs the rest"),
    "classification": (lambda d: glmfit.logit("y ~ x", d).classification, {}, "Classification of Death"),
    "validate": (lambda d: glmfit.logit("y ~ x", d).validate, {"repeats": 3}, "Event: Death in"),
}


@pytest.mark.parametrize("name", CALLS)
def test_labels_and_digits_change_the_print_and_not_the_numbers(data, name):
    method, options, words = CALLS[name]
    call = method(data)
    table = call(labels=LABELS, digits=7, **options)
    assert words in str(table) and re.search(r"\d\.\d{7}\b", str(table))
    assert table.to_frame().equals(call(**options).to_frame())
