"""Likelihood: an Objective that sums a kernel over the blocks of a Source."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.matrix import Design
from glmfit.design.source import Source
from glmfit.objectives.objective import Point


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """A log-likelihood in the coefficients b of the working columns."""

    blocks: Source[Block]
    #: As in `Objective`.
    scale: float
    curvature_cost: float

    #: Which information the curvature is.
    information_name = "Fisher"

    @property
    def is_exact(self) -> bool:
        return True

    @property
    def is_bounded(self) -> bool:
        """Whether the maximum may lie where a mean reaches the edge of its range."""
        return False

    @property
    def fixed_part(self) -> "Likelihood":
        """The likelihood without any random effects."""
        return self

    def off_stationary(self, start: Array, held: Array) -> Array:
        """A start with the same `held @ b`, away from points where the score is 0 by symmetry alone."""
        return start

    def given_effects(self, coef: Array) -> tuple["Likelihood", Array]:
        """The likelihood of independent rows with any random effects held at their modes, and its own b."""
        return self, coef

    @abstractmethod
    def kernel(self, coef: Array, curvature: bool, block: Block) -> tuple[float, Array, Any]:
        """One block's value, score and curvature (or None)."""

    def assemble(self, sums: Any) -> Array:
        """The curvature, from the sums of the kernel's pieces of it."""
        return sums

    def __call__(self, coef: Array, curvature: bool) -> Point:
        value, score, sums = self.blocks.sum(lambda block: self.kernel(coef, curvature, block))
        matrix = self.assemble(sums) if curvature else None
        return Point(coef, float(value) if np.isfinite(value) and np.isfinite(score).all() else -np.inf, score, matrix)

    def observed_information(self, coef: Array) -> Array:
        matrix = self(coef, True).curvature
        assert matrix is not None
        return matrix

    @abstractmethod
    def null_model(self, has_intercept: bool) -> tuple["Likelihood", Array]:
        """The likelihood without predictors, and a start for it."""

    def log_likelihood(self, coef: Array) -> float:
        """With all its constants."""
        return self(coef, False).value

    def deviance(self, coef: Array) -> float:
        return -2 * self.log_likelihood(coef)

    def embed(self, combinations: Array) -> Array:
        """Rows that span the b of a smaller model, whose columns are these combinations of the working columns."""
        return combinations

    def on(self, blocks: Source[Block]) -> Self:
        return replace(self, blocks=blocks)


def without_predictors(has_intercept: bool, block: Block) -> Block:
    return replace(block, design=Design.of(np.ones((int(has_intercept), len(block)))))
