import pickle

import numpy as np
import pandas as pd
import pytest

import glmfit

TABLES = {
    "random effects": lambda d: glmfit.logit("use ~ age + (1 | district)", d).random_effects(),
    "absorbed effects": lambda d: glmfit.logit("use ~ age | district", d).fixed_effects(),
    "cross-validation": lambda d: glmfit.elastic_net("use ~ age + urban", d, alpha=[0.1, 0.01]).cross_validation(),
    "predictions": lambda d: glmfit.logit("use ~ age", d).predictions(),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_pickled_table_prints_and_exports_as_before(name):
    table = TABLES[name](glmfit.datasets.load("contraception"))
    copy = pickle.loads(pickle.dumps(table))
    assert str(copy) == str(table) and copy.to_markdown() == table.to_markdown()


@pytest.mark.parametrize("call", ["marginal_effects", "risk_ratios"])
@pytest.mark.parametrize("container", [np.array, pd.Index, pd.Series])
def test_variables_may_come_in_an_array(data, call, container):
    method = getattr(glmfit.logit("y ~ x + z + g", data), call)
    assert str(method(container(["x", "z"]), by="g")) == str(method(["x", "z"], by="g"))


@pytest.mark.parametrize("test", [glmfit.lr_test, glmfit.score_test])
def test_a_nested_test_refuses_what_is_no_fit(data, test):
    fit = glmfit.logit("y ~ x", data)
    with pytest.raises(TypeError, match=rf"{test.__name__}\(\) takes two fits"):
        test(fit, fit.summary())


def test_a_long_table_keeps_its_preview_under_another_title():
    table = TABLES["predictions"](glmfit.datasets.load("contraception"))
    titled = pickle.loads(pickle.dumps(table.with_title("Risks")))
    assert str(titled).splitlines() == ["Risks", *str(table).splitlines()[1:]]
    assert "Risks" in titled.to_markdown() and titled.to_markdown().count("\n") == table.to_markdown().count("\n")


def test_only_averages_have_a_note_on_averaging_absorbed_effects():
    fit = glmfit.logit("use ~ age + urban | district", glmfit.datasets.load("contraception"))
    assert "Averages keep" in str(fit.predictions(by="urban"))
    assert "Averages keep" not in (text := str(fit.predictions())) and "Each row keeps its absorbed effects" in text
