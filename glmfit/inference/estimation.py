"""From a Maximum to a Model: the coefficients as reported, their covariance, and the verdict on separation."""

from dataclasses import replace

import numpy as np

from glmfit.arrays import weight_of
from glmfit.covariance.choice import covariance_at, kind_for
from glmfit.covariance.covariance import Covariance, FittedPoint
from glmfit.covariance.null_space import root_within, with_model_variance
from glmfit.covariance.sandwich import correction
from glmfit.covariance.satterthwaite import Satterthwaite
from glmfit.covariance.survey import from_replicates
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.gram import QuadraticForm
from glmfit.errors import counted
from glmfit.fitting.maximum import Maximum
from glmfit.formula.survey_design import Replicated
from glmfit.inference.coefficients import Coefficients
from glmfit.inference.model import Estimation, Model
from glmfit.inference.separation import Separation
from glmfit.objectives.abilities import WithLeverages, WithNuisance, WithRowScores
from glmfit.objectives.firth import Firth
from glmfit.objectives.wrappers import Limit
from glmfit.solvers.newton import NOISE_FLOOR

# A coefficient with less than this share of its variance in a sandwich's null space is not affected by it.
_AFFECTED = 1e-6


def estimate(maximum: Maximum, vcov: str | None, bread: str | None = None) -> Model:
    """`vcov` and `bread` are as the user named them, if at all. The Model has no cautions yet."""
    problem, solution = maximum.problem, maximum.solution
    model_frame, separation, no_inference = problem.model_frame, _separation(maximum), _no_inference(maximum)
    kind = kind_for(model_frame.spec.sampling, vcov, problem.vcov)
    if bread is not None and kind in ("fisher", "observed"):
        raise ValueError("bread= belongs to sandwich errors. For the observed information alone, use vcov='observed'.")
    covariance = _covariance(maximum, kind, bread, not no_inference)
    if no_inference:
        covariance = covariance.blanked()
    estimation = Estimation(
        method="firth" if isinstance(maximum.objective, Firth) else "ml",
        converged=solution.converged,
        history=solution.history,
        no_inference=no_inference,
        observations=_observations(maximum),
        is_recentred=maximum.flic is not None,
    )
    wording = problem.wording
    if (survey := model_frame.spec.survey) is not None:
        wording = replace(wording, facts=(f"Survey design: {survey.words}", *wording.facts))
    return Model(
        kind=problem.kind,
        wording=wording,
        spec=model_frame.spec,
        sample=model_frame.sample,
        predictor=problem.predictor.fitted(maximum.objective.likelihood),
        coefficients=_coefficients(maximum),
        covariance=covariance,
        estimation=estimation,
        separation=separation,
        details=problem.details and problem.details(maximum.fitted_point()[1], solution.information.root),
        rows=model_frame.chunks,
        maximum=maximum.trimmed(),
    )


def _coefficients(maximum: Maximum) -> Coefficients:
    problem, values = maximum.problem, maximum.values
    params = values.copy()
    if len(problem.aliases):
        params[problem.aliased] = np.nan
    if maximum.cone is not None and isinstance(maximum.objective, Limit):
        undetermined = np.flatnonzero(maximum.cone.free.any(axis=0)).tolist()
        params[undetermined] = [np.inf * maximum.cone.sign(j) for j in undetermined]
    return Coefficients(problem.index, params, values, problem.aliases, len(problem.start) - problem.other_parameters)


def _separation(maximum: Maximum) -> Separation:
    index, cone, marked = maximum.problem.index, maximum.cone, maximum.marked
    if cone is None or marked is None:
        return Separation.none(len(index.names))
    undetermined = np.flatnonzero(cone.free.any(axis=0))
    count, incomplete = marked.sum(lambda m: (np.count_nonzero(m.rows), 1 - m.is_complete))
    return Separation(
        kind="quasi-complete" if incomplete else "complete",
        terms=tuple(index.for_pandas[undetermined]),
        count=int(count),
        labels=tuple(dict.fromkeys(index.names[j] for j in undetermined)),
        marked=marked,
        undetermined=cone.free,
        direction=cone.direction,
    )


def _observations(maximum: Maximum) -> tuple[float, float]:
    model_frame, marked = maximum.problem.model_frame, maximum.marked
    if not isinstance(maximum.objective, Firth | Limit):
        # Only the profiles of those fits depend on it, so other fits are spared the pass.
        return model_frame.sample.nobs, 0
    sampling = model_frame.spec.sampling

    def count(block: Block) -> float:
        return weight_of(len(block), sampling.observations(block))

    return model_frame.chunks.sum(count), marked.sum(lambda m: count(m.block.where(m.rows))) if marked else 0


def covariance_point(maximum: Maximum) -> FittedPoint:
    problem, likelihood, coef = maximum.problem, maximum.objective.likelihood, maximum.solution.coef
    model_frame, chunks = problem.model_frame, None
    if isinstance(maximum.objective, Limit):
        coef = coef + maximum.objective.shift
    elif isinstance(likelihood, WithRowScores):
        chunks = likelihood.whole(maximum.basis.over(model_frame.chunks))
    nobs, dispersion, df = model_frame.sample.nobs, 1.0, np.inf
    absorbed = model_frame.spec.absorbed
    if isinstance(likelihood, WithLeverages) and likelihood.estimates_dispersion:
        df = nobs - len(coef) - (0 if absorbed is None else absorbed.rank)
        dispersion = correction(likelihood.pearson(coef), df)
    information, sampling = maximum.solution.information, model_frame.spec.sampling
    point = FittedPoint(likelihood, coef, information, sampling, nobs, chunks, dispersion, df, problem.separate_fits)
    return point if absorbed is None else replace(point, other_parameters=absorbed.counted)


def _covariance(maximum: Maximum, kind: str, bread: str | None, has_inference: bool) -> Covariance:
    """Of the reported coefficients. Its null space is kept only where the user must be told of it."""
    problem, point = maximum.problem, covariance_point(maximum)
    if bread == "observed":
        point = replace(point, bread=Cholesky(point.likelihood.observed_information(point.coef)))
    if isinstance(survey := point.sampling.survey, Replicated) and has_inference:
        found = from_replicates(maximum, point, survey)
    else:
        found = replace(covariance_at(point, kind), bread=bread)
    if found.is_robust and has_inference:
        found = _completed_sandwich(maximum, point, found)
    return (found if maximum.flic is None else found.mapped(maximum.flic.adjusted)).mapped(problem.expand)


def _completed_sandwich(maximum: Maximum, point: FittedPoint, found: Covariance) -> Covariance:
    """A sandwich sees no variation among separated rows, or in a term that one cluster or row has to itself."""
    problem, information, is_limit = maximum.problem, point.information, isinstance(maximum.objective, Limit)
    null_space, likelihood = found.null_space, point.likelihood
    if isinstance(maximum.objective, Firth) and isinstance(likelihood, WithLeverages) and not found.is_bias_reduced:
        # Only with the penalty's share do the scores of a cluster with its own dummy sum to zero.
        penalised = likelihood.with_penalty_in_scores(QuadraticForm(information.inverse()))
        null_space = covariance_at(replace(point, likelihood=penalised), found.kind).null_space
    undetermined = np.zeros((0, len(problem.index.names))) if maximum.cone is None else maximum.cone.free
    free = problem.reduce(undetermined) if len(undetermined) else np.zeros((0, len(point.coef)))
    unseen = free if null_space is None else np.vstack([free, null_space])
    is_new = len(unseen) > len(free) and len(root_within(information, unseen)) > len(free)
    found = replace(found, null_space=null_space if is_new else None)
    if not is_new and (is_limit or not len(free)):
        return found
    separated = maximum.functionals[undetermined.any(axis=0) & (not is_limit)]
    return with_model_variance(found, information, unseen, separated)


def in_null_space(model: Model) -> list[str]:
    """The coefficients of which a single cluster or row determines a part."""
    if (null_space := model.covariance.null_space) is None or (maximum := model.maximum) is None:
        return []
    degrees = model.covariance.satterthwaite
    if isinstance(degrees, Satterthwaite) and degrees.total.width == model.coefficients.rank:
        # No cluster has a direction to itself. Some merely happen to have the same outcomes.
        return []
    own = maximum.problem.expand(maximum.solution.information.root)
    shares = (null_space**2).sum(axis=0) / (own**2).sum(axis=0)
    return list(dict.fromkeys(name for name, share in zip(model.coefficients.index.names, shares) if share > _AFFECTED))


def _no_inference(maximum: Maximum) -> str:
    likelihood, solution = maximum.objective.likelihood, maximum.solution
    if isinstance(likelihood, WithNuisance) and (rows := likelihood.rows_on_boundary(solution.coef)):
        return (
            f"the maximum is on the boundary: {counted(rows, 'row')} would have a fitted mean at the very edge of its "
            "range, so the usual standard errors do not hold and none are given. Use the family's default link with "
            "risk_ratios() or marginal_effects(), or family='poisson' with vcov='HC1'."
        )
    if not solution.converged and _is_flat(maximum):
        remedy = "Use firth=True, or transform" if maximum.problem.has_firth else "Transform"
        return (
            "the likelihood is flat to within rounding along some coefficients, so the fit did not converge and has no "
            "standard errors. The rows that decide them are predicted almost perfectly, as happens beside far "
            f"outliers. {remedy} the variables that have those."
        )
    if not solution.converged:
        return (
            f"the fit did not converge in {counted(len(solution.history) - 1, 'iteration')}, so these are not the "
            "final estimates and have no standard errors. Raise max_iter=, or go on with start=fit."
        )
    return ""


def _is_flat(maximum: Maximum) -> bool:
    """Whether there is nothing left to gain and yet no curvature, so that more iterations would not help."""
    solution, negligible = maximum.solution, NOISE_FLOOR * maximum.objective.scale
    return solution.factor.damped and any(step.decrement <= negligible for step in solution.history[-1:])
