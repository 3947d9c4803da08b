"""The elastic net's step where the curvature is too large to form: conjugate gradients that keep to the signs.

Once the signs have settled, and always for a ridge, this is the plain preconditioned method. Until then a coefficient
that would cross 0 stops there, one at 0 enters when its score passes its penalty, and Polak and Ribière's formula
keeps what still holds of the last direction.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.models.elastic_net.step import DAMPING, MARGIN, Step, until_zero


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """Jacobi's, for centred columns: their moments under the working weights, which the classes share."""

    #: 0 for the intercept in column 0. None without an intercept, when nothing is centred.
    means: Array | None
    #: For each coefficient, the curvature along its centred column.
    variances: Array


class MatrixFreeCurvature:
    """A curvature that is known by its products, with a ridge on its diagonal."""

    def __init__(self, product: Callable[[Array], Array], ridge: Array, preconditioner: Preconditioner) -> None:
        self.product, self.preconditioner = product, preconditioner
        self.added = ridge + DAMPING * preconditioner.variances
        self.inverse = 1 / (preconditioner.variances + ridge)

    def times(self, direction: Array) -> Array:
        fall = self.product(direction)
        fall += self.added * direction
        return fall

    def preconditioned(self, slope: Array, moving: Array | None) -> Array:
        """The Newton step if the centred columns were uncorrelated. `slope` is 0 where a coefficient is not moving."""
        if (means := self.preconditioner.means) is None:
            return self.inverse * slope
        by_class = slope.reshape(-1, len(means))
        step = by_class - by_class[:, :1] * means
        flat = step.reshape(-1)
        flat *= self.inverse
        if moving is not None:
            flat *= moving
        step[:, 0] -= step @ means
        return flat


def conjugate_step(
    curvature: MatrixFreeCurvature,
    start: Array,
    score: Array,
    penalties: Array,
    accuracy: float,
    enough: float,
    most: int,
) -> Step:
    """As `lasso_step`, until the squared residual is `enough` or the share `accuracy` of the first, in `most` moves."""
    point, first_score, has_lasso = start, score, penalties.any()
    direction, last_descent, last_size, bounds = np.zeros(len(start)), np.zeros(len(start)), 0.0, MARGIN * penalties
    for moves in range(most + 1):
        slope, moving = score, None
        if has_lasso:
            is_zero = (point == 0) & (penalties > 0)
            signs, moving = np.sign(np.where(is_zero, score, point)), ~is_zero | (np.abs(score) > bounds)
            slope = (score - penalties * signs) * moving
        descent = curvature.preconditioned(slope, moving)
        if has_lasso:
            # An entering coefficient whose step opposes its score stays at 0 for now.
            descent[is_zero & (descent * signs < 0)] = 0
        size = float(slope @ descent)
        if not moves:
            # At least one move is made, since only the curvature tells how far the maximum is.
            goal = min(max(accuracy * size, enough), size / 2)
        if not size > goal or moves == most:
            break
        direction = descent + (max(size - float(slope @ last_descent), 0) / last_size if moves else 0) * direction
        if moving is not None:
            direction *= moving
            direction[is_zero & (direction * signs < 0)] = 0
        if not slope @ direction > 0:
            direction = descent
        fall, last_descent, last_size = curvature.times(direction), descent, size
        length = (slope @ direction) / (direction @ fall)
        step = length * direction
        if has_lasso and len(crossing := np.flatnonzero(((point + step) * signs < 0) & (penalties > 0))):
            point, score = until_zero(curvature.times, point, score, slope, step, crossing)
        else:
            point, score = point + step, score - length * fall
    return Step(point, float((point - start) @ (first_score - score)), size <= goal)
