"""The Literals are the choices that the code accepts, and other keywords are refused with a remedy."""

import ast
import re
from typing import get_args

import numpy as np
import pytest

import glmfit
from glmfit import typing
from glmfit.families import LINKS

FORMULA = "low ~ age + lwt"
REFUSALS = {
    "FamilyName": lambda data: glmfit.glm(FORMULA, data, "?"),
    "PenalisedFamilyName": lambda data: glmfit.elastic_net(FORMULA, data, "?"),
    "OrdinalLinkName": lambda data: glmfit.ordinal(FORMULA, data, link="?"),
    "Vcov": lambda data: glmfit.logit(FORMULA, data, vcov="?"),
    "FirthOption": lambda data: glmfit.logit(FORMULA, data, firth="?"),
    "Missing": lambda data: glmfit.logit(FORMULA, data, missing="?"),
    "SolverName": lambda data: glmfit.logit(FORMULA, data, solver="?"),
    "PenaltyRule": lambda data: glmfit.elastic_net(FORMULA, data, rule="?"),
    "Spread": lambda data: glmfit.logit(FORMULA, data).odds_ratios(per="?"),
    "Interval": lambda data: glmfit.logit(FORMULA, data).conf_int(ci="?"),
    "Scale": lambda data: glmfit.logit(FORMULA, data).predict(scale="?"),
    "TermTest": lambda data: glmfit.logit(FORMULA, data).anova("?"),
    "ResidualKind": lambda data: glmfit.logit(FORMULA, data).residuals("?"),
    "Resampling": lambda data: glmfit.logit(FORMULA, data).validate("?"),
}


@pytest.mark.parametrize("alias", REFUSALS)
def test_a_literal_holds_the_choices_that_the_error_lists(alias, birthwt):
    with pytest.raises(ValueError, match="is not one of") as error:
        REFUSALS[alias](birthwt)
    listed = ast.literal_eval(re.search(r"is not one of ([^.]*)", str(error.value))[1])
    assert set(listed) - {None} == set(get_args(getattr(typing, alias)))


def test_the_literals_name_every_link_and_data_set():
    assert get_args(typing.LinkName) == tuple(LINKS)
    assert get_args(typing.DatasetName) == tuple(glmfit.datasets.CREDITS)


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (glmfit.logit, {"clusters": "race"}, r"logit\(\) has no option 'clusters'. Did you mean 'cluster'"),
        (glmfit.logit, {"weights": "age"}, "weights= is ambiguous"),
        (glmfit.multinomial, {"offset": "age"}, r"multinomial\(\) has no option 'offset'.*ordinary term"),
        (glmfit.elastic_net, {"cluster": "race"}, r"elastic_net\(\) has no option 'cluster'.*folds="),
        (glmfit.elastic_net, {"family": "multinomial", "offset": "age"}, "no option 'offset' for family="),
    ],
)
def test_an_option_that_the_model_lacks_is_refused(call, options, message, birthwt):
    with pytest.raises(TypeError, match=message):
        call(FORMULA, birthwt, **options)


def test_a_numpy_scalar_is_taken_as_its_value(birthwt):
    assert glmfit.logit(FORMULA, data=birthwt, firth=np.True_).method == "firth"
