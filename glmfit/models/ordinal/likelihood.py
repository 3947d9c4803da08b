"""The cumulative-link likelihood. b holds the working columns' coefficients, less the intercept, then the cuts.

A row of class y has probability F(u) − F(l), with u = cut_y − xβ and l = cut_{y−1} − xβ.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from glmfit.arrays import Array, total, weighted
from glmfit.design.block import Block
from glmfit.design.matrix import Design, select
from glmfit.families import Link
from glmfit.objectives.abilities import LARGEST_LOSS, Separable, WithRowScores
from glmfit.objectives.constraints import Constraints
from glmfit.objectives.likelihood import Likelihood, without_predictors

#: Stands for an infinite cut point, such as the outer classes' missing ones. Finite, so that no 0 × ∞ arises.
INFINITE_CUT = 1e100


class _Rows(NamedTuple):
    """Each row's log-likelihood, its derivatives in u and l, and minus its second derivatives."""

    value: Array
    u: Array
    l: Array  # noqa: E741
    uu: Array
    ll: Array
    ul: Array


def limits_of(cuts: Array, y: Array, eta: Array) -> tuple[Array, Array]:
    """Each row's u and l."""
    cuts = np.concatenate([[-INFINITE_CUT], cuts, [INFINITE_CUT]])
    return cuts[1:].take(y) - eta, cuts.take(y) - eta


def row_terms(link: Link, upper: Array, lower: Array, weights: Array | None, curvature: bool) -> _Rows:
    (below_upper, _, upper_density), (below_lower, _, lower_density) = link.logs(upper), link.logs(lower)
    value = below_upper + np.log(-np.expm1(below_lower - below_upper))
    a, b = (weighted(np.exp(density - value), weights) for density in (upper_density, lower_density))
    if not curvature:
        return _Rows(value, a, -b, a, a, a)
    own_a, own_b = (a, b) if weights is None else (a / weights, b / weights)
    return _Rows(
        value,
        a,
        -b,
        a * (own_a - link.relative_curvature(upper)),
        b * (own_b + link.relative_curvature(lower)),
        -a * own_b,
    )


def cut_sums(cuts: int, y: Array, upper: Array, lower: Array) -> Array:
    """For each cut, the sum of the values of the rows whose upper or lower limit it is."""
    return np.bincount(y, upper, cuts + 1)[:-1] + np.bincount(y, lower, cuts + 1)[1:]


@dataclass(frozen=True, eq=False)
class OrdinalLikelihood(Separable, WithRowScores):
    link: Link
    #: Each class's share of the rows.
    shares: Array

    information_name = "observed"

    @property
    def cuts(self) -> int:
        return len(self.shares) - 1

    def null_cuts(self) -> Array:
        return self.link.apply(np.cumsum(self.shares[:-1]))

    def _limits(self, coef: Array, block: Block, offset: bool = True) -> tuple[Array, Array]:
        slopes = np.append(0, coef[: -self.cuts])
        shift = block.predictor(slopes) if offset else block.design.dot(slopes)
        return limits_of(coef[-self.cuts :], block.y, shift)

    def rows(self, coef: Array, block: Block, curvature: bool = True) -> _Rows:
        return row_terms(self.link, *self._limits(coef, block), block.weights, curvature)

    def by_cut(self, block: Block, upper: Array, lower: Array) -> Array:
        """(cuts, n): each row's values at its own two cuts."""
        spread = np.zeros((self.cuts + 2, len(block)))
        own = block.y * len(block) + np.arange(len(block))
        np.put(spread, own, lower)
        np.put(spread, own + len(block), upper)
        return spread[1:-1]

    def kernel(self, coef: Array, curvature: bool, block: Block) -> tuple[float, Array, Any]:
        rows, design = self.rows(coef, block, curvature), block.design
        score = np.append(-design.tdot(rows.u + rows.l)[1:], cut_sums(self.cuts, block.y, rows.u, rows.l))
        if not curvature:
            return total(rows.value, block.weights), score, None
        beside = np.diag(np.bincount(block.y, rows.ul, self.cuts + 1)[1:-1], 1)
        among_cuts = np.diag(cut_sums(self.cuts, block.y, rows.uu, rows.ll)) + beside + beside.T
        mixed = -design.tdot(self.by_cut(block, rows.uu + rows.ul, rows.ll + rows.ul))
        among_slopes = design.gram(rows.uu + rows.ll + 2 * rows.ul)
        return total(rows.value, block.weights), score, (among_slopes, mixed, among_cuts)

    def assemble(self, sums: Any) -> Array:
        among_slopes, mixed, among_cuts = sums
        return np.block([[among_slopes[1:, 1:], mixed[:, 1:].T], [mixed[:, 1:], among_cuts]])

    @staticmethod
    def _with_cut_columns(design: Design, factors: Array, cuts: Array) -> Design:
        """The design for slopes and cuts together, with rows (factor × x without its intercept, cuts)."""
        layout = design.layout.moved(np.arange(design.width) - 1, design.width - 1)
        return Design.side_by_side([replace(design, layout=layout).scaled(factors), Design.of(cuts)])

    def row_scores(self, coef: Array, block: Block) -> tuple[Design, Array]:
        rows = self.rows(coef, block, False)
        return self._with_cut_columns(block.design, -(rows.u + rows.l), self.by_cut(block, rows.u, rows.l)), np.ones(
            len(block)
        )

    def information_terms(self, coef: Array, block: Block) -> Iterator[tuple[Design, Array]]:
        # The quadratic form in the changes of u and l, as a sum of the squares of u, of l and of u − l.
        rows, ones = self.rows(coef, block), np.ones(len(block))
        for upper, lower, weights in ((1, 0, rows.uu + rows.ul), (0, 1, rows.ll + rows.ul), (1, -1, -rows.ul)):
            cuts = self.by_cut(block, upper * ones, lower * ones)
            yield self._with_cut_columns(block.design, -(upper + lower) * ones, cuts), weights

    def row_information(self, coef: Array, block: Block) -> Array:
        rows = self.rows(coef, block)
        return np.abs(rows.uu + rows.ll + 2 * rows.ul)

    def constraints(self, coef: Array, block: Block) -> Constraints:
        rows = self.rows(coef, block, False)
        has_upper, has_lower = np.flatnonzero(block.y < self.cuts), np.flatnonzero(block.y > 0)
        owners = np.append(has_upper, has_lower)
        sides = np.repeat(np.array([1, -1], np.int8), [len(has_upper), len(has_lower)])
        cuts = (np.arange(self.cuts)[:, None] == select(block.y, owners) - (sides < 0)).astype(float)
        design = self._with_cut_columns(block.design.take(owners), -np.ones(len(owners)), cuts)
        return Constraints(design, sides, np.append(rows.u[has_upper], rows.l[has_lower]), None, block, owners)

    def keeps_signs(self, coef: Array, step: Array, block: Block) -> bool:
        rows = self.rows(coef, block)
        upper, lower = (
            np.where(abs(change) < INFINITE_CUT / 2, change, 0) for change in self._limits(step, block, False)
        )
        kept_upper = abs(rows.uu * upper + rows.ul * lower) <= LARGEST_LOSS * abs(rows.u)
        return bool((kept_upper & (abs(rows.ul * upper + rows.ll * lower) <= LARGEST_LOSS * abs(rows.l))).all())

    def null_model(self, has_intercept: bool) -> tuple[Likelihood, Array]:
        null = replace(self, blocks=self.blocks.map(partial(without_predictors, True)), curvature_cost=0)
        return null, self.null_cuts()

    def embed(self, combinations: Array) -> Array:
        return block_diag(combinations[1:, 1:], np.eye(self.cuts))
