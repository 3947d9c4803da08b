"""The elastic net's step: the maximum of a quadratic less an L1 penalty, by an active-set method.

With the signs of the coefficients fixed, the penalty is linear and the maximum is one linear solve. So the search
is over signs. Every move gains, and a warm start usually has the right signs already.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from glmfit.arrays import Array
from glmfit.design.cholesky import Cholesky

#: A share of the diagonal that is added to it, so that duplicate columns, or more columns than rows, can be solved for.
#: It shortens steps, and leaves the point at which they vanish where it is.
DAMPING = 1e-10
#: A score must pass its penalty by this factor to enter, so that rounding never selects a column.
MARGIN = 1 + 1e-9
# A guard against cycling in rounding: the search may make this many moves, and this many more for each coefficient.
_MOST_MOVES, _MOVES_PER_COEFFICIENT = 50, 5
# Shares of a step to try, longest first, since a long one can bring several coefficients to 0 at once.
_TRIAL_SHARES = (1.0, 0.5, 0.25, 0.1)


class DenseCurvature:
    """A curvature held as a matrix, with a ridge on its diagonal."""

    def __init__(self, matrix: Array, ridge: Array) -> None:
        self.matrix = matrix.copy()
        self.matrix.flat[:: len(matrix) + 1] += ridge + DAMPING * matrix.diagonal()

    def times(self, direction: Array) -> Array:
        return self.matrix @ direction

    def solve(self, active: Array, slope: Array) -> Array:
        return Cholesky(self.matrix.take(active, 0).take(active, 1)).solve(slope)


class Step(NamedTuple):
    target: Array
    #: d'Hd, for the move d to the target.
    decrement: float
    #: Whether the search ended as it should, and not for want of moves.
    reached: bool


def lasso_step(curvature: DenseCurvature, start: Array, score: Array, penalties: Array) -> Step:
    """The b that maximises score·d − ½ d'Hd − Σ penalty |b|, for d = b − start."""
    target, reached = _active_set_search(curvature, start, score, penalties)
    move = target - start
    return Step(target, float(move @ curvature.times(move)), reached)


def _active_set_search(curvature: DenseCurvature, start: Array, score: Array, penalties: Array) -> tuple[Array, bool]:
    point, free, bounds = start, penalties == 0, MARGIN * penalties
    settled = False
    for _ in range(_MOST_MOVES + _MOVES_PER_COEFFICIENT * len(start)):
        entering = (point == 0) & (np.abs(score) > bounds) & ~free
        if settled and not entering.any():
            return point, True
        signs = np.sign(np.where(entering, score, point))
        slope = score - penalties * signs
        active = ((signs != 0) | free).nonzero()[0]
        while True:
            step = np.zeros(len(point))
            step[active] = curvature.solve(active, slope[active])
            # An entering coefficient whose step opposes its score stays at 0 for now.
            backwards = entering[active] & (step[active] * signs[active] < 0)
            if not backwards.any():
                break
            active = active[~backwards]
        crossing = (((point + step) * signs < 0) & ~free).nonzero()[0]
        if settled and not step[entering].any():
            return point, True
        settled = not len(crossing)
        if settled:
            point, score = point + step, score - curvature.times(step)
        else:
            point, score = until_zero(curvature.times, point, score, slope, step, crossing)
    return point, False


def until_zero(
    times: Callable[[Array], Array], point: Array, score: Array, slope: Array, step: Array, crossing: Array
) -> tuple[Array, Array]:
    """Follow the step, stopping each coefficient as it reaches 0. Going only as far as the first always gains."""
    reaches = -point[crossing] / step[crossing]
    first = reaches.min()
    sure_gain = first * (1 - first / 2) * (slope @ step)
    for share in (*(share for share in _TRIAL_SHARES if share > first), first):
        move = share * step
        stopped = crossing[reaches <= share]
        move[stopped] = -point[stopped]
        score_fall = times(move)
        if move @ (slope - score_fall / 2) >= sure_gain:
            break
    return point + move, score - score_fall
