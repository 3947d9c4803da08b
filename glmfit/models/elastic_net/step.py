"""The elastic net's step: the maximum of a quadratic less an L1 penalty, by an active-set method.

With the signs of the coefficients fixed, the penalty is linear and the maximum is one linear solve. So the search
is over signs. Every move gains, and a warm start usually has the right signs already.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.design.cholesky import Cholesky

# A share of the diagonal that is added to it, so that duplicate columns, or more columns than rows, can be solved for.
# It shortens steps, and leaves the point at which they vanish where it is.
_DAMPING = 1e-10
#: A score must pass its penalty by this factor to enter, so that rounding never selects a column.
MARGIN = 1 + 1e-9
# Conjugate gradients stop once the squared residual has fallen to this share. Later Newton steps correct the rest.
_CG_TOLERANCE = 1e-5
# A guard against cycling in rounding: the search may make this many moves, and this many more for each coefficient.
_MOST_MOVES, _MOVES_PER_COEFFICIENT = 50, 5
# Shares of a step to try, longest first, since a long one can bring several coefficients to 0 at once.
_TRIAL_SHARES = (1.0, 0.5, 0.25, 0.1)


class Explicit:
    """A curvature held as a matrix, with a ridge on its diagonal."""

    def __init__(self, matrix: Array, ridge: Array) -> None:
        self.matrix = matrix.copy()
        self.matrix.flat[:: len(matrix) + 1] += ridge + _DAMPING * matrix.diagonal()

    def times(self, direction: Array) -> Array:
        return self.matrix @ direction

    def solve(self, active: Array, slope: Array) -> Array:
        return Cholesky(self.matrix.take(active, 0).take(active, 1)).solve(slope)


@dataclass(frozen=True, eq=False)
class Implicit:
    """A curvature too large to form, known by its products. The ridge keeps conjugate gradients quick."""

    product: Callable[[Array], Array]
    ridge: Array
    #: The columns' variances, as the preconditioner.
    variances: Array

    def times(self, direction: Array) -> Array:
        return self.product(direction) + (self.ridge + _DAMPING * self.variances) * direction

    def solve(self, active: Array, slope: Array) -> Array:
        scales = 1 / self.variances[active]
        step, residual, full_direction = np.zeros(len(active)), slope.copy(), np.zeros(len(self.ridge))
        direction = scales * residual
        size = first = residual @ direction
        for _ in range(len(active)):
            full_direction[active] = direction
            score_fall = self.times(full_direction)[active]
            if size <= _CG_TOLERANCE * first or not direction @ score_fall > 0:
                break
            length = size / (direction @ score_fall)
            step += length * direction
            residual -= length * score_fall
            size, before = residual @ (scales * residual), size
            direction = scales * residual + size / before * direction
        return step


def lasso_step(curvature: Explicit | Implicit, start: Array, score: Array, penalties: Array) -> tuple[Array, bool]:
    """The b that maximises score·d − ½ d'Hd − Σ penalty |b|, for d = b − start; and whether it was reached."""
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
            point, score = _until_zero(curvature, point, score, slope, step, crossing)
    return point, False


def _until_zero(
    curvature: Explicit | Implicit, point: Array, score: Array, slope: Array, step: Array, crossing: Array
) -> tuple[Array, Array]:
    """Follow the step, stopping each coefficient as it reaches 0. Going only as far as the first always gains."""
    reaches = -point[crossing] / step[crossing]
    first = reaches.min()
    sure_gain = first * (1 - first / 2) * (slope @ step)
    for share in (*(share for share in _TRIAL_SHARES if share > first), first):
        move = share * step
        stopped = crossing[reaches <= share]
        move[stopped] = -point[stopped]
        score_fall = curvature.times(move)
        if move @ (slope - score_fall / 2) >= sure_gain:
            break
    return point + move, score - score_fall
