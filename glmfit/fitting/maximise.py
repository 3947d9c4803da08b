"""From a Problem to its maximum: fit, decide on separation, and fall back to Firth's method or to the limit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmfit.api.options import Options
from glmfit.arrays import Array
from glmfit.design.basis import find_basis, is_sound, is_well_conditioned
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.source import Source
from glmfit.errors import listing
from glmfit.fitting.firth import firth_maximum
from glmfit.fitting.solving import Solver, joined, settle, solver
from glmfit.inference.separation import Marked, separated_rows
from glmfit.models.outliers import HUGE, refuse_huge_values
from glmfit.models.problem import Problem
from glmfit.objectives.firth import Firth, Limit, Plain
from glmfit.separation.cone import Cone, find_cone, proves_overlap
from glmfit.solvers.newton import MAX_ITER, NOISE_FLOOR, Solution, newton
from glmfit.solvers.outlying_rows import past_outliers

# Slow iterations in a row before we look for separation. On small data a few more cost less than looking.
_PATIENCE_LARGE, _PATIENCE_SMALL = 2, 7
_FROM_PILOT = 30
# A row that holds up Newton's method takes a step for each factor e in its weight, and so more steps than this.
_USUAL_ITERATIONS = 12
_MOST_REPAIRS = 8
# Below this pivot, standard errors have under three digits.
_SINGULAR = 1e-13


@dataclass(frozen=True, eq=False)
class Maximum:
    #: In the working columns that the solution belongs to.
    problem: Problem
    objective: Plain
    solution: Solution
    cone: Cone | None = None
    marked: Source[Marked] | None = None


def maximise(problem: Problem, options: Options) -> Maximum:
    if options.firth is True and not problem.has_firth:
        raise ValueError(
            f"firth=True is not available for this model ({problem.title}). It is for the binomial family with a "
            "logit, probit, cloglog or cauchit link, Poisson and negative binomial with the log link, multinomial, "
            "one_vs_rest and conditional_logit."
        )
    likelihood, solve = problem.likelihood, solver(options)
    first, overlaps = _first_fit(problem, options)
    if first.value == -np.inf:
        raise ValueError(
            "Some means are out of range at the start. Pass start= with coefficients that give valid means, "
            "keep the intercept, or use a link without bounds, such as log (logit for the binomial family)."
        )
    overlaps = overlaps or (not first.crawling and proves_overlap(likelihood, first))
    cone = None
    if not overlaps:
        at, step = problem.expand(np.array([first.coef, np.nan_to_num(first.factor.solve(first.point.score))]))
        cone = find_cone(problem.original, at, step, problem.aliased)
    if cone is not None:
        marked = separated_rows(cone, problem.original, problem.expand(problem.start))
        penalises = options.firth is not False and problem.has_firth
        if penalises:
            found = firth_maximum(problem, _penalised(problem, options, cone), first, solve)
        else:
            found = _limit(problem, first, cone, marked, solve)
        return _verified(Maximum(problem, *found, cone, marked), options, is_suspect=False)

    if first.crawling and not likelihood.is_bounded:
        left = (options.max_iter or MAX_ITER) - len(first.history) + 1
        first = joined(first, solve(likelihood, first.coef, max_iter=left))
    if options.firth is True:
        found = firth_maximum(problem, Firth(likelihood), first, solve)
    else:
        found = settle(Plain(likelihood), first, problem.start, solve)
    return _verified(Maximum(problem, *found), options, is_suspect=not overlaps)


def _penalised(problem: Problem, options: Options, cone: Cone) -> Firth:
    """Of separate fits, the fallback penalises only those that are separated."""
    fits = problem.likelihood.separate_fits
    if options.firth is True or fits == 1:
        return Firth(problem.likelihood)
    separated = cone.free.any(axis=0).reshape(fits, -1).any(axis=1)
    return Firth(problem.likelihood, separated.repeat(len(problem.start) // fits) * 1.0)


def _limit(
    problem: Problem, first: Solution, cone: Cone, marked: Source[Marked], solve: Solver
) -> tuple[Plain, Solution]:
    overlapping = marked.map(_overlapping)
    remaining, shift = problem.original.limit(problem.expand(first.coef), cone.direction, cone.margins, overlapping)
    remaining = remaining.on(problem.working.basis.over(remaining.blocks))
    limit = Limit(remaining, problem.reduce(shift), problem.reduce(cone.free))
    return settle(limit, solve(limit, first.coef, guess=first.factor), problem.start, solve)


def _overlapping(marked: Marked) -> Block:
    return marked.block.where(~marked.rows)


def _verified(maximum: Maximum, options: Options, is_suspect: bool) -> Maximum:
    """Check on all the rows what outliers can upset: the columns' conditioning, and the test of convergence."""
    solve = solver(options)
    for _ in range(_MOST_REPAIRS):
        objective, solution = maximum.objective, maximum.solution
        is_suspect = is_suspect or len(solution.history) > _USUAL_ITERATIONS
        if solution.value == -np.inf or (options.max_iter and not solution.converged):
            return maximum
        onward = None
        if (reconditioned := _reconditioned(maximum)) is not None:
            maximum, onward = reconditioned, reconditioned.solution
        elif is_suspect and solution.converged and not objective.likelihood.is_bounded:
            onward = past_outliers(objective, solution, max(options.tol or 0, NOISE_FLOOR) * objective.scale)
        if onward is None:
            break
        found = joined(solution, solve(maximum.objective, onward.coef))
        objective, solution = settle(maximum.objective, found, maximum.problem.start, solve)
        maximum = replace(maximum, objective=objective, solution=solution)
    else:
        maximum = replace(maximum, solution=replace(maximum.solution, converged=False))
    information = maximum.solution.information
    is_pinned = is_suspect and information.diagonal.max(initial=0) > HUGE**2 * maximum.objective.scale
    if not maximum.solution.converged or information.least_pivot < _SINGULAR or is_pinned:
        refuse_huge_values(maximum.problem.model_frame, maximum.problem.model_frame.spec.terms)
    return maximum


def _reconditioned(maximum: Maximum) -> Maximum | None:
    """The same point in columns that are well conditioned under its own weights. None if it needs or has none.

    The first choice of columns saw other weights, and on large data only some of the rows.
    """
    problem, objective, solution = maximum.problem, maximum.objective, maximum.solution
    information, old = solution.information, problem.working.basis
    if isinstance(objective, Limit) or (not information.damped and is_sound(information.lower, information.diagonal)):
        return None
    likelihood, params = objective.likelihood, problem.expand(solution.coef)

    def weights(block: Block) -> Array:
        return likelihood.row_information(solution.coef, old.rebase(block))

    if is_well_conditioned(
        problem.working.rebased.sum(lambda b: b.design.gram(likelihood.row_information(solution.coef, b)))
    ):
        # The trouble lies between the linear predictors, where other columns would not help.
        return None
    basis, gram = find_basis(problem.working.blocks, weights, old.dropped.tolist())
    if basis.rank < old.rank:
        return None
    problem = problem.in_basis(replace(basis, null=old.null), gram)
    objective = replace(objective, likelihood=likelihood.on(problem.likelihood.blocks))
    return replace(
        maximum, problem=problem, objective=objective, solution=replace(solution, coef=problem.reduce(params))
    )


def _first_fit(problem: Problem, options: Options) -> tuple[Solution, bool]:
    """The likelihood's maximum, or a point on the way to infinity; and whether overlap is proven already."""
    likelihood, pilot, solve = problem.likelihood, problem.working.pilot, solver(options)
    patience: int | None = _PATIENCE_LARGE if likelihood.curvature_cost else _PATIENCE_SMALL
    if options.start is not None:
        return solve(likelihood, _given_start(problem, options.start), patience=patience), False
    rough: dict[str, Any] = {} if problem.curvature is None else {"guess": Cholesky(problem.curvature), "rough": True}
    overlaps = False
    if pilot is not None and likelihood.curvature_cost and options.solver == "irls":
        small = likelihood.on(pilot)
        near = newton(small, problem.start, tol=1e-6, max_iter=30, patience=3, **rough)
        # A direction that separates all the rows would separate these too.
        overlaps = near.converged and proves_overlap(small, near)
        patience = None if overlaps and not likelihood.is_bounded else patience
        start = near.coef if overlaps else _trusted_part(problem, near)
        hints = {"guess": near.factor, "patience": patience} if overlaps else rough | {"patience": 1}
        if start is not None:
            found = solve(likelihood, start, max_iter=options.max_iter or _FROM_PILOT, **hints)
            # An outlier that the subsample missed can make its maximum a bad start.
            if found.converged or ((found.crawling or options.max_iter) and found.value > near.history[0].value):
                return found, overlaps
    return solve(likelihood, problem.start, patience=patience, **rough), overlaps


def _trusted_part(problem: Problem, near: Solution) -> Array | None:
    """A subsample that is separated, or lacks a rare level, may still say much of the other coefficients."""
    if problem.curvature is None or problem.likelihood.is_bounded:
        return None
    information = near.factor.diagonal / problem.curvature.diagonal()
    is_known = information > 0.3 * np.median(information)
    return (
        np.where(is_known, near.coef, problem.start) if is_known.mean() > 0.8 and np.median(information) > 0.3 else None
    )


def _given_start(problem: Problem, start: Any) -> Array:
    """b from coefficients in order or by name, or from an earlier fit. What that fit lacks starts at 0."""
    index = problem.naming.index
    is_fit = hasattr(start, "params")
    values = start.params if is_fit else pd.Series(start) if isinstance(start, dict) else start
    if isinstance(values, pd.Series):
        if not is_fit and len(unknown := values.index.difference(index)):
            raise ValueError(f"start= names {listing(unknown)}, but the coefficients are {listing(index, 12)}.")
        values = values.reindex(index).replace([np.inf, -np.inf], np.nan).fillna(0)
    params = np.asarray(values, dtype=float)
    if params.shape != (len(index),) or not np.isfinite(params).all():
        raise ValueError(f"start= needs {len(index)} finite numbers, for {listing(index, 12)}, or an earlier fit.")
    return problem.reduce(params)
