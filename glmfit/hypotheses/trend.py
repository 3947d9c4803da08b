"""The test for trend: the Wald test of scores for a factor's levels, in place of the factor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.threads import numerical
from glmfit.errors import listing, suggestion
from glmfit.formula.columns import match_levels
from glmfit.formula.contrasts import Contrast
from glmfit.formula.terms import Term
from glmfit.hypotheses.distributions import Test, test_frame
from glmfit.hypotheses.wald import wald
from glmfit.inference.model import Model
from glmfit.inference.pooling import with_terms
from glmfit.models.kind import Ability


@numerical
def trend_test(model: Model, variable: Any, scores: Any) -> tuple[pd.DataFrame, dict[Any, float], Model]:
    """The test, the score of each level, and the model that has them."""
    task, spec = "trend_test()", model.spec
    model.require(Ability.REFIT, task)
    model.require_inference(task)
    own = [i for i, f in enumerate(spec.factors) if f.levels and variable in (f.label, f.name, *f.expression.columns)]
    if len(own) != 1:
        factors = [factor.label for factor in spec.factors if factor.levels]
        raise ValueError(
            f"{task} takes the name of one factor, and {variable!r} is not that.{suggestion(variable, factors)} "
            f"The model's factors are {listing(factors, 12) or 'none'}. A number's own test is its test for trend."
        )
    (term, *others), factor = spec.terms_with(own), spec.factors[own[0]]
    if others or len(term.factors) > 1 or len(term.columns) >= len(factor.levels or ()):
        raise ValueError(f"{task} needs {variable} beside an intercept and in no interaction. Refit it so.")
    values = _read_scores(variable, list(factor.levels or ()), scores)
    scored = Term(term.name, term.factors, (((own[0], Contrast((".trend",), None, values[:, None])),),), 0, 1)
    terms, kind = [scored if other is term else other for other in spec.terms], model.covariance.kind
    linear = with_terms(model, terms, None if kind == "sampling" else kind, model.covariance.bread, task)
    linear.require_inference(task)
    coefficients = linear.coefficients
    tested = np.flatnonzero((coefficients.index.columns == term.start) & ~np.isnan(coefficients.params))
    found = wald(linear, np.eye(len(coefficients))[tested]) if len(tested) else Test(np.nan, 0, linear.covariance.df)
    return test_frame({"term": [factor.label]}, [found]), dict(zip(factor.levels or (), values.tolist())), linear


def _read_scores(variable: str, levels: list[Any], scores: Any) -> Array:
    if scores is None:
        return np.arange(1.0, len(levels) + 1)
    if isinstance(scores, Mapping | pd.Series):
        given = dict(scores)
        found = match_levels(levels, list(given))
        scores = [np.nan if position < 0 else list(given.values())[position] for position in found]
    try:
        values = np.array(scores, dtype=float)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.shape != (len(levels),) or not np.isfinite(values).all() or not np.ptp(values):
        raise ValueError(
            f"scores= needs a number for each level of {variable} ({listing(levels, 12)}), and not all the same."
        )
    return values
