"""Profile-likelihood limits for the standard deviations and correlations of random effects.

A term's columns are first turned so that the effect in question comes first, and any second one next. Their loadings
are then (a, 0, …) and (b, c, 0, …), each linear in λ. To hold the standard deviation a, or the angle of (b, c), is a
linear constraint, as for any coefficient.
"""

import itertools
import math
from dataclasses import replace
from functools import cache
from typing import cast

import numpy as np

from glmfit.arrays import Array
from glmfit.design.cholesky import Cholesky
from glmfit.design.threads import numerical
from glmfit.fitting.maximum import Maximum
from glmfit.hypotheses.profile import limit_distance
from glmfit.hypotheses.restricted import accuracy_for, held_fit, quadratic_start
from glmfit.inference.model import Model
from glmfit.models.mixed.likelihood import RUNAWAY, MixedLikelihood
from glmfit.solvers.newton import Solution

# The angle is moved by at most this many radians at a time, so that each fit starts near its maximum.
_STRIDE = 0.3
_ANGLE_ACCURACY = 1e-4
# The first try at a limit is at most this far from the estimate, in units of η, as the curvature may be flat.
_LONGEST_GUESS = 2.0


def _turned(maximum: Maximum, effects: list[int]) -> tuple[Maximum, Array]:
    """The same maximum in the turned columns; and the rows that give a, b and c from its b, as far as they exist."""
    likelihood, coef = cast(MixedLikelihood, maximum.objective.likelihood), maximum.solution.coef
    fixed = len(coef) - likelihood.loadings.size
    loadings, values = likelihood.loadings.rotated(effects, coef[fixed:])
    objective = replace(maximum.objective, likelihood=replace(likelihood, loadings=loadings))
    point = objective(np.append(coef[:fixed], values), True)
    assert point.curvature is not None
    solution = replace(maximum.solution, point=point, coef=point.coef, factor=Cholesky(point.curvature))
    columns = loadings.reported(np.eye(loadings.size))[:, effects]
    first = int(np.abs(columns[:, 0]).sum(axis=0).argmax())
    rows = [columns[:, 0, first], *(columns[:, 1, first : first + 2].T if len(effects) > 1 else ())]
    return replace(maximum, objective=objective, solution=solution), np.pad(rows, ((0, 0), (fixed, 0)))


def _is_rejected(maximum: Maximum, found: Solution, critical: float) -> bool:
    return 2 * (maximum.solution.value - found.value) > critical**2


@numerical
def sd_limits(model: Model, maximum: Maximum, effect: int, critical: float) -> list[float]:
    maximum, rows = _turned(maximum, [effect])
    best, unit = maximum.solution, np.linalg.norm(rows[0])
    row = rows[0] / unit * np.copysign(1, rows[0] @ best.coef)
    centre, guess = row @ best.coef, min(critical * np.sqrt(row @ best.factor.solve(row)), _LONGEST_GUESS)
    upper = centre + limit_distance(model, maximum, best.value, row, critical, guess, furthest=max(RUNAWAY, centre))
    lower = 0.0
    # The likelihood is symmetric about 0, so the search must not pass it.
    without = held_fit(model, maximum, best.coef - centre * row, row[None], accuracy_for(model), False)
    if _is_rejected(maximum, without, critical):
        lower = centre - limit_distance(model, maximum, best.value, -row, critical, min(guess, centre / 2), centre)
    return [float(np.maximum(lower, 0) * unit), float(upper * unit)]


@numerical
def correlation_limits(model: Model, maximum: Maximum, effects: list[int], critical: float) -> list[float]:
    """For two effects of which neither may have a variance of 0."""
    from scipy.optimize import brentq

    maximum, rows = _turned(maximum, effects)
    best = maximum.solution
    # With these signs a and c are positive, so the correlation is the cosine of the angle.
    rows = rows[1:] * np.copysign(1, rows[[0, 2]] @ best.coef)[:, None]
    estimate = float(np.arctan2(*(rows @ best.coef)[::-1]))
    fits = {estimate: best}

    @cache
    def excess(angle: float) -> float:
        """The root of the likelihood ratio, less its critical value."""
        nearest = fits[min(fits, key=lambda known: abs(known - angle))]
        along = np.array([np.cos(angle), np.sin(angle)])
        start = quadratic_start(nearest, rows, np.linalg.norm(rows @ nearest.coef) * along)
        held = (along[1] * rows[0] - along[0] * rows[1])[None]
        found = held_fit(model, maximum, start, held, accuracy_for(model), False)
        if found.value == -np.inf or along @ rows @ found.coef <= 0:
            # The fit went through a variance of 0, which is outside the limits, to the opposite angle.
            return critical
        fits[angle] = found
        return np.sqrt(max(2 * (best.value - found.value), 0)) - critical

    def limit(end: float) -> float:
        angles = np.linspace(estimate, end, 1 + math.ceil(abs(end - estimate) / _STRIDE)).tolist()
        for inner, outer in itertools.pairwise(angles):
            if excess(outer) > 0:
                return float(np.cos(brentq(excess, inner, outer, xtol=_ANGLE_ACCURACY)))
        return float(np.cos(end))

    return [limit(np.pi), limit(0)]
