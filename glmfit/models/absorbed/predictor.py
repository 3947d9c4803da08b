"""The mean of a model whose absorbed effects arrive with each row's offset."""

from dataclasses import dataclass

from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.predictor import WithoutIntercept


@dataclass(frozen=True, eq=False)
class AbsorbedPredictor(WithoutIntercept, GlmPredictor):
    name = "absorbed"
