"""The conditional modes of the random effects, by Newton's method.

The effects u are standard normal, and a row's linear predictor is its fixed part plus z'Tu. The loadings T (r, m) are
the same for all cells. The modes maximise f = Σ log-density − ½|u|², whose curvature is H = I + Σ T'(Σ w z z')T.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.groups import Groups
from glmfit.design.threads import in_order
from glmfit.models.mixed.cells import Cells
from glmfit.models.mixed.conditional import Conditional
from glmfit.models.mixed.elimination import Crossed, Effects, Factored, Nested, elimination, times
from glmfit.solvers.newton import VALUE_ROUNDING

#: Tolerances are for the largest change of η that a further step would make.
EXACT = 1e-10
# Modes need be no more exact than this share of their last move, as the likelihood is corrected for the step left.
_SHARE_OF_MOVE, _LOOSEST = 1e-3, 1e-2
# A step this short, for each unit of the loadings, that fails to shrink is rounding.
_NOISE = 1e-7
# Where the weights have all but vanished, a Newton step is far too long. This limits its change of η, and the limit
# grows by that factor each time that it binds.
_FIRST_REACH, _FURTHER = 4.0, 1.3
_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Structure:
    """How the rows share random effects."""

    pieces: tuple[Cells, ...]
    #: From the largest to the smallest.
    factors: tuple[Effects, ...]
    #: For each random term, in formula order: the level of each cell.
    terms: tuple[Groups, ...]

    @cached_property
    def plan(self) -> Nested | Crossed:
        return elimination(self.factors)

    @cached_property
    def shares(self) -> Array:
        """(m, N): one over the number of cells that share each effect."""
        each = [1 / levels.sizes.take(levels.codes) for levels, _ in self.factors]
        return np.repeat(each, [width for _, width in self.factors], axis=0)

    @cached_property
    def sets(self) -> Groups:
        return self.plan.independent_sets(self.shares.shape[1])

    @cached_property
    def largest(self) -> int:
        """The most rows in one cell."""
        return max(int(cells.sizes.max()) for cells in self.pieces)

    def each(self, function: Callable[..., Any], *by_piece: Iterable[Any]) -> list[Any]:
        """The function's result for each piece, with its own item of each further argument."""
        return list(in_order(lambda items: function(*items), list(zip(self.pieces, *by_piece))))


def joined(parts: Sequence[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def sandwiched(outer: Array, blocks: Array) -> Array:
    """A block A' for each cell's block."""
    if outer.shape[1] == 1:
        return (outer * outer.T)[..., None] * blocks
    size, width = outer.shape
    both = (outer[:, None, :, None] * outer[None, :, None, :]).reshape(size * size, width * width)
    return (both @ blocks.reshape(width * width, -1)).reshape(size, size, -1)


def loaded(matrix: Array, vectors: Array) -> Array:
    """A matrix times each cell's vector: (..., j, N) → (..., i, N)."""
    return matrix * vectors if matrix.shape[1] == 1 else matrix @ vectors


class RowTerms(NamedTuple):
    """For one piece. The score and weight are those of a row of weight 1."""

    fixed: Array
    eta: Array
    score: Array
    weight: Array


class Precision(NamedTuple):
    """By cell Σ w z z', and the factor of the H that it gives."""

    information: Array
    factor: Factored

    @classmethod
    def of(cls, structure: Structure, loadings: Array, information: Array) -> "Precision":
        return cls(information, structure.plan.factor(sandwiched(loadings.T, information)))


@dataclass(frozen=True, eq=False)
class Modes:
    loadings: Array
    u: Array
    rows: Sequence[RowTerms]
    #: f, and by cell Σ score × z and Σ w z z'.
    value: float
    scores: Array
    information: Array
    #: H, each cell's part of the gradient of f, and the Newton step that is left.
    factor: Factored
    gradient: Array
    step: Array
    #: What gives the integral's width: H, or its expectation under a link for which H can be nearly singular.
    width: Precision


def find_modes(
    structure: Structure,
    density: Conditional,
    fixed: Sequence[Array],
    loadings: Array,
    earlier: Modes | None,
    tolerance: float | None = None,
) -> Modes | None:
    """For each piece's fixed part of η. None if some row is impossible there."""
    climb = partial(_climb, structure, density, fixed, loadings)
    if earlier is not None:
        start, move = _predicted(structure, fixed, loadings, earlier)
        if (found := climb(start, tolerance or min(max(_SHARE_OF_MOVE * move, EXACT), _LOOSEST))) is not None:
            return found
    return climb(np.zeros_like(structure.shares), tolerance or _NOISE)


def _predicted(structure: Structure, fixed: Sequence[Array], loadings: Array, earlier: Modes) -> tuple[Array, float]:
    """The modes if the rows' scores were linear about the earlier ones, and how far that moves η."""

    def moved(cells: Cells, now: Array, before: RowTerms) -> Array:
        return cells.sums(weighted((now - before.fixed) * before.weight, cells.weights))

    effects = loaded(earlier.loadings, earlier.u)
    scores = earlier.scores - joined(structure.each(moved, fixed, earlier.rows)) + times(earlier.information, effects)
    factor = earlier.factor
    if not np.array_equal(loadings, earlier.loadings):
        factor = Precision.of(structure, loadings, earlier.information).factor
    if not np.isfinite(factor.log_det):
        return earlier.u, 0.0
    u = factor.solve(loaded(loadings.T, scores))
    return u, float(np.abs(loaded(loadings, u) - effects).max())


def _climb(
    structure: Structure, density: Conditional, fixed: Sequence[Array], loadings: Array, u: Array, tolerance: float
) -> Modes | None:
    """Each independent set of cells has a step length of its own."""
    sets, shares, best, step, previous = structure.sets, structure.shares, None, np.zeros_like(u), np.inf
    reach, noise = _FIRST_REACH, _NOISE * max(np.abs(loadings).max(), 1)
    for _ in range(_MOST_STEPS):
        rows, *sums = zip(*structure.each(partial(_row_terms, density, loaded(loadings, u)), fixed))
        values, scores, information = map(joined, sums)
        prior = shares * u
        values = np.bincount(sets.codes, values - 0.5 * np.einsum("jn,jn->n", prior, u), sets.count)
        if best is None and not np.isfinite(values).all():
            return None
        if best is not None and (fell := ~(values >= best - _NOISE - VALUE_ROUNDING * np.abs(best))).any():
            step = step * np.where(fell, 0.5, 0)[sets.codes]
            u = u - step
            continue
        width = Precision.of(structure, loadings, information)
        factor, is_concave = width.factor, np.isfinite(width.factor.log_det)
        if not density.is_concave:
            width = Precision.of(structure, loadings, joined(structure.each(partial(_expected, density), rows)))
            factor = factor if is_concave else width.factor
        gradient = loaded(loadings.T, scores) - prior
        step = factor.solve(gradient)
        changes = np.abs(loaded(loadings, step))
        if not np.isfinite(longest := changes.max()):
            return None
        if is_concave and (longest <= tolerance or previous / 2 <= longest <= noise):
            return Modes(loadings, u, rows, values.sum(), scores, information, factor, gradient, step, width)
        if longest > reach:
            lengths = np.full(sets.count, reach)
            np.maximum.at(lengths, sets.codes, changes.max(axis=0))
            step, reach = step * (reach / lengths)[sets.codes], reach * _FURTHER
        u, best, previous = u + step, values, longest
    return None


def _row_terms(density: Conditional, effects: Array, cells: Cells, fixed: Array) -> tuple[Any, ...]:
    eta = fixed + cells.linear(effects[:, cells.cells])
    value, score, weight = density.kernel(eta, cells.y)
    return (
        RowTerms(fixed, eta, score, weight),
        cells.totals(weighted(value, cells.weights)),
        cells.sums(weighted(score, cells.weights)),
        cells.products(weighted(weight, cells.weights)),
    )


def _expected(density: Conditional, cells: Cells, rows: RowTerms) -> Array:
    return cells.products(weighted(density.expected_weight(rows.eta, cells.y), cells.weights))
