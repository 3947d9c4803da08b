"""Logistic regression and other GLMs, from a formula to a paper's table."""

from glmfit import datasets
from glmfit.errors import ConvergenceWarning, DataError, DataWarning, FormulaError, SeparationWarning
from glmfit.families import Family, Link, NegativeBinomial, Tweedie
from glmfit.models.classes import multinomial, one_vs_rest, ordinal
from glmfit.models.conditional import conditional_logit
from glmfit.models.crude import crude_and_adjusted
from glmfit.models.elastic_net import elastic_net
from glmfit.models.glm import glm, logit
from glmfit.report.table import Table
from glmfit.results.comparison import compare
from glmfit.results.fit import Fit, lr_test, score_test
from glmfit.results.penalised import PenalisedFit
from glmfit.results.saving import load

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "DataError",
    "DataWarning",
    "Family",
    "Fit",
    "FormulaError",
    "Link",
    "NegativeBinomial",
    "PenalisedFit",
    "SeparationWarning",
    "Table",
    "Tweedie",
    "compare",
    "conditional_logit",
    "crude_and_adjusted",
    "datasets",
    "elastic_net",
    "glm",
    "load",
    "logit",
    "lr_test",
    "multinomial",
    "one_vs_rest",
    "ordinal",
    "score_test",
]
