"""Firth's fit: the highest maximum of the penalised likelihood, from wherever maximum likelihood got to."""

from dataclasses import replace
from functools import partial

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.fitting.solving import Solver, settle
from glmfit.models.problem import Problem
from glmfit.objectives.abilities import Separable, WithJeffreys
from glmfit.objectives.firth import Firth
from glmfit.objectives.wrappers import Plain
from glmfit.solvers.maxima import MOST_RESTARTS, highest_maximum, is_higher, jittered
from glmfit.solvers.newton import Solution, newton

# The search may spend this many (rows + coefficients) × coefficients² on the evaluations of one of its steps.
_SEARCH_EFFORT = 6e6
# Rows whose linear predictor has a larger variance than this can change their weight a lot at little cost.
_LOOSE_VARIANCE = 0.5
# A quadratic model of the other rows is worth making if the loose rows are at most this share of them all.
_FEW = 0.1
# Close enough to tell two maxima apart. The one that wins is then polished.
_ROUGH_TOLERANCE, _ROUGH_ITERATIONS = 1e-7, 60


def firth_maximum(problem: Problem, strength: Array | float, first: Solution, solve: Solver) -> tuple[Plain, Solution]:
    """`first` is the likelihood's maximum, or a point on its way to infinity."""
    likelihood = problem.likelihood
    assert isinstance(likelihood, WithJeffreys) and isinstance(likelihood, Separable)
    firth = Firth(likelihood, strength)
    rows, size = problem.model_frame.sample.used, len(first.coef)
    loose = likelihood.blocks.kept(partial(_loose_rows, likelihood, first))
    count = loose.sum(len)
    if not count:
        # The penalty is then nearly linear wherever the likelihood is high, so there is one maximum.
        return settle(firth, first.coef, problem.start, solve)

    is_large = bool(firth.curvature_cost) and loose.in_memory and first.point.curvature is not None
    if is_large and max(count, size**2) < _FEW * rows:
        # Only the loose rows feel the way to the maximum, so it is sought on them and then polished on all the rows.
        near = _search(firth.focused(loose.split(_if_any), first.point), first.coef, problem.start, count)
        start = solve(firth, near.coef, guess=near.factor, final_curvature=False)
    else:
        near = _search(firth, first.coef, problem.start, rows)
        start = solve(firth, near.coef, guess=near.factor)
    found = settle(firth, start, problem.start, solve)
    if found[1].converged:
        return found
    again = settle(firth, problem.start, problem.start, solve)
    return again if is_higher(again[1], found[1]) else found


def _loose_rows(likelihood: Separable, first: Solution, block: Block) -> Block:
    """The rows whose linear predictor the likelihood leaves uncertain: the separated and the outlying ones."""
    constraints = likelihood.constraints(first.coef, block)
    # A few random directions give the variance's order of magnitude, which is enough.
    draws = first.factor.unwhiten(np.random.default_rng(0).normal(size=(len(first.coef), 4))).T
    return block.where(constraints.rows_behind(~((constraints.design.dot(draws) ** 2).mean(axis=0) < _LOOSE_VARIANCE)))


def _if_any(block: Block) -> list[Block]:
    return [block] if len(block) else []


def _search(firth: Firth, steepest: Array, null: Array, rows: int) -> Solution:
    """Roughly the highest maximum, from as many starts as the size of the problem allows."""
    climb = partial(newton, firth, tol=_ROUGH_TOLERANCE / firth.scale, max_iter=_ROUGH_ITERATIONS)
    restarts = min(int(_SEARCH_EFFORT / ((rows + len(null)) * len(null) ** 2)), MOST_RESTARTS)
    found = climb(steepest)
    if restarts or not found.converged:
        starts = [null]
        if restarts == MOST_RESTARTS:
            # A weak penalty has its maximum where the margin between the outcomes is widest.
            weak = replace(firth, strength=0.1 * firth.strength)
            starts += [newton(weak, null, tol=1e-4, max_iter=30).coef, null + 0.05 * (steepest - null)]
        for other in map(climb, starts):
            found = other if is_higher(other, found) or found.value == -np.inf else found
        found = highest_maximum(climb, found, null, restarts)
    return replace(found, coef=jittered(found))
