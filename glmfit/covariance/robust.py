"""Heteroskedasticity-robust errors, HC0 to HC3 (MacKinnon and White 1985)."""

from glmfit.covariance.covariance import Covariance, FittedPoint
from glmfit.covariance.sandwich import correction, row_meat, sandwich

# The power of 1 − leverage that divides each squared score.
_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}


def robust(point: FittedPoint, kind: str) -> Covariance:
    meat = row_meat(point, _LEVERAGE_POWERS.get(kind, 0))
    if kind == "HC1":
        meat *= correction(point.nobs, point.nobs - point.parameters)
    return sandwich(point, meat, kind, f"Robust ({kind}) standard errors", point.df)
