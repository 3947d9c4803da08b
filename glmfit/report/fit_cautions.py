"""What the user is told at the end of a fit, and every table of it repeats."""

from dataclasses import replace
from typing import Any

import numpy as np

from glmfit.errors import ConvergenceWarning, DataWarning, SeparationWarning, holding_warnings, listing, warn
from glmfit.families import NegativeBinomial
from glmfit.fitting.maximum import Maximum
from glmfit.inference.estimation import in_null_space
from glmfit.inference.model import Model
from glmfit.inference.separation import Separation
from glmfit.models.glm.negative_binomial import POISSON_LIMIT
from glmfit.models.problem import Problem
from glmfit.objectives.firth import Firth
from glmfit.report.labels import capitalised
from glmfit.report.pooling import with_pooled_cautions
from glmfit.report.separation_cause import separation_cause

#: A message for the reader, and the warning that it is raised as.
Caution = tuple[str, type[Warning]]
# To keep a warning readable, it gives this many causes of aliasing, and names this many columns in each.
_MOST_CAUSES, _MOST_NAMED = 5, 4


def with_fit_cautions(model: Model, prefix: str = "") -> Model:
    """The model with its cautions, and the cause of any separation. Each caution is raised as a warning too."""
    if model.imputations:
        with holding_warnings() as held:
            each = [with_fit_cautions(one, prefix) for one in model.imputations]
        return with_pooled_cautions(model, each, held, prefix)
    maximum, separation = model.maximum_for("A fit"), model.separation
    cautions: list[Caution] = [(text, ConvergenceWarning) for text in maximum.problem.wording.cautions]
    if len(maximum.problem.aliases) and (message := _aliasing(maximum.problem, separation.labels)):
        cautions.append((message, DataWarning))
    if separation and model.spec.absorbed is not None:
        remedy = "Those rows are set aside, and such a term is NaN. The others are their finite limits."
        cautions.append((f"{separation} {remedy}", SeparationWarning))
    elif separation.marked is not None:
        separation = explained_separation(model)
        cautions.append((f"{separation} {_fallback(maximum)}", SeparationWarning))
    # A problem's own caution is the cause of any failure to converge.
    if (reason := model.estimation.no_inference) and not maximum.problem.wording.cautions:
        cautions.append((capitalised(reason), ConvergenceWarning))
    if isinstance(model.family, NegativeBinomial) and model.family.theta == POISSON_LIMIT:
        message = "The counts vary no more than Poisson counts, so θ is infinite and this is the Poisson fit."
        cautions.append((f"{message} Use family='poisson'.", ConvergenceWarning))
    if model.covariance.caution:
        cautions.append((model.covariance.caution, DataWarning))
    if names := in_null_space(model):
        unit = "sampling unit" if model.spec.survey else "cluster" if model.spec.sampling.clusters else "row"
        message = (
            f"A single {unit} determines part of "
            f"{listing(names, 4, False)}, so a sandwich sees no variation there. Their errors use the model's own "
            "variance, and may be too small; the others hold."
        )
        cautions.append((message, DataWarning))
    if not cautions:
        return model
    for message, category in cautions:
        warn(prefix + message, category)
    wording = replace(model.wording, cautions=tuple(message for message, _ in cautions))
    return replace(model, wording=wording, separation=separation)


def explained_separation(model: Model) -> Separation:
    """The verdict of a separated fit, with its cause in words."""
    separation = model.separation
    assert separation.marked is not None
    columns = model.coefficients.index.columns[separation.undetermined.any(axis=0)].tolist()
    return replace(separation, cause=separation_cause(separation.marked, model.spec, columns))


def _aliasing(problem: Problem, separated: tuple[str, ...]) -> str:
    spec, names = problem.model_frame.spec, np.array(problem.index.names)
    causes: dict[str, None] = {}
    for row, j in zip(problem.aliases, problem.aliased):
        others = [name for name in names[np.flatnonzero(row)] if name != names[j]]
        if spec.absorbed is not None:
            if names[j] in separated:
                continue
            together = f", together with {listing(others, _MOST_NAMED, False)}," if others else ""
            cause = f"is absorbed{together} by the effects of {listing(spec.absorbed.names, _MOST_NAMED, False)}"
        elif not others:
            cause = "is constant within every stratum" if spec.strata else "is 0 in every row"
        elif others == ["Intercept"]:
            cause = "is constant"
        elif len(others) > _MOST_NAMED:
            used = set(problem.index.columns[row != 0].tolist()) - {problem.index.columns[j]}
            terms = [spec.term_label(term) for term in spec.terms if term.factors and used.intersection(term.columns)]
            cause = f"is determined by {listing(terms, _MOST_NAMED, False)}"
        else:
            cause = f"is a combination of {listing(others, _MOST_NAMED, False)}"
        causes[f"{names[j]} {cause}"] = None
    if not causes:
        return ""
    shown = list(causes)[:_MOST_CAUSES]
    if len(causes) > _MOST_CAUSES:
        shown.append(f"and {len(causes) - _MOST_CAUSES:,} more")
    return f"Aliased, so left out with no estimate: {'; '.join(shown)}. Remove redundant terms, or merge levels."


def _fallback(maximum: Maximum) -> str:
    problem = maximum.problem
    if not isinstance(maximum.objective, Firth):
        remedy = "Leave out firth=False for finite estimates."
        if not problem.has_firth:
            remedy = "Merge levels, or remove those terms."
        return f"Such a term has no standard error or p-value, and the others are their finite limits. {remedy}"
    text = f"The model is fitted by {problem.kind.firth_name}."
    if np.ndim(maximum.objective.strength):
        text = "The separated classes are fitted by Firth's penalised likelihood, and any others by maximum likelihood."
    if maximum.flic is None:
        return text
    if not problem.model_frame.spec.has_intercept:
        return f"{text} All levels then move alike (FLIC), so that predictions average to the observed mean."
    own = problem.expand(maximum.solution.coef)[problem.index.columns == 0]
    return (
        f"{text} The intercept is then re-estimated (FLIC), so that predictions average to the observed mean; "
        f"Firth's own is {listing((f'{value:.4g}' for value in own), 100, quote=False)}."
    )


def with_correction(model: Model, negatives_kept: Any, prevalence: Any) -> Model:
    """A model whose intercept has just been corrected, with the caution that says how."""
    caution = "The intercept is re-estimated with the slopes held (FLIC)."
    if negatives_kept is not None or prevalence is not None:
        percent = f"{100 * float(prevalence or negatives_kept):g}%"
        reason = f"to a prevalence of {percent}" if prevalence else f"for keeping {percent} of the non-events"
        caution = (
            f"The intercept is corrected by {model.estimation.sampling_shift:+.3g} {reason}, so predictions are for "
            "the population. The rows of the fit are not a sample of it: pass population rows as new= to average "
            "effects or to judge predictions."
        )
    return with_added_cautions(model, caution)


def with_added_cautions(model: Model, *cautions: str) -> Model:
    return replace(model, wording=replace(model.wording, cautions=(*model.wording.cautions, *cautions)))
