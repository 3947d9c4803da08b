"""The keyword options that the models share, checked once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from glmfit.api.base import BaseFit
from glmfit.covariance.choice import KINDS
from glmfit.covariance.covariance import CLUSTER_KINDS
from glmfit.errors import choose
from glmfit.families import Family
from glmfit.families.power import Poisson
from glmfit.formula.sampling import CLUSTER_ROLES
from glmfit.formula.survey import Survey
from glmfit.typing import Bread, ClusterOption, Correlation, FirthOption, Level, Missing, PerRow, SolverName, Vcov

#: The options that a survey's design leaves no room for, and what to do instead.
_NOT_WITH_SURVEY = {
    "prob_weights": "Give the weights as Survey(weights=...)",
    "freq_weights": "Give each sampled unit a row of its own",
    "correlation": "The design's errors allow for any correlation within its units, so leave it out",
    "time": "Leave it out",
    "cluster": "Give the clusters as Survey(psu=...)",
    "vcov": "The design gives the errors, so leave it out",
}


_PER_ROW = ("trials", "freq_weights", "var_weights", "prob_weights", "offset", "exposure", "time", "survey", "subset")

#: Starting coefficients: in order, by name, or those of an earlier fit.
Start: TypeAlias = ArrayLike | Mapping[str, float] | pd.Series | BaseFit


def check_survey(survey: Any, options: Mapping[str, Any]) -> None:
    if not isinstance(survey, Survey):
        raise TypeError("survey= takes a design, such as glmfit.Survey(weights='w', strata='s', psu='p').")
    for name, remedy in _NOT_WITH_SURVEY.items():
        if options.get(name) is not None:
            raise ValueError(f"{name}= does not go with survey=. {remedy}.")
    if survey.replicates is not None and options.get("bread") is not None:
        raise ValueError("Errors from replicate weights are no sandwich, so leave out bread=.")


@dataclass(frozen=True, eq=False)
class Options:
    """`logit` explains each. The defaults here serve the models that lack an option."""

    event: Level | None = None
    trials: PerRow | None = None
    freq_weights: PerRow | None = None
    var_weights: PerRow | None = None
    prob_weights: PerRow | None = None
    offset: PerRow | None = None
    exposure: PerRow | None = None
    vcov: Vcov | None = None
    bread: Bread | None = None
    cluster: ClusterOption | None = None
    correlation: Correlation | None = None
    time: PerRow | None = None
    firth: FirthOption = "auto"
    survey: Survey | None = None
    subset: PerRow | None = None
    missing: Missing = "drop"
    solver: SolverName = "irls"
    start: Start | None = None
    max_iter: int | None = None
    tol: float | None = None
    quadrature: int | None = None
    bias_correction: bool | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """The options among a call's `locals()`, so that none in its signature can be forgotten."""
        return cls(**{name: _unwrapped(arguments[name]) for name in _NAMES if name in arguments})

    def __post_init__(self) -> None:
        choose("vcov", self.vcov, (None, *KINDS))
        choose("firth", self.firth, get_args(FirthOption))
        choose("bias_correction", self.bias_correction, (None, True, False))
        choose("solver", self.solver, get_args(SolverName))
        if self.max_iter is not None and not (isinstance(self.max_iter, Integral) and self.max_iter >= 1):
            raise ValueError(f"max_iter={self.max_iter!r} must be a whole number, 1 or more.")
        if self.quadrature is not None and not (type(self.quadrature) is int and self.quadrature >= 1):
            raise ValueError(f"quadrature={self.quadrature!r} must be a whole number of points, 1 or more.")
        if self.tol is not None and not (isinstance(self.tol, Real) and 0 < self.tol < 1):
            raise ValueError(f"tol={self.tol!r} must lie between 0 and 1. The default is 1e-16.")
        choose("bread", self.bread, (None, *get_args(Bread)))
        if self.survey is not None:
            check_survey(self.survey, vars(self))
        if self.cluster is None and self.vcov in CLUSTER_KINDS:
            raise ValueError(
                f"vcov={self.vcov!r} is for clustered rows. Give cluster=, or use vcov='HC{self.vcov[-1]}'."
            )
        if self.cluster is not None and self.vcov not in (None, "HC1", *CLUSTER_KINDS):
            raise ValueError(f"With cluster=, vcov={self.vcov!r} does not apply. Leave it out, or use 'CR0' to 'CR3'.")
        if self.vcov in ("CR2", "CR3") and len(self._clusters()) == 2:
            raise ValueError(f"vcov={self.vcov!r} is for one way of clustering. For two, use 'CR1'.")
        if self.prob_weights is not None and self.vcov in ("fisher", "observed"):
            raise ValueError(f"Sampling weights need sandwich errors, so leave out vcov={self.vcov!r}.")
        if self.correlation is not None or self.time is not None:
            self._check_gee()

    def _check_gee(self) -> None:
        choose("correlation", self.correlation, (None, *get_args(Correlation)))
        asked, needs_time = f"correlation={self.correlation!r}", self.correlation in ("ar1", "unstructured")
        if self.time is not None and not needs_time:
            raise ValueError("time= belongs to correlation='ar1' or 'unstructured'. Choose one, or leave it out.")
        if self.cluster is None:
            raise ValueError(f"{asked} holds within clusters. Name them with cluster=.")
        if len(self._clusters()) == 2:
            raise ValueError(f"{asked} is for one way of clustering. Give cluster= one column, or a crossing 'a:b'.")
        if needs_time and self.time is None:
            raise ValueError(f"{asked} needs each row's time, as the order of the rows is not used. Give time=.")
        if self.correlation != "independence" and self.bread == "observed":
            raise ValueError(f"With {asked} there is no likelihood, and so no observed information. Leave out bread=.")
        if self.correlation != "independence" and self.solver != "irls":
            raise ValueError(f"With {asked} there is no likelihood for solver={self.solver!r} to climb. Leave it out.")

    def is_ppml(self, family: Family) -> bool:
        """Poisson's estimates need only the right mean, so with a sandwich the outcomes need not be whole."""
        is_sampled = any(option is not None for option in (self.cluster, self.prob_weights, self.survey))
        return isinstance(family, Poisson) and (is_sampled or self.vcov not in (None, "fisher", "observed"))

    def per_row(self) -> dict[str, Any]:
        """The options that give a value for each row, by role. A Survey stands for all its own."""
        return {role: getattr(self, role) for role in _PER_ROW} | dict(zip(CLUSTER_ROLES, self._clusters()))

    def _clusters(self) -> list[Any]:
        cluster: Any = self.cluster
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


def _unwrapped(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
