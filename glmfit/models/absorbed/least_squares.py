"""Weighted least squares on some columns and the absorbed factors together."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from glmfit.arrays import Array
from glmfit.design.threads import in_order
from glmfit.models.absorbed.dummies import Dummies
from glmfit.models.absorbed.projection import EXACT, Projection

R = TypeVar("R")

# Rows are taken in pieces of this many, which suit the cache.
_PIECE_ROWS = 16_384
# A combination of columns of which the effects leave less than this share of the squares is theirs but for rounding.
_ABSORBED = 1e-12


class Parameters(NamedTuple):
    """The coefficients of the columns, and the effects of the levels."""

    coef: Array
    effects: Array

    def moved(self, step: "Parameters", share: float = 1.0) -> "Parameters":
        return Parameters(self.coef + share * step.coef, self.effects + share * step.effects)


def by_pieces(function: Callable[[slice], R], rows: int) -> list[R]:
    return list(in_order(function, [slice(start, start + _PIECE_ROWS) for start in range(0, rows, _PIECE_ROWS)]))


def fitted(x: Array, dummies: Dummies, parameters: Parameters) -> Array:
    """Xb + Dα. Here and below, `x` is rows × columns."""
    parts = by_pieces(lambda rows: x[rows] @ parameters.coef + dummies.dot(parameters.effects, rows), len(x))
    return np.concatenate(parts)


def gram(x: Array, weights: Array) -> Array:
    return sum(by_pieces(lambda rows: x[rows].T @ (x[rows] * weights[rows, None]), len(x)), np.zeros((x.shape[1],) * 2))


def less_effects(x: Array, dummies: Dummies, effects: Array, result: Array) -> Array:
    """X − DA, written into `result`."""
    by_pieces(lambda rows: np.subtract(x[rows], dummies.dot(effects, rows), out=result[rows]), len(x))
    return result


class LeastSquares:
    def __init__(self, x: Array, projection: Projection, tolerance: float = EXACT, start: Array | None = None) -> None:
        self.x, self.projection, self.tolerance = x, projection, tolerance
        self.sums, squares = projection.dummies.sums(projection.weights, x), gram(x, projection.weights)
        self.sizes = np.sqrt(np.where(squares.diagonal() > 0, squares.diagonal(), 1))
        #: The effects that come nearest to each column.
        self.column_effects = projection.solve(self.sums, squares.diagonal(), tolerance, start)
        left = squares - self.sums.T @ self.column_effects
        self.information = (left + left.T) / 2

    def solve(self, scores: Array, squares: float) -> Parameters:
        """The fit to z, given the scores Wz and about the size of z'Wz. Where it is not unique, any will do."""
        sums = self.projection.dummies.sums(scores)
        effects = self.projection.solve(sums[:, None], np.array([squares]), self.tolerance**2 + EXACT)[:, 0]
        values, vectors = np.linalg.eigh(self.information / np.outer(self.sizes, self.sizes))
        axes = vectors[:, values > _ABSORBED] / self.sizes[:, None]
        coef = axes @ ((scores @ self.x - effects @ self.sums) @ axes / values[values > _ABSORBED])
        return Parameters(coef, effects - self.column_effects @ coef)
