"""The softmax likelihood. Its coefficients run class by class."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from glmfit.arrays import Array, total, weighted
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.gram import QuadraticForm
from glmfit.design.matrix import Design, select
from glmfit.design.threads import in_order
from glmfit.models.by_class import ClassLikelihood, in_each_class
from glmfit.models.multinomial.shortcut import PackedFirth
from glmfit.models.softmax import class_pairs, softmax, softmax_information, with_reference, without_best_references
from glmfit.objectives.abilities import LARGEST_LOSS
from glmfit.objectives.constraints import Constraints

# A cross-product of this many multiplications repays being handed to another thread.
_WORTH_A_THREAD = 2e6
# The most values of xx', over all the rows, that are kept for Firth's shortcut. Packed, they take 32 MB.
_MOST_PRODUCTS = 8e6


def _each(function: Callable[[Any], Any], items: Sequence[Any], block: Block) -> Iterator[Any]:
    """A cross-product of the block for each pair of classes."""
    is_heavy = len(block) * len(block.design.panel) ** 2 > _WORTH_A_THREAD
    return in_order(function, items) if is_heavy else map(function, items)


class MultinomialLikelihood(ClassLikelihood):
    """The first class is the reference. The information is a sum over pairs of classes, and so is Firth's penalty."""

    @property
    def predictors(self) -> int:
        return len(self.shares) - 1

    @cached_property
    def _pairs(self) -> list[tuple[int, int]]:
        return list(zip(*class_pairs(len(self.shares))))

    def intercepts(self) -> Array:
        return np.log(self.shares[1:] / self.shares[0])

    def _rows(self, coef: Array, block: Block) -> tuple[Array, Array, Array]:
        """Each row's log-likelihood, its probabilities, and its residuals."""
        eta = with_reference(self.linear(coef, block))
        p, normaliser = softmax(eta)
        own = block.y * len(block) + np.arange(len(block))
        residuals = -p
        residuals.put(own, 0)
        residuals.put(own, -residuals.sum(axis=0))
        return eta.take(own) - normaliser, p, residuals[1:]

    def residuals(self, coef: Array, block: Block) -> Array:
        return self._rows(coef, block)[2]

    def row_information(self, coef: Array, block: Block) -> Array:
        p = self._rows(coef, block)[1]
        return weighted((p * (1 - p)).sum(axis=0), block.weights)

    def information_terms(self, coef: Array, block: Block) -> Iterator[tuple[Design, Array]]:
        # The information is the expected square of the score, over the classes that the row could have had.
        p = self._rows(coef, block)[1]
        for own, unit in zip(p, np.eye(len(p))[:, 1:, None]):
            yield in_each_class(block.design, unit - p[1:]), weighted(own, block.weights)

    def residual_totals(self, coef: Array, block: Block) -> tuple[Array, Array]:
        _, p, residuals = self._rows(coef, block)
        units = np.eye(self.predictors)[..., None]
        slopes = (weighted(own * (unit - p[1:]), block.weights) for own, unit in zip(p[1:], units))
        return total(residuals, block.weights), np.array([block.design.tdot(slope).ravel() for slope in slopes])

    def _grams(self, block: Block, p: Array, weights: Array | None) -> tuple[Any, ...]:
        return tuple(
            _each(lambda pair: block.design.gram(weighted(p[pair[0]] * p[pair[1]], weights)), self._pairs, block)
        )

    def kernel(self, coef: Array, curvature: bool, block: Block) -> tuple[float, Array, Any]:
        value, p, residuals = self._rows(coef, block)
        score = block.design.tdot(weighted(residuals, block.weights)).ravel()
        return total(value, block.weights), score, self._grams(block, p, block.weights) if curvature else None

    def assemble(self, sums: Any) -> Array:
        width = len(sums[0])
        return np.ascontiguousarray(softmax_information(sums)[width:, width:])

    def recoded_information(self, coef: Array) -> tuple[Cholesky, Array]:
        whole = softmax_information(self.blocks.sum(lambda block: self.kernel(coef, True, block)[2]))
        kept = without_best_references(whole.diagonal().reshape(len(self.shares), -1))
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
            for (k, m), variances in zip(self._pairs, _each(block.design.quadratic, forms, block)):
                hats[[k, m]] += weighted(0.5 * p[k] * p[m], block.weights) * variances
            each_row = hats.sum(axis=0)
            gradient = block.design.tdot((hats - each_row * p)[1:]).ravel()
            return gradient, self._grams(block, p, each_row) if curvature else None

        gradient, extra = self.blocks.sum(part)
        return gradient, None if extra is None else self.assemble(extra)

    def firth_shortcut(self, block: Block) -> PackedFirth | None:
        width = block.design.width
        # Each row also has several values for each pair of classes.
        values = len(block) * (width**2 + 4 * self.predictors**2)
        return PackedFirth(block, len(self.shares), self._rows) if values <= _MOST_PRODUCTS else None

    def constraints(self, coef: Array, block: Block) -> Constraints:
        # One for each row and each class that it does not have.
        rivals, owners = np.nonzero(np.arange(len(self.shares))[:, None] != block.y)
        classes = np.arange(1, len(self.shares))[:, None]
        own_less_rival = (classes == block.y[owners]).astype(float) - (classes == rivals)
        design = in_each_class(block.design.take(owners), own_less_rival)
        residuals = weighted(self._rows(coef, block)[1][rivals, owners], select(block.weights, owners))
        return Constraints(design, np.ones(len(owners), np.int8), residuals, None, block, owners)

    def keeps_signs(self, coef: Array, step: Array, block: Block) -> bool:
        # A linearised probability is p_k (1 + Δη_k − Σ p Δη), so it loses at most twice the largest |Δη|.
        return bool(np.abs(self.linear(step, block)).max(initial=0) <= LARGEST_LOSS / 2)
