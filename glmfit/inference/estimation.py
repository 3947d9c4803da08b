"""The one pipeline behind the models: a Problem is maximised, and all that follows is gathered in a Model."""

from dataclasses import replace
from typing import Any

import numpy as np

from glmfit.api.options import Options
from glmfit.arrays import Array, weight_of
from glmfit.covariance.sandwich import Covariance, covariance, guarded, spanned
from glmfit.design.block import Block
from glmfit.design.gram import QuadraticForm
from glmfit.errors import ConvergenceWarning, DataWarning, SeparationWarning, counted, listing, warn
from glmfit.families import NegativeBinomial
from glmfit.fitting.flic import SHIFT, Flic
from glmfit.fitting.maximise import Maximum, maximise
from glmfit.inference.model import Model, Training
from glmfit.inference.separation import Separation, verdict
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.glm.negative_binomial import POISSON_LIMIT
from glmfit.models.predictor import GlmPredictor
from glmfit.models.problem import Problem
from glmfit.objectives.firth import Firth, Limit

#: A message for the reader, and the warning that it is raised as.
Caution = tuple[str, type[Warning]]


def fit_model(problem: Problem, options: Options) -> Model:
    model, cautions = estimate(problem, options)
    for message, category in cautions:
        warn(message, category)
    return model


def estimate(problem: Problem, options: Options) -> tuple[Model, list[Caution]]:
    if options.vcov in ("HC2", "HC3") and problem.kind != "glm":
        raise ValueError(f"vcov={options.vcov!r} needs a leverage for each row, which only a GLM has. Use vcov='HC1'.")
    maximum = maximise(problem, options)
    problem, objective, solution, cone = maximum.problem, maximum.objective, maximum.solution, maximum.cone
    model_frame, working = problem.model_frame, problem.working
    likelihood = objective.likelihood
    if isinstance(objective, Limit):
        likelihood = likelihood.on(problem.likelihood.blocks)
    training = Training(
        model_frame.chunks,
        working.blocks,
        working.basis,
        likelihood,
        objective,
        solution,
        problem.expand,
        problem.start,
    )
    found, dispersion = _covariance(problem, options, training)
    memo: dict[str, Any] = {}
    is_fallback = isinstance(objective, Firth) and options.firth == "auto" and problem.kind != "conditional_logit"
    flic = Flic.of(training, model_frame.spec.has_intercept) if is_fallback and solution.converged else None
    if flic is not None:
        training, memo[SHIFT] = replace(training, mean_shift=flic.shift), 0.0
    values = problem.expand(solution.coef + training.shift)
    params = values.copy()
    cautions: list[Caution] = []
    if len(problem.aliases):
        params[problem.aliased] = np.nan
        cautions.append((_aliasing(problem), DataWarning))
    separation, undetermined, direction = Separation(), np.zeros((0, len(values))), np.zeros(0)
    if cone is not None:
        undetermined, direction = cone.free, cone.direction
        opens = np.flatnonzero(undetermined.any(axis=0))
        separation = _separation(problem, maximum, opens)
        cautions.append((f"{separation} {_fallback(problem, maximum, training)}", SeparationWarning))
        if isinstance(objective, Limit):
            params[opens] = [np.inf * cone.sign(j) for j in opens.tolist()]
    memo["observations"] = _observations(problem, maximum)

    no_inference = _no_inference(maximum)
    if no_inference:
        cautions.append((no_inference[0].upper() + no_inference[1:], ConvergenceWarning))
    family = likelihood.family if isinstance(likelihood, GlmLikelihood) else None
    if isinstance(family, NegativeBinomial) and family.theta == POISSON_LIMIT:
        message = "The counts vary no more than Poisson counts, so θ is infinite and this is the Poisson fit."
        cautions.append((f"{message} Use family='poisson'.", ConvergenceWarning))
    if found.errors.is_robust and not no_inference:
        found = _guarded(problem, training, found, dispersion, undetermined, cautions)
    # In a fixed memory order, so that a loaded model sums its errors in the same way.
    root = np.ascontiguousarray(problem.expand(found.root if flic is None else flic.adjusted(found.root)))
    model = Model(
        kind=problem.kind,
        title=problem.title,
        subject=problem.subject,
        ratio=problem.ratio,
        spec=model_frame.spec,
        sample=model_frame.sample,
        predictor=GlmPredictor(family) if family else problem.predictor,
        naming=problem.naming,
        params=params,
        values=values,
        root=root * np.nan if no_inference else root,
        errors=found.errors,
        aliases=problem.aliases,
        undetermined=undetermined,
        direction=direction,
        method="firth" if isinstance(objective, Firth) else "ml",
        converged=solution.converged,
        separation=separation,
        rank=len(solution.coef),
        dispersion=dispersion,
        history=solution.history,
        cautions=tuple(message for message, _ in cautions),
        no_inference=no_inference,
        training=training,
        memo=memo,
    )
    return model, cautions


def _covariance(problem: Problem, options: Options, training: Training) -> tuple[Covariance, float]:
    likelihood, coef = training.at_maximum()
    model_frame, dispersion, df = problem.model_frame, 1.0, np.inf
    if isinstance(likelihood, GlmLikelihood) and likelihood.family.estimates_dispersion:
        df = model_frame.sample.nobs - len(coef)
        dispersion = likelihood.pearson(coef) / df if df > 0 else np.nan
    whole = (
        likelihood.blocks
        if isinstance(training.objective, Limit)
        else likelihood.whole(training.basis.over(model_frame.chunks))
    )
    information = training.solution.information
    kind = options.vcov or ("fisher" if "prob_weights" in model_frame.spec.roles else problem.vcov)
    context = whole, coef, information, model_frame.spec, model_frame.sample.nobs, dispersion, df
    found = covariance(kind, likelihood, *context)
    if found.errors.is_robust and isinstance(training.objective, Firth) and isinstance(likelihood, GlmLikelihood):
        # Only with the penalty's share do the scores of a cluster with its own dummy sum to zero.
        adjusted = replace(likelihood, penalty_form=QuadraticForm(information.inverse()))
        found = replace(found, null_space=covariance(kind, adjusted, *context).null_space)
    return found, dispersion


def _guarded(
    problem: Problem, training: Training, found: Covariance, dispersion: float, opens: Array, cautions: list[Caution]
) -> Covariance:
    """A sandwich is blind to separated rows, and to a term that one cluster or row has to itself."""
    is_limit, information = isinstance(training.objective, Limit), training.solution.information
    free = problem.reduce(opens) if len(opens) else np.zeros((0, len(training.solution.coef)))
    # The scores of one logit for each class cancel among themselves, which hides nothing.
    null_space = free[:0] if found.null_space is None or training.likelihood.separate_fits > 1 else found.null_space
    both = np.vstack([free, null_space])
    if len(null_space) and len(spanned(information, both)) > len(free):
        share = (problem.expand(null_space) ** 2).sum(axis=0) / (problem.expand(information.root) ** 2).sum(axis=0)
        names = [name for name, part in zip(problem.naming.names, share) if part > 1e-6]
        unit = "cluster" if found.errors.kind == "cluster" else "row"
        message = (
            f"A single {unit} determines part of {listing(dict.fromkeys(names), 4, False)}, so a sandwich sees no "
            "variation there. Their errors use the model's own variance, and may be too small; the others hold."
        )
        cautions.append((message, DataWarning))
    elif is_limit or not len(free):
        return found
    separated = training.functionals[opens.any(axis=0) & (not is_limit)]
    return guarded(found, information, both, separated, dispersion)


def _observations(problem: Problem, maximum: Maximum) -> list[float]:
    """How many single trials there are, and how many are separated: the same whether or not rows are grouped."""
    if not isinstance(maximum.objective, Firth | Limit):
        return [problem.model_frame.sample.nobs, 0]

    def count(block: Block) -> float:
        return weight_of(
            len(block),
            block.frequencies if "prob_weights" in problem.model_frame.spec.roles else block.averaging_weights,
        )

    marked = maximum.marked
    return [problem.model_frame.chunks.sum(count), marked.sum(lambda m: count(m.block.where(m.rows))) if marked else 0]


def _aliasing(problem: Problem) -> str:
    spec, names = problem.model_frame.spec, np.array(problem.naming.names)
    causes: dict[str, None] = {}
    for row, j in zip(problem.aliases, problem.aliased):
        others = [name for name in names[np.flatnonzero(row)] if name != names[j]]
        if not others:
            cause = problem.nothing_to_fit
        elif others == ["Intercept"]:
            cause = "is constant"
        elif len(others) > 4:
            used = set(problem.naming.columns[row != 0].tolist()) - {problem.naming.columns[j]}
            terms = [spec.term_label(term) for term in spec.terms if term.factors and used.intersection(term.columns)]
            cause = f"is determined by {listing(terms, 4, False)}"
        else:
            cause = f"is a combination of {listing(others, 4, False)}"
        causes[f"{names[j]} {cause}"] = None
    return (
        f"Aliased, so left out with no estimate: {'; '.join(list(causes)[:5])}"
        f"{f'; and {len(causes) - 5:,} more' if len(causes) > 5 else ''}. Remove redundant terms, or merge levels."
    )


def _separation(problem: Problem, maximum: Maximum, opens: Array) -> Separation:
    assert maximum.marked is not None
    naming, spec = problem.naming, problem.model_frame.spec
    found = verdict(maximum.marked, spec, naming.columns[opens].tolist(), problem.say)
    labels = tuple(dict.fromkeys(naming.names[j] for j in opens))
    return replace(found, terms=tuple(naming.index[opens]), labels=labels)


def _fallback(problem: Problem, maximum: Maximum, training: Training) -> str:
    if not isinstance(maximum.objective, Firth):
        remedy = "Leave out firth=False for finite estimates."
        if not problem.has_firth:
            remedy = "Merge levels, or remove those terms."
        return f"Such a term has no standard error or p-value, and the others are their finite limits. {remedy}"
    text = "The model is fitted by Firth's penalised likelihood."
    if np.ndim(maximum.objective.strength):
        text = "The separated classes are fitted by Firth's penalised likelihood, and any others by maximum likelihood."
    if not np.ndim(training.mean_shift):
        return text
    own = problem.expand(maximum.solution.coef)[problem.naming.columns == 0]
    if not problem.model_frame.spec.has_intercept:
        return f"{text} All levels then move alike (FLIC), so that predictions average to the observed mean."
    return (
        f"{text} The intercept is then re-estimated (FLIC), so that predictions average to the observed mean; "
        f"Firth's own is {listing((f'{value:.4g}' for value in own), 100, quote=False)}."
    )


def _no_inference(maximum: Maximum) -> str:
    likelihood, solution = maximum.objective.likelihood, maximum.solution
    if (
        isinstance(likelihood, GlmLikelihood)
        and likelihood.barrier
        and (rows := likelihood.boundary_rows(solution.coef))
    ):
        return (
            f"the maximum is on the boundary: {counted(rows, 'row')} would have a fitted mean at the very edge of its "
            "range, so the usual standard errors do not hold and none are given. Use the family's default link with "
            "risk_ratios() or marginal_effects(), or family='poisson' with vcov='HC1'."
        )
    if not solution.converged:
        return (
            f"the fit did not converge in {counted(len(solution.history) - 1, 'iteration')}, so these are not the "
            "final estimates and have no standard errors. Raise max_iter=, or go on with start=fit."
        )
    return ""
