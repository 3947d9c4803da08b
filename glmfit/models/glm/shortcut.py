"""Firth's value and score for a GLM that has a factor of many levels."""

from dataclasses import dataclass

from glmfit.arrays import Array, total, weighted
from glmfit.design.block import Block
from glmfit.design.elimination import Elimination
from glmfit.families import Family
from glmfit.objectives.objective import Point


@dataclass(frozen=True, eq=False)
class EliminatedFirth:
    family: Family
    block: Block
    elimination: Elimination

    has_cheap_score = True

    def __call__(self, coef: Array, curvature: bool, strength: float) -> Point | None:
        if curvature:
            return None
        block, eta = self.block, self.block.predictor(coef)
        values, scores, weights = self.family.kernel(eta, block.y)
        if (found := self.elimination.leverages(weighted(weights, block.weights))) is None:
            return None
        penalty, hats = found
        scores = weighted(scores, block.weights) + 0.5 * strength * hats * self.family.weight_slope(eta)
        return Point(coef, total(values, block.weights) + strength * penalty, block.design.tdot(scores))
