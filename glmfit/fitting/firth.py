"""Firth's fit: the highest maximum of the penalised likelihood, from wherever maximum likelihood got to."""

from dataclasses import replace
from functools import partial

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.fitting.solving import Solver, settle
from glmfit.models.problem import Problem
from glmfit.objectives.abilities import Separable, WithJeffreys
from glmfit.objectives.firth import Firth
from glmfit.objectives.wrappers import Plain
from glmfit.solvers.maxima import MOST_RESTARTS, highest_maximum, is_higher, is_same, jittered, widest_margin
from glmfit.solvers.newton import MOST_HALVINGS, Solution, newton

# The budget for restarts, each of which is charged (rows + coefficients) × coefficients², the cost of one evaluation.
_SEARCH_EFFORT = 6e6
# Rows whose linear predictor has a larger variance than this can change their weight a lot at little cost.
_LOOSE_VARIANCE = 0.5
# A quadratic model of the other rows is worth making if the loose rows are at most this share of them all.
_FEW = 0.1
# Close enough to tell two maxima apart. The one that wins is then polished.
_ROUGH_TOLERANCE, _ROUGH_ITERATIONS = 1e-7, 60
# Without restarts there are none to tell apart, and the jitter before the polish undoes anything closer than this.
_LONE_TOLERANCE = 1e-3
# The penalty pulls each separated coefficient back with a decrement of about 1. Steps that promise far more fail.
_FAR_DECREMENT = 10
# This many random directions give a variance's order of magnitude, which is enough.
_DRAWS = 4
# Another lies this share of the way to the likelihood's own point, which under separation is much too far out.
_PART_WAY = 0.05
# How far below the known maximum a restart may lie, for each row. From further down, the information is all but
# singular, and a climb takes hundreds of evaluations.
_DEEPEST_START = 2


def firth_maximum(
    problem: Problem, strength: Array | float, first: Solution, solve: Solver, is_resample: bool
) -> tuple[Plain, Solution]:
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
    if is_large and not firth.has_cheap_score and max(count, size**2) < _FEW * rows:
        # Only the loose rows' weights change much on the way, so search on them and then polish on all the rows.
        near = _search(firth.focused(loose.split(_if_any), first.point), first.coef, problem.start, count)
        start = solve(firth, near.coef, guess=near.factor, final_curvature=False)
    else:
        near = _search(firth, first.coef, problem.start, rows, is_resample)
        start = solve(firth, near.coef, guess=near.factor)
    found = settle(firth, start, problem.start, solve)
    if found[1].converged:
        return found
    again = settle(firth, problem.start, problem.start, solve)
    return again if is_higher(again[1], found[1]) else found


def _loose_rows(likelihood: Separable, first: Solution, block: Block) -> Block:
    """The rows whose linear predictor the likelihood leaves uncertain: the separated and the outlying ones."""
    constraints = likelihood.constraints(first.coef, block)
    draws = first.factor.unwhiten(np.random.default_rng(0).normal(size=(len(first.coef), _DRAWS))).T
    variances = (constraints.design.dot(draws) ** 2).mean(axis=0)
    return block.where(constraints.rows_behind(~(variances < _LOOSE_VARIANCE)))


def _if_any(block: Block) -> list[Block]:
    return [block] if len(block) else []


def _is_far_out(firth: Firth, coef: Array) -> bool:
    """Whether the likelihood has run so far off that the way back is longer than the way from no effects."""
    point = firth(coef, True)
    if point.curvature is None or point.value == -np.inf:
        return True
    return bool(point.score @ Cholesky(point.curvature).solve(point.score) > _FAR_DECREMENT * len(coef))


def _raised(firth: Firth, start: Array, null: Array, lowest: float) -> Array:
    """The start, with its effects halved until its value is no lower than `lowest`."""
    for _ in range(MOST_HALVINGS):
        if firth(start, False).value >= lowest:
            break
        start = (start + null) / 2
    return start


def _search(firth: Firth, unpenalised: Array, null: Array, rows: int, is_resample: bool = False) -> Solution:
    """Roughly the highest maximum, from as many starts as the size of the problem allows."""
    restarts = min(int(_SEARCH_EFFORT / ((rows + len(null)) * len(null) ** 2)), MOST_RESTARTS)
    tolerance = _ROUGH_TOLERANCE if restarts else _LONE_TOLERANCE
    climb = partial(newton, firth, tol=tolerance / firth.scale, max_iter=_ROUGH_ITERATIONS)
    first, second = unpenalised, null
    if not restarts and _is_far_out(firth, unpenalised):
        first, second = null, unpenalised
    found = climb(first)
    if restarts or not found.converged:
        starts = [second]
        if restarts == MOST_RESTARTS:
            starts.append(widest_margin(firth, null))
            starts.append(null + _PART_WAY * (unpenalised - null))
        others = list(map(climb, starts))
        if is_resample and restarts == MOST_RESTARTS and all(is_same(other, found) for other in others):
            restarts = 0
        for other in others:
            found = other if is_higher(other, found) or found.value == -np.inf else found
        lowest = found.value - _DEEPEST_START * firth.scale
        found = highest_maximum(lambda start: climb(_raised(firth, start, null, lowest)), found, null, restarts)
    return replace(found, coef=jittered(found))
