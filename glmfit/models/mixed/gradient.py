"""The marginal log-likelihood's gradient and, for the fixed effects, its curvature.

The value depends on the parameters directly, and through the modes and their curvature H, at which the points of the
quadrature are set. One solve with H (an adjoint) carries the modes' part to all the parameters at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from glmfit.arrays import TINY, Array, weighted
from glmfit.design.gram import PartialGram
from glmfit.design.matrix import Design
from glmfit.design.source import add, assembled
from glmfit.models.mixed.batched import (
    concatenated,
    loaded,
    matvec,
    sandwiched,
)
from glmfit.models.mixed.cells import Cells
from glmfit.models.mixed.density import STEP, Density
from glmfit.models.mixed.modes import Modes, Precision, RowTerms
from glmfit.models.mixed.quadrature import Expectations, Quadrature
from glmfit.models.mixed.structure import Structure

# H⁻¹ is differenced over a change of at most this share of the largest cell's information.
_NUDGE = 1e-6


class _Leverage(NamedTuple):
    """For one piece's rows: how much the value falls with the weight, twice over; and the weight's slope in η."""

    values: Array
    weight_slope: Array


@dataclass(frozen=True, eq=False)
class Marginal:
    """The likelihood at one point."""

    structure: Structure
    density: Density
    designs: Sequence[Design]
    modes: Modes
    quadrature: Quadrature | None
    expected: Expectations
    leverages: Sequence[_Leverage]
    #: Σ leverage × weight slope × z by cell, and the adjoint of the modes.
    drift: Array
    adjoint: Array

    @classmethod
    def at(
        cls, structure: Structure, density: Density, designs: Sequence[Design], modes: Modes, points: int
    ) -> "Marginal":
        if points == 1:
            quadrature, expected = None, _laplace_expectations(density, structure, modes)
        else:
            quadrature = Quadrature.at(density, modes, points)
            expected = quadrature.expectations(structure)
        spread = sandwiched(modes.loadings, expected.sensitivity)

        def part(cells: Cells, rows: RowTerms) -> tuple[_Leverage, Array]:
            found = _Leverage(
                cells.quadratic(spread[..., cells.cells]), density.weight_slope(rows.eta, cells.y, rows.weight)
            )
            return found, cells.sums(weighted(found.values * found.weight_slope, cells.weights))

        leverages, drifts = zip(*structure.each(part, modes.rows))
        drift = concatenated(drifts)
        adjoint = modes.factor.solve(expected.in_effects - 0.5 * loaded(modes.loadings.T, drift))
        return cls(structure, density, designs, modes, quadrature, expected, leverages, drift, adjoint)

    @property
    def nodes(self) -> int:
        return 1 if self.quadrature is None else len(self.quadrature.x)

    @property
    def value(self) -> float:
        modes = self.modes
        value = self.expected.value - 0.5 * modes.precision.factor.log_det
        if self.quadrature is None:
            # What the step that is left would change.
            value += 0.5 * np.vdot(modes.gradient - loaded(modes.loadings.T, self.drift), modes.step)
        return float(value + self.density.normaliser()[0])

    def in_loadings(self) -> Array:
        modes, loadings = self.modes, self.modes.loadings
        through_eta = matvec(modes.information, loaded(loadings, self.adjoint)) + 0.5 * self.drift
        columns, effects = loadings.shape
        products = (
            modes.precision.information.reshape(columns**2, -1) @ self.expected.sensitivity.reshape(effects**2, -1).T
        )
        through_h = np.einsum("ijkl,jk->il", products.reshape(columns, columns, effects, effects), loadings)
        return self.expected.in_loadings + modes.scores @ self.adjoint.T - through_eta @ modes.u.T - through_h

    def in_rows(self) -> tuple[Array, Array]:
        """The gradient in the working columns' coefficients, and in the density's ancillary parameters."""
        density, effects = self.density, loaded(self.modes.loadings, self.adjoint)

        def part(
            cells: Cells, design: Design, rows: RowTerms, leverage: _Leverage, score: Array, ancillary: Array | None
        ) -> tuple[Array, Array]:
            moved = cells.linear(effects[:, cells.cells])
            residuals = score - moved * rows.weight - 0.5 * leverage.values * leverage.weight_slope
            in_columns = design.tdot(weighted(residuals, cells.weights))
            if ancillary is None:
                return in_columns, np.zeros(0)
            below, at, above = (density.ancillary_scores(rows.eta + step, cells.y) for step in (-STEP, 0, STEP))
            ancillary = ancillary + moved * (above - below) / (2 * STEP)
            ancillary += 0.5 * leverage.values * (above + below - 2 * at) / STEP**2
            return in_columns, density.ancillary_gradient(weighted(ancillary, cells.weights), cells.y)

        by_piece = self.designs, self.modes.rows, self.leverages, self.expected.scores, self.expected.ancillary_scores
        in_columns, in_ancillary = zip(*self.structure.each(part, *by_piece))
        return reduce(add, in_columns), reduce(add, in_ancillary) + density.normaliser()[1]

    def information(self, is_rough: bool) -> Array:
        """Minus the second derivative in the working columns' coefficients. A rough one holds H still."""
        structure, modes = self.structure, self.modes

        def cross_products(cells: Cells, design: Design, rows: RowTerms) -> Array:
            return cells.sums(design.toarray().T * weighted(rows.weight, cells.weights))

        def gram(cells: Cells, design: Design, rows: RowTerms) -> PartialGram:
            return design.gram(weighted(rows.weight, cells.weights))

        # How the modes move with each coefficient: (p, m, N).
        crossed = concatenated(structure.each(cross_products, self.designs, modes.rows))
        shifts = -modes.factor.solve(loaded(modes.loadings.T, crossed))
        if is_rough:
            plain = assembled(reduce(add, structure.each(gram, self.designs, modes.rows)))
            return plain + np.tensordot(crossed, loaded(modes.loadings, shifts), ([1, 2], [1, 2]))
        effects, flat = loaded(modes.loadings, shifts), shifts.reshape(len(shifts), -1)
        prior = (flat * structure.shares.ravel()) @ flat.T

        def columns(cells: Cells, design: Design) -> Array:
            """How η moves, with the modes."""
            return design.toarray().T + cells.linear(effects[..., cells.cells])

        if (quadrature := self.quadrature) is not None:

            def louis(cells: Cells, design: Design, rows: RowTerms) -> Array:
                return quadrature.information(shifts, cells, rows, columns(cells, design))

            return prior + sum(structure.each(louis, self.designs, modes.rows))

        adjoint = loaded(modes.loadings, self.adjoint)

        def laplace(cells: Cells, design: Design, rows: RowTerms, leverage: _Leverage) -> tuple[Array, Array]:
            moves = columns(cells, design)
            weights = rows.weight + cells.linear(adjoint[:, cells.cells]) * leverage.weight_slope
            weights += 0.5 * leverage.values * self.density.weight_curvature(rows.eta, cells.y, rows.weight)
            return (
                (moves * weighted(weights, cells.weights)) @ moves.T,
                cells.products(moves * weighted(leverage.weight_slope, cells.weights)),
            )

        grams, changes = zip(*structure.each(laplace, self.designs, modes.rows, self.leverages))
        return prior + sum(grams) - self._traces(concatenated(changes))

    def _traces(self, changes: Array) -> Array:
        """½ tr(H⁻¹ dH H⁻¹ dH) for each pair of the changes (p, r, r, N) of the cells' information."""
        modes, flat = self.modes, changes.reshape(len(changes), -1)
        steps = _NUDGE * np.abs(modes.information).max() / np.maximum(np.abs(flat).max(axis=1), TINY)

        def fall(change: Array) -> Array:
            factor = Precision.of(self.structure, modes.loadings, modes.information + change).factor
            return sandwiched(modes.loadings, self.expected.sensitivity - factor.inverse())

        return 0.5 * np.array([flat @ fall(step * change).ravel() / step for step, change in zip(steps, changes)])


def _laplace_expectations(density: Density, structure: Structure, modes: Modes) -> Expectations:
    has_ancillary = len(density.ancillary) > 0
    return Expectations(
        modes.value,
        [rows.score for rows in modes.rows],
        [
            density.ancillary_scores(rows.eta, cells.y) if has_ancillary else None
            for cells, rows in zip(structure.pieces, modes.rows)
        ],
        modes.scores @ modes.u.T,
        modes.gradient,
        modes.precision.factor.inverse(),
    )
