"""From a Problem to its maximum: fit, decide on separation, and fall back to Firth's method or to the limit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.engine.cholesky import Cholesky
from glmfit.engine.newton import MAX_ITER, Solution, newton
from glmfit.engine.objective import Objective
from glmfit.engine.penalties import Firth, Limit, Plain
from glmfit.errors import listing
from glmfit.inference.cone import Cone, find_cone, proves_overlap
from glmfit.inference.separation import Marked, separated_rows
from glmfit.models.options import Options
from glmfit.models.problem import Problem

# Slow iterations in a row before we look for separation. On small data a few more cost less than looking.
_PATIENCE_LARGE, _PATIENCE_SMALL = 2, 7
_FROM_PILOT, _MOST_RETUNINGS = 30, 50

Solver = Callable[..., Solution]


@dataclass(frozen=True, eq=False)
class Maximum:
    objective: Plain
    solution: Solution
    cone: Cone | None
    marked: Source[Marked] | None


def maximise(problem: Problem, options: Options) -> Maximum:
    if options.firth is True and not problem.has_firth:
        raise ValueError(
            f"firth=True is not available for this model ({problem.title}). It is for the binomial family with a "
            "logit, probit, cloglog or cauchit link, Poisson and negative binomial with the log link, and multinomial."
        )
    likelihood = problem.likelihood
    solve = _solver(options)
    first, overlaps = _first_fit(problem, options)
    if first.value == -np.inf:
        raise ValueError(
            "Some means are out of range at the start. Pass start= with coefficients that give valid means, "
            "keep the intercept, or use a link without bounds, such as log (logit for the binomial family)."
        )
    overlaps = overlaps or (not first.crawling and proves_overlap(likelihood, first))
    cone = None
    if not overlaps:
        at, step = problem.expand(np.array([first.theta, np.nan_to_num(first.factor.solve(first.point.score))]))
        cone = find_cone(problem.original, at, step, problem.aliased)
    marked = None if cone is None else separated_rows(cone, problem.original, problem.expand(problem.start))
    if options.firth is True or (cone is not None and options.firth == "auto" and problem.has_firth):
        return Maximum(*_penalised(problem, options, first, cone, marked), cone, marked)
    if cone is not None and marked is not None:
        overlapping = marked.map(_overlapping)
        remaining, shift = problem.original.limit(
            problem.expand(first.theta), cone.direction, cone.margins, overlapping
        )
        remaining = remaining.on(problem.working.basis.over(remaining.blocks))
        limit = Limit(remaining, problem.reduce(shift), problem.reduce(cone.free))
        return Maximum(
            *_settle(limit, solve(limit, first.theta, guess=first.factor), problem.start, solve), cone, marked
        )
    if first.crawling and not likelihood.is_bounded:
        left = (options.max_iter or MAX_ITER) - len(first.history) + 1
        first = _joined(first, solve(likelihood, first.theta, max_iter=left))
    return Maximum(*_settle(Plain(likelihood), first, problem.start, solve), None, None)


def _overlapping(marked: Marked) -> Block:
    return marked.block.where(~marked.rows)


def _penalised(
    problem: Problem, options: Options, first: Solution, cone: Cone | None, marked: Source[Marked] | None
) -> tuple[Plain, Solution]:
    firth, solve = Firth(problem.likelihood), _solver(options)
    if cone is not None and options.firth == "auto" and (fits := problem.likelihood.separate_fits) > 1:
        separated = cone.free.any(axis=0).reshape(fits, -1).any(axis=1)
        firth = replace(firth, where=separated.repeat(len(first.theta) // fits) * 1.0)
    is_large = bool(firth.curvature_cost)
    start: Array | Solution = first.theta
    if is_large and marked is not None and marked.in_memory and first.point.curvature is not None:
        few = marked.sum(lambda m: np.count_nonzero(m.rows)) < problem.intake.census.used / 10
        if few and len(first.theta) ** 2 < problem.intake.census.used / 10:
            # Most of the way lies along the separating direction, and only the separated rows feel that.
            blocks = marked.split(lambda m: [problem.working.basis.rebase(m.block.where(m.rows))] * bool(m.rows.any()))
            near = newton(firth.focused(blocks, first.point), first.theta, tol=1e-12, max_iter=30)
            start = solve(firth, near.theta, guess=near.factor, final_curvature=False)
    found = _settle(firth, start, problem.start, solve)
    if is_large and found[1].converged:
        return found
    # Firth's objective can have several maxima. They lie along the way from no effects to the ML estimate.
    starts = [problem.start]
    if not is_large and problem.intake.census.used <= 50 * len(first.theta):
        way = [problem.start + share * (first.theta - problem.start) for share in np.geomspace(0.02, 1.5, 14)]
        heights = np.array([firth(theta, False).value for theta in way])
        rises = np.diff(heights, prepend=-np.inf, append=-np.inf) > 0
        starts += [way[k] for k in np.flatnonzero(rises[:-1] & ~rises[1:])] + way[7::3]
        starts += [problem.start + steeper * (found[1].theta - problem.start) for steeper in (2.5, 6) if cone]
    others = [_settle(firth, theta, problem.start, solve) for theta in starts]
    return max(*others, found, key=lambda pair: pair[1].value + 1e-6 * pair[1].converged)


def _solver(options: Options) -> Solver:
    limits: dict[str, Any] = {name: value for name in ("tol", "max_iter") if (value := getattr(options, name))}
    if options.solver == "irls":
        return partial(newton, **limits)
    from glmfit.engine.first_order import first_order

    def solve(objective: Objective, start: Array, patience: int | None = None, **_: Any) -> Solution:
        return first_order(options.solver, objective, start, patient=patience is None, **limits)

    return solve


def _first_fit(problem: Problem, options: Options) -> tuple[Solution, bool]:
    """The likelihood's maximum, or a point on the way to infinity; and whether overlap is proven already."""
    likelihood, pilot, solve = problem.likelihood, problem.working.pilot, _solver(options)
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
        start = near.theta if overlaps else _trusted_part(problem, near)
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
        np.where(is_known, near.theta, problem.start)
        if is_known.mean() > 0.8 and np.median(information) > 0.3
        else None
    )


def _given_start(problem: Problem, start: Any) -> Array:
    """θ from coefficients in order or by name, or from an earlier fit. What that fit lacks starts at 0."""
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


def _settle(objective: Plain, start: Array | Solution, interior: Array, solve: Solver) -> tuple[Plain, Solution]:
    """Maximise, again and again while the likelihood has constants of its own to fit."""
    solution = start if isinstance(start, Solution) else solve(objective, start)
    for _ in range(_MOST_RETUNINGS):
        earlier = objective.likelihood
        retuned = earlier.retuned(solution.theta, solution.crawling) if solution.value > -np.inf else None
        if retuned is None:
            return objective, solution
        objective, theta = replace(objective, likelihood=retuned), solution.theta
        if retuned.is_bounded:
            # A barrier starts well inside. As it is lowered, the last curvature says how far the maximum moves.
            ahead = theta + solution.factor.solve(objective(theta, False).score)
            follows = solution.converged and objective(ahead, False).value > objective(theta, False).value
            theta = ahead if follows else theta + 0.1 * (interior - theta)
        solution = _joined(solution, solve(objective, theta, guess=solution.factor))
    return objective, replace(solution, converged=False)


def _joined(before: Solution, after: Solution) -> Solution:
    spent = before.history[-1].evaluations
    later = (step._replace(evaluations=step.evaluations + spent) for step in after.history)
    return replace(after, history=(*before.history, *later))
