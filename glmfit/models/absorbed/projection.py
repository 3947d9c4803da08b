"""Weighted least squares on the absorbed factors.

The largest factor is eliminated exactly. What is left, its Schur complement, is solved by conjugate gradients. Where
the levels are so badly connected that these are slow, a factorisation of the complement preconditions them.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph

from glmfit.arrays import TINY, Array
from glmfit.design.threads import in_order
from glmfit.errors import DataError
from glmfit.models.absorbed.dummies import Dummies

#: A residual, relative to the size of what is projected, that is just above the rounding of sums over many rows.
EXACT = 1e-13
# Where rounding keeps the residual above its tolerance, it is accepted up to this.
_ROUNDING_FLOOR = 1e-8
# Well-connected levels need about ten steps. After this many, a better preconditioner is worth its cost.
_PLAIN_STEPS = 40
# With a factorisation a few steps suffice. Without one, exact arithmetic needs at most one for each level.
_FACTORED_STEPS, _STEPS_PER_LEVEL = 200, 3
# The most entries that a factorisation may have to fill: 200 MB.
_MOST_FILL = 25_000_000
# The complement is singular, so this share of each level's weight is added to the diagonal before it is factored.
_RIDGE = 1e-10
# The rank is found exactly up to this many levels outside the largest factor. A smaller pivot is rounding.
_MOST_RANKED, _NO_PIVOT = 4000, 1e-10
# Columns are solved in two halves, side by side, from this many rows × columns.
_WORTH_THREADS = 500_000


def _reciprocal(values: Array) -> Array:
    """0 for a level without weight."""
    return np.divide(1, values, out=np.zeros(len(values)), where=values > TINY)


def _inner(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->j", left, right)


class Projection:
    def __init__(self, dummies: Dummies, weights: Array, is_strict: bool = True) -> None:
        """A solve that misses its tolerance is an error if `is_strict`, and otherwise clears `is_verified`."""
        self.is_strict, self.is_verified = is_strict, True
        self.dummies, self.weights, self.first = dummies, weights, dummies.spans[dummies.needed[0]]
        self.totals = np.zeros(dummies.width)
        if len(dummies.others):
            self.cross, self.within = dummies.crossed(weights)
            self.totals[self.first] = self.cross @ np.ones(len(dummies.others)) / (len(dummies.needed) - 1)
            self.totals[dummies.others] = self.within.diagonal()
        else:
            self.totals = dummies.sums(weights)
        #: 1 over each level's weight.
        self.inverse = _reciprocal(self.totals)

    def fit(self, values: Array) -> Array:
        """The effects that come nearest to each column of rows × columns."""
        return self.solve(
            self.dummies.sums(self.weights, values), np.einsum("i,ij,ij->j", self.weights, values, values)
        )

    def solve(self, sums: Array, squares: Array, tolerance: float = EXACT, start: Array | None = None) -> Array:
        """A solution α of D'WD α = `sums`, for levels × columns. `squares` are the sizes of what is projected."""
        others, inverse = self.dummies.others, self.inverse[self.first, None]
        effects = np.zeros_like(sums)
        effects[self.first] = inverse * sums[self.first]
        if not len(others) or not sums.size:
            return effects
        goals = tolerance**2 * squares

        def solve_some(columns: slice) -> None:
            alone = effects[self.first, columns]
            target = sums[others, columns] - self.cross.T @ alone
            begin = np.zeros_like(target) if start is None else start[others, columns]
            found = self._solve_reduced(target, begin, goals[columns], squares[columns])
            effects[others, columns] = found
            effects[self.first, columns] = alone - inverse * (self.cross @ found)

        half = len(squares) // 2 if len(self.dummies) * len(squares) > _WORTH_THREADS else 0
        list(in_order(solve_some, [slice(half), slice(half, None)] if half else [slice(None)]))
        return effects

    def _reduced(self, effects: Array) -> Array:
        """The Schur complement times some effects of the other factors."""
        return self.within @ effects - self.cross.T @ (self.inverse[self.first, None] * (self.cross @ effects))

    def _solve_reduced(self, target: Array, found: Array, goals: Array, squares: Array) -> Array:
        inverse = self.inverse[self.dummies.others, None]
        residual = target - self._reduced(found) if found.any() else target
        found, is_done = self._conjugate_gradients(
            residual, found, goals, lambda values: inverse * values, _PLAIN_STEPS
        )
        if is_done:
            return found
        found = self._conjugate_gradients(target - self._reduced(found), found, goals, *self._preconditioner)[0]
        residual = target - self._reduced(found)
        if not (_inner(residual, inverse * residual) <= np.maximum(goals, _ROUNDING_FLOOR**2 * squares)).all():
            self.is_verified = False
        if self.is_strict and not self.is_verified:
            raise DataError(
                "The absorbed effects cannot be found accurately, as their levels are barely connected or their "
                "weights differ too much. Absorb fewer factors, or keep to a well-connected set of levels."
            )
        return found

    def _conjugate_gradients(
        self, residual: Array, found: Array, goals: Array, precondition: Callable[[Array], Array], steps: int
    ) -> tuple[Array, bool]:
        """For each column, the point with the least residual; and whether all have met their goals."""
        inverse = self.inverse[self.dummies.others, None]
        best, least = found.copy(), _inner(residual, inverse * residual)
        live, direction, previous = np.arange(len(goals)), np.zeros_like(found), np.ones(len(goals))
        for _ in range(steps):
            is_open = least[live] > goals[live]
            if not is_open.any():
                break
            live, previous = live[is_open], previous[is_open]
            found, residual, direction = found[:, is_open], residual[:, is_open], direction[:, is_open]
            scaled = precondition(residual)
            size = _inner(residual, scaled)
            direction = scaled + size / previous * direction
            change = self._reduced(direction)
            share = size * _reciprocal(_inner(direction, change))
            found, residual, previous = found + share * direction, residual - share * change, size
            left = _inner(residual, inverse * residual)
            is_better = left < least[live]
            best[:, live[is_better]], least[live[is_better]] = found[:, is_better], left[is_better]
        return best, bool((least <= goals).all())

    def schur_complement(self) -> Any:
        """As a sparse matrix, with each level scaled to a weight of 1."""
        scales = sparse.diags_array(np.sqrt(self.inverse[self.dummies.others]))
        cross = self.cross.copy()
        cross.sum_duplicates()
        return scales @ (self.within - cross.T @ (sparse.diags_array(self.inverse[self.first]) @ cross)) @ scales

    @cached_property
    def _preconditioner(self) -> tuple[Callable[[Array], Array], int]:
        """A sparse LU factorisation, or Jacobi's diagonal if that would fill in too much; and the steps to allow."""
        from scipy.sparse.linalg import splu

        size, scales = len(self.dummies.others), np.sqrt(self.inverse[self.dummies.others, None])
        matrix = sparse.csr_array(self.schur_complement() + _RIDGE * sparse.eye_array(size))
        # The envelope under a bandwidth-reducing order stands in for the fill.
        order = csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True)
        banded = matrix[order][:, order]
        if (np.arange(size) - np.minimum.reduceat(banded.indices, banded.indptr[:-1])).sum() > _MOST_FILL:
            inverse = scales**2 / matrix.diagonal()[:, None]
            return lambda values: inverse * values, _STEPS_PER_LEVEL * size
        factor = splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return lambda values: scales * factor.solve(scales * values), _FACTORED_STEPS


def free_effects(dummies: Dummies) -> int:
    """The rank of D. For three or more large factors, it allows only for what any two of them share."""
    needed, used = dummies.needed, dummies.used
    if len(needed) > 2 and len(dummies.others) <= _MOST_RANKED:
        matrix = Projection(dummies, np.ones(len(dummies))).schur_complement().toarray()
        rank = lapack.dpstrf(matrix, tol=_NO_PIVOT)[2] if matrix.diagonal().max() > _NO_PIVOT else 0
        return used[needed[0]] + int(rank)
    shared = (max((dummies.connected_sets(a, b)[0] for a in needed[:i]), default=0) for i, b in enumerate(needed))
    return sum(used[k] for k in needed) - sum(shared)
