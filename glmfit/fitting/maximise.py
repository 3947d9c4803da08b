"""From a Problem to its maximum: fit, decide on separation, and fall back to Firth's method or to the limit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.fitting.firth import firth_maximum
from glmfit.fitting.flic import Flic
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.settings import FitSettings, always_fall_back
from glmfit.fitting.solving import Solver, joined, settle, solver
from glmfit.fitting.starts import first_fit
from glmfit.fitting.verification import verified
from glmfit.models.problem import Problem
from glmfit.objectives.abilities import Separable
from glmfit.objectives.wrappers import Limit, Plain
from glmfit.separation.cone import Cone, complete_cone, find_cone, proves_overlap
from glmfit.separation.rows import Marked, separated_rows
from glmfit.solvers.newton import MAX_ITER, Solution, newton

# With fewer coefficients, the linear program is as quick as further steps of the fit.
_MANY_COEFFICIENTS = 100
# The share of the first log-likelihood that is left of a nearly perfect fit.
_NEARLY_PERFECT = 0.05
# Each step on separated rows cuts what is left by a factor of about e.
_TRIES, _STEPS_PER_TRY = 4, 3


def maximise(problem: Problem, settings: FitSettings) -> Maximum:
    if settings.firth is True and not problem.has_firth:
        raise ValueError(
            f"firth=True is not available for this model ({problem.wording.title}). It is for the binomial family "
            "with a logit, probit, cloglog or cauchit link, Poisson and negative binomial with the log link, "
            "multinomial, one_vs_rest and conditional_logit."
        )
    likelihood, solve = problem.likelihood, solver(settings)
    first, overlaps = first_fit(problem, settings)
    if first.value == -np.inf:
        raise ValueError(
            "Some means are out of range at the start. Pass start= with coefficients that give valid means, "
            "keep the intercept, or use a link without bounds, such as log (logit for the binomial family)."
        )
    if isinstance(likelihood, Separable):
        overlaps = overlaps or (not first.crawling and proves_overlap(likelihood, first))
        if not overlaps and (maximum := _if_separated(problem, likelihood, settings, first)) is not None:
            return maximum

    if first.crawling and not likelihood.is_bounded:
        left = (settings.max_iter or MAX_ITER) - len(first.history) + 1
        first = joined(first, solve(likelihood, first.coef, max_iter=left))
    if settings.firth is True or (settings.firth == "auto" and problem.has_firth and always_fall_back.get()):
        found = firth_maximum(problem, 1.0, first, solve, settings.is_resample)
        return _recentred(verified(Maximum(problem, settings, *found), is_suspect=not overlaps))
    found = settle(Plain(likelihood), first, problem.start, solve)
    return verified(Maximum(problem, settings, *found), is_suspect=not overlaps)


def _if_separated(problem: Problem, likelihood: Separable, settings: FitSettings, first: Solution) -> Maximum | None:
    """Firth's fit, or the likelihood's limit; None if no direction separates the rows."""
    # Separation is decided on the design's own columns, where the size of a number shows how it was rounded.
    original, solve = likelihood.on(problem.working.blocks), solver(settings)
    at, step = problem.expand(np.array([first.coef, np.nan_to_num(first.factor.solve(first.point.score))]))
    is_limit = settings.firth is False or not problem.has_firth
    # A limit is taken along the direction of the widest margin, which only the linear program finds.
    if not is_limit and (cone := _if_complete(problem, original, first)) is not None:
        marked = original.blocks.kept(lambda block: Marked(block, np.ones(len(block), bool), True))
    elif (cone := find_cone(original, at, step, problem.aliased)) is not None:
        marked = separated_rows(cone, original, problem.expand(problem.start))
    else:
        return None
    if is_limit:
        found = _limit(problem, original, first, cone, marked, solve)
        return verified(Maximum(problem, settings, *found, cone, marked), is_suspect=False)

    is_partial = settings.firth == "auto" and not always_fall_back.get()
    strength = _separated_fits(problem, cone) if is_partial else 1.0
    found = firth_maximum(problem, strength, first, solve, settings.is_resample)
    return _recentred(verified(Maximum(problem, settings, *found, cone, marked), is_suspect=False))


def _if_complete(problem: Problem, original: Separable, first: Solution) -> Cone | None:
    """Where a fit of many coefficients is nearly perfect, a few more of its steps may separate every row."""
    is_nearly_perfect = _NEARLY_PERFECT * first.history[0].value < first.value < 0
    if len(first.coef) < _MANY_COEFFICIENTS or not (is_nearly_perfect and original.blocks.in_memory):
        return None

    def onward() -> Iterator[Array]:
        found = first
        for _ in range(_TRIES):
            found = newton(problem.likelihood, found.coef, max_iter=_STEPS_PER_TRY)
            yield problem.expand(found.coef)

    return complete_cone(original, problem.expand(problem.start), onward(), problem.aliased)


def _recentred(maximum: Maximum) -> Maximum:
    """A Firth fit with its intercept re-estimated, if it is the fallback."""
    if not (maximum.settings.firth == "auto" and maximum.solution.converged):
        return maximum
    return replace(maximum, flic=Flic.of(maximum.problem, maximum.likelihood, maximum.solution.coef))


def _separated_fits(problem: Problem, cone: Cone) -> Array | float:
    """Of separate fits, the fallback penalises only those that are separated: 1 for their coefficients, else 0."""
    if (fits := problem.separate_fits) == 1:
        return 1.0
    separated = cone.free.any(axis=0).reshape(fits, -1).any(axis=1)
    return separated.repeat(len(problem.start) // fits).astype(float)


def _limit(
    problem: Problem, original: Separable, first: Solution, cone: Cone, marked: Source[Marked], solve: Solver
) -> tuple[Plain, Solution]:
    overlapping = marked.map(_overlapping)
    remaining, shift = original.limit(problem.expand(first.coef), cone.direction, cone.margins, overlapping)
    remaining = remaining.on(problem.working.basis.over(remaining.blocks))
    limit = Limit(remaining, problem.reduce(shift), problem.reduce(cone.free))
    return settle(limit, solve(limit, first.coef, guess=first.factor), problem.start, solve)


def _overlapping(marked: Marked) -> Block:
    return marked.block.where(~marked.rows)
