"""Logistic regression and other GLMs, from a formula to a paper's table."""

from typing import TYPE_CHECKING, Any

from glmfit import datasets
from glmfit.deferred import Deferred
from glmfit.errors import ConvergenceWarning, DataError, DataWarning, FormulaError, SeparationWarning
from glmfit.families import Family, Link, NegativeBinomial, Tweedie
from glmfit.models.glm import glm, logit
from glmfit.results.fit import Fit, lr_test, score_test

if TYPE_CHECKING:
    from glmfit.models.classes import multinomial, one_vs_rest, ordinal
    from glmfit.models.conditional import conditional_logit
    from glmfit.models.crude import crude_and_adjusted
    from glmfit.models.elastic_net import elastic_net
    from glmfit.report.table import Table
    from glmfit.results.comparison import compare
    from glmfit.results.penalised import PenalisedFit
    from glmfit.results.saving import load

# These are imported on first use.
_HOMES = {
    "multinomial": "glmfit.models.classes",
    "one_vs_rest": "glmfit.models.classes",
    "ordinal": "glmfit.models.classes",
    "conditional_logit": "glmfit.models.conditional",
    "crude_and_adjusted": "glmfit.models.crude",
    "elastic_net": "glmfit.models.elastic_net",
    "Table": "glmfit.report.table",
    "compare": "glmfit.results.comparison",
    "PenalisedFit": "glmfit.results.penalised",
    "load": "glmfit.results.saving",
}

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


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'glmfit' has no attribute {name!r}")
    return getattr(Deferred(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
