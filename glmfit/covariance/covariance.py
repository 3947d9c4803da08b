"""Covariance: what every estimator of errors gives, and the FittedPoint that it is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.jacobian import Jacobian
from glmfit.covariance.satterthwaite import DegreesOfFreedom
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.source import Source
from glmfit.design.threads import numerical
from glmfit.formula.sampling import SamplingDesign
from glmfit.objectives.abilities import WithRowScores
from glmfit.objectives.likelihood import Likelihood

CLUSTER_KINDS = ("CR0", "CR1", "CR2", "CR3")
# Rows of a Jacobian are made in batches of about this many numbers, which suit the cache.
_BATCH_VALUES = 50_000


@dataclass(frozen=True, eq=False)
class Covariance:
    #: The covariance is R'R. Products with R lose half as many digits as those with the matrix itself.
    root: Array
    #: A key of `ESTIMATORS`.
    kind: str
    description: str
    #: Degrees of freedom for t and F; inf for z and χ². With clusters it is their number less one.
    df: float = np.inf
    dispersion: float = 1.0
    #: Directions along which the scores cannot vary, so that a sandwich gives them no variance.
    null_space: Array | None = None
    #: For CR2, which gives each estimate degrees of freedom of its own.
    satterthwaite: DegreesOfFreedom | None = None
    #: As the user named it, for a refit.
    bread: str | None = None
    #: Times the first rows of `root`, it gives the deviation of each unit or replicate of a survey. It is not saved.
    by_unit: Array | None = None
    #: What the user must be told of these errors.
    caution: str = ""

    @classmethod
    def none(cls, size: int, dispersion: float = 1.0) -> "Covariance":
        """For coefficients that have been shrunk, and so have no standard errors."""
        return cls(np.full((1, size), np.nan), "fisher", "No standard errors", dispersion=dispersion)

    def blanked(self) -> "Covariance":
        """With every error NaN, for a fit at which they do not hold."""
        return replace(self, root=self.root * np.nan, null_space=None, satterthwaite=None)

    @property
    def is_bias_reduced(self) -> bool:
        return self.kind in ("CR2", "CR3")

    @property
    def is_robust(self) -> bool:
        return self.kind not in ("fisher", "observed")

    @property
    def most_constraints(self) -> float:
        """Few clusters cannot support a joint test of many constraints."""
        return self.df if self.kind in (*CLUSTER_KINDS, "survey") else np.inf

    def errors(self, jacobian: Array) -> Array:
        """The standard error of each row's quantity, by the delta method."""
        return np.linalg.norm(jacobian @ self.root.T, axis=-1)

    @numerical
    def df_of(self, jacobian: Jacobian) -> Array:
        """The degrees of freedom of each row's quantity."""
        if self.satterthwaite is None or not jacobian.size:
            return np.broadcast_to(self.df, jacobian.size)
        # A row without a gradient has no variance for them to matter to.
        return np.fmin(self.in_batches(self.satterthwaite.of_each, jacobian), self.most_df)

    @numerical
    def in_batches(self, function: Callable[[Array], Array], jacobian: Jacobian) -> Array:
        """A number for each row of the Jacobian, from a function of some of its rows."""
        step = max(_BATCH_VALUES // self.root.shape[1], 1)
        batches = np.split(np.arange(jacobian.size), range(step, jacobian.size, step))
        return np.concatenate([function(jacobian.rows(batch)) for batch in batches])

    @property
    def df_name(self) -> str:
        """Whose degrees of freedom these are, if each estimate has its own."""
        return "" if self.satterthwaite is None else "Satterthwaite's"

    def deciding_columns(self, rows: Array) -> Array:
        """The part of a Jacobian that shows which of its rows follow from others."""
        return rows

    @property
    def most_df(self) -> float:
        """CR2's scores need not add up to 0, so each cluster can give one."""
        return self.df + 1

    def mapped(self, linear: Callable[[Array], Array]) -> "Covariance":
        """The covariance after a linear map of the coefficients, along the last axis."""

        def apply(rows: Array) -> Array:
            # In a fixed memory order, so that a loaded model sums its errors in the same way.
            return np.ascontiguousarray(linear(rows))

        degrees = self.satterthwaite and replace(self.satterthwaite, model_root=apply(self.satterthwaite.model_root))
        null_space = None if self.null_space is None else apply(self.null_space)
        return replace(self, root=apply(self.root), null_space=null_space, satterthwaite=degrees)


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
    #: What a sandwich has on either side of its meat, if that is not `information`.
    bread: Cholesky | None = None
    #: Parameters that were fitted beside b, as far as the small-sample factors of HC1 and CR1 count them.
    other_parameters: int = 0

    @property
    def parameters(self) -> int:
        return len(self.coef) + self.other_parameters

    @property
    def with_scores(self) -> WithRowScores:
        if not isinstance(self.likelihood, WithRowScores):
            raise ValueError("This model has no score for each row, so it has no robust or clustered errors.")
        return self.likelihood
