"""A GLM with its slopes all multiplied by one factor, to undo overfitting. `resampling/shrinkage.py` makes it."""

from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.kind import Ability, ModelKind

NO_INFERENCE = "the slopes were shrunk, so the fit's standard errors no longer hold. Use the fit before shrink()."

_ABILITIES = frozenset({Ability.PREDICTION, Ability.MEANS, Ability.EQUATION, Ability.INTERCEPT_CORRECTION})
_REMEDIES = dict.fromkeys(set(Ability) - _ABILITIES, "Its slopes were shrunk. Use the fit before shrink() for that.")
KIND = ModelKind("shrunk", _ABILITIES, (GlmPredictor,), remedies=_REMEDIES)
