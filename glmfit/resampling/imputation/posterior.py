"""Draws of a regression's parameters from their posterior, which is what makes imputations proper.

The predictors are centred and about 1 in size, and the first is the intercept. The others have a weak normal prior.
It gives finite estimates under separation, under aliasing, and with more columns than rows.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from glmfit.arrays import TINY, Array, weighted, weighted_mean
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource
from glmfit.families import LINKS, Binomial, Family, NegativeBinomial
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.multinomial.likelihood import MultinomialLikelihood
from glmfit.models.multinomial.predictor import SoftmaxPredictor
from glmfit.models.ordinal.likelihood import OrdinalLikelihood
from glmfit.models.ordinal.predictor import CumulativePredictor
from glmfit.models.predictor import Predictor
from glmfit.models.working_columns import is_small
from glmfit.objectives.likelihood import Likelihood
from glmfit.objectives.objective import Point
from glmfit.objectives.wrappers import Plain
from glmfit.solvers.newton import newton

# A slope's prior SD on the logit scale (Gelman et al. 2008), and the information in one row with even odds.
_PRIOR_SD, _EVEN_ODDS = 2.5, 0.25
# From this Newton decrement, one more step ends far nearer the mode than a draw lies.
_NEAR_MODE = 0.1


def prior_rows(width: int, rows: int) -> float:
    """How many rows the prior is worth against overfitting. It vanishes as the rows outnumber the columns."""
    return width**2 / rows


class LinearDraw(NamedTuple):
    mode: Array
    coef: Array
    #: The drawn residual SD over its estimate.
    spread: float


def draw_linear(predictors: Array, y: Array, rng: np.random.Generator) -> LinearDraw:
    """`predictors` has a row for each."""
    width, size = predictors.shape
    precision = np.append(0, np.full(width - 1, prior_rows(width, size)))
    factor = Cholesky(predictors @ predictors.T + np.diag(precision))
    mode = factor.solve(predictors @ y)
    residuals, df = y - mode @ predictors, max(size - 1, 1)
    spread = np.sqrt(df / rng.chisquare(df))
    sd = spread * np.sqrt((residuals @ residuals + precision @ mode**2) / df)
    return LinearDraw(mode, mode + sd * factor.unwhiten(rng.standard_normal(mode.shape)), spread)


@dataclass(frozen=True, eq=False)
class _WithPrior(Plain):
    precision: Array

    def __call__(self, coef: Array, curvature: bool) -> Point:
        point = self.likelihood(coef, curvature)
        matrix = None if point.curvature is None else point.curvature + np.diag(self.precision)
        return Point(coef, point.value - self.precision @ coef**2 / 2, point.score - self.precision * coef, matrix)


class Regression:
    """A GLM, or a multinomial or ordinal regression, that is drawn again and again. Each fit starts from the last."""

    def __init__(self, predictor: Predictor, has_dispersion: bool = False) -> None:
        self.predictor, self.has_dispersion = predictor, has_dispersion
        self.mode = self.linear = np.zeros(0)
        self.dispersion = 1.0

    @classmethod
    def of_classes(cls, count: int, is_ordered: bool) -> "Regression":
        classes = tuple(range(count))
        if count == 2:
            return cls(GlmPredictor(Binomial()))
        return cls(CumulativePredictor(classes, LINKS["logit"]) if is_ordered else SoftmaxPredictor(classes))

    def draw(self, block: Block, rng: np.random.Generator) -> None:
        """Sets `linear`, the coefficients of each linear predictor, by the normal approximation."""
        family, width, size = self.predictor.family, block.design.width, len(block)
        likelihood, start, is_slope = self._of_classes(block) if family is None else self._of_mean(family, block)
        information = _EVEN_ODDS
        if isinstance(likelihood, GlmLikelihood) and not isinstance(family, Binomial):
            information = float(likelihood.row_information(start, block).mean())
        rows = prior_rows(width, size) + 1 / (_EVEN_ODDS * _PRIOR_SD**2)
        cost = 0 if is_small(size, len(start)) else block.design.layout.gram_cost * len(start) / width
        posterior = _WithPrior(
            replace(likelihood, scale=self.dispersion, curvature_cost=cost), is_slope * rows * information
        )
        # The last mode is within about a standard error of this one, so the curvature there serves the draw.
        is_warm = len(self.mode) == len(start)
        found = newton(posterior, self.mode if is_warm else start, tol=_NEAR_MODE, final_curvature=not is_warm)
        if not found.converged:
            found = newton(posterior, start, tol=_NEAR_MODE)
        self.mode = found.coef
        if isinstance(likelihood, GlmLikelihood):
            self._draw_nuisance(likelihood, max(size - width, 1), rng)
        coef = self.mode + np.sqrt(self.dispersion) * found.factor.unwhiten(rng.standard_normal(len(start)))
        if self.predictor.is_ordered:
            coef[~is_slope] = np.sort(coef[~is_slope])
        self.linear = self.predictor.linear(coef)

    def _draw_nuisance(self, likelihood: GlmLikelihood, df: int, rng: np.random.Generator) -> None:
        if isinstance(likelihood.family, NegativeBinomial):
            self.predictor = self.predictor.fitted(likelihood.with_nuisance_updated(self.mode, False) or likelihood)
        elif self.has_dispersion:
            self.dispersion = max(likelihood.pearson(self.mode) / rng.chisquare(df), TINY)

    def _of_mean(self, family: Family, block: Block) -> tuple[Likelihood, Array, Array]:
        """The likelihood, a start, and which coefficients are slopes."""
        mean = float(weighted_mean(block.y, block.weights))
        start = np.zeros(block.design.width)
        start[0] = family.link.apply(np.array(mean)) - (0 if block.offset is None else block.offset.mean())
        return GlmLikelihood(MemorySource([block]), 1, 0, family, mean), start, np.arange(len(start)) > 0

    def _of_classes(self, block: Block) -> tuple[Likelihood, Array, Array]:
        predictor, slopes = self.predictor, block.design.width - 1
        counts = np.bincount(block.y, block.weights, len(predictor.outcomes or ()))
        blocks, shares = MemorySource[Block]([block]), counts / counts.sum()
        if isinstance(predictor, CumulativePredictor):
            ordinal = OrdinalLikelihood(blocks, 1, 0, predictor.link, shares)
            start = np.append(np.zeros(slopes), ordinal.null_cuts())
            return ordinal, start, np.arange(len(start)) < slopes
        multinomial = MultinomialLikelihood(blocks, 1, 0, shares)
        start = np.pad(multinomial.intercepts()[:, None], ((0, 0), (0, slopes))).ravel()
        return multinomial, start, np.arange(len(start)) % (1 + slopes) > 0

    def chances(self, predictors: Array) -> Array:
        """Of each class, under the last draw: (classes, rows)."""
        means = self.predictor.mean(self.linear @ predictors)
        return np.vstack([1 - means, means]) if len(means) == 1 else means

    def log_density(self, eta: Array, y: Array, weights: Array | None) -> Array:
        """Of each outcome given η, apart from a constant; −inf where the mean is out of range."""
        if (family := self.predictor.family) is None:
            values = np.log(self.predictor.mean(eta)[y, np.arange(len(y))])
        else:
            values = family.kernel(eta[0], y)[0] / self.dispersion
        return np.where(np.isnan(values), -np.inf, weighted(values, weights))


def block_of(predictors: Array, y: Array, offset: Array | None = None, weights: Array | None = None) -> Block:
    return Block(Design.of(predictors), y, None, offset, weights)


def draw_among(chances: Array, rng: np.random.Generator) -> Array:
    """For each column, a row in proportion to its entry."""
    ends = chances.cumsum(axis=0)
    return (ends[:-1] < rng.random(ends.shape[1]) * ends[-1]).sum(axis=0)
