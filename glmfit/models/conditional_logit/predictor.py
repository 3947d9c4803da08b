"""The linear predictor of matched sets."""

from dataclasses import dataclass

from glmfit.models.predictor import WithoutIntercept


@dataclass(frozen=True, eq=False)
class MatchedPredictor(WithoutIntercept):
    """Log odds relative to the other rows of a stratum. There is no intercept, and so no risk."""

    name = "matched"
