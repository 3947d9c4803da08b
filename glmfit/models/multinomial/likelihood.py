"""Likelihoods with coefficients for each class: softmax, and one logit for each class. b runs class by class."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from glmfit.arrays import Array, total, weighted
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.gram import QuadraticForm
from glmfit.design.matrix import Design, select
from glmfit.families import Binomial
from glmfit.objectives.likelihood import Constraints, Likelihood, without_predictors

_LOGISTIC = Binomial()


def with_reference(eta: Array) -> Array:
    return np.concatenate([np.zeros((1, eta.shape[1])), eta])


def softmax(eta: Array) -> tuple[Array, Array]:
    """The probabilities (J, n), and the log of their normaliser."""
    top = eta.max(axis=0)
    p = np.exp(eta - top)
    size = p.sum(axis=0)
    p /= size
    return p, top + np.log(size)


def _by_class(design: Design, factors: Array) -> Design:
    """The design in b whose row i is factors[:, i] ⊗ x_i."""
    return Design.side_by_side([design.scaled(row) for row in factors])


@dataclass(frozen=True, eq=False)
class ClassLikelihood(Likelihood):
    #: Each class's share of the rows.
    shares: Array

    @property
    def predictors(self) -> int:
        return len(self.shares)

    def linear(self, coef: Array, block: Block) -> Array:
        return block.design.dot(coef.reshape(self.predictors, -1))

    def residuals(self, coef: Array, block: Block) -> Array:
        """The score in each linear predictor."""
        raise NotImplementedError

    def intercepts(self) -> Array:
        """The fit without predictors."""
        raise NotImplementedError

    def row_scores(self, coef: Array, block: Block) -> tuple[Design, Array]:
        return _by_class(block.design, self.residuals(coef, block)), weighted(np.ones(len(block)), block.weights)

    def null_model(self, has_intercept: bool) -> tuple[Likelihood, Array]:
        null = replace(self, blocks=self.blocks.map(partial(without_predictors, has_intercept)), curvature_cost=0)
        return null, self.intercepts() if has_intercept else np.zeros(0)

    def embed(self, recipes: Array) -> Array:
        return np.kron(np.eye(self.predictors), recipes)


class MultinomialLikelihood(ClassLikelihood):
    """The first class is the reference.

    The information is Σ over pairs of classes of (e_k − e_l)(e_k − e_l)' ⊗ X' diag(p_k p_l) X. Written so, it has no
    1 − p to lose digits, and Firth's penalty has the same form as for one logit.
    """

    @property
    def predictors(self) -> int:
        return len(self.shares) - 1

    @cached_property
    def _pairs(self) -> list[tuple[int, int]]:
        return list(itertools.combinations(range(len(self.shares)), 2))

    def intercepts(self) -> Array:
        return np.log(self.shares[1:] / self.shares[0])

    def _rows(self, coef: Array, block: Block) -> tuple[Array, Array, Array]:
        """Each row's log-likelihood, its probabilities, and its residuals."""
        eta = with_reference(self.linear(coef, block))
        p, normaliser = softmax(eta)
        own = block.y * len(block) + np.arange(len(block))
        residuals = -p
        np.put(residuals, own, 0)
        np.put(residuals, own, -residuals.sum(axis=0))
        return eta.take(own) - normaliser, p, residuals[1:]

    def residuals(self, coef: Array, block: Block) -> Array:
        return self._rows(coef, block)[2]

    def row_information(self, coef: Array, block: Block) -> Array:
        p = self._rows(coef, block)[1]
        return weighted((p * (1 - p)).sum(axis=0), block.weights)

    def residual_totals(self, coef: Array, block: Block) -> tuple[Array, Array]:
        _, p, residuals = self._rows(coef, block)
        units = np.eye(self.predictors)[..., None]
        slopes = (weighted(own * (unit - p[1:]), block.weights) for own, unit in zip(p[1:], units))
        return total(residuals, block.weights), np.array([block.design.tdot(slope).ravel() for slope in slopes])

    def _grams(self, block: Block, p: Array, weights: Array | None) -> tuple[Any, ...]:
        return tuple(block.design.gram(weighted(p[k] * p[m], weights)) for k, m in self._pairs)

    def kernel(self, coef: Array, curvature: bool, block: Block) -> tuple[float, Array, Any]:
        value, p, residuals = self._rows(coef, block)
        score = block.design.tdot(weighted(residuals, block.weights)).ravel()
        return total(value, block.weights), score, self._grams(block, p, block.weights) if curvature else None

    def _among_all_classes(self, sums: Any) -> Array:
        """The information with coefficients for the reference class too, which makes it singular."""
        count, width = len(self.shares), len(sums[0])
        first, second = np.transpose(self._pairs)
        blocks = np.zeros((count, count, width, width))
        blocks[first, second] = blocks[second, first] = np.negative(sums)
        blocks[np.diag_indices(count)] = -blocks.sum(axis=1)
        return blocks.transpose(0, 2, 1, 3).reshape(count * width, count * width)

    def assemble(self, sums: Any) -> Array:
        width = len(sums[0])
        return np.ascontiguousarray(self._among_all_classes(sums)[width:, width:])

    def recoded_information(self, coef: Array) -> tuple[Cholesky, Array]:
        # Where a column rules out the reference class, the others' coefficients can only move together. So each
        # column takes as its reference the class of which it tells most.
        whole = self._among_all_classes(self.blocks.sum(lambda block: self.kernel(coef, True, block)[2]))
        sizes = whole.diagonal().reshape(len(self.shares), -1)
        kept = np.flatnonzero(np.arange(len(sizes))[:, None] != sizes.argmax(axis=0))
        factor, covariance = Cholesky(whole[np.ix_(kept, kept)]), np.zeros_like(whole)
        covariance[np.ix_(kept, kept)] = factor.inverse()
        return factor, covariance

    def jeffreys(self, coef: Array, covariance: Array, curvature: bool) -> tuple[Array, Array | None]:
        count, width = len(self.shares), len(coef) // self.predictors
        v = np.pad(covariance, (count * width - len(covariance), 0)).reshape(count, width, count, width)
        forms = [QuadraticForm(v[k, :, k] + v[m, :, m] - v[k, :, m] - v[m, :, k]) for k, m in self._pairs]

        def part(block: Block) -> tuple[Array, Any]:
            p = self._rows(coef, block)[1]
            hats = np.zeros_like(p)
            for (k, m), form in zip(self._pairs, forms):
                hats[[k, m]] += weighted(0.5 * p[k] * p[m], block.weights) * block.design.quadratic(form)
            each_row = hats.sum(axis=0)
            gradient = block.design.tdot((hats - each_row * p)[1:]).ravel()
            return gradient, self._grams(block, p, each_row) if curvature else None

        gradient, extra = self.blocks.sum(part)
        return gradient, None if extra is None else self.assemble(extra)

    def constraints(self, coef: Array, block: Block) -> Constraints:
        # One for each row and each class that it does not have.
        rivals, owners = np.nonzero(np.arange(len(self.shares))[:, None] != block.y)
        classes = np.arange(1, len(self.shares))[:, None]
        design = _by_class(block.design.take(owners), (classes == block.y[owners]) * 1.0 - (classes == rivals))
        residuals = weighted(self._rows(coef, block)[1][rivals, owners], select(block.weights, owners))
        return Constraints(design, np.ones(len(owners), np.int8), residuals, None, block, owners)

    def keeps_signs(self, coef: Array, step: Array, block: Block) -> bool:
        # A linearised probability is p_k (1 + Δη_k − Σ p Δη).
        return bool(np.abs(self.linear(step, block)).max(initial=0) <= 0.25)


class OneVsRestLikelihood(ClassLikelihood):
    """The sum of one logistic likelihood for each class. Each is maximised as if alone."""

    @property
    def separate_fits(self) -> int:
        return self.predictors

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
        design = _by_class(block.design.take(owners), np.repeat(np.eye(self.predictors), len(block), axis=1))
        residuals = weighted(self.residuals(coef, block), block.weights).ravel()
        return Constraints(design, _LOGISTIC.sides(self._events(block).ravel()), residuals, None, block, owners)

    def keeps_signs(self, coef: Array, step: Array, block: Block) -> bool:
        return bool(np.abs(self.linear(step, block)).max(initial=0) <= 0.5)
