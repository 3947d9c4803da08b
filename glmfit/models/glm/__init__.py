"""Generalised linear models."""

from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.kind import REGRESSION, Ability, ModelKind

KIND = ModelKind(
    "glm",
    REGRESSION | {Ability.LEVERAGE, Ability.INTERCEPT_CORRECTION, Ability.SHRINKAGE, Ability.EQUATION},
    (GlmPredictor,),
)
