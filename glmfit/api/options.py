"""The keyword options that the models share, checked once."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, TypedDict

import numpy as np

from glmfit.covariance.choice import KINDS
from glmfit.errors import choose, listing, plain, suggestion
from glmfit.formula.sampling import CLUSTER_ROLES

SOLVERS = ("irls", "lbfgs", "bfgs", "cg", "gd", "sgd")

_WEIGHTS = (
    "weights= is ambiguous, and each kind gives other standard errors. Use freq_weights= if a row stands for several "
    "identical rows, prob_weights= for sampling or inverse-probability weights, or var_weights= if a row is an "
    "average with smaller variance (R's weights= in glm)."
)


class Keywords(TypedDict, total=False):
    """For editors and type checkers; `Options` has the defaults."""

    event: Any
    trials: Any
    freq_weights: Any
    var_weights: Any
    prob_weights: Any
    offset: Any
    exposure: Any
    vcov: str
    cluster: Any
    firth: bool | Literal["auto"]
    missing: str
    solver: str
    start: Any
    max_iter: int
    tol: float


@dataclass(frozen=True, eq=False)
class Options:
    event: Any = None
    trials: Any = None
    freq_weights: Any = None
    var_weights: Any = None
    prob_weights: Any = None
    offset: Any = None
    exposure: Any = None
    #: None leaves the choice to the model.
    vcov: str | None = None
    cluster: Any = None
    firth: bool | str = "auto"
    missing: str = "drop"
    solver: str = "irls"
    start: Any = None
    max_iter: int | None = None
    tol: float | None = None

    @classmethod
    def read(cls, call: str, given: Mapping[str, Any], without: Collection[str] = ()) -> "Options":
        """`without` names the options that have no meaning for this model."""
        for name in given:
            if name == "weights":
                raise TypeError(_WEIGHTS)
            if name not in _NAMES or name in without:
                known = [option for option in _NAMES if option not in without]
                raise TypeError(
                    f"{call}() has no option {name!r}.{suggestion(name, known)} It takes {listing(known, 20)}."
                )
        return cls(**{name: plain(value) if np.isscalar(value) else value for name, value in given.items()})

    def __post_init__(self) -> None:
        choose("vcov", self.vcov, (None, *KINDS))
        choose("firth", self.firth, ("auto", True, False))
        choose("solver", self.solver, SOLVERS)
        if self.max_iter is not None and not (isinstance(self.max_iter, Integral) and self.max_iter >= 1):
            raise ValueError(f"max_iter={self.max_iter!r} must be a whole number, 1 or more.")
        if self.tol is not None and not (isinstance(self.tol, Real) and 0 < self.tol < 1):
            raise ValueError(f"tol={self.tol!r} must lie between 0 and 1. The default is 1e-16.")
        if self.cluster is not None and self.vcov not in (None, "HC1"):
            raise ValueError(f"cluster= gives its own sandwich errors, so leave out vcov={self.vcov!r}.")
        if self.prob_weights is not None and self.vcov in ("fisher", "observed"):
            raise ValueError(f"Sampling weights need sandwich errors, so leave out vcov={self.vcov!r}.")

    def per_row(self) -> dict[str, Any]:
        """The options that give a value for each row, by role."""
        roles = ("trials", "freq_weights", "var_weights", "prob_weights", "offset", "exposure")
        return {role: getattr(self, role) for role in roles} | dict(zip(CLUSTER_ROLES, self._clusters()))

    def _clusters(self) -> list[Any]:
        cluster = self.cluster
        if hasattr(cluster, "columns") and hasattr(cluster, "iloc"):
            ways = [cluster.iloc[:, j] for j in range(cluster.shape[1])]
        elif getattr(cluster, "ndim", 1) == 2:
            ways = list(cluster.T)
        elif isinstance(cluster, list | tuple) and (
            len(cluster) <= 3 or (hasattr(cluster[0], "shape") and cluster[0].shape)
        ):
            ways = list(cluster)
        else:
            ways = [cluster]
        if not 1 <= len(ways) <= 2:
            raise ValueError(f"cluster= takes one column or two, but got {len(ways)}.")
        return ways


_NAMES = [field.name for field in fields(Options)]
