"""Firth's (1993) penalised likelihood."""

import math
from dataclasses import dataclass, replace

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.cholesky import ILL_CONDITIONED, Cholesky
from glmfit.design.source import Source
from glmfit.objectives.abilities import Shortcut, WithJeffreys
from glmfit.objectives.objective import Point
from glmfit.objectives.wrappers import Plain

# Each evaluation forms the information anyway, so the penalty's curvature adds at most about this share to its cost.
_CURVATURE_COST = 0.3
# Beside a shortcut, the curvature costs about this many evaluations.
_COST_BESIDE_SHORTCUT = 3.0


@dataclass(frozen=True, eq=False)
class Firth(Plain):
    """The likelihood plus the Jeffreys penalty, ½ log det I."""

    likelihood: WithJeffreys
    #: What multiplies the penalty. Where b holds separate fits, it may be 0 for the coefficients of some.
    strength: Array | float = 1.0
    #: Further rows, known only by their likelihood's quadratic model at a point.
    rest: Point | None = None

    def focused(self, blocks: Source[Block], point: Point) -> "Firth":
        """The objective with all other rows replaced by their second-order Taylor expansion at a point."""
        few = replace(self.likelihood, blocks=blocks, curvature_cost=0)
        own = few(point.coef, True)
        assert point.curvature is not None and own.curvature is not None
        rest = Point(point.coef, 0, point.score - own.score, point.curvature - own.curvature)
        return replace(self, likelihood=few, rest=rest)

    @property
    def shortcut(self) -> Shortcut | None:
        """Its points have no information unless they have the curvature."""
        return self.likelihood.shortcut if self.rest is None and isinstance(self.strength, float) else None

    @property
    def has_cheap_score(self) -> bool:
        return self.shortcut is not None and self.shortcut.has_cheap_score

    @property
    def curvature_cost(self) -> float:
        if self.has_cheap_score:
            return _COST_BESIDE_SHORTCUT
        return min(self.likelihood.curvature_cost, _CURVATURE_COST)

    @property
    def is_exact(self) -> bool:
        return False

    def __call__(self, coef: Array, curvature: bool) -> Point:
        quick = None if (shortcut := self.shortcut) is None else shortcut(coef, curvature, float(self.strength))
        if quick is not None:
            return quick if math.isfinite(quick.value + quick.score.sum()) else replace(quick, value=-np.inf)
        point = self.likelihood(coef, True)
        if (rest := self.rest) is not None:
            assert rest.curvature is not None
            fall = rest.curvature @ (moved := coef - rest.coef)
            value, score = point.value + moved @ (rest.score - fall / 2), point.score + rest.score - fall
            point = Point(coef, value, score, rest.curvature + point.curvature)
        assert point.curvature is not None
        if point.value == -np.inf:
            return point
        factor = Cholesky(point.curvature)
        exact, covariance = factor, None
        if factor.least_pivot < ILL_CONDITIONED and rest is None:
            exact, covariance = self.likelihood.recoded_information(coef) or (factor, None)
        if exact.damped:
            return replace(point, value=-np.inf)
        gradient, extra = self.likelihood.jeffreys(
            coef, exact.inverse() if covariance is None else covariance, curvature
        )
        penalty = float((self.strength * np.log(exact.lower.diagonal())).sum())
        value = point.value + penalty if np.isfinite(gradient).all() else -np.inf
        matrix = None if extra is None else point.curvature + self.strength * extra
        return Point(coef, value, point.score + self.strength * gradient, matrix, factor)
