"""Errors for independent rows with sampling weights."""

from glmfit.covariance.covariance import Covariance, FittedPoint
from glmfit.covariance.sandwich import correction, row_meat, sandwich


def for_sampling_weights(point: FittedPoint, kind: str) -> Covariance:
    meat = row_meat(point) * correction(point.nobs, point.nobs - 1)
    return sandwich(point, meat, kind, "Sandwich errors for sampling weights", point.df)
