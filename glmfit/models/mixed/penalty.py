"""Firth's penalty for a mixed model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.families.power import Poisson
from glmfit.models.glm.likelihood import GlmLikelihood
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
        if type(getattr(mixed.fixed, "family", None)) is Poisson:
            plain = _with_scale_of_means(mixed.fixed, plain)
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


def _with_scale_of_means(fixed: GlmLikelihood, plain: Point) -> Point:
    """The point, plus the part of a Poisson model's penalty that depends on the total of the means: p/2 × its log.

    That part rises with the intercept for ever, and a growing variance would let the intercept follow it. Without it,
    the penalty gives independent rows the same slopes.
    """

    def sums(block: Block) -> tuple[float, Array]:
        means = weighted(np.exp(block.predictor(plain.coef)), block.weights)
        return means.sum(), block.design.tdot(means)

    (total, slopes), half = fixed.blocks.sum(sums), len(plain.coef) / 2
    centre, matrix = slopes / total, plain.curvature
    if matrix is not None:
        matrix = matrix - half * (matrix / total - np.outer(centre, centre))
    return Point(plain.coef, plain.value + half * np.log(total), plain.score + half * centre, matrix)
