"""Conditional logistic regression, for matched sets."""

from typing import Any, Unpack

from glmfit.api.fit import Fit
from glmfit.api.options import Keywords, Options
from glmfit.api.pipeline import fit_model
from glmfit.design.threads import numerical
from glmfit.errors import FormulaError
from glmfit.formula.functions import caller_scope
from glmfit.formula.model_frame import build_model_frame
from glmfit.formula.outcome import ResponseType
from glmfit.models.conditional_logit.problem import conditional_problem


@numerical
def conditional_logit(formula: str, data: Any, strata: Any, **options: Unpack[Keywords]) -> Fit:
    """Fit a logistic regression within matched sets, by the exact conditional likelihood.

    Args:
        formula: A patsy formula. It has no intercept, as each stratum's own is conditioned away.
        data: The rows, in memory.
        strata: The matched set of each row: a column's name, a Series or an array.
        **options: As for `logit`, without `trials`, `var_weights` and `exposure`. Sampling weights and clusters
            must be constant within a stratum.
    """
    read = Options.read("conditional_logit", options, ("trials", "var_weights", "exposure"))
    if strata is None:
        raise ValueError("strata= must give each row's matched set. Without sets, use glmfit.logit.")
    per_row = read.per_row() | {"strata": strata}
    model_frame = build_model_frame(
        formula, data, ResponseType("event", read.event), caller_scope(), per_row, read.missing, intercept=True
    )
    spec = model_frame.spec
    if spec.width == 1:
        raise FormulaError(f"The formula {formula!r} has no predictor, and a conditional logit has no intercept.")
    return Fit(fit_model(conditional_problem(model_frame), read))
