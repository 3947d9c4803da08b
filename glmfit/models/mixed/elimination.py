"""The precision matrix H of all the random effects, factored by eliminating the largest grouping factor first.

Each cell has m effects, those of the largest factor first, and adds an m × m block to H = I + Σ blocks. Vectors are
held by cell too, as (m, N): a right-hand side as each cell's contribution, and a solution as each cell's own effects.

A factor with a level for each cell is nested in all the others. It is eliminated cell by cell, which leaves the same
problem for fewer, larger cells. A crossed factor is eliminated level by level, and leaves one dense matrix.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy
from scipy.linalg import lapack

from glmfit.arrays import Array
from glmfit.design.groups import Groups, is_nested, outer_levels
from glmfit.design.matrix import cell_sums
from glmfit.formula.crossing import crossed
from glmfit.models.mixed.batched import (
    group_sums,
    matmul,
    matvec,
    ridged_inverse,
)

# Dense products beat sparse ones while at least this share of the entries is filled.
_DENSE_SHARE = 0.03
# The product of a sparse matrix and a dense one is formed this many numbers at a time.
_BATCH_VALUES = 2_000_000


class Effects(NamedTuple):
    """One grouping factor: each cell's level, and how many effects a level has."""

    levels: Groups
    width: int


class Factored(Protocol):
    #: NaN or infinite unless H is positive definite.
    log_det: float

    def solve(self, right: Array) -> Array:
        """H⁻¹ times a vector, or each of several: (..., m, N)."""

    def inverse(self) -> Array:
        """The entries of H⁻¹ among each cell's effects: (m, m, N)."""


def combinations(factors: Sequence[Groups]) -> Groups:
    """The combinations of levels that occur."""
    combined = factors[0]
    for other in factors[1:]:
        if not is_nested(combined, other):
            codes, (levels,) = crossed(combined.codes, [], other.codes, other.count)
            combined = Groups(codes, len(levels))
    return combined


def elimination(factors: Sequence[Effects]) -> "Nested | Crossed":
    """The plan for factors in order of falling size."""
    first, *others = factors
    if first.levels.count < len(first.levels.codes):
        starts = np.cumsum([0, *(factor.levels.count * factor.width for factor in others)])
        places = [
            start + factor.levels.codes * factor.width + j
            for start, factor in zip(starts, others)
            for j in range(factor.width)
        ]
        return Crossed(first, np.array(places), int(starts[-1]))
    if not others:
        return Nested(first.width, None, None)
    merged = combinations([factor.levels for factor in others])
    rest = [Effects(outer_levels(merged, levels), width) for levels, width in others]
    return Nested(first.width, merged, elimination(rest))


def _symmetric_blocks(own: Array, across: Array, rest: Array) -> Array:
    width, size = len(own), len(own) + len(rest)
    result = np.empty((size, size, rest.shape[-1]))
    result[:width, :width], result[width:, width:] = own, rest
    result[:width, width:], result[width:, :width] = across, across.swapaxes(0, 1)
    return result


@dataclass(frozen=True, eq=False)
class Nested:
    width: int
    #: The cell of the remaining factors that each cell lies in, and their plan. None for the last factor.
    merged: Groups | None
    rest: "Nested | Crossed | None"

    @property
    def dense_size(self) -> int:
        return 0 if self.rest is None else self.rest.dense_size

    def independent_sets(self, cells: int) -> Groups:
        """The sets of cells that share no effect with each other."""
        if self.rest is None or self.merged is None:
            return Groups(np.arange(cells), cells)
        outer = self.rest.independent_sets(self.merged.count)
        return Groups(outer.codes[self.merged.codes], outer.count)

    def factor(self, blocks: Array) -> Factored:
        own, log_det = ridged_inverse(blocks[: self.width, : self.width])
        if self.rest is None or self.merged is None:
            return _Separate(log_det, own)
        coupling = blocks[: self.width, self.width :]
        gain = matmul(own, coupling)
        schur = blocks[self.width :, self.width :] - matmul(coupling.swapaxes(0, 1), gain)
        rest = self.rest.factor(group_sums(self.merged, schur))
        return _NestedFactor(log_det + rest.log_det, own, gain, self.merged, rest)


@dataclass(eq=False)
class _Separate:
    log_det: float
    own: Array

    def solve(self, right: Array) -> Array:
        return matvec(self.own, right)

    def inverse(self) -> Array:
        return self.own


@dataclass(eq=False)
class _NestedFactor:
    """With H = [[D, B], [B', C]]: `own` is D⁻¹, `gain` is D⁻¹B, and `rest` factors C − B'D⁻¹B."""

    log_det: float
    own: Array
    gain: Array
    merged: Groups
    rest: Factored

    def solve(self, right: Array) -> Array:
        first, others = right[..., : len(self.own), :], right[..., len(self.own) :, :]
        reduced = group_sums(self.merged, others - matvec(self.gain.swapaxes(0, 1), first))
        outer = self.rest.solve(reduced).take(self.merged.codes, axis=-1)
        return np.concatenate([matvec(self.own, first) - matvec(self.gain, outer), outer], axis=-2)

    def inverse(self) -> Array:
        outer = self.rest.inverse().take(self.merged.codes, axis=-1)
        across = -matmul(self.gain, outer)
        return _symmetric_blocks(self.own - matmul(across, self.gain.swapaxes(0, 1)), across, outer)


@dataclass(frozen=True, eq=False)
class Crossed:
    first: Effects
    #: (m − width, N): where each cell's other effects stand in the dense matrix.
    places: Array
    dense_size: int

    def independent_sets(self, cells: int) -> Groups:
        return Groups(np.zeros(cells, np.intp), 1)

    @cached_property
    def pairs(self) -> Array:
        """The flat place in the dense matrix of each pair of a cell's other effects."""
        return self.places[:, None] * self.dense_size + self.places

    @cached_property
    def entries(self) -> Array:
        """The same for B, which has a row for each of the first factor's effects and a column for each other."""
        rows = self.first.levels.codes * self.first.width + np.arange(self.first.width)[:, None]
        return rows[:, None] * self.dense_size + self.places

    @property
    def shape(self) -> tuple[int, int]:
        return self.first.levels.count * self.first.width, self.dense_size

    @cached_property
    def pattern(self) -> tuple[Array, Array, Array, Array] | None:
        """For a sparse B: its flat places, which of them each entry adds to, and its columns and row starts."""
        rows, size = self.shape
        if self.entries.size >= _DENSE_SHARE * rows * size:
            return None
        filled, owners = np.unique(self.entries.ravel(), return_inverse=True)
        return filled, owners, filled % size, np.searchsorted(filled, np.arange(rows + 1) * size)

    def matrix(self, values: Array) -> Any:
        """B, or a matrix like it, from each cell's part."""
        if self.pattern is None:
            return np.bincount(self.entries.ravel(), values.ravel(), self.shape[0] * self.shape[1]).reshape(self.shape)
        _, owners, columns, starts = self.pattern
        return scipy.sparse.csr_array((np.bincount(owners, values.ravel()), columns, starts), self.shape)

    def at_cells(self, matrix: Any, dense: Array) -> Array:
        """The cells' entries of a matrix like B times a dense one."""
        if self.pattern is None:
            return (matrix @ dense).take(self.entries)
        (filled, owners, _, starts), (rows, size) = self.pattern, self.shape
        values, step = np.empty(len(filled)), max(_BATCH_VALUES // size, 1)
        for row in range(0, rows, step):
            own = slice(starts[row], starts[min(row + step, rows)])
            values[own] = (matrix[row : row + step] @ dense).take(filled[own] - row * size)
        return values.take(owners).reshape(self.entries.shape)

    def factor(self, blocks: Array) -> Factored:
        (levels, width), size = self.first, self.dense_size
        own, log_det = ridged_inverse(group_sums(levels, blocks[:width, :width]))
        coupling = blocks[:width, width:]
        gain = matmul(own.take(levels.codes, axis=-1), coupling)
        gains = self.matrix(gain)
        explained = self.matrix(coupling).T @ gains
        schur = np.bincount(self.pairs.ravel(), blocks[width:, width:].ravel(), size * size).reshape(size, size)
        schur -= explained if self.pattern is None else explained.toarray()
        schur[np.diag_indices(size)] += 1
        lower, failed = lapack.dpotrf(schur.T, lower=1, overwrite_a=1)
        log_det += np.nan if failed else 2 * np.log(lower.diagonal()).sum()
        return _CrossedFactor(log_det, own, gain, gains, lower, self)


@dataclass(eq=False)
class _CrossedFactor:
    """As `_NestedFactor`. `own` is by level, `gains` is `gain` as a matrix, and `lower` is a Cholesky factor."""

    log_det: float
    own: Array
    gain: Array
    gains: Any
    lower: Array
    plan: Crossed

    def solve(self, right: Array) -> Array:
        (levels, width), places, size = self.plan.first, self.plan.places, self.plan.dense_size
        each = right.reshape(-1, *right.shape[-2:])
        first = group_sums(levels, each[:, :width])
        reduced = cell_sums(places.ravel(), each[:, width:].reshape(len(each), -1), size).T
        reduced -= self.gains.T @ first.T.reshape(-1, len(each))
        outer = lapack.dpotrs(self.lower, reduced, lower=1)[0]
        inner = matvec(self.own, first) - (self.gains @ outer).reshape(levels.count, width, -1).T
        parts = inner.take(levels.codes, axis=-1), outer.T.take(places, axis=-1)
        return np.concatenate(parts, axis=-2).reshape(right.shape)

    def inverse(self) -> Array:
        plan, levels = self.plan, self.plan.first.levels
        outer = lapack.dpotri(self.lower, lower=1)[0].T
        outer += np.triu(outer, 1).T
        across = -plan.at_cells(self.gains, outer)
        own = self.own - group_sums(levels, matmul(across, self.gain.swapaxes(0, 1)))
        return _symmetric_blocks(own.take(levels.codes, axis=-1), across, outer.take(plan.pairs))
