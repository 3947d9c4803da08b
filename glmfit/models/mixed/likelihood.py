"""The marginal likelihood of a mixed model, with the random effects integrated out.

b holds the fixed part's coefficients, then any κ of a negative binomial, then the variance parameters λ.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy.linalg import block_diag

from glmfit.arrays import TINY, Array
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.source import MemorySource
from glmfit.families import Link
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.mixed.batched import (
    sandwiched,
)
from glmfit.models.mixed.cells import Cells
from glmfit.models.mixed.density import Density, NegativeBinomialDensity
from glmfit.models.mixed.gradient import Marginal
from glmfit.models.mixed.loadings import Loadings
from glmfit.models.mixed.modes import EXACT, Modes, RowTerms, find_modes
from glmfit.models.mixed.structure import Structure
from glmfit.models.ordinal.likelihood import OrdinalLikelihood
from glmfit.objectives.likelihood import Likelihood
from glmfit.objectives.objective import Point

# The step of a forward difference of the gradient, in units of η. Its error is about this share of the curvature.
_DIFFERENCE = 1e-5
# The fixed effects' curvature has a formula while that needs at most this many numbers at once.
_MOST_VALUES = 5e7
# Louis's formula holds for the exact integral. A rule with a larger defect has its own gradient differenced.
_LARGEST_DEFECT = 0.01
# Scaled to a unit diagonal, the curvature is raised to this along a flat direction. It is the noise of a difference.
_FLATTEST = 1e-7
# A direction that curves upwards by less than this, in the same scale, may be noise.
_RISING = 1e-4
#: At this standard deviation, 99.9% of the latent variance lies between the groups.
RUNAWAY = 60.0
# A trial step to a larger one is refused at once, as the modes would be slow to find and H would lose its digits.
_LARGEST = 1e3
# A restricted fit starts with each variance parameter at least this many `_variance_unit`s from 0.
_OFF_ZERO = 0.1
# An entry of a constraint below this share of its largest is rounding.
_ROUNDING = 1e-10
# The modes and the gradient take about so many passes, and a row's density as long as so many matrix operations.
_PASSES, _FLOPS_PER_ROW = 4, 400


@dataclass(eq=False)
class _Latest:
    """What the last evaluation found. The next starts from its modes."""

    modes: Modes | None = None
    curvature: Array | None = None


@dataclass(frozen=True, eq=False)
class MixedLikelihood(Likelihood):
    """Its blocks hold the rows of the structure's pieces, in the same order."""

    #: The likelihood without random effects, and how many coefficients that has.
    fixed: Likelihood
    size: int
    structure: Structure
    density: Density
    loadings: Loadings
    #: Of the quadrature, for each effect. 1 is Laplace's approximation.
    points: int = 1
    #: Whether the curvature only has to guide the search, and gives no errors.
    is_rough: bool = False
    #: A b at which the value is known, and that value.
    known: tuple[Array, float] | None = None
    latest: _Latest = field(default_factory=_Latest)

    information_name = "observed"

    @property
    def is_exact(self) -> bool:
        return False

    @property
    def fixed_part(self) -> Likelihood:
        return self.fixed

    @property
    def work(self) -> float:
        """Roughly the cost of one evaluation, in evaluations of a row's density."""
        rows, effects = sum(map(len, self.pieces)), len(self.loadings.order)
        return rows * (_PASSES * effects + self.points**effects) + self.structure.plan.dense_size**3 / _FLOPS_PER_ROW

    @property
    def link(self) -> Link:
        return self.fixed.link if isinstance(self.fixed, OrdinalLikelihood) else cast(Any, self.fixed).family.link

    @cached_property
    def pieces(self) -> list[Block]:
        return self.blocks.collect(lambda block: block)

    def split(self, coef: Array) -> tuple[Array, Density, Array]:
        """The coefficients of all the working columns, the density at its ancillary parameters, and λ."""
        end = len(coef) - self.loadings.size
        slopes = end - len(self.density.ancillary)
        return np.append(np.zeros(self.density.skipped), coef[:slopes]), self.density.at(coef[slopes:end]), coef[end:]

    def modes(self, coef: Array, earlier: Modes | None, tolerance: float | None = None) -> Modes | None:
        beta, density, values = self.split(coef)
        fixed = self.structure.each(lambda _, block: block.predictor(beta), self.pieces)
        return find_modes(self.structure, density, fixed, self.loadings.in_cells(values), earlier, tolerance)

    def exact_modes(self, coef: Array) -> Modes:
        """At a b that is known to be feasible."""
        modes = self.modes(coef, self.latest.modes, EXACT)
        assert modes is not None
        return modes

    def marginal(self, coef: Array, earlier: Modes | None, tolerance: float | None = None) -> Marginal | None:
        if np.abs(coef[-self.loadings.size :]).max() > _LARGEST or not (modes := self.modes(coef, earlier, tolerance)):
            return None
        designs = [block.design for block in self.pieces]
        return Marginal.at(self.structure, self.split(coef)[1], designs, modes, self.points)

    def _score(self, marginal: Marginal) -> Array:
        in_columns, in_ancillary = marginal.in_rows()
        return np.concatenate(
            [in_columns[self.density.skipped :], in_ancillary, self.loadings.gradient(marginal.in_loadings())]
        )

    def __call__(self, coef: Array, curvature: bool) -> Point:
        marginal = self.marginal(coef, self.latest.modes, EXACT if curvature else None)
        if marginal is not None:
            value, score = marginal.value, self._score(marginal)
            matrix = self._curvature(coef, marginal, score) if curvature else None
            if np.isfinite(value) and np.isfinite(score).all() and (matrix is None or np.isfinite(matrix).all()):
                self.latest.modes = marginal.modes
                if matrix is None:
                    return Point(coef, value, score)
                self.latest.curvature = matrix
                return Point(coef, value, score, _positive_definite(matrix))
        return Point(coef, -np.inf, np.zeros(len(coef)), np.eye(len(coef)) if curvature else None)

    def kernel(self, coef: Array, curvature: bool, block: Block) -> tuple[float, Array, Any]:
        raise NotImplementedError("A marginal likelihood is no sum over blocks of rows.")

    def _curvature(self, coef: Array, marginal: Marginal, score: Array) -> Array:
        """By formula for the slopes, of which there may be many, and by differences for the few other parameters."""
        matrix, skipped = np.zeros((len(coef), len(coef))), self.density.skipped
        slopes = len(coef) - self.loadings.size - len(self.density.ancillary)
        u = marginal.modes.u
        values = slopes * max(u.size * len(u), self.structure.largest_cell * marginal.nodes)
        has_formula = self.density.is_concave and marginal.expected.defect <= _LARGEST_DEFECT
        known = slopes if has_formula and values <= _MOST_VALUES else 0
        steps = np.full(len(coef), _DIFFERENCE)
        if known:
            matrix[:known, :known] = marginal.information(self.is_rough and self.points == 1)[skipped:, skipped:]
        else:
            gram, rows = self.blocks.sum(lambda block: (block.design.gram(None), len(block)))
            steps[:slopes] /= np.sqrt(gram.diagonal()[skipped:] / rows)
        steps[-self.loadings.size :] *= np.maximum(np.abs(coef[-self.loadings.size :]), _variance_unit(marginal.modes))
        for j in range(known, len(coef)):
            near = self.marginal(coef + steps[j] * (np.arange(len(coef)) == j), marginal.modes)
            matrix[j] = np.nan if near is None else (score - self._score(near)) / steps[j]
        matrix[:known, known:] = matrix[known:, :known].T
        return (matrix + matrix.T) / 2

    def rising_direction(self) -> Array | None:
        """One along which the last curvature is negative, as it is at a variance of 0 that should be larger."""
        assert self.latest.curvature is not None
        if not Cholesky(self.latest.curvature).damped:
            return None
        values, vectors, sizes = _spectrum(self.latest.curvature)
        return vectors[:, 0] / sizes if values[0] < -_RISING else None

    def off_stationary(self, start: Array, held: Array) -> Array:
        """A variance that is 0 in the whole model may not be so in a smaller one."""
        assert self.latest.modes is not None
        least = _OFF_ZERO * _variance_unit(self.latest.modes)
        is_variance = np.eye(len(self.loadings.order), dtype=bool)[self.loadings.is_free]
        if isinstance(self.density, NegativeBinomialDensity):
            is_variance = np.append(True, is_variance)
        is_variance = np.pad(is_variance, (len(start) - len(is_variance), 0))
        is_held = (np.abs(held) > _ROUNDING * np.abs(held).max(axis=1, keepdims=True)).any(axis=0)
        return np.where(is_variance & ~is_held & (np.abs(start) < least), least, start)

    def is_runaway(self, coef: Array) -> bool:
        """Whether the random effects are so large that nearly every row is fitted perfectly."""
        return bool(np.linalg.norm(coef[-self.loadings.size :]) > RUNAWAY)

    def log_likelihood(self, coef: Array) -> float:
        if self.known is not None and np.array_equal(self.known[0], coef):
            return self.known[1] + self.blocks.sum(self.density.constant)
        marginal = self.marginal(coef, self.latest.modes, EXACT)
        return -np.inf if marginal is None else marginal.value + self.blocks.sum(self.density.constant)

    def fixed_at(self, coef: Array) -> Likelihood:
        """The likelihood without random effects, at this θ."""
        return self._fixed_with(self.split(coef)[1])

    def _fixed_with(self, density: Density) -> Likelihood:
        if isinstance(density, NegativeBinomialDensity) and isinstance(self.fixed, GlmLikelihood):
            return replace(self.fixed, family=density.family)
        return self.fixed

    def given_effects(self, coef: Array) -> tuple[Likelihood, Array]:
        modes = self.exact_modes(coef)
        blocks = [
            replace(block, offset=rows.eta - rows.fixed + (0 if block.offset is None else block.offset))
            for block, rows in zip(self.pieces, modes.rows)
        ]
        return self.fixed_at(coef).on(MemorySource(blocks)), coef[: self.size]

    def leverages(self, coef: Array) -> list[Array]:
        """For each piece, the share of each row's variance that the modes take up, for one unit of its frequency."""
        modes = self.exact_modes(coef)
        spread = sandwiched(modes.loadings, modes.precision.factor.inverse())

        def part(cells: Cells, rows: RowTerms, block: Block) -> Array:
            return cells.quadratic(spread[..., cells.cells]) * rows.weight * block.precision

        return self.structure.each(part, modes.rows, self.pieces)

    def deviance(self, coef: Array) -> float:
        """From the same saturated model as without random effects."""
        fixed, own = self.fixed_at(coef), coef[: self.size]
        return fixed.deviance(own) + 2 * (fixed.log_likelihood(own) - self.log_likelihood(coef))

    def null_model(self, has_intercept: bool) -> tuple[Likelihood, Array]:
        return self._fixed_with(self.density).null_model(has_intercept)

    def embed(self, combinations: Array) -> Array:
        others = self.loadings.size + isinstance(self.density, NegativeBinomialDensity)
        return block_diag(self.fixed.embed(combinations), np.eye(others))


def _variance_unit(modes: Modes) -> float:
    """The λ at which a cell's rows outweigh the prior. Near 0, the curvature changes on this scale."""
    return 1 / np.sqrt(1 + np.abs(modes.information).mean(axis=-1).max())


def _spectrum(matrix: Array) -> tuple[Array, Array, Array]:
    sizes = np.sqrt(np.maximum(np.abs(matrix.diagonal()), TINY))
    return *np.linalg.eigh(matrix / sizes / sizes[:, None]), sizes


def _positive_definite(matrix: Array) -> Array:
    """The curvature with the absolute values of its eigenvalues, so that Newton's steps lead uphill."""
    if Cholesky(matrix).least_pivot > _FLATTEST:
        return matrix
    values, vectors, sizes = _spectrum(matrix)
    return (vectors * np.maximum(np.abs(values), _FLATTEST)) @ vectors.T * sizes * sizes[:, None]
