"""The sum of one logistic likelihood for each class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from glmfit.arrays import Array, total, weighted
from glmfit.design.block import Block
from glmfit.design.gram import QuadraticForm
from glmfit.design.matrix import Design
from glmfit.families import Binomial
from glmfit.models.by_class import ClassLikelihood, in_each_class
from glmfit.objectives.abilities import LARGEST_LOSS
from glmfit.objectives.constraints import Constraints

_LOGISTIC = Binomial()


class OneVsRestLikelihood(ClassLikelihood):
    """The classes share no coefficient, so each is maximised as if alone."""

    def intercepts(self) -> Array:
        return _LOGISTIC.link.apply(self.shares)

    def _events(self, block: Block) -> Array:
        return (np.arange(self.predictors)[:, None] == block.y).astype(float)

    def _rows(self, coef: Array, block: Block) -> tuple[Array, Array, Array]:
        return _LOGISTIC.kernel(self.linear(coef, block), self._events(block))

    def residuals(self, coef: Array, block: Block) -> Array:
        return self._rows(coef, block)[1]

    def row_information(self, coef: Array, block: Block) -> Array:
        return weighted(self._rows(coef, block)[2].sum(axis=0), block.weights)

    def information_terms(self, coef: Array, block: Block) -> Iterator[tuple[Design, Array]]:
        for weights, unit in zip(self._rows(coef, block)[2], np.eye(self.predictors)[..., None]):
            yield in_each_class(block.design, unit.repeat(len(block), axis=1)), weighted(weights, block.weights)

    def residual_totals(self, coef: Array, block: Block) -> tuple[Array, Array]:
        _, residuals, weights = self._rows(coef, block)
        return total(residuals, block.weights), block_diag(*block.design.tdot(weighted(weights, block.weights)))

    def kernel(self, coef: Array, curvature: bool, block: Block) -> tuple[float, Array, Any]:
        value, score, weight = (weighted(part, block.weights) for part in self._rows(coef, block))
        return (
            value.sum(),
            block.design.tdot(score).ravel(),
            tuple(map(block.design.gram, weight)) if curvature else None,
        )

    def assemble(self, sums: Any) -> Array:
        return block_diag(*sums) if len(sums[0]) else sums[0]

    def jeffreys(self, coef: Array, covariance: Array, curvature: bool) -> tuple[Array, Array | None]:
        width = len(coef) // self.predictors
        forms = [QuadraticForm(covariance[k : k + width, k : k + width]) for k in range(0, len(coef), width)]

        def part(block: Block) -> tuple[Array, Any]:
            weights = self._rows(coef, block)[2]
            hats = weighted(weights, block.weights) * np.array([block.design.quadratic(form) for form in forms])
            gradient = block.design.tdot(0.5 * hats * _LOGISTIC.weight_slope(self.linear(coef, block))).ravel()
            return gradient, tuple(map(block.design.gram, hats * weights)) if curvature else None

        gradient, extra = self.blocks.sum(part)
        return gradient, None if extra is None else self.assemble(extra)

    def constraints(self, coef: Array, block: Block) -> Constraints:
        owners = np.tile(np.arange(len(block)), self.predictors)
        design = in_each_class(block.design.take(owners), np.repeat(np.eye(self.predictors), len(block), axis=1))
        residuals = weighted(self.residuals(coef, block), block.weights).ravel()
        return Constraints(design, _LOGISTIC.sides(self._events(block).ravel()), residuals, None, block, owners)

    def keeps_signs(self, coef: Array, step: Array, block: Block) -> bool:
        return bool(np.abs(self.linear(step, block)).max(initial=0) <= LARGEST_LOSS)
