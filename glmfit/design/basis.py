"""Aliasing and conditioning, settled once before a fit.

A Cholesky factor of X'X, taken in formula order, shows which columns lie almost in the span of earlier ones.
It cannot tell how nearly, for squaring has lost those digits. So each such column's residual is computed from the
rows themselves. If only rounding is left, the column is aliased. Otherwise the residual takes the column's place,
which centres a timestamp and orthogonalises the powers of a calendar year, and the test is made again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.linalg import lapack

from glmfit.arrays import Array, weighted
from glmfit.design.layout import Layout
from glmfit.design.matrix import Design
from glmfit.design.source import Source

# A column is suspect when its residual's sum of squares is less than this share of that of the terms subtracted.
_SUSPECT = 1e-6
# The working weights of a fit may shrink that share to this, half the digits, before the basis is chosen again.
_UNSOUND = 1e-8
# A residual this small, relative to the terms that were subtracted, is rounding.
_ROUNDING = 1e-13
# The Cholesky factor is built this many columns at a time, so that most of the work is one matrix product.
_PANEL = 128
# Past one panel, this many random vectors estimate the norms of the inverse factor's rows (Hutchinson's method).
_PROBES = 16
# Residuals are computed this many at a time, as each takes a vector of the block's length.
_RESIDUALS_AT_ONCE = 16
# An entry of a null vector that contributes less than this share of the rounding error is dropped in any case.
_NEGLIGIBLE = 0.1


@dataclass(frozen=True, eq=False)
class Basis:
    """Well-conditioned working columns that span the design. Coefficients b belong to them, β to the design."""

    width: int
    #: The design's column behind each working column.
    kept: Array
    #: The working columns that are residuals, and each one's recipe: its coefficients on the design's columns.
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
    def dropped(self) -> Array:
        return np.setdiff1d(np.arange(self.width), self.kept)

    @property
    def is_identity(self) -> bool:
        return self.rank == self.width and not len(self.replaced)

    def expand(self, coef: Array) -> Array:
        """b → β along the last axis, with 0 for aliased columns."""
        if self.is_identity:
            return coef
        beta = np.zeros((*coef.shape[:-1], self.width))
        beta[..., self.kept] = coef
        beta[..., self.kept[self.replaced]] = 0
        return beta + coef[..., self.replaced] @ self.recipes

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
    factor, failed = lapack.dpotrf(gram.T, lower=1)
    return not failed and not _cancels(factor, gram.diagonal()).any()


def is_sound(lower: Array, squares: Array) -> bool:
    """Whether a Cholesky factor, of a matrix with this diagonal, keeps about half its digits or more."""
    return not _cancels(lower, squares * _UNSOUND / _SUSPECT).any()


def _cancels(lower: Array, squares: Array) -> Array:
    """For each column of a Cholesky factor, whether its residual is a small difference of large terms."""
    size = len(lower)
    if size <= _PANEL:
        sizes = np.diag(np.sqrt(squares))
    else:
        # The order of magnitude is enough, and a few random combinations give that.
        sizes = np.random.default_rng(0).normal(0, _PROBES**-0.5, (size, _PROBES)) * np.sqrt(squares)[:, None]
    solved = lapack.dtrtrs(lower, sizes, lower=1)[0] if size else sizes
    return ~((solved * solved).sum(axis=1) < 1 / _SUSPECT)


def find_basis(
    source: Source[Any], weights: Callable[[Any], Array | None] = lambda _: None, without: Sequence[int] = ()
) -> tuple[Basis, Array]:
    """The basis of the chunks' designs, and X'WX in its working columns. `without` names columns to pass over."""
    gram = original = source.sum(lambda chunk: chunk.design.gram(weights(chunk)))
    basis = Basis.identity(len(gram))
    if len(without):
        basis = replace(basis, kept=np.setdiff1d(basis.kept, without))
        gram = gram[basis.kept[:, None], basis.kept]
    if not len(gram) or is_well_conditioned(gram):
        return basis, gram
    norms = np.sqrt(original.diagonal())
    recipes: dict[int, Array] = {}
    null: dict[int, Array] = {}
    for _ in range(len(gram) + 2):
        floors = _SUSPECT * gram.diagonal()
        floors[basis.replaced] = np.maximum(floors[basis.replaced], (_ROUNDING * np.abs(basis.recipes) @ norms) ** 2)
        lower, sound = ordered_factor(gram, floors)
        while (hidden := _cancels(lower[sound], gram.diagonal()[sound])).any():
            floors[np.flatnonzero(sound)[hidden]] = np.inf
            lower, sound = ordered_factor(gram, floors)
        if sound.all():
            break
        suspects = np.flatnonzero(~sound)
        residuals, left, sensitivities = _residuals(source, weights, basis, lower, sound, norms)
        rounding = _ROUNDING * np.abs(residuals) @ norms
        aliased = left <= rounding
        for column, residual, is_aliased, noise in zip(basis.kept[suspects], residuals, aliased, rounding):
            recipes.pop(column, None)
            if is_aliased:
                null[column] = _without_noise(residual, column, noise, sensitivities, original)
            else:
                recipes[column] = residual
        stay = np.setdiff1d(np.arange(basis.rank), suspects[aliased])
        kept = basis.kept[stay]
        rows = [np.reshape([found[j] for j in sorted(found)], (-1, basis.width)) for found in (recipes, null)]
        basis = Basis(basis.width, kept, np.searchsorted(kept, sorted(recipes)), *rows)
        if aliased.all():
            return basis, gram[stay[:, None], stay]
        gram = basis.over(source).sum(lambda chunk: chunk.design.gram(weights(chunk)))
    return basis, gram


def ordered_factor(gram: Array, floors: Array) -> tuple[Array, Array]:
    """A Cholesky factor that passes over each column whose pivot is at most its floor, and which columns it took."""
    size = len(gram)
    rest, factor, sound = gram.copy(), np.zeros((size, size), order="F"), np.zeros(size, bool)
    for start in range(0, size, _PANEL):
        stop = min(start + _PANEL, size)
        for j in range(start, stop):
            column = rest[j, j:] - factor[j:, start:j] @ factor[j, start:j]
            if column[0] > floors[j]:
                sound[j] = True
                factor[j:, j] = column / np.sqrt(column[0])
        below = factor[stop:, start:stop]
        rest[stop:, stop:] -= below @ below.T
    return factor[:, sound], sound


def _residuals(
    source: Source[Any], weights: Callable[[Any], Array | None], basis: Basis, lower: Array, sound: Array, norms: Array
) -> tuple[Array, Array, Array]:
    """Each suspect's residual on the sound columns before it, as a recipe, and that residual's norm.

    Also how far each entry of a recipe could move if the residual changed by 1.
    """
    suspects, taken = np.flatnonzero(~sound), np.flatnonzero(sound)
    recipes = basis.expand((suspects[:, None] == np.arange(len(sound))) * 1.0)
    left, moving = np.zeros(len(suspects)), np.flatnonzero(np.abs(recipes) @ norms)
    if not len(moving):
        return recipes, left, np.zeros(basis.width)
    # The sound columns made orthonormal, as recipes.
    axes = np.zeros((len(taken), len(sound)))
    axes[:, sound] = lapack.dtrtri(lower[sound], lower=1)[0] if len(taken) else 0
    axes = basis.expand(axes)
    recipes[moving] -= lower[suspects[moving]] @ axes

    def measure(chunk: Any) -> Array:
        found = []
        for group in np.split(recipes[moving], range(_RESIDUALS_AT_ONCE, len(moving), _RESIDUALS_AT_ONCE)):
            values = chunk.design.dot(group)
            weighted_values = weighted(values, weights(chunk))
            found.append(np.column_stack([(weighted_values * values).sum(axis=1), chunk.design.tdot(weighted_values)]))
        return np.vstack(found)

    # What the rows still show of the earlier columns is the error of the normal equations. Take it out too.
    sums = source.sum(measure)
    errors = (sums[:, 1:] @ axes.T) * (taken < suspects[moving, None])
    recipes[moving] -= errors @ axes
    left[moving] = np.sqrt(np.maximum(sums[:, 0] - (errors**2).sum(axis=1), 0))
    return recipes, left, np.linalg.norm(axes, axis=0)


def _without_noise(recipe: Array, column: int, noise: float, sensitivities: Array, gram: Array) -> Array:
    """A column's null vector, with zeros for the entries that only rounding put there."""
    is_faint = np.abs(recipe) <= noise * sensitivities
    is_faint[column] = False
    change = -recipe * is_faint
    if not change.any():
        return recipe
    # The other entries take over what the faint ones did.
    others = np.setdiff1d(np.flatnonzero(~is_faint & (recipe != 0)), [column])
    norms = np.sqrt(gram.diagonal())
    scaled = gram[others[:, None], others] / np.outer(norms[others], norms[others])
    change[others] = -np.linalg.lstsq(scaled, gram[others] @ change / norms[others], rcond=None)[0] / norms[others]
    if change @ gram @ change <= noise**2:
        return recipe + change
    return np.where(is_faint & (np.abs(recipe) * norms <= _NEGLIGIBLE * noise), 0, recipe)
