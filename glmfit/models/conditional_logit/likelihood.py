"""The exact conditional likelihood of matched sets: which rows are the cases, given how many are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from glmfit.arrays import TINY, Array
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.matrix import Design
from glmfit.design.source import Source
from glmfit.models.conditional_logit.recursion import case_probabilities, length_moments
from glmfit.objectives.abilities import LARGEST_LOSS, Separable, WithJeffreys, WithRowScores
from glmfit.objectives.constraints import Constraints
from glmfit.objectives.likelihood import Likelihood, without_predictors


@dataclass(frozen=True, eq=False)
class ConditionalLikelihood(Separable, WithJeffreys, WithRowScores):
    """Its blocks are Batches with dense designs. Weights are constant within a stratum."""

    def _strata(self, coef: Array, batch: Any, x: Array | None = None) -> tuple[Array, Array, Array | None]:
        """Each stratum's log-likelihood, and what `case_probabilities` gives."""
        eta, y = batch.grid(batch.predictor(coef)), batch.grid(batch.y)
        normaliser, p_case, earlier = case_probabilities(eta, y.sum(axis=0), x)
        return (y * eta).sum(axis=0) - normaliser, p_case, earlier

    def kernel(self, coef: Array, curvature: bool, block: Any) -> tuple[float, Array, Any]:
        weights, x = block.stratum_weights, block.columns() if curvature else None
        values, p_case, earlier = self._strata(coef, block, x)
        score = block.design.tdot(((block.grid(block.y) - p_case) * weights).ravel())
        if x is None:
            return float(values @ weights), score, None
        means = np.einsum("pis,is->ps", x, p_case)
        matrix = block.design.gram((p_case * weights).ravel()).matrix() - (means * weights) @ means.T
        if earlier is not None:
            across = block.design.tdot((earlier * weights).reshape(len(x), len(block)))
            matrix += across + across.T
        return float(values @ weights), score, matrix

    def jeffreys(self, coef: Array, covariance: Array, curvature: bool) -> tuple[Array, Array | None]:
        # The information is the covariance of T, the cases' summed x, so its derivative is T's third central moment.
        # With V = LL' and z = L'x, the gradient of ½ log det I is ½ L'⁻¹ Σ E[|T_z|² T_z].
        root = Cholesky(covariance)

        def part(block: Any) -> tuple[Array, Any]:
            z = block.grid(block.design.dot(root.lower.T))
            eta, cases = block.grid(block.predictor(coef)), block.grid(block.y).sum(axis=0)
            squares, cubes = length_moments(eta, cases, z)
            # As for a GLM, the curvature is approximated by each stratum's information times its leverage.
            leveraged = replace(block, weights=np.tile(block.stratum_weights * squares, len(eta)))
            return cubes @ block.stratum_weights, self.kernel(coef, True, leveraged)[2] if curvature else None

        gradient, extra = self.blocks.sum(part)
        return 0.5 * root.unwhiten(gradient), extra

    def row_information(self, coef: Array, block: Any) -> Array:
        p_case = self._strata(coef, block)[1]
        return np.tile((p_case * np.abs(1 - p_case)).sum(axis=0) * block.stratum_weights, len(p_case))

    def row_scores(self, coef: Array, block: Any) -> tuple[Design, Array]:
        # A stratum is the independent unit, so its first row carries its whole score.
        residuals = (block.grid(block.y) - self._strata(coef, block)[1]) * block.stratum_weights
        scores = np.zeros((block.design.width, len(block)))
        scores[:, : block.strata] = np.einsum("pis,is->ps", block.columns(), residuals)
        return Design.of(scores), np.ones(len(block))

    def information_terms(self, coef: Array, block: Any) -> Iterator[tuple[Design, Array]]:
        x, weights = block.columns(), block.stratum_weights
        _, p_case, earlier = self._strata(coef, block, x)
        means = np.zeros_like(x)
        means[:, 0] = np.einsum("pis,is->ps", x, p_case)
        each_row = np.tile(weights, len(p_case))
        yield block.design, p_case.ravel() * each_row
        yield Design.of(means.reshape(len(x), -1)), -each_row
        if earlier is not None:
            # x e' + e x', as half the difference of two squares.
            for sign in (1, -1):
                yield Design.of((x + sign * earlier).reshape(len(x), -1)), sign * each_row / 2

    def constraints(self, coef: Array, block: Any) -> Constraints:
        # One for each case and each control of its stratum.
        y, p_case = block.grid(block.y) > 0, self._strata(coef, block)[1]
        case, control, stratum = np.nonzero(y[:, None] & ~y)
        misplaced = np.maximum((p_case * ~y).sum(axis=0), TINY)
        residuals = np.maximum(1 - p_case[case, stratum], 0) * p_case[control, stratum]
        residuals *= (block.stratum_weights / misplaced)[stratum]
        owners = np.array([case, control]) * block.strata + stratum
        x = block.design.toarray().T
        return Constraints(
            Design.of(x[:, owners[0]] - x[:, owners[1]]), np.ones(len(case), np.int8), residuals, None, block, owners
        )

    def keeps_signs(self, coef: Array, step: Array, block: Any) -> bool:
        # Each possible set of cases has the linearised probability P (1 + its summed Δη − the expected sum).
        change = block.grid(block.design.dot(step))
        return bool((np.ptp(change, axis=0) * block.grid(block.y).sum(axis=0) <= LARGEST_LOSS).all())

    def null_model(self, has_intercept: bool) -> tuple[Likelihood, Array]:
        return replace(self, blocks=self.blocks.map(partial(without_predictors, False))), np.zeros(0)

    def whole(self, chunks: Source[Block]) -> Source[Block]:
        return self.blocks
