"""Firth's penalty for a mixed model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.design.cholesky import Cholesky
from glmfit.objectives.firth import Firth
from glmfit.objectives.objective import Point


@dataclass(frozen=True, eq=False)
class FixedPartFirth(Firth):
    """The marginal likelihood plus the Jeffreys penalty of the fixed part alone (Sterzinger and Kosmidis 2023)."""

    @property
    def curvature_cost(self) -> float:
        return self.likelihood.curvature_cost

    def penalty(self, coef: Array, curvature: bool) -> Point:
        mixed: Any = self.likelihood
        both: Any = Firth(mixed.fixed)(coef[: mixed.size], curvature)
        plain = mixed.fixed(coef[: mixed.size], curvature)
        others = (0, len(coef) - mixed.size)
        matrix = np.pad(both.curvature - plain.curvature, others) if curvature else None
        value = both.value - plain.value if both.value > -np.inf else -np.inf
        return Point(coef, value, np.pad(both.score - plain.score, others), matrix)

    def __call__(self, coef: Array, curvature: bool) -> Point:
        point, penalty = self.likelihood(coef, curvature), self.penalty(coef, curvature)
        value, score = point.value + penalty.value, point.score + penalty.score
        if point.curvature is None:
            return Point(coef, value, score)
        return Point(coef, value, score, point.curvature + penalty.curvature, Cholesky(point.curvature))
