"""The estimating equations of a GLM whose rows are correlated within clusters.

With W a GLM's working weights and r its Pearson residuals, Z = W^½ X gives the score Σ Z' R⁻¹ r and the information
Σ Z' R⁻¹ Z, summed over clusters. They are a GLM's own where R is the identity.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from glmfit.arrays import Array, total, weighted
from glmfit.design.block import Block
from glmfit.design.gram import QuadraticForm
from glmfit.design.matrix import Design
from glmfit.design.source import Source
from glmfit.errors import DataError
from glmfit.models.gee.clusters import ClusterBlock, Clusters
from glmfit.models.gee.correlation import WorkingCorrelation
from glmfit.models.glm.likelihood import GlmLikelihood


@dataclass(frozen=True, eq=False)
class EstimatingEquations(GlmLikelihood):
    """Its blocks are ClusterBlocks.

    The score is the gradient of nothing. The value, like all that decides separation, is that of independent rows.
    """

    correlation: WorkingCorrelation = field(kw_only=True)

    def with_correlation_at(self, coef: Array) -> tuple[Self, float] | None:
        """With the correlation estimated from the residuals at b, and their Σ r². None if a mean is out of range."""

        def part(block: Block) -> tuple[Clusters, Array]:
            value, _, residuals = self._standardised(coef, block)
            return _runs(block), residuals if np.isfinite(value) else residuals * np.nan

        residuals = self.blocks.kept(part)
        squares, count = map(sum, zip(*residuals.collect(_squares)))
        if not np.isfinite(squares):
            return None
        if not squares:
            raise DataError("The model fits every row exactly, so there is no correlation. Leave out correlation=.")
        return replace(self, correlation=self.correlation.estimated(residuals, squares / count)), squares

    def _standardised(self, coef: Array, block: Block) -> tuple[float, Array, Array]:
        """The value, W^½ and r. Under a falling link, both Z and r have their signs turned, which cancels."""
        values, scores, weights = self.family.kernel(block.predictor(coef), block.y)
        roots = np.sqrt(weighted(weights, block.weights))
        residuals = np.divide(weighted(scores, block.weights), roots, out=np.zeros(len(block)), where=scores != 0)
        return total(values, block.weights), roots, residuals

    def _whitened(self, roots: Array, block: Block) -> Array:
        return self.correlation.whiten(_runs(block), _scaled_columns(roots, block))

    def kernel(self, coef: Array, curvature: bool, block: Block) -> tuple[float, Array, Any]:
        value, roots, residuals = self._standardised(coef, block)
        score = block.design.tdot(roots * self.correlation.solve(_runs(block), residuals))
        return value, score, Design.of(self._whitened(roots, block)).gram(None) if curvature else None

    def row_scores(self, coef: Array, block: Block) -> tuple[Design, Array]:
        _, roots, residuals = self._standardised(coef, block)
        scores = roots * self.correlation.solve(_runs(block), residuals)
        if self.penalty_form is not None:
            scores += 0.5 * self._hats(coef, self.penalty_form, block) * self.family.weight_slope(block.predictor(coef))
        return block.design, scores

    def information_terms(self, coef: Array, block: Block) -> Iterator[tuple[Design, Array]]:
        yield Design.of(self._whitened(self._standardised(coef, block)[1], block)), np.ones(len(block))

    def whole(self, chunks: Source[Block]) -> Source[Block]:
        return self.blocks

    def _hats(self, coef: Array, covariance: QuadraticForm, block: Block) -> Array:
        """The diagonal of Z I⁻¹ Z' R⁻¹."""
        columns = _scaled_columns(self._standardised(coef, block)[1], block)
        return np.einsum("ij,ij->j", covariance.matrix @ columns, self.correlation.solve(_runs(block), columns))

    def jeffreys(self, coef: Array, covariance: Array, curvature: bool) -> tuple[Array, Array | None]:
        """As for a GLM, with R held (Mondol and Rahman 2019)."""
        return self.blocks.sum(partial(self._penalty_terms, coef, QuadraticForm(covariance), curvature))

    def _penalty_terms(self, coef: Array, form: QuadraticForm, curvature: bool, block: Block) -> tuple[Array, Any]:
        eta, hats = block.predictor(coef), self._hats(coef, form, block)
        extra = None
        if curvature:
            weights = self.family.kernel(eta, block.y)[2]
            extra = block.design.gram(np.maximum(-0.5 * hats * self.family.weight_curvature(eta, weights), 0))
        return block.design.tdot(0.5 * hats * self.family.weight_slope(eta)), extra


def _runs(block: Block) -> Clusters:
    assert isinstance(block, ClusterBlock)
    return block.runs


def _scaled_columns(roots: Array, block: Block) -> Array:
    """Z, transposed."""
    columns = block.design.toarray().T
    columns *= roots
    return columns


def _squares(part: tuple[Clusters, Array]) -> tuple[float, float]:
    runs, residuals = part
    return float(residuals @ residuals), float(runs.weights @ runs.counts)
