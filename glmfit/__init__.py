"""Logistic regression and other GLMs, from a formula to a paper's table."""

from glmfit import datasets
from glmfit.errors import ConvergenceWarning, DataError, DataWarning, FormulaError, SeparationWarning
from glmfit.families import Family, Link, NegativeBinomial, Tweedie
from glmfit.models.classes import multinomial, one_vs_rest, ordinal
from glmfit.models.conditional import conditional_logit
from glmfit.models.glm import glm, logit
from glmfit.report.table import Table
from glmfit.results.fit import Fit, lr_test, score_test

_PENDING = {
    "compare": "glmfit.results.comparison",
    "crude_and_adjusted": "glmfit.models.crude",
    "elastic_net": "glmfit.models.elastic_net",
    "load": "glmfit.results.saving",
}


def __getattr__(name: str) -> object:
    import importlib

    if name not in _PENDING:
        raise AttributeError(name)
    return getattr(importlib.import_module(_PENDING[name]), name)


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
    "SeparationWarning",
    "Table",
    "Tweedie",
    "conditional_logit",
    "datasets",
    "glm",
    "logit",
    "lr_test",
    "multinomial",
    "one_vs_rest",
    "ordinal",
    "score_test",
]
