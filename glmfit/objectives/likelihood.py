"""Objective: coefficients → value, score and curvature. A Likelihood sums a kernel over the blocks of a Source."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.matrix import Design
from glmfit.design.source import Source

#: For a block of constraints, how far beyond the boundary each lies along the separating direction; 0 for the rest.
Margins = Callable[["Constraints"], Array]

# A linear predictor this far out has a logistic tail below rounding.
FAR = 60.0


@dataclass(frozen=True, eq=False, slots=True)
class Point:
    coef: Array
    #: To be maximised; −inf where b is not feasible.
    value: float
    score: Array
    #: Minus the second derivative, or a positive-definite stand-in. None unless it was asked for.
    curvature: Array | None = None
    #: The factor of the Fisher information, where that is not the curvature.
    information: Cholesky | None = None


class Objective(Protocol):
    @property
    def scale(self) -> float:
        """The size of the problem in units of the value. Tolerances are relative to it."""

    @property
    def curvature_cost(self) -> float:
        """How many evaluations without the curvature cost as much as forming it. 0 on small data."""

    @property
    def is_exact(self) -> bool:
        """Whether the curvature is the true second derivative."""

    def __call__(self, coef: Array, curvature: bool) -> Point: ...


@dataclass(frozen=True, eq=False, slots=True)
class Constraints:
    """What a direction d must satisfy if the likelihood is never to fall along it.

    Each row x of the design needs side × x·d ≥ 0, or x·d = 0 where its side is 0. The score is Σ score residual × x,
    and a score residual has the sign of its side.
    """

    design: Design
    sides: Array
    residuals: Array
    #: Positive weights for the rows with side 0.
    weights: Array | None
    #: The block that they come from, and the row or rows in it behind each (None where they are its rows).
    block: Block
    owners: Array | None = None

    def rows_behind(self, chosen: Array) -> Array:
        """Which of the block's rows have any of the chosen constraints."""
        if self.owners is None:
            return chosen
        return np.bincount(self.owners[..., chosen].ravel(), minlength=len(self.block)) > 0


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """A log-likelihood in the coefficients b of the working columns."""

    blocks: Source[Block]
    scale: float
    curvature_cost: float

    #: Which information the curvature is.
    information_name = "Fisher"

    @property
    def is_exact(self) -> bool:
        return True

    @property
    def separate_fits(self) -> int:
        """b may be this many equal parts, each with a likelihood of its own on the same rows."""
        return 1

    @property
    def is_bounded(self) -> bool:
        """Whether the maximum may lie where a mean reaches the edge of its range."""
        return False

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
    def row_scores(self, coef: Array, block: Block) -> tuple[Design, Array]:
        """A design S and numbers r such that row i adds r[i] × S[i] to the score."""

    @abstractmethod
    def constraints(self, coef: Array, block: Block) -> Constraints: ...

    @abstractmethod
    def keeps_signs(self, coef: Array, step: Array, block: Block) -> bool:
        """Whether every score residual, linearised along the Newton step, keeps at least half its size."""

    @abstractmethod
    def null_model(self, has_intercept: bool) -> tuple["Likelihood", Array]:
        """The likelihood without predictors, and a start for it."""

    @abstractmethod
    def row_information(self, coef: Array, block: Block) -> Array:
        """How much each row weighs in the information: a GLM's working weights, or their like."""

    def log_likelihood(self, coef: Array) -> float:
        """With all its constants."""
        return self(coef, False).value

    def deviance(self, coef: Array) -> float:
        return -2 * self.log_likelihood(coef)

    def jeffreys(self, coef: Array, covariance: Array, curvature: bool) -> tuple[Array, Array | None]:
        """The gradient of ½ log det I, and a stand-in for minus its second derivative."""
        raise NotImplementedError

    def recoded_information(self, coef: Array) -> tuple[Cholesky, Array] | None:
        """The information, better conditioned but with the same determinant, and a covariance for `jeffreys`."""
        return None

    def residual_totals(self, coef: Array, block: Block) -> tuple[Array, Array]:
        """For each linear predictor, the outcomes' total less the fitted means', and minus its gradient in b."""
        raise NotImplementedError

    def with_nuisance_updated(self, coef: Array, is_stuck: bool) -> Self | None:
        """The likelihood with its own constants fitted anew at b, or None when they have settled."""
        return None

    def limit(self, coef: Array, direction: Array, margins: Margins, overlapping: Source[Block]) -> tuple[Self, Array]:
        """A likelihood and a shift of b under which the separated rows are fitted perfectly.

        `overlapping` has the rows without any separated constraint.
        """

        def least(block: Block) -> float:
            found = margins(self.constraints(coef, block))
            return float(found[found > 0].min(initial=np.inf))

        return self, direction * FAR / min(self.blocks.collect(least))

    def embed(self, recipes: Array) -> Array:
        """Rows that span the b of a smaller model, whose columns are these combinations of the working columns."""
        return recipes

    def whole(self, chunks: Source[Block]) -> Source[Block]:
        """The rows in as few blocks as this likelihood can take, given the frame's chunks."""
        return chunks

    def on(self, blocks: Source[Block]) -> Self:
        return replace(self, blocks=blocks)


def without_predictors(has_intercept: bool, block: Block) -> Block:
    return replace(block, design=Design.of(np.ones((int(has_intercept), len(block)))))
