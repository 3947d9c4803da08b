"""The analytical correction of incidental-parameter bias (Fernández-Val and Weidner 2016), for exogenous columns."""

import numpy as np

from glmfit.arrays import Array, weight_of
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.errors import DataError
from glmfit.families import Binomial, Family
from glmfit.formula.spec import Spec
from glmfit.models.absorbed.dummies import Dummies
from glmfit.models.absorbed.likelihood import AbsorbedLikelihood

#: The correction removes the bias of order 1/T. With fewer trials in the average group, what is left is as large.
FEWEST_TRIALS = 4
# An effect with a larger variance belongs to a group that is fitted perfectly. That group has no say in the
# estimates, and so none in their bias, though the expansion would give it a large one.
_UNINFORMED = 1e5
_UNCORRECTED = "pass bias_correction=False for the uncorrected estimates, which are too far from 0 in short groups"


def is_due(asked: bool | None, family: Family, spec: Spec) -> bool:
    """Whether to correct. Refuses where a correction is wanted but not defined."""
    if not isinstance(family, Binomial) or family.estimates_dispersion:
        if asked:
            raise ValueError(f"bias_correction= is for the binomial family, and not the {family.name}. Leave it out.")
        return False
    if asked is False:
        return False
    if family.link.limits != family.mean_range:
        raise ValueError(
            f"The correction of incidental-parameter bias is not defined for the {family.link.name} link. "
            "Use the logit or probit link, or pass bias_correction=False."
        )
    if spec.sampling.is_weighted:
        raise ValueError(
            "The correction of incidental-parameter bias is not defined with prob_weights=. "
            f"Use glmfit.conditional_logit, or {_UNCORRECTED}."
        )
    return True


def require_long_groups(block: Block, dummies: Dummies, names: list[str]) -> None:
    largest = dummies.needed[0]
    if (trials := weight_of(len(block), block.weights) / dummies.used[largest]) < FEWEST_TRIALS:
        raise DataError(
            f"The groups of {names[largest]} whose outcome varies have {trials:.3g} observations on average, and the "
            f"correction of incidental-parameter bias needs {FEWEST_TRIALS}. Use glmfit.conditional_logit(..., "
            f"strata={names[largest]!r}), which has no such bias; or {_UNCORRECTED}."
        )


def bias(likelihood: AbsorbedLikelihood) -> Array:
    """Of b at the maximum. The noise in each row's η shifts its mean by half the variance times the curvature."""
    panel, point = likelihood.panel, likelihood.point
    eta = panel.block.predictor(point.coef)
    weights = panel.terms(eta).weights
    shifts = weights * likelihood.effect_variances * panel.family.link.relative_curvature(eta)
    assert point.curvature is not None
    is_informed = (weights != 0) & (likelihood.effect_variances < _UNINFORMED)
    return -0.5 * Cholesky(point.curvature).solve(np.where(is_informed, shifts, 0) @ panel.x)
