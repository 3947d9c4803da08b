"""Models for an outcome with several classes: multinomial, one against the rest, and ordinal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

from glmfit.api.docstrings import arguments_as_for
from glmfit.api.entry_point import entry_point
from glmfit.api.fit import Fit
from glmfit.api.frames import read_frame
from glmfit.api.glm import logit
from glmfit.api.mixed import has_random_terms
from glmfit.api.options import Options, Start
from glmfit.api.pipeline import fit_model
from glmfit.design.threads import numerical
from glmfit.errors import choose
from glmfit.formula.functions import caller_scope
from glmfit.formula.outcome import ResponseType
from glmfit.formula.survey import Survey
from glmfit.models.multinomial.problem import multinomial_problem
from glmfit.models.one_vs_rest.problem import one_vs_rest_problem
from glmfit.models.ordinal.problem import ordinal_problem
from glmfit.typing import (
    Bread,
    ClusterOption,
    Data,
    FirthOption,
    Level,
    Missing,
    OrdinalLinkName,
    PerRow,
    SolverName,
    Vcov,
)


@entry_point
@arguments_as_for(logit)
@numerical
def multinomial(
    formula: str,
    data: Data,
    reference: Level | None = None,
    *,
    freq_weights: PerRow | None = None,
    var_weights: PerRow | None = None,
    prob_weights: PerRow | None = None,
    vcov: Vcov | None = None,
    bread: Bread | None = None,
    cluster: ClusterOption | None = None,
    firth: FirthOption = "auto",
    survey: Survey | None = None,
    subset: PerRow | None = None,
    missing: Missing = "drop",
    solver: SolverName = "irls",
    start: Start | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
) -> Fit:
    """Fit a multinomial (softmax) regression, with Firth's method under separation.

    Args:
        formula: A patsy formula whose outcome has two or more classes.
        data: As for `logit`.
        reference: The class that the others are compared with; by default the first.
        freq_weights, var_weights, prob_weights: As for `logit`.
        vcov, bread, cluster, firth, survey, subset, missing, solver, start, max_iter, tol: As for `logit`.

    Returns:
        A `Fit` whose coefficients are indexed by class and term.

    Example:
        >>> women = glmfit.datasets.load("womenlf")
        >>> fit = glmfit.multinomial("partic ~ hincome + children", women, reference="not.work")
        >>> print(fit.params["fulltime", "hincome"].round(3))
        -0.097
    """
    options = Options.among(locals())
    model_frame = read_frame(formula, data, ResponseType("classes", reference=reference), options, caller_scope())
    return Fit(fit_model(multinomial_problem(model_frame), options))


@entry_point
@arguments_as_for(logit)
@numerical
def one_vs_rest(
    formula: str,
    data: Data,
    *,
    freq_weights: PerRow | None = None,
    var_weights: PerRow | None = None,
    prob_weights: PerRow | None = None,
    vcov: Vcov | None = None,
    bread: Bread | None = None,
    cluster: ClusterOption | None = None,
    firth: FirthOption = "auto",
    survey: Survey | None = None,
    subset: PerRow | None = None,
    missing: Missing = "drop",
    solver: SolverName = "irls",
    start: Start | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
) -> Fit:
    """Fit one logistic regression for each class. Predicted probabilities are divided by their sum.

    Args:
        formula: A patsy formula whose outcome has two or more classes.
        data: As for `logit`.
        freq_weights, var_weights, prob_weights: As for `logit`.
        vcov, bread, cluster, firth, survey, subset, missing, solver, start, max_iter, tol: As for `logit`.

    Returns:
        A `Fit` whose coefficients are indexed by class and term.

    Example:
        >>> fit = glmfit.one_vs_rest("partic ~ hincome + children", glmfit.datasets.load("womenlf"))
        >>> list(fit.predict().columns)
        ['fulltime', 'not.work', 'parttime']
    """
    options = Options.among(locals())
    model_frame = read_frame(formula, data, ResponseType("classes"), options, caller_scope())
    return Fit(fit_model(one_vs_rest_problem(model_frame), options))


@entry_point
@arguments_as_for(logit)
@numerical
def ordinal(
    formula: str,
    data: Data,
    order: Sequence[Level] | None = None,
    link: OrdinalLinkName = "logit",
    *,
    freq_weights: PerRow | None = None,
    var_weights: PerRow | None = None,
    prob_weights: PerRow | None = None,
    offset: PerRow | None = None,
    vcov: Vcov | None = None,
    bread: Bread | None = None,
    cluster: ClusterOption | None = None,
    firth: FirthOption = "auto",
    survey: Survey | None = None,
    subset: PerRow | None = None,
    missing: Missing = "drop",
    solver: SolverName = "irls",
    start: Start | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    quadrature: int | None = None,
) -> Fit:
    """Fit the cumulative model P(Y ≤ j) = F(cut_j − xβ). A positive coefficient favours the higher classes.

    Args:
        formula: A patsy formula. The cut points take the place of its intercept. It may have random terms.
        data: As for `logit`.
        order: The classes from lowest to highest; by default the order of numbers or of an ordered categorical.
        link: `"logit"` (the default), `"probit"` or `"cloglog"`.
        firth: `"auto"` (the default) and `False` both leave separated estimates infinite. `True` is refused.
        freq_weights, var_weights, prob_weights, offset: As for `logit`.
        vcov, bread, cluster, survey, subset, missing, solver, start, max_iter, tol, quadrature: As for `logit`.

    Returns:
        A `Fit` whose coefficients include the cut points, named as in `"Low|Medium"`.

    Example:
        >>> housing = glmfit.datasets.load("housing")
        >>> fit = glmfit.ordinal("Sat ~ Cont", housing, order=["Low", "Medium", "High"], freq_weights="Freq")
        >>> fit.params.round(2).to_dict()
        {'Cont[T.Low]': -0.17, 'Low|Medium': -0.75, 'Medium|High': 0.35}
    """
    choose("link", link, get_args(OrdinalLinkName))
    options = Options.among(locals())
    response, is_mixed = ResponseType("ordered", order=order), has_random_terms(formula, data, options)
    model_frame = read_frame(formula, data, response, options, caller_scope(), intercept=True, takes_random=is_mixed)
    return Fit(fit_model(ordinal_problem(model_frame, link), options))
