"""Checks of a maximum on all the rows, and their repairs."""

from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.design.basis import find_basis, is_sound, is_well_conditioned
from glmfit.design.block import Block
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.solving import joined, settle, solver
from glmfit.models.outliers import HUGE, refuse_huge_values
from glmfit.objectives.abilities import Separable
from glmfit.objectives.wrappers import Limit
from glmfit.solvers.newton import NOISE_FLOOR
from glmfit.solvers.outlying_rows import past_outliers

# A row that holds up Newton's method takes a step for each factor e in its weight, and so more steps than this.
_USUAL_ITERATIONS = 12
# Each repair gets past outliers of one size. A fit that needs more is reported as not converged.
_MOST_REPAIRS = 8
# Below this pivot, standard errors have under three digits.
_SINGULAR = 1e-13


def verified(maximum: Maximum, is_suspect: bool) -> Maximum:
    """Check on all the rows what outliers can upset: the columns' conditioning, and the test of convergence."""
    settings = maximum.settings
    solve, reconditioned_at = solver(settings), -np.inf
    for _ in range(_MOST_REPAIRS):
        objective, solution = maximum.objective, maximum.solution
        is_suspect = is_suspect or len(solution.history) > _USUAL_ITERATIONS
        if solution.value == -np.inf or (settings.max_iter and not solution.converged):
            return maximum
        onward = None
        # If the last choice of columns confirmed the maximum, another would only stir its rounding.
        is_confirmed = solution.converged and abs(solution.value - reconditioned_at) <= NOISE_FLOOR * objective.scale
        if not is_confirmed and (reconditioned := _reconditioned(maximum)) is not None:
            maximum, onward, reconditioned_at = reconditioned, reconditioned.solution, solution.value
        elif is_suspect and solution.converged and not objective.likelihood.is_bounded:
            onward = past_outliers(objective, solution, max(settings.tol or 0, NOISE_FLOOR) * objective.scale)
        if onward is None:
            break
        found = joined(solution, solve(maximum.objective, onward.coef))
        objective, solution = settle(maximum.objective, found, maximum.problem.start, solve)
        maximum = replace(maximum, objective=objective, solution=solution)
    else:
        maximum = replace(maximum, solution=replace(maximum.solution, converged=False))
    if is_suspect and maximum.solution.converged:
        maximum = _without_overshoot(maximum)
    information, model_frame = maximum.solution.information, maximum.problem.model_frame
    has_huge_information = is_suspect and information.diagonal.max(initial=0) > HUGE**2 * maximum.objective.scale
    if not maximum.solution.converged or information.least_pivot < _SINGULAR or has_huge_information:
        refuse_huge_values(model_frame, model_frame.spec.terms)
    return maximum


def _without_overshoot(maximum: Maximum) -> Maximum:
    """The solver takes its last step unseen. Where the curvature has nearly vanished, that step can be far too long."""
    objective, solution = maximum.objective, maximum.solution
    if objective(solution.coef, False).value >= solution.point.value - NOISE_FLOOR * objective.scale:
        return maximum
    return replace(maximum, solution=replace(solution, coef=solution.point.coef, value=solution.point.value))


def _reconditioned(maximum: Maximum) -> Maximum | None:
    """The same point in columns that are well conditioned under its own weights. None if it needs or has none.

    The first choice of columns saw other weights, and on large data only some of the rows.
    """
    problem, objective, solution = maximum.problem, maximum.objective, maximum.solution
    information, old = solution.information, problem.working.basis
    if isinstance(objective, Limit) or (not information.damped and is_sound(information.lower, information.diagonal)):
        return None
    likelihood, params = objective.likelihood, problem.expand(solution.coef)
    if not isinstance(likelihood, Separable):
        return None

    def weights(block: Block) -> Array:
        return likelihood.row_information(solution.coef, old.rebase(block))

    weighted_gram = problem.working.rebased.sum(lambda b: b.design.gram(likelihood.row_information(solution.coef, b)))
    if is_well_conditioned(weighted_gram):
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
