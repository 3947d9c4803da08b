"""Cumulative-link regression, for classes with an order."""

from glmfit.models.kind import REGRESSION, Ability, ModelKind
from glmfit.models.ordinal.predictor import CumulativePredictor

KIND = ModelKind("ordinal", REGRESSION | {Ability.PROPORTIONAL_ODDS, Ability.EQUATION}, (CumulativePredictor,))
