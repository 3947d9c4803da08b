"""Running the solver that the user chose until the maximum has settled."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.fitting.settings import FitSettings
from glmfit.objectives.abilities import WithNuisance
from glmfit.objectives.objective import Objective
from glmfit.objectives.wrappers import Plain
from glmfit.solvers.newton import Solution, newton

# Lowering the barrier takes about eight updates, and θ, being nearly orthogonal to the coefficients, usually fewer.
_MOST_NUISANCE_UPDATES = 50
# A barrier needs a start well inside the boundary, so a point on it is moved this share of the way to the null model.
_INWARDS = 0.1

Solver = Callable[..., Solution]


def solver(settings: FitSettings) -> Solver:
    limits: dict[str, Any] = {name: value for name in ("tol", "max_iter") if (value := getattr(settings, name))}
    if settings.solver == "irls":
        return partial(newton, **limits)
    from glmfit.solvers.first_order import first_order

    def solve(objective: Objective, start: Array, patience: int | None = None, **_: Any) -> Solution:
        return first_order(settings.solver, objective, start, patient=patience is None, **limits)

    return solve


def settle(objective: Plain, start: Array | Solution, interior: Array, solve: Solver) -> tuple[Plain, Solution]:
    """Maximise over the coefficients and update any nuisance parameters, in turn, until neither changes."""
    solution = start if isinstance(start, Solution) else solve(objective, start)
    for _ in range(_MOST_NUISANCE_UPDATES):
        earlier = objective.likelihood
        if not isinstance(earlier, WithNuisance) or solution.value == -np.inf:
            return objective, solution
        updated = earlier.with_nuisance_updated(solution.coef, solution.crawling)
        if updated is None:
            return objective, solution
        objective, coef = replace(objective, likelihood=updated), solution.coef
        if updated.is_bounded:
            # As the barrier is lowered, a Newton step with the last curvature predicts where the maximum moves.
            ahead = coef + solution.factor.solve(objective(coef, False).score)
            follows = solution.converged and objective(ahead, False).value > objective(coef, False).value
            coef = ahead if follows else coef + _INWARDS * (interior - coef)
        solution = joined(solution, solve(objective, coef, guess=solution.factor))
    return objective, replace(solution, converged=False)


def joined(before: Solution, after: Solution) -> Solution:
    """The later solution, with the history of both."""
    spent = before.history[-1].evaluations
    later = (step._replace(evaluations=step.evaluations + spent) for step in after.history)
    return replace(after, history=(*before.history, *later))
