"""The profile likelihood of the coefficients: at each b, the effects are at their best."""

from dataclasses import dataclass, field, replace

import numpy as np

from glmfit.arrays import Array, weight_of
from glmfit.design.block import Block
from glmfit.design.gram import QuadraticForm
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource, Source
from glmfit.models.absorbed.least_squares import Parameters, gram, less_effects
from glmfit.models.absorbed.newton import best_effects
from glmfit.models.absorbed.panel import Panel
from glmfit.models.absorbed.projection import Projection
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.problem import LARGEST_SCALE
from glmfit.objectives.likelihood import Likelihood
from glmfit.objectives.objective import Point

# An error of this share in the demeaned columns leaves the standard errors nine digits.
_DEMEANING_ERROR = 1e-10


@dataclass(frozen=True, eq=False, kw_only=True)
class AbsorbedLikelihood(GlmLikelihood):
    """At the fitted b, it is the likelihood of a GLM in the columns less their weighted projection on the levels.

    Its rows' scores and information are then those of the model with dummies, as far as they concern b.
    """

    #: `x` is those columns, and the offset is the rest of η.
    panel: Panel = field(repr=False)
    #: The fit's own rows, without the effects.
    plain: Block = field(repr=False)
    point: Point
    #: About the variance that the effects add to each row's η: the sum of 1 over its groups' weights.
    effect_variances: Array = field(repr=False)

    @classmethod
    def at(cls, panel: Panel, parameters: Parameters, column_effects: Array | None = None) -> "AbsorbedLikelihood":
        eta, block, dummies = panel.eta(parameters), panel.block, panel.dummies
        terms = panel.terms(eta)
        projection = Projection(dummies, terms.weights)
        # The columns are about orthonormal under the prior weights, which gives their size under these.
        squares = np.full(len(parameters.coef), terms.weights.sum() / weight_of(len(block), block.weights))
        column_effects = projection.solve(
            dummies.sums(terms.weights, panel.x), squares, _DEMEANING_ERROR, column_effects
        )
        x = less_effects(panel.x, dummies, column_effects, np.empty(panel.x.shape, order="F"))
        within = replace(block, design=Design.of(x.T), offset=eta - x @ parameters.coef)
        scale = terms.size if panel.family.estimates_dispersion else min(terms.size, LARGEST_SCALE)
        return cls(
            MemorySource(within.pieces()),
            scale,
            0.0,
            panel.family,
            panel.mean_outcome,
            is_interior=True,
            panel=replace(panel, block=within, x=x),
            plain=block,
            point=Point(parameters.coef, terms.value, terms.scores @ x, gram(x, terms.weights)),
            effect_variances=dummies.dot(projection.inverse),
        )

    def __call__(self, coef: Array, curvature: bool) -> Point:
        found = best_effects(self.panel, coef, np.zeros(self.panel.dummies.width))
        if not found.converged:
            return Point(coef, -np.inf, np.zeros(len(coef)), self.point.curvature)
        return self.at(self.panel, Parameters(coef, found.parameters.effects)).point

    def whole(self, chunks: Source[Block]) -> Source[Block]:
        return MemorySource([self.panel.block])

    def leverages(self, coef: Array, covariance: QuadraticForm, block: Block) -> Array:
        """Exact for one factor, and near enough for the test of dispersion otherwise."""
        variances = block.design.quadratic(covariance) + self.effect_variances[block.rows.positions]
        values = self.row_information(coef, block) * variances
        return values if block.frequencies is None else values / block.frequencies

    def null_model(self, has_intercept: bool) -> tuple[Likelihood, Array]:
        plain = GlmLikelihood(MemorySource(self.plain.pieces()), self.scale, 0.0, self.family, self.mean_outcome)
        return plain.null_model(has_intercept)
