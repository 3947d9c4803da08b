"""The conditional modes of the random effects, by Newton's method.

The effects u are standard normal, and a row's linear predictor is its fixed part plus z'Tu. The loadings T (r, m) are
the same for all cells. The modes maximise f = Σ log-density − ½|u|², whose curvature is H = I + Σ T'(Σ w z z')T.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.models.mixed.batched import concatenated, loaded, matvec, sandwiched
from glmfit.models.mixed.cells import Cells
from glmfit.models.mixed.density import Density
from glmfit.models.mixed.elimination import Factored
from glmfit.models.mixed.structure import Structure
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
    #: Of the normal approximation: H, or its expectation under a link for which H can be nearly singular.
    precision: Precision


def find_modes(
    structure: Structure,
    density: Density,
    fixed: Sequence[Array],
    loadings: Array,
    earlier: Modes | None,
    tolerance: float | None = None,
) -> Modes | None:
    """For each piece's fixed part of η. None if some row is impossible there."""
    search = partial(_newton, structure, density, fixed, loadings)
    if earlier is not None:
        start, move = _predicted(structure, fixed, loadings, earlier)
        if (found := search(start, tolerance or min(max(_SHARE_OF_MOVE * move, EXACT), _LOOSEST))) is not None:
            return found
    return search(np.zeros_like(structure.shares), tolerance or _NOISE)


def _predicted(structure: Structure, fixed: Sequence[Array], loadings: Array, earlier: Modes) -> tuple[Array, float]:
    """The modes if the rows' scores were linear about the earlier ones, and how far that moves η."""

    def moved(cells: Cells, now: Array, before: RowTerms) -> Array:
        return cells.sums(weighted((now - before.fixed) * before.weight, cells.weights))

    effects = loaded(earlier.loadings, earlier.u)
    scores = (
        earlier.scores - concatenated(structure.each(moved, fixed, earlier.rows)) + matvec(earlier.information, effects)
    )
    factor = earlier.factor
    if not np.array_equal(loadings, earlier.loadings):
        factor = Precision.of(structure, loadings, earlier.information).factor
    if not np.isfinite(factor.log_det):
        return earlier.u, 0.0
    u = factor.solve(loaded(loadings.T, scores))
    return u, float(np.abs(loaded(loadings, u) - effects).max())


def _newton(
    structure: Structure, density: Density, fixed: Sequence[Array], loadings: Array, u: Array, tolerance: float
) -> Modes | None:
    """Each independent set of cells has a step length of its own."""
    sets, shares = structure.sets, structure.shares
    best, step, previous = None, np.zeros_like(u), np.inf
    reach, noise = _FIRST_REACH, _NOISE * max(np.abs(loadings).max(), 1)
    for _ in range(_MOST_STEPS):
        rows, *sums = zip(*structure.each(partial(_row_terms, density, loaded(loadings, u)), fixed))
        values, scores, information = map(concatenated, sums)
        prior = shares * u
        values = np.bincount(sets.codes, values - 0.5 * np.einsum("jn,jn->n", prior, u), sets.count)
        if best is None and not np.isfinite(values).all():
            return None
        if best is not None and (fell := ~(values >= best - _NOISE - VALUE_ROUNDING * np.abs(best))).any():
            # Step halving, in the sets whose value fell.
            step = step * np.where(fell, 0.5, 0)[sets.codes]
            u = u - step
            continue
        precision = Precision.of(structure, loadings, information)
        factor, is_concave = precision.factor, np.isfinite(precision.factor.log_det)
        if not density.is_concave:
            expected = concatenated(structure.each(partial(_expected, density), rows))
            precision = Precision.of(structure, loadings, expected)
            factor = factor if is_concave else precision.factor
        gradient = loaded(loadings.T, scores) - prior
        step = factor.solve(gradient)
        changes = np.abs(loaded(loadings, step))
        if not np.isfinite(longest := changes.max()):
            return None
        if is_concave and (longest <= tolerance or previous / 2 <= longest <= noise):
            return Modes(loadings, u, rows, values.sum(), scores, information, factor, gradient, step, precision)
        if longest > reach:
            lengths = np.full(sets.count, reach)
            np.maximum.at(lengths, sets.codes, changes.max(axis=0))
            step, reach = step * (reach / lengths)[sets.codes], reach * _FURTHER
        u, best, previous = u + step, values, longest
    return None


def _row_terms(density: Density, effects: Array, cells: Cells, fixed: Array) -> tuple[Any, ...]:
    eta = fixed + cells.linear(effects[:, cells.cells])
    value, score, weight = density.kernel(eta, cells.y)
    return (
        RowTerms(fixed, eta, score, weight),
        cells.totals(weighted(value, cells.weights)),
        cells.sums(weighted(score, cells.weights)),
        cells.products(weighted(weight, cells.weights)),
    )


def _expected(density: Density, cells: Cells, rows: RowTerms) -> Array:
    return cells.products(weighted(density.expected_weight(rows.eta, cells.y), cells.weights))
