"""Which coefficients get profile intervals and tests, and which Wald's."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from glmfit.arrays import Array
from glmfit.errors import choose
from glmfit.hypotheses.restricted import require_likelihood
from glmfit.inference.model import Model
from glmfit.models.kind import Ability

#: A Firth fit profiles all its coefficients by default up to this many rows × coefficients², ...
PROFILE_ALL_UP_TO = 5e7
#: ... and its separated ones up to this many rows × coefficients × separated coefficients, while the same product
#: for the separated rows, which make a profile slow to find, stays within the first limit.
PROFILE_SEPARATED_UP_TO = 2e10
# With random effects, a row costs about this many times as much.
_MIXED_COST = 100


@dataclass(frozen=True, eq=False)
class IntervalMethod:
    #: For each coefficient, whether it is profiled.
    profiled: Array
    #: "all"; the "separated" ones of a large Firth fit; the "infinite" ones; "none"; or none as it is "too large".
    scope: Literal["all", "separated", "infinite", "none", "too large"]

    def joint_test(self, model: Model) -> str:
        """The test of several coefficients that agrees with these intervals."""
        return "lr" if self.profiled[np.isfinite(model.coefficients.params)].all() and not model.is_limit else "wald"


def choose_method(model: Model, ci: str | None) -> IntervalMethod:
    choose("ci", ci, (None, "wald", "profile"))
    params, rank = model.coefficients.params, model.coefficients.rank
    finite, infinite, none = np.isfinite(params), np.isinf(params), np.zeros(len(params), bool)
    # A file of version 1 has no limits for infinite estimates, and a perfect fit has no scale for them.
    infinite &= model.covariance.dispersion > 0 and (model.rows is not None or _has_limits(model, infinite))
    if ci == "profile":
        require_likelihood(model, "A profile interval", "ci='wald'")
        return IntervalMethod(finite | infinite, "all")
    needs_profile = model.can(Ability.LIKELIHOOD) and (model.is_firth or infinite.any())
    if ci == "wald" or model.covariance.is_robust or model.estimation.no_inference or not needs_profile:
        return IntervalMethod(none, "none")

    observations, in_separation = model.estimation.observations
    # Factoring the information costs as much as p² further rows.
    rows = (observations + rank**2) * (_MIXED_COST if model.spec.random else 1)
    if model.is_firth and rows * rank**2 <= PROFILE_ALL_UP_TO:
        return IntervalMethod(finite, "all")
    separated = model.separation.undetermined.any(axis=0) & finite if model.is_firth else infinite
    work = rank * separated.sum()
    if not work or rows * work > PROFILE_SEPARATED_UP_TO or in_separation * work > PROFILE_ALL_UP_TO:
        return IntervalMethod(none, "too large")
    return IntervalMethod(separated, "separated" if model.is_firth else "infinite")


def _has_limits(model: Model, chosen: Array) -> bool:
    return any(chosen[j] for profiled, _ in model.results.profile_limits for j, _ in profiled)
