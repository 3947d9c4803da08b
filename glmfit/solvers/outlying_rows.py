"""Newton's method beside a huge value.

A row that is far out, and on the right side, dominates the curvature until its weight has died away. Until then each
step moves only that row, by about one unit of its linear predictor, and promises almost no gain. So the decrement is
small while the maximum is far. The sign of it is a curvature that goes on falling.
"""

from dataclasses import replace

import numpy as np

from glmfit.design.cholesky import Cholesky
from glmfit.objectives.objective import Objective
from glmfit.progress import progress
from glmfit.solvers.newton import Solution

# A weight falls by a factor e in a step, and must make up for a squared value of up to 1e300.
_MOST_STEPS = 750
# Such a row's pivot shrinks to e^−½ = 0.61 of itself in a step. One that keeps this share has no such row behind it.
_STEADY = 0.9


def past_outliers(objective: Objective, found: Solution, enough: float) -> Solution | None:
    """Where to go on from, or None once further steps show a steady curvature and a decrement below `enough`."""
    point, factor = found.point, found.factor
    for _ in progress(range(_MOST_STEPS), "Fitting"):
        point, before = objective(point.coef + factor.solve(point.score), True), factor
        if point.curvature is None or point.value == -np.inf:
            break
        factor = Cholesky(point.curvature)
        if factor.damped or point.score @ factor.solve(point.score) > enough:
            return replace(found, point=point, factor=factor, coef=point.coef, value=point.value, converged=False)
        if (factor.lower.diagonal() >= _STEADY * before.lower.diagonal()).all():
            return None
    return replace(found, converged=False)
