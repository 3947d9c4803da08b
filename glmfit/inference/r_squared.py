"""The share of the outcome's variance that a linear model explains."""

from typing import NamedTuple

import numpy as np

from glmfit.inference import statistics
from glmfit.inference.model import Model


class RSquared(NamedTuple):
    plain: float
    #: With each sum of squares over its degrees of freedom.
    adjusted: float


def is_linear(model: Model) -> bool:
    return model.family is not None and (model.family.name.lower(), model.family.link.name) == ("gaussian", "identity")


def r_squared(model: Model) -> RSquared:
    """NaN unless the model is linear. As in R's lm, it is taken about 0 where there is no intercept."""
    if model.imputations:
        # As in mice, on Fisher's scale of the multiple correlation. An adjusted R² can be negative.
        each = np.array([r_squared(one) for one in model.imputations])
        with np.errstate(divide="ignore"):
            root = np.tanh(np.mean(np.arctanh(np.sign(each) * np.sqrt(np.abs(each))), axis=0))
        return RSquared(*(root * np.abs(root)).tolist())
    if not is_linear(model) or not (total := statistics.statistic(model, "null_deviance")) > 0:
        return RSquared(np.nan, np.nan)
    unexplained, df = statistics.statistic(model, "deviance") / total, statistics.df_resid(model)
    adjusted = 1 - unexplained * (model.sample.nobs - model.spec.has_intercept) / df if df > 0 else np.nan
    return RSquared(1 - unexplained, adjusted)
