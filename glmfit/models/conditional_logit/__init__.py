"""Conditional logistic regression, for matched sets."""

from glmfit.models.conditional_logit.predictor import MatchedPredictor
from glmfit.models.kind import REGRESSION, Ability, ModelKind

_NO_RISKS = (
    "It does not estimate the strata's baseline risks, so it has no absolute risks or predictions for single rows. "
    "Use odds_ratios(), or predict() for probabilities within each stratum."
)
KIND = ModelKind(
    "conditional_logit",
    REGRESSION - {Ability.MEANS, Ability.VALIDATION},
    (MatchedPredictor,),
    remedies={Ability.MEANS: _NO_RISKS, Ability.VALIDATION: _NO_RISKS},
)
