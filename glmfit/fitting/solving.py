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

_MOST_NUISANCE_UPDATES = 50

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
    """Maximise, again and again while the likelihood has constants of its own to fit."""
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
            # A barrier starts well inside. As it is lowered, the last curvature says how far the maximum moves.
            ahead = coef + solution.factor.solve(objective(coef, False).score)
            follows = solution.converged and objective(ahead, False).value > objective(coef, False).value
            coef = ahead if follows else coef + 0.1 * (interior - coef)
        solution = joined(solution, solve(objective, coef, guess=solution.factor))
    return objective, replace(solution, converged=False)


def joined(before: Solution, after: Solution) -> Solution:
    spent = before.history[-1].evaluations
    later = (step._replace(evaluations=step.evaluations + spent) for step in after.history)
    return replace(after, history=(*before.history, *later))
