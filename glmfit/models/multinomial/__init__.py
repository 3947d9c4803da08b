"""Multinomial (softmax) regression."""

from glmfit.models.kind import REGRESSION, ModelKind
from glmfit.models.multinomial.predictor import SoftmaxPredictor

KIND = ModelKind("multinomial", REGRESSION, (SoftmaxPredictor,))
