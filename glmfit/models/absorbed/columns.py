"""What the absorbed effects leave of the design's columns, and which columns they leave nothing of."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from glmfit.arrays import Array, weighted
from glmfit.design.basis import Basis, find_basis, ordered_factor
from glmfit.design.block import Block
from glmfit.design.source import MemorySource
from glmfit.models.absorbed.dummies import Dummies
from glmfit.models.absorbed.least_squares import by_pieces, gram, less_effects
from glmfit.models.absorbed.projection import Projection

# A column is absorbed if less than the first share of its squares is left, which is the error of the projection; or
# if earlier columns leave less than the second share of that rest, which is the rounding of their cross-products.
_PROJECTION_ERROR, _ROUNDING = 1e-17, 1e-11
# A column that adds less than this share to a dependency is no part of it.
_NO_PART = 1e-6


@dataclass(frozen=True, eq=False)
class WithinColumns:
    #: Rows × working columns. Under the prior weights they are orthonormal, and orthogonal to the levels.
    x: Array
    #: For the design without its intercept. Its null rows are combinations that the effects absorb.
    basis: Basis
    #: The effects that were taken from each working column.
    column_effects: Array
    #: The root mean square of each of the design's columns.
    sizes: Array

    @classmethod
    def of(cls, block: Block, dummies: Dummies) -> "WithinColumns":
        weights, pieces = weighted(np.ones(len(block)), block.weights), MemorySource[Block](block.pieces())
        plain, products = find_basis(pieces, lambda piece: piece.weights)
        # The intercept is the first working column.
        raw, design = np.empty((len(block), plain.rank - 1)), plain.apply(block.design)
        by_pieces(lambda rows: np.copyto(raw[rows], design.take(rows).toarray()[:, 1:]), len(block))
        squares = products.diagonal()[1:]
        column_effects = Projection(dummies, weights).solve(dummies.sums(weights, raw), squares)
        within = less_effects(raw, dummies, column_effects, raw)
        axes, kept, absorbed = _orthonormal(gram(within, weights), squares)
        whole = plain.expand(np.eye(plain.rank))[1:]
        # A working column may have been centred. With no intercept to hold that constant, one factor's effects do.
        column_effects[dummies.spans[dummies.needed[0]]] -= whole[:, 0]
        recipes = whole[:, 1:]
        original = products if plain.is_identity else pieces.sum(lambda piece: piece.design.gram(piece.weights))
        sizes = np.sqrt(original.diagonal()[1:] / weights.sum())
        absorbed = absorbed @ recipes
        absorbed[np.abs(absorbed) * sizes < _NO_PART * np.sqrt(squares[~kept, None] / weights.sum())] = 0
        dropped = np.concatenate([plain.dropped, plain.kept[1:][~kept]])
        null = np.vstack([plain.null[:, 1:], absorbed])[np.argsort(dropped)]
        count = len(axes)
        basis = Basis(plain.width - 1, plain.kept[1:][kept] - 1, np.arange(count), axes @ recipes, null)
        x = within if count == within.shape[1] else np.empty((len(block), count))
        by_pieces(lambda rows: np.copyto(x[rows], within[rows] @ axes.T), len(block))
        return cls(x, basis, column_effects @ axes.T, sizes)


def _orthonormal(products: Array, squares: Array) -> tuple[Array, Array, Array]:
    """Orthonormal combinations of the columns in their order; which columns those take; and the dependencies."""
    lower, kept = ordered_factor(products, np.maximum(_PROJECTION_ERROR * squares, _ROUNDING * products.diagonal()))
    axes = np.zeros(lower.T.shape)
    if len(axes):
        axes[:, kept] = solve_triangular(lower[kept], np.eye(len(axes)), lower=True)
    return axes, kept, np.eye(len(kept))[~kept] - lower[~kept] @ axes
