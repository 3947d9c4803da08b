"""Conditional logistic regression, for matched sets."""

from __future__ import annotations

from glmfit.api.docstrings import arguments_as_for
from glmfit.api.entry_point import entry_point
from glmfit.api.fit import Fit
from glmfit.api.frames import read_frame
from glmfit.api.glm import logit
from glmfit.api.options import Options, Start
from glmfit.api.pipeline import fit_model
from glmfit.design.threads import numerical
from glmfit.errors import FormulaError
from glmfit.formula.functions import caller_scope
from glmfit.formula.outcome import ResponseType
from glmfit.models.conditional_logit.problem import conditional_problem
from glmfit.typing import Bread, ClusterOption, Data, FirthOption, Level, Missing, PerRow, SolverName, Vcov


@entry_point
@arguments_as_for(logit)
@numerical
def conditional_logit(
    formula: str,
    data: Data,
    strata: PerRow,
    *,
    event: Level | None = None,
    freq_weights: PerRow | None = None,
    prob_weights: PerRow | None = None,
    offset: PerRow | None = None,
    vcov: Vcov | None = None,
    bread: Bread | None = None,
    cluster: ClusterOption | None = None,
    firth: FirthOption = "auto",
    subset: PerRow | None = None,
    missing: Missing = "drop",
    solver: SolverName = "irls",
    start: Start | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
) -> Fit:
    """Fit a logistic regression within matched sets, by the exact conditional likelihood.

    Sampling weights and clusters must be constant within a stratum.

    Args:
        formula: A patsy formula. It has no intercept, as each stratum's own is conditioned away.
        data: A pandas or Polars DataFrame, an Arrow table, or a dict of arrays.
        strata: The matched set of each row: a column's name, a Series or an array.
        event, freq_weights, prob_weights, offset: As for `logit`.
        vcov, bread, cluster, firth, subset, missing, solver, start, max_iter, tol: As for `logit`.

    Returns:
        A `Fit`. It has no baseline risks, and so no marginal effects.

    Example:
        >>> infert = glmfit.datasets.load("infert")
        >>> fit = glmfit.conditional_logit("case ~ spontaneous + induced", infert, strata="stratum")
        >>> fit.params.round(3).to_dict()
        {'spontaneous': 1.986, 'induced': 1.409}
    """
    options = Options.among(locals())
    if strata is None:
        raise ValueError("strata= must give each row's matched set. Without sets, use glmfit.logit.")
    response = ResponseType("event", options.event)
    model_frame = read_frame(formula, data, response, options, caller_scope(), roles={"strata": strata}, intercept=True)
    if model_frame.spec.width == 1:
        raise FormulaError(f"The formula {formula!r} has no predictor, and a conditional logit has no intercept.")
    return Fit(fit_model(conditional_problem(model_frame), options))
