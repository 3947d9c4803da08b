"""The likelihood of a generalised linear model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from glmfit.arrays import Array, total, weight_of, weighted
from glmfit.design.block import Block
from glmfit.design.elimination import Elimination
from glmfit.design.gram import QuadraticForm
from glmfit.design.matrix import Design
from glmfit.design.source import Source
from glmfit.families import Family, NegativeBinomial
from glmfit.models.glm.negative_binomial import best_theta
from glmfit.models.glm.shortcut import EliminatedFirth
from glmfit.objectives.abilities import LARGEST_LOSS, Separable, WithJeffreys, WithLeverages, WithMeans, WithNuisance
from glmfit.objectives.constraints import Constraints, Margins
from glmfit.objectives.likelihood import Likelihood, without_predictors

# An interior-point method: the barrier falls by this factor, in six steps, until its effect on the estimates is nil.
_FIRST_BARRIER, _LAST_BARRIER, _BARRIER_STEP = 0.1, 1e-10, 10**1.5
# Gaps between a fitted mean and the edge of its range, as shares of the mean outcome's gap. Within the first, the
# maximum may be on the boundary, so the barrier is raised. Within the second after the last barrier, it is there.
# Within the third, a lower barrier would lose the gap in the rounding of the mean.
_NEAR_EDGE, _ON_EDGE, _EDGE_ROUNDING = 1e-4, 1e-7, 1e-11
# Stands in for a mean outcome that the link cannot take. It is within the range of every family.
_VALID_MEAN = 0.5
# Where no shift by the offsets gives a feasible start, these multiples of its level are tried, ever further out.
_START_MULTIPLES = tuple(2.0**k for k in (-1, 2, -3, 4, -6, 8))


@dataclass(frozen=True, eq=False)
class GlmLikelihood(Separable, WithJeffreys, WithMeans, WithLeverages, WithNuisance):
    """At dispersion 1. The curvature is the Fisher information."""

    family: Family
    mean_outcome: float
    #: Whether this is the binomial likelihood of 0s and 1s, whose kernel leaves out no constant.
    is_binary: bool = False
    #: Outcomes are moved this share of the way to their mean: a barrier, for a maximum on the boundary.
    barrier: float = 0.0
    #: Whether the barrier has shown that the maximum is not on the boundary.
    is_interior: bool = False
    #: The inverse information, if each row's score is to include its share of Firth's penalty.
    penalty_form: QuadraticForm | None = None
    #: A feasible start for the intercept alone, if one is known. Without offsets it is the null model's maximum.
    null_start: Array | None = None

    @property
    def is_exact(self) -> bool:
        return self.family.link.name == self.family.canonical or self.barrier > 0

    @property
    def _edges(self) -> list[float]:
        """The ends of the mean's range that a finite η reaches."""
        return [e for e in self.family.mean_range if np.isfinite(e) and e not in (self.family.link.limits or ())]

    @property
    def is_bounded(self) -> bool:
        return bool(self._edges) and not self.is_interior

    @property
    def estimates_dispersion(self) -> bool:
        return self.family.estimates_dispersion

    def with_penalty_in_scores(self, covariance: QuadraticForm) -> Self:
        return replace(self, penalty_form=covariance)

    def kernel(self, coef: Array, curvature: bool, block: Block) -> tuple[float, Array, Any]:
        eta = block.predictor(coef)
        y = block.y + self.barrier * (self.mean_outcome - block.y) if self.barrier else block.y
        values, score, weight = self.family.kernel(eta, y)
        if self.barrier:
            weight = np.abs(self.family.observed_weight(eta, y))
        information = block.design.gram(weighted(weight, block.weights)) if curvature else None
        return total(values, block.weights), block.design.tdot(weighted(score, block.weights)), information

    def working(self, coef: Array, block: Block) -> tuple[Array, Array]:
        """Each row's score in η and its Fisher weight, times its own weight."""
        _, score, weight = self.family.kernel(block.predictor(coef), block.y)
        return weighted(score, block.weights), weighted(weight, block.weights)

    def row_information(self, coef: Array, block: Block) -> Array:
        return self.working(coef, block)[1]

    def residual_totals(self, coef: Array, block: Block) -> tuple[Array, Array]:
        mu, slope = self.family.link.curve(block.predictor(coef))
        return total((block.y - mu)[None], block.weights), block.design.tdot(weighted(slope, block.weights)[None])

    def observed_information(self, coef: Array) -> Array:
        def part(block: Block) -> Any:
            weight = self.family.observed_weight(block.predictor(coef), block.y)
            return block.design.gram(weighted(weight, block.weights))

        return self.blocks.sum(part)

    def row_scores(self, coef: Array, block: Block) -> tuple[Design, Array]:
        scores, weights = self.working(coef, block)
        if self.penalty_form is not None:
            hats = weights * block.design.quadratic(self.penalty_form)
            scores += 0.5 * hats * self.family.weight_slope(block.predictor(coef))
        return block.design, scores

    def information_terms(self, coef: Array, block: Block) -> Iterator[tuple[Design, Array]]:
        yield block.design, self.row_information(coef, block)

    def leverages(self, coef: Array, covariance: QuadraticForm, block: Block) -> Array:
        values = self.working(coef, block)[1] * block.design.quadratic(covariance)
        return values if block.frequencies is None else values / block.frequencies

    def constraints(self, coef: Array, block: Block) -> Constraints:
        sides = self.family.sides(block.y)
        residuals, weights = self.working(coef, block)
        return Constraints(block.design, sides, residuals, None if sides.all() else weights, block)

    def keeps_signs(self, coef: Array, step: Array, block: Block) -> bool:
        change = np.abs(block.design.dot(step))
        if self.family.link.name == self.family.canonical and change.max(initial=0) <= LARGEST_LOSS:
            # Under a canonical link, the weight of a row on the boundary is at most its score residual.
            return True
        residuals, weights = self.working(coef, block)
        is_kept = weights * change <= LARGEST_LOSS * np.abs(residuals)
        return bool((is_kept | (self.family.sides(block.y) == 0)).all())

    def null_model(self, has_intercept: bool) -> tuple[Likelihood, Array]:
        null = replace(self, blocks=self.blocks.map(partial(without_predictors, has_intercept)), curvature_cost=0)
        if not has_intercept:
            return null, np.zeros(0)
        return null, feasible_start(null, np.ones(1)) if self.null_start is None else self.null_start

    def deviance(self, coef: Array) -> float:
        if self.is_binary:
            return super().deviance(coef)
        return float(self.blocks.sum(partial(self._deviance, coef)))

    def _deviance(self, coef: Array, block: Block) -> float:
        return total(self.family.deviance(block.predictor(coef), block.y), block.weights)

    def pearson(self, coef: Array) -> float:
        def part(block: Block) -> float:
            score, weight = self.working(coef, block)
            return float(np.divide(score * score, weight, out=np.zeros(len(block)), where=score != 0).sum())

        return float(self.blocks.sum(part))

    def log_likelihood(self, coef: Array) -> float:
        if self.is_binary:
            return replace(self, barrier=0.0)(coef, False).value
        dispersion = self._likelihood_dispersion(coef) if self.family.estimates_dispersion else 1.0

        def part(block: Block) -> float:
            density = self.family.log_density(block.y, block.predictor(coef), block.precision, dispersion)
            return total(density, block.frequencies)

        return float(self.blocks.sum(part))

    def _likelihood_dispersion(self, coef: Array) -> float:
        """As in R: the deviance for each row (Gaussian), or for each unit of weight."""
        by_row = self.family.mean_range[0] == -np.inf
        deviance, size = self.blocks.sum(
            lambda b: (self._deviance(coef, b), weight_of(len(b), b.frequencies if by_row else b.weights))
        )
        return np.divide(deviance, size)

    def jeffreys(self, coef: Array, covariance: Array, curvature: bool) -> tuple[Array, Array | None]:
        # d/db ½ log det X'WX = ½ Σ h (log w)' x. Holding the hat values h fixed gives the curvature, which is
        # exact for a saturated model and negligible for a large one.
        form = QuadraticForm(covariance)

        def part(block: Block) -> tuple[Array, Any]:
            eta = block.predictor(coef)
            weights = self.family.kernel(eta, block.y)[2]
            hats = weighted(weights, block.weights) * block.design.quadratic(form)
            extra = None
            if curvature:
                extra = block.design.gram(hats * np.maximum(-0.5 * self.family.weight_curvature(eta, weights), 0))
            return block.design.tdot(0.5 * hats * self.family.weight_slope(eta)), extra

        return self.blocks.sum(part)

    def firth_shortcut(self, block: Block) -> EliminatedFirth | None:
        elimination = Elimination.of(block.design)
        return None if elimination is None else EliminatedFirth(self.family, block, elimination)

    def with_nuisance_updated(self, coef: Array, is_stuck: bool) -> Self | None:
        # On large data, the gap to the boundary would reach the rounding of the mean before the last barrier.
        if self.barrier > 2 * _LAST_BARRIER and not self._rows_near_edge(coef, _EDGE_ROUNDING):
            return replace(self, barrier=self.barrier / _BARRIER_STEP)
        if self.barrier and not self._rows_near_edge(coef):
            return replace(self, barrier=0.0, is_interior=True)
        if self.is_bounded and not self.barrier and (is_stuck or self._rows_near_edge(coef, _NEAR_EDGE)):
            return replace(self, barrier=_FIRST_BARRIER, curvature_cost=0)
        family = self.family
        if isinstance(family, NegativeBinomial) and family.estimates_theta:
            better = best_theta(self.blocks, family, coef)
            return None if better is None else replace(self, family=family.with_theta(better))
        return None

    def rows_on_boundary(self, coef: Array) -> int:
        return self._rows_near_edge(coef) if self.barrier else 0

    def _rows_near_edge(self, coef: Array, gap: float = _ON_EDGE) -> int:
        """How many rows have a fitted mean at an edge of its range that a finite η reaches."""
        edges = self._edges

        def count(block: Block) -> int:
            mu = self.family.link.inverse(block.predictor(coef))
            near = ((block.y == edge) & ~(abs(mu - edge) >= gap * abs(self.mean_outcome - edge)) for edge in edges)
            return sum(map(np.count_nonzero, near))

        return int(self.blocks.sum(count)) if edges else 0

    def limit(self, coef: Array, direction: Array, margins: Margins, overlapping: Source[Block]) -> tuple[Self, Array]:
        return self.on(overlapping.kept(lambda block: block)), np.zeros_like(direction)


def feasible_start(likelihood: GlmLikelihood, constant: Array, has_offset: bool = True) -> Array:
    """A multiple of `constant`, the coefficients that come nearest to η = 1, at which every mean is in range."""
    family, mean = likelihood.family, likelihood.mean_outcome
    low, high = family.mean_range
    if family.link.name == "log":
        low = max(low, 0)
    with np.errstate(all="ignore"):
        level = float(family.link.apply(np.array(mean if low < mean < high else _VALID_MEAN)))
    if not has_offset:
        return level * constant

    def offset_summary(block: Block) -> tuple[float, ...]:
        offset = np.zeros(len(block)) if block.offset is None else block.offset
        sums = total(np.stack([np.ones(len(block)), offset, np.exp(offset)]), block.weights)
        return offset.min(initial=np.inf), offset.max(initial=-np.inf), *sums

    found = np.array(likelihood.blocks.collect(offset_summary))
    weight, offsets, exposure = found[:, 2:].sum(axis=0)
    typical = np.log(exposure / weight) if family.link.name == "log" and 0 < exposure < np.inf else offsets / weight
    levels = [level - shift for shift in (typical, found[:, 1].max(), found[:, 0].min())]
    candidates = [value * constant for value in levels + [level * multiple for multiple in _START_MULTIPLES]]
    return next((coef for coef in candidates if likelihood(coef, False).value > -np.inf), candidates[0])
