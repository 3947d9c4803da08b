"""Covariance: what every estimator of errors gives, and the FittedPoint that it is given."""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.jacobian import Jacobian
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.source import Source
from glmfit.formula.sampling import SamplingDesign
from glmfit.objectives.abilities import WithRowScores
from glmfit.objectives.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class Covariance:
    #: The covariance is R'R. Products with R lose half as many digits as those with the matrix itself.
    root: Array
    #: A key of `ESTIMATORS`.
    kind: str
    description: str
    #: Degrees of freedom for t and F; inf for z and χ².
    df: float = np.inf
    dispersion: float = 1.0
    #: Directions along which the scores cannot vary, so that a sandwich gives them no variance.
    null_space: Array | None = None

    @property
    def is_robust(self) -> bool:
        return self.kind not in ("fisher", "observed")

    @property
    def most_constraints(self) -> float:
        """Few clusters cannot support a joint test of many constraints."""
        return self.df if self.kind == "cluster" else np.inf

    def errors(self, jacobian: Array) -> Array:
        """The standard error of each row's quantity, by the delta method."""
        return np.linalg.norm(jacobian @ self.root.T, axis=-1)

    def df_of(self, jacobian: Jacobian) -> Array:
        """The degrees of freedom of each row's quantity."""
        return np.broadcast_to(self.df, jacobian.size)


@dataclass(frozen=True, eq=False)
class FittedPoint:
    """A likelihood at its maximum, and how its rows were sampled."""

    likelihood: Likelihood
    coef: Array
    information: Cholesky
    sampling: SamplingDesign
    nobs: int
    #: The likelihood's rows in as few blocks as there can be, if that is fewer than its own.
    chunks: Source[Block] | None = None
    dispersion: float = 1.0
    #: The degrees of freedom of the dispersion, where it is estimated.
    df: float = np.inf
    #: b is this many equal parts, each fitted apart.
    separate_fits: int = 1

    @property
    def with_scores(self) -> WithRowScores:
        if not isinstance(self.likelihood, WithRowScores):
            raise ValueError("This model has no score for each row, so it has no robust or clustered errors.")
        return self.likelihood
