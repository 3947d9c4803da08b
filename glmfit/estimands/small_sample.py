"""The degrees of freedom of effects and risk ratios in small samples."""

from dataclasses import replace

import numpy as np

from glmfit.estimands.estimates import Estimates
from glmfit.inference.model import Model
from glmfit.inference.statistics import statistic

# The delta method takes the gradient at the estimates, where it is too flat if they overshoot. Below this many trials,
# z tests then reject over 7% of true nulls.
_FEW_TRIALS = 75


def for_few_trials(model: Model, found: Estimates) -> Estimates:
    """With t on a third of the residual degrees of freedom, which simulation shows to hold the size."""
    is_small = model.has_risks and model.sample.nobs < _FEW_TRIALS
    if not is_small or found.covariance.df < np.inf or model.estimation.no_inference:
        return found
    trials = model.sample.nobs if model.spec.sampling.is_weighted else statistic(model, "trials")
    if not trials < _FEW_TRIALS:
        return found
    df = max((trials - model.coefficients.rank) // 3, 1)
    return replace(found, covariance=replace(found.covariance, df=df))
