"""The exact conditional likelihood of matched sets: which rows are the cases, given how many are.

Think of going through a stratum's rows in turn, and making each a case with the probability that fits the number
of cases still to be placed. A backward recursion gives those probabilities, and a forward one each row's chance of
being a case and the covariance of the cases' summed x. Both run over all strata of one size at once.
The backward recursion is that of Gail, Lubin and Rubinstein (1981), in logarithms.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from glmfit.arrays import TINY, Array
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.matrix import Design
from glmfit.design.source import Source
from glmfit.objectives.abilities import LARGEST_LOSS, Separable, WithJeffreys, WithRowScores
from glmfit.objectives.constraints import Constraints
from glmfit.objectives.likelihood import Likelihood, without_predictors

#: The most rows × cases in one stratum, as the recursion holds a number for each.
LARGEST_STRATUM = 10_000_000
# A batch has at most this many rows, and this many rows × cases, to bound the recursion's memory.
_BATCH_ROWS, _BATCH_STATES = 32_768, 2_000_000
# Stands for log 0. It is finite, so that the difference of two is not NaN.
_IMPOSSIBLE = -1e200


@dataclass(frozen=True, eq=False, slots=True)
class Batch(Block):
    """Strata of one size: first the first row of each, then the second row of each, and so on."""

    strata: int = 1

    has_separate_rows = False

    def grid(self, values: Array) -> Array:
        """Values for the rows, with the last axis split into size × strata."""
        return values.reshape(*values.shape[:-1], len(self) // max(self.strata, 1), self.strata)

    def of_strata(self, strata: Array) -> "Batch":
        taken = self.take(self.grid(np.arange(len(self)))[:, strata].ravel())
        return Batch(**{part.name: getattr(taken, part.name) for part in fields(Block)}, strata=len(strata))

    def dealt(self, count: int, rng: np.random.Generator) -> list[Block]:
        return list(map(self.of_strata, np.array_split(rng.permutation(self.strata), min(count, self.strata))))

    def where(self, mask: Array) -> "Batch":
        """The whole strata of the chosen rows."""
        return self.of_strata(np.flatnonzero(self.grid(mask).any(axis=0)))


def batches(strata: Array, cases: Array) -> list[Array]:
    """The rows of the strata that have both cases and controls, as arrays of size × strata."""
    sizes, counts = np.bincount(strata), np.bincount(strata, cases)
    order, starts = np.argsort(strata, kind="stable"), np.cumsum(sizes) - sizes
    informative = np.flatnonzero((counts > 0) & (counts < sizes))
    informative = informative[np.lexsort((counts[informative], sizes[informative]))]
    found = []
    for alike in np.split(informative, np.flatnonzero(np.diff(sizes[informative])) + 1) if len(informative) else []:
        size = sizes[alike[0]]
        step = max(min(_BATCH_ROWS // size, int(_BATCH_STATES // (size * counts[alike[-1]]))), 1)
        found += [
            order[starts[some] + np.arange(size)[:, None]] for some in np.split(alike, range(step, len(alike), step))
        ]
    return found


def case_chances(eta: Array, cases: Array, x: Array | None = None) -> tuple[Array, Array, Array | None]:
    """For η of size × strata: each stratum's log normaliser, and each row's chance of being a case.

    Given x (p × size × strata), also E[row i is a case × the sum of x over earlier cases], or None where that is 0.
    """
    size, strata = eta.shape
    most = int(cases.max())
    if most == 1:
        odds = np.exp(eta - (top := eta.max(axis=0)))
        return top + np.log(odds.sum(axis=0)), odds / odds.sum(axis=0), None
    normaliser, takes = _taking_chances(eta, cases)

    # waiting[k]: the chance that k + 1 cases are still to be placed; carried[:, k]: the same times the sum so far.
    waiting = (np.arange(1, most + 1)[:, None] == cases).astype(float)
    carried = np.zeros((0 if x is None else len(x), most, strata))
    chances, earlier = np.empty((size, strata)), np.empty((len(carried), size, strata))
    for i in range(size):
        taken = waiting * takes[i]
        chances[i] = taken.sum(axis=0)
        waiting -= taken
        waiting[:-1] += taken[1:]
        if x is not None:
            moved = carried * takes[i]
            earlier[:, i] = moved.sum(axis=1)
            carried -= moved
            carried[:, :-1] += moved[:, 1:] + x[:, i, None] * taken[1:]
    return normaliser, chances, None if x is None else earlier


def _taking_chances(eta: Array, cases: Array) -> tuple[Array, Array]:
    """Each stratum's log normaliser, and at [i, k] the chance that row i is a case if k + 1 are still to be placed."""
    (size, strata), most = eta.shape, int(cases.max())
    # ways[k]: the log of the summed odds of placing k cases among the rows not yet passed.
    ways = np.full((most + 1, strata), _IMPOSSIBLE)
    ways[0] = 0
    takes = np.empty((size, most, strata))
    for i in reversed(range(size)):
        taking = ways[:-1] + eta[i]
        ways[1:] = np.logaddexp(ways[1:], taking)
        takes[i] = np.exp(taking - ways[1:])
    return ways[cases.astype(np.intp), np.arange(strata)], takes


def _length_moments(eta: Array, cases: Array, z: Array) -> tuple[Array, Array]:
    """E[|T|²] and E[|T|² T] in each stratum, for T the sum of z (p × size × strata) over its cases, less its mean."""
    chances = case_chances(eta, cases)[1]
    z = z - np.einsum("pis,is->ps", z, chances)[:, None] / cases
    if (most := int(cases.max())) == 1:
        squares = (z * z).sum(axis=0) * chances
        return squares.sum(axis=0), np.einsum("pis,is->ps", z, squares)

    # At [..., k, :]: E[T], E[TT'] and E[|T|² T] over the rows not yet passed, given that k of them are cases.
    takes, strata = _taking_chances(eta, cases)[1], eta.shape[1]
    first, second, third = (np.zeros((*[len(z)] * axes, most + 1, strata)) for axes in (1, 2, 1))
    for i in reversed(range(len(eta))):
        # If row i is a case, T is its z plus the T of one case fewer.
        own, mean, square = z[:, i, None], first[:, :-1], second[:, :, :-1]
        taken_square = square + own[:, None] * (mean + own) + mean[:, None] * own
        taken_third = third[:, :-1] + (own * own).sum(axis=0) * mean + 2 * (square * own).sum(axis=1)
        taken_third += own * np.trace(taken_square)
        for moment, taken in ((first, mean + own), (second, taken_square), (third, taken_third)):
            moment[..., 1:, :] += takes[i] * (taken - moment[..., 1:, :])
    at = cases.astype(np.intp), np.arange(strata)
    return np.trace(second)[at], third[:, *at]


@dataclass(frozen=True, eq=False)
class ConditionalLikelihood(Separable, WithJeffreys, WithRowScores):
    """Its blocks are Batches with dense designs. Weights are constant within a stratum."""

    def _strata(self, coef: Array, batch: Any, x: Array | None = None) -> tuple[Array, Array, Array | None]:
        """Each stratum's log-likelihood, and what `case_chances` gives."""
        eta, y = batch.grid(batch.predictor(coef)), batch.grid(batch.y)
        normaliser, chances, earlier = case_chances(eta, y.sum(axis=0), x)
        return (y * eta).sum(axis=0) - normaliser, chances, earlier

    @staticmethod
    def _weights(batch: Any) -> Array:
        return np.ones(batch.strata) if batch.weights is None else batch.weights[: batch.strata]

    def kernel(self, coef: Array, curvature: bool, block: Any) -> tuple[float, Array, Any]:
        weights, x = self._weights(block), block.grid(block.design.toarray().T) if curvature else None
        values, chances, earlier = self._strata(coef, block, x)
        score = block.design.tdot(((block.grid(block.y) - chances) * weights).ravel())
        if x is None:
            return float(values @ weights), score, None
        means = np.einsum("pis,is->ps", x, chances)
        matrix = block.design.gram((chances * weights).ravel()).matrix() - (means * weights) @ means.T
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
            squares, cubes = _length_moments(eta, cases, z)
            # As for a GLM, the curvature is approximated by each stratum's information times its leverage.
            leveraged = replace(block, weights=np.tile(self._weights(block) * squares, len(eta)))
            return cubes @ self._weights(block), self.kernel(coef, True, leveraged)[2] if curvature else None

        gradient, extra = self.blocks.sum(part)
        return 0.5 * root.unwhiten(gradient), extra

    def row_information(self, coef: Array, block: Any) -> Array:
        chances = self._strata(coef, block)[1]
        return np.tile((chances * np.abs(1 - chances)).sum(axis=0) * self._weights(block), len(chances))

    def row_scores(self, coef: Array, block: Any) -> tuple[Design, Array]:
        # A stratum is the independent unit, so its first row carries its whole score.
        residuals = (block.grid(block.y) - self._strata(coef, block)[1]) * self._weights(block)
        scores = np.zeros((block.design.width, len(block)))
        scores[:, : block.strata] = np.einsum("pis,is->ps", block.grid(block.design.toarray().T), residuals)
        return Design.of(scores), np.ones(len(block))

    def information_terms(self, coef: Array, block: Any) -> Iterator[tuple[Design, Array]]:
        x, weights = block.grid(block.design.toarray().T), self._weights(block)
        _, chances, earlier = self._strata(coef, block, x)
        means = np.zeros_like(x)
        means[:, 0] = np.einsum("pis,is->ps", x, chances)
        each_row = np.tile(weights, len(chances))
        yield block.design, chances.ravel() * each_row
        yield Design.of(means.reshape(len(x), -1)), -each_row
        if earlier is not None:
            # x e' + e x', as half the difference of two squares.
            for sign in (1, -1):
                yield Design.of((x + sign * earlier).reshape(len(x), -1)), sign * each_row / 2

    def constraints(self, coef: Array, block: Any) -> Constraints:
        # One for each case and each control of its stratum.
        y, chances = block.grid(block.y) > 0, self._strata(coef, block)[1]
        case, control, stratum = np.nonzero(y[:, None] & ~y)
        misplaced = np.maximum((chances * ~y).sum(axis=0), TINY)
        residuals = np.maximum(1 - chances[case, stratum], 0) * chances[control, stratum]
        residuals *= (self._weights(block) / misplaced)[stratum]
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
