"""Aliasing and conditioning, settled once before a fit.

A Cholesky factor of X'X, taken in formula order, shows which columns lie almost in the span of earlier ones.
It cannot tell how nearly, for squaring has lost those digits. So each such column's residual is computed from the
rows themselves. If only rounding is left, the column is aliased. Otherwise the residual takes the column's place,
which centres a timestamp and orthogonalises the powers of a calendar year, and the test is made again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from glmfit.arrays import Array, total
from glmfit.design.layout import Layout
from glmfit.design.matrix import Design
from glmfit.design.source import Source

# A column is suspect when earlier ones leave less than this share of its sum of squares.
_SUSPECT = 1e-6
# A residual this small, relative to the terms that were subtracted, is rounding.
_ROUNDING = 1e-13
_PANEL = 128


@dataclass(frozen=True, eq=False)
class Basis:
    """Well-conditioned working columns that span the design. Coefficients θ belong to them, β to the design."""

    width: int
    #: The design's column behind each working column.
    kept: Array
    #: The working columns that are residuals, and each one's recipe in the design's columns.
    replaced: Array
    recipes: Array
    #: One row for each aliased column: coefficients that give X b = 0.
    null: Array

    @classmethod
    def identity(cls, width: int) -> "Basis":
        return cls(width, np.arange(width), np.zeros(0, int), np.zeros((0, width)), np.zeros((0, width)))

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def is_identity(self) -> bool:
        return self.rank == self.width and not len(self.replaced)

    def expand(self, theta: Array) -> Array:
        """θ → β along the last axis, with 0 for aliased columns."""
        if self.is_identity:
            return theta
        beta = np.zeros((*theta.shape[:-1], self.width))
        beta[..., self.kept] = theta
        beta[..., self.kept[self.replaced]] = 0
        return beta + theta[..., self.replaced] @ self.recipes

    def apply(self, design: Design) -> Design:
        """The design in working columns."""
        if self.is_identity:
            return design
        panel = np.concatenate([design.panel, design.dot(self.recipes)]) if len(self.replaced) else design.panel
        return Design(_working_layout(self, design.layout), panel, design.codes, design.multipliers)

    def rebase(self, chunk: Any) -> Any:
        """A block, or anything else with a design, in working columns."""
        return replace(chunk, design=self.apply(chunk.design))

    def over(self, source: Source[Any]) -> Source[Any]:
        return source if self.is_identity else source.map(self.rebase)


@lru_cache(maxsize=8)
def _working_layout(basis: Basis, layout: Layout) -> Layout:
    targets = np.full(basis.width, -1)
    targets[basis.kept] = np.arange(basis.rank)
    targets[basis.kept[basis.replaced]] = -1
    return layout.moved(targets, basis.rank, basis.replaced)


def is_well_conditioned(gram: Array) -> bool:
    factor, failed = lapack.dpotrf(gram, lower=1, clean=0)
    return not failed and bool((factor.diagonal() ** 2 > _SUSPECT * gram.diagonal()).all())


def find_basis(source: Source[Any], weights: Callable[[Any], Array | None] = lambda _: None) -> tuple[Basis, Array]:
    """The basis of the chunks' designs, and X'WX in its working columns."""

    def gram_in(basis: Basis) -> Array:
        return source.sum(lambda chunk: basis.apply(chunk.design).gram(weights(chunk)))

    def residual_norms(recipes: Array) -> Array:
        def squares(chunk: Any) -> Array:
            groups = np.split(recipes, range(16, len(recipes), 16))
            return np.concatenate([total(chunk.design.dot(group) ** 2, weights(chunk)) for group in groups])

        return np.sqrt(source.sum(squares)) if len(recipes) else np.zeros(0)

    gram = source.sum(lambda chunk: chunk.design.gram(weights(chunk)))
    basis = Basis.identity(len(gram))
    if not len(gram) or is_well_conditioned(gram):
        return basis, gram
    norms = np.sqrt(gram.diagonal())
    recipes: dict[int, Array] = {}
    null: dict[int, Array] = {}
    for _ in range(len(gram) + 2):
        floors = _SUSPECT * gram.diagonal()
        floors[basis.replaced] = np.maximum(floors[basis.replaced], (_ROUNDING * np.abs(basis.recipes) @ norms) ** 2)
        suspects, residuals = _suspect_residuals(gram, floors)
        if not len(suspects):
            break
        residuals = basis.expand(residuals)
        noise = np.abs(residuals) @ norms
        left = np.zeros(len(suspects))
        left[noise > 0] = residual_norms(residuals[noise > 0])
        aliased = left <= _ROUNDING * noise
        for column, residual, is_aliased, size in zip(basis.kept[suspects], residuals, aliased, noise):
            recipes.pop(column, None)
            if is_aliased:
                null[column] = np.where((np.abs(residual) * norms > 1e-11 * size) | (norms == 0), residual, 0)
            else:
                recipes[column] = residual
        stay = np.setdiff1d(np.arange(basis.rank), suspects[aliased])
        kept = basis.kept[stay]
        rows = [np.reshape([found[j] for j in sorted(found)], (-1, basis.width)) for found in (recipes, null)]
        basis = Basis(basis.width, kept, np.searchsorted(kept, sorted(recipes)), *rows)
        if aliased.all():
            return basis, gram[stay[:, None], stay]
        gram = gram_in(basis)
    return basis, gram


def _suspect_residuals(gram: Array, floors: Array) -> tuple[Array, Array]:
    """The columns whose pivots are at most their floors, and the recipe of each one's residual on the others."""
    size = len(gram)
    rest, factor, sound = gram.copy(), np.zeros((size, size)), np.zeros(size, bool)
    for start in range(0, size, _PANEL):
        stop = min(start + _PANEL, size)
        for j in range(start, stop):
            column = rest[j:, j] - factor[j:, start:j] @ factor[j, start:j]
            if column[0] > floors[j]:
                sound[j] = True
                factor[j:, j] = column / np.sqrt(column[0])
        below = factor[stop:, start:stop]
        rest[stop:, stop:] -= below @ below.T
    suspects = np.flatnonzero(~sound)
    residuals = np.zeros((len(suspects), size))
    residuals[np.arange(len(suspects)), suspects] = 1
    if sound.any() and len(suspects):
        loadings = factor[suspects][:, sound].T
        residuals[:, sound] = -solve_triangular(factor[sound][:, sound], loadings, lower=True, trans="T").T
    return suspects, residuals
