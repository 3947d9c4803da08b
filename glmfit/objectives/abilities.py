"""What a likelihood may offer beyond its value, score and curvature. Each ability is a class to inherit from.

A fit uses those that are there: without `Separable` no separation is decided, and without `WithRowScores` there are no
sandwich errors.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.gram import QuadraticForm
from glmfit.design.matrix import Design
from glmfit.design.source import Source
from glmfit.objectives.constraints import Constraints, Margins
from glmfit.objectives.likelihood import Likelihood
from glmfit.objectives.objective import Point

#: A linear predictor this far out has a logistic tail below rounding.
FAR = 60.0
#: The share of its size that a score residual may lose in `keeps_signs`. Any share below 1 keeps its sign; a half
#: leaves room for rounding.
LARGEST_LOSS = 0.5


class Shortcut(Protocol):
    """Firth's objective, by a way that suits one shape of data."""

    @property
    def has_cheap_score(self) -> bool:
        """Whether a search is faster if it seldom asks for the curvature."""

    def __call__(self, coef: Array, curvature: bool, strength: float) -> Point | None:
        """None leaves it to `jeffreys`, as where rounding would spoil the result."""


class Separable(Likelihood):
    """Its score is a sum of rows times residuals whose signs the outcomes fix, so separation can be decided."""

    @abstractmethod
    def constraints(self, coef: Array, block: Block) -> Constraints: ...

    @abstractmethod
    def keeps_signs(self, coef: Array, step: Array, block: Block) -> bool:
        """Whether every score residual, linearised along the Newton step, keeps at least half its size."""

    @abstractmethod
    def row_information(self, coef: Array, block: Block) -> Array:
        """How much each row weighs in the information: a GLM's working weights, or their like."""

    def limit(self, coef: Array, direction: Array, margins: Margins, overlapping: Source[Block]) -> tuple[Self, Array]:
        """A likelihood and a shift of b under which the separated rows are fitted perfectly.

        `overlapping` has the rows without any separated constraint.
        """

        def least(block: Block) -> float:
            found = margins(self.constraints(coef, block))
            return float(found[found > 0].min(initial=np.inf))

        return self, direction * FAR / min(self.blocks.collect(least))


class WithJeffreys(Likelihood):
    """Firth's penalty can be added to it."""

    @abstractmethod
    def jeffreys(self, coef: Array, covariance: Array, curvature: bool) -> tuple[Array, Array | None]:
        """The gradient of ½ log det I and, if `curvature`, an approximation to minus its second derivative."""

    def firth_shortcut(self, block: Block) -> Shortcut | None:
        """A much faster way than `jeffreys` for these rows, which are all that the likelihood has, if there is one."""
        return None

    @cached_property
    def shortcut(self) -> Shortcut | None:
        """With several blocks the time goes to the rows, and no shortcut would save much."""
        return None if (block := self.blocks.single()) is None else self.firth_shortcut(block)

    def __getstate__(self) -> dict[str, object]:
        """A shortcut can be large, and is soon made again."""
        return {name: value for name, value in vars(self).items() if name != "shortcut"}

    def recoded_information(self, coef: Array) -> tuple[Cholesky, Array] | None:
        """The information, better conditioned but with the same determinant, and a covariance for `jeffreys`."""
        return None


class WithMeans(Likelihood):
    """It fits a mean to each row, which an intercept can move."""

    @abstractmethod
    def residual_totals(self, coef: Array, block: Block) -> tuple[Array, Array]:
        """For each linear predictor, the outcomes' total less the fitted means', and minus its gradient in b."""


class WithRowScores(Likelihood):
    """Its score is a sum over independent rows, as a sandwich needs."""

    @abstractmethod
    def row_scores(self, coef: Array, block: Block) -> tuple[Design, Array]:
        """A design S and numbers r such that row i adds r[i] × S[i] to the score."""

    @abstractmethod
    def information_terms(self, coef: Array, block: Block) -> Iterator[tuple[Design, Array]]:
        """Designs Z and weights w, such that row i adds w[i] × Z[i]'Z[i] of each to the information.

        A weight may be negative. Only the sum over a whole cluster need be its information.
        """

    def whole(self, chunks: Source[Block]) -> Source[Block]:
        """The rows in as few blocks as this likelihood can take, given the frame's chunks."""
        return chunks


class WithLeverages(WithRowScores):
    """Each row has one linear predictor and one variance, as in a GLM."""

    @property
    @abstractmethod
    def estimates_dispersion(self) -> bool: ...

    @abstractmethod
    def pearson(self, coef: Array) -> float:
        """Pearson's χ²."""

    @abstractmethod
    def leverages(self, coef: Array, covariance: QuadraticForm, block: Block) -> Array:
        """Each row's hat value, for one unit of its frequency weight. The covariance is the inverse information."""

    @abstractmethod
    def with_penalty_in_scores(self, covariance: QuadraticForm) -> Self:
        """The likelihood whose row scores include each row's share of Firth's penalty."""


class WithNuisance(Likelihood):
    """It has parameters of its own, which are fitted in turn with the coefficients."""

    @abstractmethod
    def with_nuisance_updated(self, coef: Array, is_stuck: bool) -> Self | None:
        """The likelihood with those parameters fitted anew at b, or None when they have settled."""

    def rows_on_boundary(self, coef: Array) -> int:
        """How many rows the maximum puts at the edge of their mean's range."""
        return 0
