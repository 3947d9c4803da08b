"""Multinomial (softmax) regression."""

from glmfit.models.kind import REGRESSION, Ability, ModelKind
from glmfit.models.multinomial.predictor import SoftmaxPredictor

KIND = ModelKind("multinomial", REGRESSION | {Ability.EQUATION}, (SoftmaxPredictor,))
