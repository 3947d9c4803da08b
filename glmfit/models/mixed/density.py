"""The outcome's distribution given its random effects, with the derivatives in η that integrating them out needs.

Values are for rows of weight 1. η may have an axis of quadrature points before that of the rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from glmfit.arrays import Array, total
from glmfit.design.block import Block
from glmfit.families import Family, Link, NegativeBinomial
from glmfit.models.glm.negative_binomial import POISSON_LIMIT
from glmfit.models.ordinal.likelihood import cut_sums, limits_of, row_terms

#: Of central differences in η. It balances the error of the second difference, 1e-7, with its rounding.
STEP = 1e-3
# Below this, a series in count ÷ θ has nine digits, and the closed form begins to cancel them.
_SERIES = 1e-3


class Density(ABC):
    """It may have ancillary parameters: cut points, or θ."""

    #: How many of the working columns have no coefficient: an ordinal model's cuts stand for its intercept.
    skipped = 0

    @property
    def ancillary(self) -> Array:
        return np.zeros(0)

    @property
    def is_concave(self) -> bool:
        """Whether no weight is ever negative. Otherwise the normal approximation uses `expected_weight`."""
        return True

    def expected_weight(self, eta: Array, y: Array) -> Array:
        raise NotImplementedError

    def at(self, ancillary: Array) -> Self:
        return self

    @abstractmethod
    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        """The log-density up to a constant, its slope, and its weight: minus its second derivative."""

    def with_slopes(self, eta: Array, y: Array) -> tuple[Array, Array, Array | None]:
        """The log-density, its slope in η, and any `ancillary_scores`."""
        return *self.kernel(eta, y)[:2], self.ancillary_scores(eta, y) if len(self.ancillary) else None

    def weight_slope(self, eta: Array, y: Array, weight: Array) -> Array:
        """The slope in η of the weight that the normal approximation uses."""
        return (self.kernel(eta + STEP, y)[2] - self.kernel(eta - STEP, y)[2]) / (2 * STEP)

    def weight_curvature(self, eta: Array, y: Array, weight: Array) -> Array:
        return (self.kernel(eta + STEP, y)[2] + self.kernel(eta - STEP, y)[2] - 2 * weight) / STEP**2

    def ancillary_scores(self, eta: Array, y: Array) -> Array:
        """Each row's slopes in the parameters that it depends on, along a new first axis."""
        raise NotImplementedError

    def ancillary_gradient(self, scores: Array, y: Array) -> Array:
        """The sum of weighted `ancillary_scores`, by parameter."""
        raise NotImplementedError

    def normaliser(self) -> tuple[float, Array]:
        """What the kernel leaves out that depends on the ancillary parameters, over all the rows; and its gradient."""
        return 0.0, np.zeros(len(self.ancillary))

    def constant(self, block: Block) -> float:
        """What else it leaves out."""
        return 0.0


@dataclass(frozen=True, eq=False)
class FamilyDensity(Density):
    family: Family

    @property
    def _is_canonical(self) -> bool:
        return self.family.link.name == self.family.canonical

    @property
    def is_concave(self) -> bool:
        return self.family.link.name in ("logit", "probit", "cloglog", "log")

    def expected_weight(self, eta: Array, y: Array) -> Array:
        return self.family.kernel(eta, y)[2]

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        value, score, weight = self.family.kernel(eta, y)
        return value, score, weight if self._is_canonical else self.family.observed_weight(eta, y)

    def with_slopes(self, eta: Array, y: Array) -> tuple[Array, Array, None]:
        return *self.family.kernel(eta, y)[:2], None

    def weight_slope(self, eta: Array, y: Array, weight: Array) -> Array:
        if not self.is_concave:
            return self.expected_weight(eta, y) * self.family.weight_slope(eta)
        if not self._is_canonical:
            return super().weight_slope(eta, y, weight)
        # Under the canonical link the weight is dμ/dη.
        return weight * self.family.link.relative_curvature(eta)

    def constant(self, block: Block) -> float:
        eta = np.zeros(len(block))
        whole = total(self.family.log_density(block.y, eta, block.precision, 1.0), block.frequencies)
        return whole - total(self.family.kernel(eta, block.y)[0], block.weights)


@dataclass(frozen=True, eq=False)
class NegativeBinomialDensity(Density):
    """The negative binomial, with 1/θ = κ². The Poisson limit is then an ordinary point, like a variance of 0."""

    given: NegativeBinomial
    kappa: float
    #: Each count that occurs, and the weight of its rows.
    counts: Array
    weights: Array

    @property
    def ancillary(self) -> Array:
        return np.array([self.kappa])

    def at(self, ancillary: Array) -> Self:
        return replace(self, kappa=float(ancillary[0]))

    @property
    def _alpha(self) -> float:
        return self.kappa**2 + 1 / POISSON_LIMIT

    @property
    def family(self) -> NegativeBinomial:
        return self.given.with_theta(1 / self._alpha)

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        value, score, expected = self.family.kernel(eta, y)
        return value, score, expected * (1 + self._alpha * score)

    def ancillary_scores(self, eta: Array, y: Array) -> Array:
        mu = np.exp(eta)
        x = self._alpha * mu
        # (log(1 + x) − x / (1 + x)) / x².
        ratio = np.where(x < _SERIES, 1 / 2 - x * (2 / 3 - x * 3 / 4), (np.log1p(x) - x / (1 + x)) / (x * x))
        return (2 * self.kappa * mu * (mu * ratio - y / (1 + x)))[None]

    def ancillary_gradient(self, scores: Array, y: Array) -> Array:
        return scores.sum(axis=-1)

    def normaliser(self) -> tuple[float, Array]:
        """Σ log(1 + j/θ) over j below each count."""
        y, alpha = self.counts, self._alpha
        theta, first = 1 / alpha, y * (y - 1) / 2
        second, third, is_small = first * (2 * y - 1) / 3, first * first, alpha * y < _SERIES
        value = np.where(
            is_small,
            alpha * (first - alpha * (second / 2 - alpha * third / 3)),
            special.gammaln(y + theta) - special.gammaln(theta) - y * np.log(theta),
        )
        slope = np.where(
            is_small,
            first - alpha * (second - alpha * third),
            theta * (y - theta * (special.digamma(y + theta) - special.digamma(theta))),
        )
        return self.weights @ value, np.array([2 * self.kappa * self.weights @ slope])

    def constant(self, block: Block) -> float:
        return -total(special.gammaln(block.y + 1), block.weights)


@dataclass(frozen=True, eq=False)
class OrdinalDensity(Density):
    link: Link
    cuts: Array

    skipped = 1

    @property
    def ancillary(self) -> Array:
        return self.cuts

    def at(self, ancillary: Array) -> Self:
        return replace(self, cuts=ancillary)

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        rows = row_terms(self.link, *limits_of(self.cuts, y, eta), None, True)
        return rows.value, -(rows.u + rows.l), rows.uu + rows.ll + 2 * rows.ul

    def with_slopes(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        rows = row_terms(self.link, *limits_of(self.cuts, y, eta), None, False)
        return rows.value, -(rows.u + rows.l), np.stack([rows.u, rows.l])

    def ancillary_scores(self, eta: Array, y: Array) -> Array:
        return self.with_slopes(eta, y)[2]

    def ancillary_gradient(self, scores: Array, y: Array) -> Array:
        return cut_sums(len(self.cuts), y, *scores)
