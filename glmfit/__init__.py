"""Logistic regression and other GLMs, from a formula to a paper's table.

Start with `logit` or `glm`. Each returns a `Fit`, whose methods give a `Table` that prints, exports and plots.
Every call has an example, which assumes `import glmfit` and `import numpy as np`.

Example:
    >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
    >>> markdown = fit.odds_ratios().to_markdown()
"""

from typing import TYPE_CHECKING, Any

from glmfit import datasets
from glmfit.api.fit import Fit, lr_test, score_test
from glmfit.api.glm import glm, logit, probit
from glmfit.deferred import Deferred
from glmfit.errors import ConvergenceWarning, DataError, DataWarning, FormulaError, SeparationWarning
from glmfit.families import Family, Link, NegativeBinomial, Tweedie
from glmfit.formula.survey import Survey

if TYPE_CHECKING:
    from glmfit.api.assess import Assessment, assess, compare_auc
    from glmfit.api.classes import multinomial, one_vs_rest, ordinal
    from glmfit.api.compare import compare
    from glmfit.api.conditional_logit import conditional_logit
    from glmfit.api.crude import crude_and_adjusted
    from glmfit.api.describe import describe
    from glmfit.api.elastic_net import elastic_net
    from glmfit.api.impute import Imputations, impute
    from glmfit.api.load import load
    from glmfit.api.penalised import PenalisedFit
    from glmfit.report.table import Table

# These are imported on first use.
_HOMES = {
    "Assessment": "glmfit.api.assess",
    "assess": "glmfit.api.assess",
    "compare_auc": "glmfit.api.assess",
    "multinomial": "glmfit.api.classes",
    "one_vs_rest": "glmfit.api.classes",
    "ordinal": "glmfit.api.classes",
    "conditional_logit": "glmfit.api.conditional_logit",
    "crude_and_adjusted": "glmfit.api.crude",
    "describe": "glmfit.api.describe",
    "elastic_net": "glmfit.api.elastic_net",
    "Table": "glmfit.report.table",
    "compare": "glmfit.api.compare",
    "PenalisedFit": "glmfit.api.penalised",
    "impute": "glmfit.api.impute",
    "Imputations": "glmfit.api.impute",
    "load": "glmfit.api.load",
}

__version__ = "0.2.0"

__all__ = [
    "Assessment",
    "ConvergenceWarning",
    "DataError",
    "DataWarning",
    "Family",
    "Fit",
    "FormulaError",
    "Imputations",
    "Link",
    "NegativeBinomial",
    "PenalisedFit",
    "SeparationWarning",
    "Survey",
    "Table",
    "Tweedie",
    "assess",
    "compare",
    "compare_auc",
    "conditional_logit",
    "crude_and_adjusted",
    "datasets",
    "describe",
    "elastic_net",
    "glm",
    "impute",
    "load",
    "logit",
    "lr_test",
    "multinomial",
    "one_vs_rest",
    "ordinal",
    "probit",
    "score_test",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'glmfit' has no attribute {name!r}")
    return getattr(Deferred(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
