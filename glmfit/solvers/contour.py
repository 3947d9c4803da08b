"""The furthest point in one direction on a contour of the objective, which is a limit of a profile interval.

As in Venzon and Moolgavkar (1988), each step both climbs towards the profile and moves along it, so no refit is ever
finished on the way. The curvature is the maximum's, corrected by secant updates.
"""

import math
from typing import NamedTuple

from glmfit.arrays import Array
from glmfit.objectives.objective import Objective
from glmfit.solvers.newton import Metric, Solution

# Where the profile has one branch, a search takes fewer steps than the first of these.
_SMOOTH_STEPS, _MOST_STEPS = 13, 40
# A step is halved if the profile seems to bend over this many times as much as at the maximum.
_STEEPEST = 4


class Reach(NamedTuple):
    #: NaN where the search failed.
    distance: float
    #: Whether it went as it does on a concave objective. If not, another branch of the profile may reach further.
    is_smooth: bool


def contour_reach(objective: Objective, top: Solution, functional: Array, root: float, accuracy: float) -> Reach:
    """How far `functional @ b` can rise until the value has fallen by root² / 2.

    `accuracy` bounds the Newton decrement of the last step, which is taken without an evaluation.
    """
    metric, point = Metric(top.factor, None, [], False), top.point
    along = top.factor.solve(functional)
    variance = functional @ along
    step, slope = root * along / math.sqrt(variance), 0.0
    for steps in range(_MOST_STEPS):
        trial, move = objective(point.coef + step, False), float(functional @ step)
        if trial.value > -math.inf and step @ (fell := point.score - trial.score) > 0:
            metric.pairs.append((step, fell))
        if not trial.value >= point.value + slope * move - _STEEPEST * move**2 / (2 * variance) - accuracy:
            step = step / 2
            continue
        point, along = trial, metric.step(functional)
        along /= functional @ along
        # The profile's slope is the Lagrange multiplier. The rest of the score leads up to the profile.
        slope = float(point.score @ along)
        across = metric.step(point.score - slope * functional)
        decrement, distance = across @ point.score, float(functional @ (point.coef - top.coef))
        reached = math.sqrt(max(2 * (top.value - point.value) - decrement, 0))
        is_falling = slope < 0 < reached
        # Newton's method on the root of the likelihood ratio, which is nearly linear.
        move = (reached - root) * reached / slope if is_falling else 0.0
        if is_falling and abs(decrement) + (root - reached) ** 2 <= accuracy:
            return Reach(distance + move, steps < _SMOOTH_STEPS and len(metric.pairs) > steps)
        step = across + min(max(move, -distance / 2), distance) * along
    return Reach(math.nan, False)
