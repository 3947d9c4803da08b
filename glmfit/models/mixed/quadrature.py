"""Adaptive quadrature over the effects of each group, where one factor groups the rows.

A group's points are u + R x, for its mode u, a Cholesky factor R of H⁻¹, and the points x of a standard normal.

Up to 25 points they are Gauss–Hermite's. More are needed only where a large variance gives the integrand a sharp edge
near its mode and a long tail. The trapezoidal rule in arcsinh x is dense at the one and reaches the other.
"""

import itertools
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from glmfit.arrays import Array, weighted
from glmfit.models.mixed.batched import (
    cholesky,
    concatenated,
    loaded,
)
from glmfit.models.mixed.cells import Cells
from glmfit.models.mixed.density import Density
from glmfit.models.mixed.modes import Modes, RowTerms
from glmfit.models.mixed.structure import Structure

# Rows are taken so many at a time that, with all their points, they suit the cache.
_BATCH_VALUES = 32_000
# The trapezoidal rule reaches this many standard deviations for each square root of its points.
_MOST_HERMITE, _REACH = 25, 2.2


@cache
def _rule(points: int, effects: int) -> tuple[Array, Array]:
    """The points x (k, m), and the logarithms of their weights divided by the normal density."""
    if points <= _MOST_HERMITE:
        x, weights = special.roots_hermitenorm(points)
        logs = np.log(weights / weights.sum()) + x * x / 2
    else:
        t = np.linspace(-1, 1, points) * np.arcsinh(_REACH * np.sqrt(points))
        x, logs = np.sinh(t), np.log((t[1] - t[0]) * np.cosh(t) / np.sqrt(2 * np.pi))
    grid = np.array(list(itertools.product(range(points), repeat=effects)))
    return x[grid], logs[grid].sum(axis=1)


class Expectations(NamedTuple):
    """Over the effects, given the outcomes. Laplace's approximation takes each at the mode."""

    #: The log-likelihood, but for −½ log det H.
    value: float
    #: For each piece: the rows' scores in η, and in the density's ancillary parameters if it has any.
    scores: list[Array]
    ancillary_scores: list[Array | None]
    #: The gradient of f in the loadings (r, m), and in the effects (m, N).
    in_loadings: Array
    in_effects: Array
    #: (m, m, N): the value falls by half the product of these with a change of H.
    sensitivity: Array
    #: The root mean square, over the groups, of what would be 0 if the rule were exact.
    defect: float = 0.0


class _Points(NamedTuple):
    """For some groups, with the points along the first axis."""

    value: float
    #: The weight of each point given the outcomes. They sum to 1 in each group.
    posterior: Array
    u: Array
    eta: Array
    scores: Array
    ancillary_scores: Array | None


@dataclass(frozen=True, eq=False)
class Quadrature:
    density: Density
    modes: Modes
    #: R: (m, m, N).
    roots: Array
    x: Array
    log_weights: Array

    @classmethod
    def at(cls, density: Density, modes: Modes, points: int) -> "Quadrature":
        inverse = modes.precision.factor.inverse()
        return cls(density, modes, cholesky(inverse), *_rule(points, len(inverse)))

    def _parts(self, cells: Cells) -> list[tuple[Cells, slice]]:
        """A piece in batches, each with its place among all the groups."""
        first = cells.cells.start
        parts = cells.parts(_BATCH_VALUES // len(self.x))
        return [(part, slice(first + part.cells.start, first + part.cells.stop)) for part in parts]

    def _points(self, part: Cells, groups: slice, eta: Array) -> _Points:
        offsets = np.einsum("ijn,kj->kin", self.roots[..., groups], self.x)
        u = self.modes.u[:, groups] + offsets
        eta = eta[part.rows] + part.linear(loaded(self.modes.loadings, offsets))
        values, scores, ancillary = self.density.with_slopes(eta, part.y)
        logs = part.totals(weighted(values, part.weights)) - 0.5 * (u * u).sum(axis=1) + self.log_weights[:, None]
        # A point so far out that its density overflows has no weight.
        logs[np.isnan(logs)] = -np.inf
        highest = logs.max(axis=0)
        posterior = np.exp(logs - highest)
        totals = posterior.sum(axis=0)
        if not posterior.all():
            is_possible = part.repeated(posterior) > 0
            eta, scores = np.where(is_possible, eta, 0), np.where(is_possible, scores, 0)
            ancillary = None if ancillary is None else np.where(is_possible, ancillary, 0)
        return _Points((highest + np.log(totals)).sum(), posterior / totals, u, eta, scores, ancillary)

    def _sums(self, cells: Cells, rows: RowTerms) -> tuple[Array, ...]:
        """One piece's part of the first five `Expectations`, and by group E[gradient of f × x']."""
        found = []
        for part, groups in self._parts(cells):
            value, posterior, u, _, scores, in_ancillary = self._points(part, groups, rows.eta)
            by_row = part.repeated(posterior)
            sums = part.sums(weighted(scores, part.weights)) * posterior[:, None]
            slopes = loaded(self.modes.loadings.T, sums) - u * posterior[:, None]
            ancillary = np.zeros(0) if in_ancillary is None else np.einsum("kn,jkn->jn", by_row, in_ancillary)
            found.append(
                (
                    np.array([value]),
                    np.einsum("kn,kn->n", by_row, scores),
                    ancillary,
                    np.einsum("kin,kjn->ij", sums, u)[..., None],
                    slopes.sum(axis=0),
                    np.einsum("kin,kj->ijn", slopes, self.x),
                )
            )
        return tuple(map(concatenated, zip(*found)))

    def expectations(self, structure: Structure) -> Expectations:
        values, scores, ancillary, in_loadings, in_effects, moments = zip(*structure.each(self._sums, self.modes.rows))
        # The points move with R, and dR = −R × the lower triangle of R' dH R, with its diagonal halved.
        roots, identity = self.roots, np.eye(len(self.roots))[..., None]
        whitened = np.einsum("jin,jkn->ikn", roots, concatenated(moments))
        is_lower = np.tri(len(roots), dtype=bool)[..., None]
        defects = identity + np.where(is_lower, whitened, whitened.swapaxes(0, 1))
        sensitivity = np.einsum("ikn,lkn->iln", np.einsum("ijn,jkn->ikn", roots, defects), roots)
        return Expectations(
            concatenated(values).sum(),
            list(scores),
            [part if part.size else None for part in ancillary],
            concatenated(in_loadings).sum(axis=-1),
            concatenated(in_effects),
            sensitivity,
            float(np.sqrt(np.mean(defects**2))),
        )

    def information(self, shifts: Array, cells: Cells, rows: RowTerms, columns: Array) -> Array:
        """One piece's part of Louis's (1982) formula: the expected curvature less the variance of the score.

        The points move with the modes, by `shifts` (p, m, N), so that η moves by `columns` (p, n). With fixed
        points, a large group's two terms would be large and nearly equal.
        """
        result = np.zeros((len(columns), len(columns)))
        for part, groups in self._parts(cells):
            _, posterior, u, eta, scores, _ = self._points(part, groups, rows.eta)
            own = columns[:, part.rows]
            weights = np.einsum("kn,kn->n", part.repeated(posterior), self.density.kernel(eta, part.y)[2])
            slopes = part.totals(own[:, None] * weighted(scores, part.weights))
            slopes -= np.einsum("pjn,kjn->pkn", shifts[..., groups], u)
            slopes -= np.einsum("pkn,kn->pn", slopes, posterior)[:, None]
            spread = (slopes * np.sqrt(posterior)).reshape(len(own), -1)
            result += (own * weighted(weights, part.weights)) @ own.T - spread @ spread.T
        return result
