"""The mean log-likelihood of some rows, as the elastic net needs it: on any few of many columns.

Coefficients have the shape (K, p), with one row for each linear predictor.
"""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from glmfit.arrays import TINY, Array, total, weight_of, weighted, weighted_mean
from glmfit.design.block import Block
from glmfit.design.layout import Layout
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource
from glmfit.families import Family
from glmfit.families.power import Gaussian, PowerVariance
from glmfit.models.elastic_net.conjugate import Preconditioner
from glmfit.models.softmax import softmax, softmax_change, softmax_information

# A variance below this share of the mean square is rounding.
_CONSTANT = 1e-13
# A centred column whose range is below this share of its mean varies only in its last digit.
_LAST_DIGIT = 1e-15
# How many linear predictors' values to hold at once, so that they stay in the processor's cache.
_CACHED = 32_768


@dataclass(frozen=True)
class OneMean:
    """A family with its link. Where the log-likelihood may not be concave, the steps are Fisher's scoring."""

    family: Family
    predictors = 1

    @property
    def is_quadratic(self) -> bool:
        return type(self.family) is Gaussian and self.family.link.name == "identity"

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        """η (K, n) → each row's log-likelihood up to a constant, its score (K, n), and what `hessian_product` needs."""
        if self.is_quadratic:
            residual = y - eta
            return -0.5 * residual[0] ** 2, residual, np.ones(len(y))
        value, score, weight = self.family.kernel(eta[0], y)
        if isinstance(self.family, PowerVariance) and self.family.link.name == "log" and 1 < self.family.power <= 2:
            # The observed information. With skewed amounts, scoring would converge slowly.
            weight = weight + (self.family.power - 1) * score
        return value, score[None], weight

    def deviance(self, eta: Array, y: Array) -> Array:
        family = self.family
        if self.is_quadratic or family.link.limits == family.mean_range:
            return family.deviance(eta[0], y)
        # A held-out row can get a mean that the family cannot have.
        means, (lowest, highest) = family.link.inverse(eta[0]), family.mean_range
        return np.where((means >= lowest) & (means <= highest), family.deviance(eta[0], y), np.inf)

    def weights(self, state: Array) -> Array:
        """Each row's curvature in one linear predictor."""
        return state

    def hessian_product(self, state: Array, change: Array) -> Array:
        """How far each row's score falls along a change of η."""
        return state * change

    def information(self, design: Design, state: Array, weights: Array | None) -> Array:
        return design.gram(weighted(state, weights)).matrix()


@dataclass(frozen=True)
class AllClasses:
    """The softmax with no reference class. Only the penalty settles the coefficients' common level."""

    predictors: int
    is_quadratic = False

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        shares, normaliser = softmax(eta)
        observed = y == np.arange(len(eta))[:, None]
        # Summing the other classes' shares keeps the digits that 1 − p would lose.
        others = shares * ~observed
        return (eta * observed).sum(axis=0) - normaliser, observed * others.sum(axis=0) - others, shares

    def deviance(self, eta: Array, y: Array) -> Array:
        return -2 * self.kernel(eta, y)[0]

    def weights(self, state: Array) -> Array:
        return (state * (1 - state)).mean(axis=0)

    def hessian_product(self, state: Array, change: Array) -> Array:
        return softmax_change(state, change)

    def information(self, design: Design, state: Array, weights: Array | None) -> Array:
        pairs = itertools.combinations(state, 2)
        return softmax_information([design.gram(weighted(a * b, weights)).matrix() for a, b in pairs])


Response = OneMean | AllClasses


@dataclass(frozen=True, eq=False, slots=True)
class Evaluation:
    value: float
    score: Array
    curvature: Array | None
    #: For each block, its rows' weighted scores in η, and the state of their kernel.
    residuals: tuple[Array, ...]
    states: tuple[Array, ...]


@dataclass(frozen=True, eq=False)
class MeanLikelihood:
    """Its coefficients are flat: (K, p) class by class."""

    response: Response
    blocks: list[Block]
    weight: float

    @classmethod
    def of(cls, response: Response, block: Block) -> "MeanLikelihood":
        return cls(response, block.pieces(), weight_of(len(block), block.weights))

    @property
    def width(self) -> int:
        return self.blocks[0].design.width

    @cached_property
    def rows(self) -> int:
        return sum(map(len, self.blocks))

    def _mean(self, function: Any, *per_block: Any) -> Any:
        if len(self.blocks) == 1:
            return function(*(parts[0] for parts in (self.blocks, *per_block))) / self.weight
        return MemorySource(list(zip(self.blocks, *per_block))).sum(lambda parts: function(*parts)) / self.weight

    def __call__(self, coefficients: Array, curvature: bool) -> Evaluation:
        matrix = coefficients.reshape(self.response.predictors, -1)

        def part(block: Block) -> tuple[Any, ...]:
            value, score, state = self.response.kernel(block.predictor(matrix), block.y)
            residual = weighted(score, block.weights)
            information = self.response.information(block.design, state, block.weights) if curvature else None
            return total(value, block.weights), block.design.tdot(residual), information, residual, state

        # Small data make thousands of these calls, each too short to be worth handing to threads.
        parts = MemorySource(self.blocks).collect(part) if len(self.blocks) > 1 else [part(self.blocks[0])]
        values, scores, informations, residuals, states = zip(*parts)
        information = reduce(np.add, informations) / self.weight if curvature else None
        score = reduce(np.add, scores).ravel() / self.weight
        return Evaluation(sum(values) / self.weight, score, information, residuals, states)

    def score(self, at: Evaluation) -> Array:
        """The score (K, p) of these columns, at a point that was evaluated on any others."""
        return self._mean(lambda block, residual: block.design.tdot(residual), at.residuals)

    def curvature_times(self, at: Evaluation, direction: Array) -> Array:
        matrix = direction.reshape(self.response.predictors, -1)

        def part(block: Block, state: Array) -> Array:
            return block.design.tdot(
                weighted(self.response.hessian_product(state, block.design.dot(matrix)), block.weights)
            )

        return self._mean(part, at.states).ravel()

    def deviances(self, coefficients: Array) -> Array:
        """The mean deviance for each of several sets of coefficients (m, K, p)."""

        def part(block: Block) -> Array:
            found, step = [], max(_CACHED // (len(block) * self.response.predictors), 1)
            for some in np.split(coefficients, range(step, len(coefficients), step)):
                eta = block.predictor(np.concatenate(some)).reshape(len(some), -1, len(block))
                rows = self.response.deviance(np.hstack(list(eta)), np.tile(block.y, len(some)))
                found.append(total(rows.reshape(len(some), -1), block.weights))
            return np.concatenate(found)

        return self._mean(part)

    def moments(self, at: Evaluation | None = None) -> tuple[Array, Array]:
        """The mean of each column and of its square; with each row times its working weight, if at a point."""

        def sums(block: Block, state: Array | None) -> Array:
            weights = weighted(np.ones(len(block)) if state is None else self.response.weights(state), block.weights)
            return np.stack([block.design.tdot(weights), block.design.squared().tdot(weights)])

        means, squares = self._mean(sums, [None] * len(self.blocks) if at is None else at.states)
        return means, squares

    def spreads(self) -> Array:
        """Each column's standard deviation, with divisor n; exactly 0 where it is constant."""
        means, squares = self.moments()
        variances = squares - means**2
        return np.sqrt(np.where(variances > _CONSTANT * squares, variances, 0))

    def preconditioner(self, at: Evaluation, has_intercept: bool) -> Preconditioner:
        sums, squares = self.moments(at)
        means = np.append(0, sums[1:] / max(sums[0], TINY)) if has_intercept else None
        variances = squares if means is None else np.maximum(squares - means * sums, _CONSTANT * squares)
        return Preconditioner(means, np.tile(variances + TINY, self.response.predictors))

    def on_columns(self, columns: Array) -> "MeanLikelihood":
        """The likelihood with every other column held at 0."""
        if len(columns) == self.width:
            return self
        targets = np.full(self.width, -1)
        targets[columns] = np.arange(len(columns))
        moved = self.blocks[0].design.layout.moved(targets, len(columns))
        stay = np.flatnonzero(moved.positions >= 0)
        layout = Layout(len(columns), moved.positions[stay], moved.codings)
        narrow = [replace(b, design=replace(b.design, layout=layout, panel=b.design.panel[stay])) for b in self.blocks]
        return replace(self, blocks=narrow)


def centred(block: Block) -> tuple[Block, Array]:
    """The block with its dense columns centred, all but the intercept in column 0; and the means subtracted."""
    design = block.design
    means = weighted_mean(design.panel, block.weights)
    means[design.layout.positions <= 0] = 0
    panel = design.panel - means[:, None]
    # Standardising would blow up a column that varies only in its last digits.
    panel[np.ptp(panel, axis=1) < _LAST_DIGIT * np.abs(means)] = 0
    return replace(block, design=replace(design, panel=panel)), design.layout.from_panel(means)
