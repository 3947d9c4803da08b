"""Maximum: a Problem, the objective that was maximised for it, and where that ended."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmfit.arrays import Array
from glmfit.design.basis import Basis
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.fitting.flic import Flic
from glmfit.fitting.settings import FitSettings
from glmfit.models.problem import Problem
from glmfit.objectives.likelihood import Likelihood
from glmfit.objectives.wrappers import Limit, Plain
from glmfit.separation.cone import Cone
from glmfit.separation.rows import Marked
from glmfit.solvers.newton import Solution


@dataclass(frozen=True, eq=False)
class Maximum:
    #: In the working columns that the solution belongs to.
    problem: Problem
    settings: FitSettings
    #: The likelihood: plain, penalised, or at its limit under separation.
    objective: Plain
    solution: Solution
    #: Under separation: the cone of separating directions, and which rows they separate.
    cone: Cone | None = None
    marked: Source[Marked] | None = None
    #: The move of the intercept that matches the outcome's mean.
    flic: Flic | None = None
    #: What has been added to b to undo case-control sampling.
    sampling_shift: Array | float = 0.0

    @cached_property
    def likelihood(self) -> Likelihood:
        """On all the rows, with its nuisance parameters as fitted."""
        return self.objective.likelihood.on(self.problem.likelihood.blocks)

    @cached_property
    def finite_points(self) -> dict[float, Solution]:
        """A cache of points on the way to a limit, by how far below it they may be."""
        return {}

    @property
    def basis(self) -> Basis:
        return self.problem.working.basis

    @property
    def shift(self) -> Array:
        """The reported b less the solution's."""
        return self._mean_shift + self.sampling_shift

    @property
    def _mean_shift(self) -> Array:
        return np.zeros_like(self.problem.start) if self.flic is None else self.flic.shift

    @property
    def values(self) -> Array:
        """The coefficients of the design's own columns. They are finite, even at a limit."""
        return self.problem.expand(self.solution.coef + self.shift)

    def fitted_point(self) -> tuple[Likelihood, Array]:
        """The likelihood without any penalty, and the b at which it describes the rows as they are fitted."""
        objective, coef = self.objective, self.solution.coef + self._mean_shift
        return objective.likelihood, coef + objective.shift if isinstance(objective, Limit) else coef

    @cached_property
    def functionals(self) -> Array:
        """The row t for each reported coefficient, such that it equals t @ b."""
        return self.problem.expand(np.eye(len(self.solution.coef))).T

    def on(self, blocks: Source[Block]) -> "Maximum":
        """With the same rows, in the design's columns, read from another source. It must not be a limit."""
        working = replace(self.problem.working, blocks=blocks)
        problem = replace(self.problem, working=working, likelihood=self.problem.likelihood.on(working.rebased))
        objective = replace(self.objective, likelihood=self.objective.likelihood.on(working.rebased))
        return replace(self, problem=problem, objective=objective)

    def trimmed(self) -> "Maximum":
        """Without the large things that only the search needed."""
        if not self.problem.working.curvature_cost and self.cone is None and self.settings.start is None:
            # A small fit has none.
            return self
        working = replace(self.problem.working, pilot=None, gram=np.zeros((0, 0)))
        problem = replace(self.problem, working=working, curvature=None)
        return replace(self, problem=problem, settings=replace(self.settings, start=None), cone=None)
